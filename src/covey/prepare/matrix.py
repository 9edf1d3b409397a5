"""A table's columns as one matrix of numbers."""

import numpy as np
import polars as pl

from covey.prepare.features import tidy_text, unusable
from covey.reading.table import WIDE, Table, is_date
from covey.runtime import chunks, limits, spill
from covey.runtime.limits import LARGEST_VALUE
from covey.runtime.spans import spans
from covey.runtime.threads import map_ranges


def is_words(table: Table, column: pl.Series) -> bool:
    """Whether a column has no reading as numbers."""
    return not (column.dtype.is_numeric() or is_date(column.dtype) or column.name in table.codes)


def categories_of(table: Table, names: list[str]) -> dict[str, list[str]]:
    """The sorted values of each of these columns that holds words."""
    found, known = {}, {column.name: column for column in table.frame}
    for name in names:
        if is_words(table, known[name]):
            values = chunks.distinct(tidy_text(known[name]), limits.MOST_CATEGORIES)
            place = f'{table.name}, column "{name}",'
            limits.refuse_above(
                len(values), limits.MOST_CATEGORIES, place, "different values", "Leave it out."
            )
            found[name] = values.cast(pl.String).sort().to_list()
    return found


def feature_names(columns: list[str], categories: dict[str, list[str]]) -> list[str]:
    return [
        name
        for column in columns
        for name in (
            [f"{column}={v}" for v in categories[column]] if column in categories else [column]
        )
    ]


def to_matrix(table: Table, columns: list[str], categories: dict[str, list[str]]) -> np.ndarray:
    """With NaN where a cell is missing. Dates count days from 1970."""
    known = {column.name: column for column in table.frame} | table.codes
    given, names = [known[name] for name in columns], feature_names(columns, categories)
    kind: type = np.float64
    if len(given) > WIDE and all(map(_is_bytes, given)):
        kind = np.uint8
    elif given and all(column.dtype == pl.Float32 for column in given):
        kind = np.float32
    matrix = spill.empty((table.frame.height, len(names)), kind)
    for span in spans(len(matrix), 2 * matrix[:1].nbytes) if names else ():
        parts = [part for column in given for part in _as_numbers(column[span], categories)]
        if not _interleave(parts, matrix[span]):
            _refuse_huge(table, matrix[span], span.start, names)
    return matrix


def _as_numbers(column: pl.Series, categories: dict[str, list[str]]) -> list[np.ndarray]:
    if column.name in categories:
        text = tidy_text(column.cast(pl.String))
        return [(text == value).cast(pl.Float32).to_numpy() for value in categories[column.name]]
    if is_date(column.dtype):
        if getattr(column.dtype, "time_zone", None):
            column = column.dt.replace_time_zone(None)
        return [column.dt.epoch("ms").to_numpy() / 86_400_000]
    if not column.dtype.is_numeric() or column.dtype == pl.Int128:
        column = column.cast(pl.Float64, strict=False)
    return [column.to_numpy()]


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
    raise unusable(f"{table.cell(start + row, names[column])}: {problem}", names[column])


def _is_bytes(column: pl.Series) -> bool:
    if column.null_count() or not column.dtype.is_integer():
        return False
    return column.dtype == pl.UInt8 or bool(column.is_between(0, 255).all())
