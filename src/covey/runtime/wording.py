"""Numbers and lists as people write them."""

import math
from collections.abc import Sequence


def number(value: float | None, digits: int = 4) -> str:
    """About `digits` significant digits, and all the whole ones."""
    if value is None or math.isnan(value):
        return ""
    if value and not 1e-4 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value)))) if value else 0
    text = f"{value:{',' if abs(value) >= 1e4 else ''}.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def percent(share: float, decimals: int = 0) -> str:
    """A share that is not quite none or all is never shown as either."""
    least = 10.0**-decimals
    if 0 < 100 * share < least / 2:
        return f"<{least:g}%"
    if 100 - least / 2 <= 100 * share < 100:
        return f">{100 - least:g}%"
    return f"{share:.{decimals}%}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def series(items: Sequence[str], most: int = 12) -> str:
    """`a, b and c`, cut short after `most`."""
    if len(items) > most:
        return f"{', '.join(items[:most])} and {len(items) - most:,} more"
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def text_table(head: Sequence[str], rows: Sequence[Sequence[str]], left: int = 1) -> list[str]:
    """Lines of aligned columns for a terminal. The first `left` columns are text."""
    widths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if place < left else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in (head, *rows)
    ]
