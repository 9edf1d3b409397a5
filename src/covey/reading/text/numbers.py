"""A column of text as numbers.

A column is judged whole. Its cells are reduced to shapes, such as `$1,111.11`, of which there are
few, and each shape is spelt out once. Plain numbers skip that, and are only cast.
"""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

from covey.reading.text.spelling import (
    DIGITS,
    LOOK_ALIKES,
    NEGATIVE,
    Spelling,
    other_mark,
    spelling_of,
)
from covey.runtime import chunks

IsMissing = Callable[[str], bool]

# A survey's list of ticked boxes, such as 1,3, has no more options than this.
_MOST_BOXES = 30
# What no such list has: a long number, a leading zero or a sign.
NO_LIST = r"(?m)[0-9]{3}|(^|,)0|-[0-9]"


@dataclass
class Tally:
    """How many cells have each spelling (None for a word), and which words meant missing."""

    counts: Counter[Spelling | None] = field(default_factory=Counter)
    missing: set[str] = field(default_factory=set)

    def count(self, test: Callable[[Spelling], object]) -> int:
        return sum(count for one, count in self.counts.items() if one and test(one))

    @property
    def share(self) -> float:
        """Of numbers among the cells. Any word is a unit, but only if all the cells have it."""
        units = {one and one.unit for one in self.counts if not one or one.unit is not None}
        if None not in self.counts and len(units) <= 1:
            return 1
        return self.count(lambda one: one.familiar) / self.counts.total()

    @property
    def unit(self) -> str:
        units: Counter[str] = Counter()
        for one, count in self.counts.items():
            if one and one.unit is not None:
                units[one.unit] += count
        return max(sorted(units), key=units.__getitem__, default="")

    @property
    def mark(self) -> str | None:
        """The decimal mark that the cells themselves prove, if they do."""
        points = self.count(lambda one: one.marks == ".")
        commas = self.count(lambda one: one.marks == ",")
        return None if not points + commas else "." if points >= commas else ","

    @property
    def is_code(self) -> bool:
        forms = {one.form for one in self.counts if one}
        return forms == {"phone"} or ("code" in forms and "fraction" not in forms)


def tally(column: pl.Series, is_missing: IsMissing) -> Tally:
    found = Tally()
    for part in chunks.slices(column):
        for shape, count in _shapes(part).drop_nulls().value_counts().iter_rows():
            if is_missing(shape):
                found.missing.add(shape)
            else:
                found.counts[spelling_of(shape)] += count
    return found


def first_row(
    column: pl.Series, is_missing: IsMissing, test: Callable[[Spelling | None], object]
) -> int:
    """The first row whose spelling passes the test. There must be one."""
    start = 0
    for part in chunks.slices(column):
        shapes = _shapes(part)
        for shape in shapes.drop_nulls().unique(maintain_order=True):
            if not is_missing(shape) and test(spelling_of(shape)):
                return start + int((shapes == shape).arg_max() or 0)
        start += len(part)
    raise AssertionError("No cell has this spelling.")


def parsed(column: pl.Series, mark: str, missing: set[str]) -> pl.Series:
    """The numbers of a column whose cells all fit this decimal mark, or are `missing`."""

    def plain(part: pl.Series) -> pl.Series:
        cell = pl.first()
        digits = cell.str.extract(DIGITS, 0).str.replace_all(f"[{other_mark(mark)}' ]", "")
        digits = digits.str.replace(",", ".", literal=True)
        signed = pl.when(cell.str.contains(NEGATIVE)).then("-" + digits).otherwise(digits)
        gone = _shapes(part).is_in(list(missing)) if missing else False
        tidy = _tidied(part).alias("cell").to_frame()
        return tidy.select(pl.when(~pl.lit(gone)).then(signed)).to_series().alias(part.name)

    text = chunks.mapped(plain, column)
    whole = _cast(text, pl.Int64, lambda _: False)
    return whole[0] if whole else chunks.mapped(lambda part: part.cast(pl.Float64), text)


def plain_whole(column: pl.Series, is_missing: IsMissing) -> tuple[pl.Series, set[str]] | None:
    """The quick way for whole numbers that are written as they would be written back."""
    found = _cast(column, pl.Int64, is_missing)
    if found is None:
        return None
    for part in chunks.slices(column):
        if (odd := part < "1").any() and part.filter(odd).str.contains(r"^(\+|-0|0[0-9])").any():
            return None
    return found


def plain_fractions(
    column: pl.Series, mark: str, is_missing: IsMissing
) -> tuple[pl.Series, set[str]] | None:
    """The quick way for numbers with this decimal mark, and no thousands marks or units."""
    if mark == ",":
        if not chunks.every(lambda part: ~part.str.contains(".", literal=True), column):
            return None
        column = chunks.mapped(lambda part: part.str.replace(",", ".", literal=True), column)
    return _cast(column, pl.Float64, is_missing)


def ticked_boxes(column: pl.Series, is_missing: IsMissing, marks: set[str]) -> bool:
    """Whether cells such as 1, 3 and 1,3 list the options that were chosen.

    `marks` are the decimal marks that the rest of the file leads one to expect. Against a comma, it
    takes a list of three to tell.
    """
    cells = [cell.strip() for cell in chunks.distinct(column, 4096) if not is_missing(cell)]
    if not all(re.fullmatch(r"[1-9][0-9]?(, ?[1-9][0-9]?)*", cell) for cell in cells):
        return False
    lists = [[int(part) for part in cell.split(",")] for cell in cells]
    several = [boxes for boxes in lists if len(boxes) > 1]
    if not several or any(len(set(b)) < len(b) or max(b) > _MOST_BOXES for b in lists):
        return False
    if any(len(boxes) > 2 for boxes in several):
        return True
    alone, listed = {b[0] for b in lists if len(b) == 1}, {box for b in several for box in b}
    halves = all(boxes[1] == 5 for boxes in several)
    rising = all(first < second for first, second in several)
    familiar = 2 * len(listed & alone) > len(listed) or (marks == {"."} and len(several) > 2)
    return (listed <= alone or (rising and familiar)) and not halves and "," not in marks


def _tidied(part: pl.Series) -> pl.Series:
    if part.str.len_bytes().sum() != part.str.len_chars().sum():
        part = part.str.replace_many(LOOK_ALIKES)
    return part.str.strip_chars()


def _shapes(part: pl.Series) -> pl.Series:
    """Each digit as a 1, but for a 0 that starts a run of them."""
    part = _tidied(part).alias("shape")
    if (part.str.ends_with("m2") | part.str.ends_with("m3")).any():
        part = part.str.replace("m2$", "m²").str.replace("m3$", "m³")
    return part.str.replace_all(r"[2-9]|(?-u:\B)0", "1")


def _cast(
    column: pl.Series, kind: type[pl.DataType], is_missing: IsMissing
) -> tuple[pl.Series, set[str]] | None:
    """The column in this type and its words for missing, if it has no other words."""
    words: set[str] = set()

    def cast(part: pl.Series) -> pl.Series:
        numbers = part.cast(kind, strict=False)
        if numbers.null_count() > part.null_count():
            failed = part.filter(numbers.is_null()).drop_nulls()
            if not (is_missing(failed[0]) and all(map(is_missing, found := failed.unique()))):
                raise ArithmeticError
            words.update(word.strip() for word in found)
        return numbers

    try:
        return chunks.mapped(cast, column), words
    except ArithmeticError:
        return None
