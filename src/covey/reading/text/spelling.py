"""How one cell spells a number, a missing value, or text that a spreadsheet would run.

The patterns with capital names and no underscore before them are read by Python and by Polars.
"""

import re
from typing import NamedTuple

# What programs write for no value. These are missing even among words.
MARKER = r"\\N|<NA>|#(N/A|NA|NULL!|DIV/0!|VALUE!|REF!|NAME\?|NUM!)"
MISSING = (
    r"(?i)^(|na|n/a|n\.a\.?|[-+]?nan|nat|null|none|nil|missing|\?+|\*+|-+|–|—|\.+|…"
    rf"|0+-0+-0+( 0+:0+:0+)?|{MARKER})$"
)
# An apostrophe is put before text that starts like this, and taken off again on reading.
FORMULA = r"'*[\s\x00-\x1f]*[=+\-@\t\r]"
# A number without its sign or unit, under either decimal mark.
DIGITS = r"[.,]?[0-9](?:[0-9.,' ]*[0-9])?[.,]?(?:[eE][-+]?[0-9]+)?|(?i:inf(?:inity)?)"
# Accounts write a negative number in brackets, or with the sign after it. 12,- is a round price.
NEGATIVE = r"^[^0-9]*[-(]|[0-9]-|[^0-9.,]-$"
# Look-alikes of the characters of a number. Raised digits are not among them: they are footnotes.
LOOK_ALIKES = {"\u2212": "-", "–": "-", "’": "'", "\xa0": " ", "\u202f": " ", "\u2009": " "}
LOOK_ALIKES |= {chr(ord(plain) + 0xFEE0): plain for plain in "0123456789.,+-%$"}

_CURRENCY = r"(?:US|[ACR])?\$|[€£¥₹₩₽₺₪]"
_MONEY = "USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|INR|SEK|NOK|DKK|PLN|kr|zł"
_MEASURE = (
    r"[nµμumcdk]?m[23²³]?|sq ft|sq m|fl oz|[µμumk]?g|[µμumcd]?[lL]|[nµμum]?s|sec|min|hr?s?|days?"
    r"|yrs?|years?|in|ft|mi|lbs?|oz|ha|mph|kph|kmh|rpm|bpm|ppm|ppb|[kMG]?Hz|[kMG]Wh?|m[VA]"
    r"|[hkM]?Pa|m?bar|psi|mmHg|k?cal|kJ|dBm?|m?mol|°[CF]?|℃"
)
UNIT = rf"%|‰|{_CURRENCY}|{_MONEY}|(?:{_MEASURE})(?:/(?:{_MEASURE}))?"


def _number(decimal: str, thousands: str) -> str:
    marks = f"[{thousands}'’ ]"
    grouped = (
        rf"[1-9][0-9]{{0,2}}({marks}[0-9]{{3}})+|[1-9][0-9]?({marks}[0-9]{{2}})+{marks}[0-9]{{3}}"
    )
    digits = rf"({grouped}|[0-9]+)([{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return rf"(?i)^[-+]?(({digits})(e[-+]?[0-9]+)?|inf|infinity)$"


NUMBER = {".": _number(".", ","), ",": _number(",", ".")}

_missing = re.compile(MISSING).match
_fits = {mark: re.compile(pattern).match for mark, pattern in NUMBER.items()}
_parts = re.compile(
    rf"[-+(]?(?:(?P<before>{_CURRENCY}|(?:{_MONEY})(?= )) ?)?[-+(]?(?P<digits>{DIGITS})[-)]?"
    rf"(?: ?(?P<after>{UNIT})|(?P<word> [^\W\d_]+|[kKMGT]B|k?[VW]|px))?[-)]?"
).fullmatch
_plain = re.compile(r"-?[0-9]+(\.[0-9]+)?").fullmatch
_as_plain = str.maketrans(LOOK_ALIKES)


class Spelling(NamedTuple):
    """How a number is written.

    Attributes:
        marks: The decimal marks that it can be read with: ".", "," or ".,".
        unit: Its currency, percent sign or unit. None for a bare 0, which suits any.
        either: The mark in a number that reads two ways, as 1,234 does.
        form: "code" for 007 or 19 digits and more, "phone" for +4712345678, "whole" or "fraction".
        familiar: False if the unit is just some word, as in `2 bedrooms`.
    """

    marks: str
    unit: str | None
    either: str
    form: str
    familiar: bool = True


def is_missing(cell: str) -> bool:
    """Whether the cell would be missing among numbers."""
    return _missing(cell.strip()) is not None


def spelling_of(cell: str) -> Spelling | None:
    """None if the cell is no number."""
    cell = cell.strip() if cell.isascii() else cell.translate(_as_plain).strip()
    if len(cell) > 400 or not (found := _parts(cell)):
        return None
    digits, (before, after, word) = found["digits"], found.group("before", "after", "word")
    marks = "".join(mark for mark, fits in _fits.items() if fits(digits))
    signs = re.sub(r"[^-+()]", "", cell.replace(digits, ""))
    if not marks or signs not in ("", "-", "+", "()") or (before and (after or word)):
        return None
    unit = before or after or (word or "").strip()
    unit = unit.removesuffix("s") if len(unit) > 2 else unit
    either = "".join(mark for mark in marks if mark in digits) if marks == ".," else ""
    if re.fullmatch(r"0[0-9]+|-?[0-9]{19,}", cell):
        form = "code"
    elif re.fullmatch(r"\+[0-9]{8,}", cell):
        form = "phone"
    else:
        form = "whole" if marks == ".," and not re.search("[eEiI]", digits) else "fraction"
    return Spelling(marks, None if cell == "0" else unit, either, form, not word)


def is_number(cell: str) -> bool:
    return (found := spelling_of(cell)) is not None and found.familiar


def value_of(cell: str, mark: str = ".") -> float | None:
    """One cell's number, read with this decimal mark unless it shows that it has the other."""
    if mark == "." and _plain(cell):
        return float(cell)
    if not (found := spelling_of(cell)):
        return None
    mark = mark if mark in found.marks else found.marks
    cell = cell.translate(_as_plain).strip()
    digits = re.sub(f"[{other_mark(mark)}' ]", "", re.findall(DIGITS, cell)[0])
    return float(digits.replace(",", ".")) * (-1 if re.search(NEGATIVE, cell) else 1)


def other_mark(mark: str) -> str:
    return "," if mark == "." else "."


def unguarded(text: str) -> str:
    return text[1:] if re.match(f"'{FORMULA}", text) else text


def quoted(cell: str) -> str:
    """A cell for a message."""
    shown = re.sub(r"[\r\n\t]+", " ", cell[:60])
    return f'"{shown}…"' if len(cell) > 60 else f'"{shown}"'
