"""How one cell spells a number, a missing value, or text that a spreadsheet would run.

The patterns are read by both Python and Polars.
"""

import re
import unicodedata

MISSING = (
    r"(?i)^(|na|n/a|n\.a\.?|[-+]?nan|null|none|nil|missing|<na>|\\n|\?+|\*+|-+|–|—|\.+|…"
    r"|#(n/a|na|null!|div/0!|value!|ref!|name\?|num!))$"
)
UNIT = r"[$€£¥₹%]"
# Accounts write a negative number in brackets, or with the sign after it.
NEGATIVE = r"^(?:\(([0-9.,'’ ]+)\)|([0-9.,'’ ]+)-)$"
# A code, such as 007 or a 20-digit account number: as a number it would not be written back whole.
CODE = r"^(0[0-9]+|[0-9]{19,})$"
# An apostrophe is put before text that starts like this, and taken off again on reading.
FORMULA = r"'*[\s\x00-\x1f]*[=+\-@\t\r]"


def _number(decimal: str, thousands: str) -> str:
    marks = f"[{thousands}'’ ]"
    grouped = (
        rf"[1-9][0-9]{{0,2}}({marks}[0-9]{{3}})+|[1-9][0-9]?({marks}[0-9]{{2}})+{marks}[0-9]{{3}}"
    )
    digits = rf"({grouped}|[0-9]+)([{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return rf"(?i)^[-+]?(({digits})(e[-+]?[0-9]+)?|inf|infinity)$"


NUMBER = {".": _number(".", ","), ",": _number(",", ".")}

_is_missing = re.compile(MISSING).match
_number_matchers = [re.compile(pattern).match for pattern in NUMBER.values()]


def is_missing(cell: str) -> bool:
    return _is_missing(cell.strip()) is not None


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    if cell.isdecimal():
        return True
    bare = re.sub(UNIT, "", unicodedata.normalize("NFKC", cell)).replace("−", "-").strip()
    bare = re.sub(NEGATIVE, r"-\1\2", bare)
    return any(matches(bare) for matches in _number_matchers)


def unguarded(text: str) -> str:
    return text[1:] if re.match(f"'{FORMULA}", text) else text


def quoted(cell: str) -> str:
    """A cell for a message."""
    return '"' + re.sub(r"[\r\n\t]+", " ", cell[:60]) + "…" * (len(cell) > 60) + '"'
