"""How rows are cut into spans, and how a few are sampled evenly.

There is one rule: a span has as many rows as fit a budget of bytes. By default the budget is the
piece that the memory limit allows, which suits work whose result is the same wherever it is cut.
A sum of floats is not such work, so it is cut by one of the fixed budgets below.
"""

from covey.runtime import memory

CACHED_BYTES = 2**19
_RANGE_BYTES = 2**22
_STEADY_BYTES = 2**24


def span_rows(row_bytes: float, budget: int | None = None, least: int = 1) -> int:
    """How many rows fit the budget, or `least` if that is more."""
    return max(least, int((budget or memory.piece_bytes()) / max(1, row_bytes)))


def spans(count: int, row_bytes: float, budget: int | None = None, least: int = 1) -> list[slice]:
    """Spans of `span_rows` that cover `count` rows. There is at least one."""
    size = span_rows(row_bytes, budget, least)
    return [slice(start, min(start + size, count)) for start in range(0, max(1, count), size)]


def steady_spans(count: int, width: int) -> list[slice]:
    """Long spans of float64 rows, which the memory limit does not change."""
    return spans(count, 8 * max(4, width), _STEADY_BYTES, least=1024)


def cached_spans(count: int, width: int) -> list[slice]:
    """Fixed spans that are short enough to stay in a cache, and tall enough to factor well."""
    return spans(count, 8 * width, CACHED_BYTES, least=8 * width)


def range_rows(width: int) -> int:
    """How many rows the engine sums together: a power of two. Blocks are multiples of it."""
    padded = max(4, 1 << width.bit_length())
    return span_rows(8 * padded, _RANGE_BYTES, least=8192 if width > 512 else 4096)


def strided(count: int, most: int) -> slice:
    """At most `most` of `count` rows, evenly spaced from the first."""
    return slice(None, None, max(1, -(-count // most)))
