"""A column of text as dates or times. Times with an offset become UTC."""

import re
from dataclasses import dataclass

import polars as pl

from covey.reading.text.numbers import IsMissing
from covey.runtime import chunks

_MONTH = r"(?P<month>(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]{0,6})"
_TIME = (
    r"(?:(?P<gap>[ T]|, )\d\d?:\d\d(?P<seconds>:\d\d(?P<fraction>\.\d+)?)?(?P<half> ?[AaPp][Mm])?"
    r"(?:(?P<space> ?)(?P<zone>Z|UTC|[-+]\d\d(?::?\d\d)?))?)?"
)
# Each spelling, and its format for `strptime`. {0} and {1} are the day and month, in some order.
_SPELLINGS = [
    (re.compile(pattern + _TIME, re.ASCII), template)
    for pattern, template in (
        (r"\d{4}(?P<s>[-/.])\d\d?(?P=s)\d\d?", "%Y{s}%m{s}%d"),
        (r"\d\d?(?P<s>[-/.])\d\d?(?P=s)\d{4}", "{0}{s}{1}{s}%Y"),
        (r"\d\d?/\d\d?/\d\d", "{0}/{1}/%y"),
        (r"\d\d\.\d\d\.\d\d", "{0}.{1}.%y"),
        (rf"\d\d?(?P<s>[-/ ]){_MONTH}(?P=s)\d{{4}}", "%d{s}{month}{s}%Y"),
        (rf"\d\d?(?P<s>[-/ ]){_MONTH}(?P=s)\d\d", "%d{s}{month}{s}%y"),
        (rf"{_MONTH} \d\d?(?P<s>,?) \d{{4}}", "{month} %d{s} %Y"),
        (r"(?:1[89]|20)\d\d-(?:0[1-9]|1[0-2])", "%Y-%m"),
        (rf"{_MONTH}(?P<s>[- ])\d{{4}}", "{month}{s}%Y"),
    )
]
_ORDERS = {"dmy": ("%d", "%m"), "mdy": ("%m", "%d")}
# Seconds, fractions and times may come and go in one column, but it has no more forms than this.
_MOST_FORMS = 24
# `%y` gives 1969 to 2068. A later year than this is more likely one of the last century.
_LAST_SHORT_YEAR = 2049


@dataclass(frozen=True)
class Dates:
    """A column's readings by the order of day and month, or under None if that plays no part.

    With no readings, `stray` is the row that stopped the last of them. `iso` says that every date
    is spelt as 2024-01-31 is.
    """

    readings: dict[str | None, pl.Series]
    stray: int = 0
    iso: bool = False


class _Stray(Exception):
    """Its argument is the row of a cell that is no date."""


def format_of(cell: str, order: str = "dmy") -> str | None:
    for pattern, template in _SPELLINGS:
        if found := pattern.fullmatch(cell.strip()):
            parts = found.groupdict("")
            parts["month"] = "%b" if len(parts.get("month", "")) == 3 else "%B"
            return template.format(*_ORDERS[order], **parts) + _time_format(parts)
    return None


def _time_format(parts: dict[str, str]) -> str:
    if not parts["gap"]:
        return ""
    clock = "%I:%M" if parts["half"] else "%H:%M"
    seconds = ":%S%.f" if parts["fraction"] else ":%S" if parts["seconds"] else ""
    zone = parts["zone"] if parts["zone"] in ("", "Z", "UTC") else "%#z"
    half = re.sub(r"\w+", "%p", parts["half"])
    return parts["gap"] + clock + seconds + half + parts["space"] + zone


def read_dates(column: pl.Series, is_missing: IsMissing, order: str | None) -> Dates:
    """Every reading that the whole column allows, or the one in this `order`."""
    readings: dict[str | None, pl.Series] = {}
    stray = 0
    for tried in [order] if order else _ORDERS:
        formats: set[str] = set()
        try:
            values = _parsed(column, is_missing, tried, formats)
        except _Stray as error:
            stray = max(stray, error.args[0])
            continue
        if not any(re.match("%[dm].%[dm]", form) for form in formats):
            full = formats == {"%Y-%m-%d"} and _has_length(column, values, 10)
            return Dates({None: values}, iso=full)
        readings[tried] = values
        if any(form.startswith("%d.") for form in formats):
            break  # Nobody puts the month first between points.
    return Dates(readings, stray)


def _has_length(column: pl.Series, values: pl.Series, length: int) -> bool:
    return all(
        ((column[span].str.len_bytes() == length) | values[span].is_null()).all()
        for span in chunks.spans(len(column))
    )


def _parsed(column: pl.Series, is_missing: IsMissing, order: str, formats: set[str]) -> pl.Series:
    start = 0

    def parse(part: pl.Series) -> pl.Series:
        nonlocal start
        left, times = part, pl.Series(part.name, [], pl.Datetime("us")).clear(len(part))
        for step in range(_MOST_FORMS + 1):
            if not left.count():
                break
            row = int(left.is_not_null().arg_max() or 0)
            cell = left[row]
            if step == _MOST_FORMS:
                raise _Stray(start + row)
            if cell != cell.strip():
                left = left.str.strip_chars()
            elif is_missing(cell):
                left = left.set(left.eq_missing(cell), None)
            elif (form := format_of(cell, order)) and (found := _in(form, left))[row] is not None:
                formats.add(form)
                times = times.zip_with(found.is_null(), found) if times.count() else found
                if found.count() == left.count():
                    break
                left = left.set(found.is_not_null(), None)
            else:
                raise _Stray(start + row)
        start += len(part)
        return times

    times = chunks.mapped(parse, column)
    timed = any(":" in form for form in formats)
    return times if timed else chunks.mapped(lambda part: part.cast(pl.Date), times)


def _in(form: str, cells: pl.Series) -> pl.Series:
    """Null for a cell in another format. `%Y` would take the 24 of 1/2/24 for a year of old."""
    if ":" in form:
        times = cells.str.to_datetime(form, time_unit="us", strict=False).dt.replace_time_zone(None)
    else:
        times = cells.str.to_date(form, strict=False).cast(pl.Datetime("us"))
    last = _LAST_SHORT_YEAR if "%y" in form else 9999
    fit = times.is_between(pl.datetime(1000, 1, 1), pl.datetime(last, 12, 31, 23, 59, 59, 999999))
    return times if fit.all() else times.set(~fit.fill_null(True), None)
