"""Negative numbers that stand for missing, such as -999 and -200.

A candidate is the lowest value of a column, and has the look of a code. It is taken for one if it
is repeated in a column that is otherwise not negative, or lies further from the rest than the rest
is wide. A code that one column has established holds in all of them.
"""

import functools
import operator
import re
from typing import Any

import polars as pl

from covey.reading.guesses import ColumnGuess
from covey.runtime import chunks

_NINES = r"99+(\.9+|\.25)?|9\.99+|3276[78]|214748364[78]|[0-9.]+e\+[3-9][0-9]+"
_ROUND = r"[1-9]00+"
_CODE = rf"{_NINES}|{_ROUND}|9+[5-8]|66+|77+|88+"
# Surveys use these too, but so do thermometers. Like any other whole number, they take more proof.
_SMALL = r"[1789]"
_OFTEN, _VARIED = 5, 5
_MOST_CODES = 4


def find_sentinels(
    columns: list[pl.Series], lows: dict[str, Any], known: dict[str, ColumnGuess], afresh: bool
) -> dict[str, list[float]]:
    """The codes in columns whose `lows` are negative. Without `afresh`, only the `known` ones."""
    own = {c.name: _own(c, lows[c.name], known.get(c.name)) if afresh else [] for c in columns}
    # Where other columns reach -98 and -97, a -99 is only the end of a range that they share.
    ordinary = [low for name, low in lows.items() if not own[name]]
    near = {
        code: sum(0 < abs(low - code) <= -code / 10 for low in ordinary)
        for code in set().union(*own.values())
    }
    established = {code for guess in known.values() for code in guess.missing}
    established = {
        code for code in established | {c for c in near if not near[c]} if _looks(_CODE, code)
    }

    found = {}
    for column in columns:
        guess = known.get(column.name)
        codes = {code for code in own[column.name] if near[code] < _OFTEN}
        codes |= set(guess.missing if guess else [])
        codes |= {code for code in established if not guess or code < guess.least}
        reached = (code for code in sorted(codes) if code >= lows[column.name] * (1 + 1e-6))
        if present := [code for code in reached if count_of(column, [code])]:
            found[column.name] = present
    return found


def count_of(column: pl.Series, codes: list[float]) -> int:
    return sum(int(_among(part, codes).sum()) for part in chunks.slices(column))


def without(column: pl.Series, codes: list[float]) -> pl.Series:
    return chunks.mapped(lambda part: part.set(_among(part, codes), None), column)


def _among(part: pl.Series, codes: list[float]) -> pl.Series:
    return functools.reduce(operator.or_, (part.eq_missing(code) for code in codes))


def _looks(pattern: str, value: float) -> bool:
    return value < 0 and re.fullmatch(pattern, f"{-value:.15g}") is not None


def _own(column: pl.Series, low: Any, known: ColumnGuess | None) -> list[float]:
    """The longest run of the column's lowest values that are codes by its own evidence."""
    if not _looks(f"{_CODE}|{_SMALL}", low) and (low % 1 or count_of(column, [low]) < _OFTEN):
        return []
    lows = [low]
    while len(lows) == 1 or (len(lows) <= _MOST_CODES and _looks(f"{_CODE}|{_SMALL}", lows[-1])):
        above: list[Any] = [part.filter(part > lows[-1]).min() for part in chunks.slices(column)]
        if (following := min((v for v in above if v is not None), default=None)) is None:
            alone = len(lows) == 1 and _looks(_NINES, low) and not (known and known.least <= low)
            return [float(low)] if alone else _longest(column, lows, known)
        lows.append(following)
    return _longest(column, lows, known)


def _longest(column: pl.Series, lows: list[Any], known: ColumnGuess | None) -> list[float]:
    for count in reversed(range(1, len(lows))):
        codes = [float(low) for low in lows[:count]]
        rest: list[Any] = [lows[count], column.max()]
        if known and known.least:  # A few new rows may span less than the fitted ones did.
            rest = [min(rest[0], known.least), max(rest[1], -known.least)]
        if codes[-1] < rest[0] and _are_codes(column, codes, *rest):
            return codes
    return []


def _are_codes(column: pl.Series, codes: list[float], low: float, high: float) -> bool:
    """`low` and `high` bound the rest of the column."""
    usual = all(_looks(_CODE, code) for code in codes)
    if low < 0 and not usual:
        return False
    nearest, repeats = codes[-1], count_of(column, codes)
    if not usual:
        small = all(_looks(f"{_CODE}|{_SMALL}", code) for code in codes)
        if repeats < 2 or (len(codes) > 1 and not small):
            return False
        gap, often = low - nearest, repeats >= _OFTEN
        apart = (small and gap > 5) or (often and (gap >= 2 or high > -100 * nearest))
        return apart and len(chunks.distinct(column, 99)) - len(codes) >= _VARIED
    far = nearest < low - (high - low) and high > low
    if all(_looks(_NINES, code) for code in codes):
        return far or (repeats > 1 and low >= 0)
    # -200 is an ordinary amount beside 50 and 300, or beside -500.
    rounded = any(_looks(_ROUND, code) for code in codes)
    if rounded and (len(codes) > 1 or chunks.every(lambda part: part % 50 == 0, column)):
        return False
    return repeats > 1 and (far or low >= 0)
