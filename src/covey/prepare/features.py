"""Which columns are features, and their values as a matrix."""

import difflib
import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import polars as pl

from covey.reading.options import Names
from covey.reading.table import Table
from covey.reading.text.cells import Typed, missing_cells
from covey.reading.text.delimited import WIDE
from covey.runtime import chunks, limits, memory, spill
from covey.runtime.errors import InputError
from covey.runtime.limits import LARGEST_VALUE
from covey.runtime.threads import map_ranges

_ID = r"(?i:(.*[\W_])?id|id[\W_].*|(row|record|case|customer|user|item|sample)id)|.*[a-z]I[Dd]"
_DATE = r"(?i)(.*[\W_])?date|date[\W_].*"
_COUNTER = (
    r"(?i)#|n[or]\.?|idx|index|level_0|__index_level_0__|obs|record|row["
    r" _.]?(n|no|num|number|names?)?"
)


def folded(name: str) -> str:
    """A name as it is compared: without letter case, accents' encoding or kinds of space."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


def find_columns(given: Names | None, names: Sequence[str], source: str, option: str) -> list[str]:
    """Columns by name, by position from 1, or by a range of positions such as `2-5`."""
    exact = {name: name for name in names}
    loose = {folded(name): name for name in reversed(names)}
    found = []
    for item in [] if given is None else [given] if isinstance(given, str | int) else given:
        whole = exact.get(str(item)) or loose.get(folded(str(item)))
        for part in [whole] if whole else str(item).split(","):
            name = exact.get(part) or loose.get(folded(part))
            span = re.fullmatch(r" *([0-9]{1,9})(?:-([0-9]{1,9}))? *", part)
            first, last = (int(span[1]), int(span[2] or span[1])) if span else (0, 0)
            if name and not (isinstance(item, int) and 1 <= item <= len(names)):
                found.append(name)
            elif 1 <= first <= last <= len(names):
                found += names[first - 1 : last]
            else:
                close = difflib.get_close_matches(part, names, 1)
                raise InputError(
                    f'{source} has no column "{part}" for {option}. '
                    + (f'Did you mean "{close[0]}"?' if close else f"It has {listed(names)}.")
                )
    return list(dict.fromkeys(found))


def listed(names: Sequence[str], most: int = 12) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def choose_features(
    table: Table, typed: Typed, asked: list[str], set_aside: dict[str, str]
) -> tuple[list[str], dict[str, str]]:
    """The features, and why each other column is not one."""
    left_out = {}
    for column in typed.frame:
        name = column.name
        if name in set_aside or (asked and name not in asked):
            left_out[name] = set_aside.get(name, "not asked for")
        elif not asked and (reason := _unfit(column, table, typed)):
            left_out[name] = reason
        elif name in typed.faults:
            raise _unusable(typed.faults[name], name)
    features = [name for name in asked or typed.frame.columns if name not in left_out]
    counters = [name for name in table.unnamed if left_out.get(name) == "row ids"]
    if counters and not features:
        features = [name for name in typed.frame.columns if name in counters]
    table.notes += [
        f"{typed.doubts[name]}, so the column is text."
        for name in typed.doubts
        if name not in set_aside and (not asked or name in asked)
    ]
    return features, {name: why for name, why in left_out.items() if name not in features}


def _unusable(problem: str, name: str) -> InputError:
    if "--decimal ." in problem:
        return InputError(problem)
    option = name if re.fullmatch(r"[\w.-]+", name) else f'"{name}"'
    return InputError(f"{problem}. Fix the cell, or leave the column out with --exclude {option}.")


def _unfit(column: pl.Series, table: Table, typed: Typed) -> str | None:
    name = column.name
    if name in typed.faults:
        return "ids" if re.fullmatch(_ID, name) else None
    if column.dtype == pl.String:
        return "codes" if name in typed.codes else "text"
    if 2 * column.null_count() > len(column):
        return "mostly empty" if column.count() else "empty"
    if re.fullmatch(_ID, name) and is_whole(column):
        return "ids"
    if re.fullmatch(_DATE, name) and is_whole(column) and (column > 9999).all():
        return "dates"
    if re.fullmatch(_COUNTER, name) or re.fullmatch(r"Unnamed: \d+", name):
        return "row ids" if is_whole(column) and _all_differ(column) else None
    if (
        name in table.unnamed
        and not column.null_count()
        and column[-1] - column[0] == len(column) - 1
    ):
        steps = (column[s.start : s.stop + 1] for s in chunks.spans(len(column)))
        counts = all((part.cast(pl.Float64).diff() == 1).all() for part in steps)
        return "row ids" if counts and (table.headed or len(column) >= 10) else None
    if table.headed and name in table.unnamed and name == typed.frame.columns[0]:
        return "row ids" if is_whole(column) and _all_differ(column) else None
    return None


def is_whole(column: pl.Series) -> bool:
    return column.dtype.is_integer() or chunks.every(lambda part: part == part.floor(), column)


def _all_differ(column: pl.Series) -> bool:
    values = spill.copy(chunks.to_array(chunks.mapped(pl.Series.drop_nulls, column)))
    values.sort()
    same = spill.mapped(np.equal, values[1:], values[:-1]) if len(values) > 1 else np.zeros(1)
    return column.null_count() < 2 and not same.any()


def tidy_text(column: pl.Series) -> pl.Series:
    """Text as it is compared: trimmed, with accents composed, and null where it is missing."""
    if column.dtype != pl.String:
        return column
    return chunks.mapped(_tidied, column)


def _tidied(column: pl.Series) -> pl.Series:
    kinds = column.drop_nulls().unique()
    tidy = kinds.str.strip_chars().str.normalize("NFC").set(missing_cells(kinds), None)
    return column if tidy.equals(kinds) else column.replace_strict(kinds, tidy, default=None)


def categories_of(column: pl.Series, source: str) -> list[str]:
    values = chunks.distinct(tidy_text(column), limits.MOST_CATEGORIES).sort()
    name = f'{source}, column "{column.name}",'
    limits.refuse_above(
        len(values), limits.MOST_CATEGORIES, name, "different values", "Leave it out."
    )
    return values.to_list()


def feature_names(columns: list[str], categories: dict[str, list[str]]) -> list[str]:
    return [
        name
        for column in columns
        for name in (
            [f"{column}={v}" for v in categories[column]] if column in categories else [column]
        )
    ]


def to_matrix(
    table: Table, frame: pl.DataFrame, columns: list[str], categories: dict[str, list[str]]
) -> np.ndarray:
    """The features, with NaN where a cell is missing. Bytes stay bytes in a wide table."""
    known = {column.name: column for column in frame}
    given, names = [known[name] for name in columns], feature_names(columns, categories)
    kind: type = np.float64
    if not categories and len(given) > WIDE and all(map(_is_bytes, given)):
        kind = np.uint8
    elif given and not categories and all(column.dtype == pl.Float32 for column in given):
        kind = np.float32
    matrix = spill.empty((frame.height, len(names)), kind)
    for span in memory.pieces(frame.height, 2 * matrix[:1].nbytes) if names else ():
        parts = [part for column in given for part in _as_numbers(column[span], categories)]
        if not _interleave(parts, matrix[span]):
            _refuse_huge(table, matrix[span], span.start, names)
    return matrix


def _as_numbers(column: pl.Series, categories: dict[str, list[str]]) -> list[np.ndarray]:
    if column.name not in categories:
        return [column.to_numpy()]
    text = tidy_text(column.cast(pl.String))
    return [(text == value).cast(pl.Float32).to_numpy() for value in categories[column.name]]


def _interleave(columns: list[np.ndarray], out: np.ndarray) -> bool:
    """Fill `out` with these columns, and say whether all values are within the limit."""
    step = max(4096, 2**16 // len(columns)) + 72  # Not a power of two, which crowds the cache.

    def fill(start: int, stop: int) -> bool:
        largest, lines = 0.0, np.empty((len(columns), min(step, stop - start)), out.dtype)
        for first in range(start, stop, step):
            last = min(first + step, stop)
            some = lines[:, : last - first]
            for line, column in zip(some, columns, strict=True):
                line[:] = column[first:last]
            out[first:last] = some.T
            if out.dtype.kind == "f":
                largest = max(
                    largest, float(np.fmax.reduce(np.abs(some, out=some), None, initial=0))
                )
        return largest <= LARGEST_VALUE

    return all(map_ranges(fill, len(out), 2 * len(columns), per_thread=1))


def _refuse_huge(table: Table, matrix: np.ndarray, start: int, names: list[str]) -> None:
    row, column = np.argwhere(abs(matrix) > np.float64(LARGEST_VALUE))[0].tolist()
    value = matrix[row, column]
    problem = (
        "the value is infinity"
        if np.isinf(value)
        else f"{value:g} is so large that sums of squares overflow"
    )
    raise _unusable(f"{table.cell(start + row, names[column])}: {problem}", names[column])


def _is_bytes(column: pl.Series) -> bool:
    if column.null_count() or not column.dtype.is_integer():
        return False
    return column.dtype == pl.UInt8 or bool(column.is_between(0, 255).all())
