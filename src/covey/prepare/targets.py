"""A data set's targets: read from a column or a file, and taken as classes or as numbers."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from covey.prepare.dataset import Dataset
from covey.prepare.features import is_whole, tidy_text
from covey.reading.formats import read_table
from covey.reading.options import ReadOptions
from covey.reading.table import Table, folded
from covey.runtime import chunks, limits, spill
from covey.runtime.arguments import argument
from covey.runtime.errors import InputError

# Fractions with more different values than this are measurements, and not the names of classes.
MOST_NUMBERED_CLASSES = 200
# More classes than this are codes that nobody typed, so they are not checked for slips.
_MOST_TYPED_CLASSES = 20_000


def target_column(table: Table, name: str) -> pl.Series:
    """Numbers if it can be. It is text if that would merge two values, such as 1.1 and 1.10."""
    column = table.frame[name]
    if column.dtype.is_numeric() and not _few_fractions(column):
        return column
    if column.dtype == pl.Boolean:
        return chunks.mapped(lambda part: part.cast(pl.String), column)
    text = tidy_text(table.as_typed([name])[0])
    if not column.dtype.is_numeric():
        return chunks.mapped(lambda part: part.cast(pl.String), text)
    counts = {len(chunks.distinct(c, limits.MOST_CLASSES)) for c in (text, column)}
    return column if len(counts) == 1 else text


def _few_fractions(column: pl.Series) -> bool:
    most = MOST_NUMBERED_CLASSES
    if not column.dtype.is_float() or column.head(4 * most).n_unique() > most:
        return False
    return not is_whole(column) and len(chunks.distinct(column, most)) <= most


def as_labels(values: np.ndarray) -> pl.Series:
    if values.dtype.kind in "SUb":
        return pl.Series(values.astype(str))
    numbers = chunks.mapped(lambda p: p.fill_nan(None), pl.Series(spill.copy(values, np.float64)))
    return _as_integers(numbers)


def _as_integers(column: pl.Series) -> pl.Series:
    """Whole numbers are integers, however they were spelt."""
    if not chunks.every(lambda part: (part == part.floor()) & (part.abs() < 2.0**63), column):
        return column
    return chunks.mapped(lambda part: part.cast(pl.Int64), column)


def read_labels(
    path: Path, options: ReadOptions, data: Dataset
) -> tuple[pl.Series, tuple[Path, ...]]:
    """A file of one label for each row of `data`, and the files that this read."""
    found = read_table(path, options)
    if isinstance(found, Table) and found.headed and found.frame.height == len(data) - 1:
        found = read_table(path, replace(options, header="no"))
    if isinstance(found, Table):
        name = found.frame.columns[0]
        labels = target_column(found, name) if found.frame.width == 1 else None
        name = name if found.headed else "target"
    else:
        single = found.values.size == len(found.values)
        labels, name = as_labels(found.values.ravel()) if single else None, options.key or "target"
    if labels is None or len(labels) != len(data):
        held = "several columns" if labels is None else f"{len(labels):,} labels"
        raise InputError(
            f"{found.name} has {held}. As {argument('target')} it needs one label for each of the "
            f"{len(data):,} rows of {data.name}."
        )
    return labels.alias(name), found.paths


def target_values(data: Dataset) -> np.ndarray:
    """The targets as a matrix of numbers, with NaN where one is missing."""
    if not data.targets.width:
        raise InputError(f"Name the column of {data.name} to predict with {argument('target')}.")
    columns = [_numbers(data, column) for column in data.targets]
    return chunks.to_array(chunks.mapped(lambda part: part.cast(pl.Float64), pl.DataFrame(columns)))


def _numbers(data: Dataset, column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column
    if isinstance(table := data.source, Table) and data.left_out.get(column.name):
        typed = table.codes.get(column.name, table.frame[column.name])
        if typed.dtype.is_numeric() or typed.dtype == pl.Boolean:
            return typed
    words = chunks.mapped(
        lambda part: part.is_not_null() & part.cast(pl.Float64, strict=False).is_null(), column
    )
    row = int(words.arg_max() or 0)
    raise InputError(
        f'{data.name}, {data.place(row)}, column "{column.name}": the target must be numbers, and'
        f' this is "{str(column[row])[:60]}". Fix the cell, or use covey classify for classes.'
    )


def class_column(data: Dataset, option: str = "target") -> pl.Series:
    """The one target. Classes such as 2.50 keep their text."""
    if data.targets.width != 1:
        raise InputError(
            f"Name one column of {data.name}, or a file of labels, with {argument(option)}."
        )
    column = data.targets[:, 0]
    if isinstance(table := data.source, Table) and column.name in data.left_out:
        repeats = _few_fractions(column) and column.n_unique() <= min(50, len(column) / 2)
        column = tidy_text(table.as_typed([column.name])[0]) if repeats else column
    return _as_integers(column) if column.dtype.is_float() else column


def checked_classes(data: Dataset, column: pl.Series) -> pl.Series:
    """The sorted classes of the rows to learn from, which must be classes, and more than one."""
    classes = chunks.distinct(column, limits.MOST_CLASSES).sort()
    kinds, place = len(classes), f'{data.name}, column "{column.name}"'
    if kinds < 2:
        found = f'one class only, "{classes[0]}"' if kinds else "no labels"
        raise InputError(f"{place} has {found}. Give rows of two classes or more.")
    if column.dtype.is_float() and kinds > min(50, len(column) / 2):
        many = f"over {limits.MOST_CLASSES:,}" if kinds > limits.MOST_CLASSES else f"{kinds:,}"
        raise InputError(
            f"{place} holds measurements, not classes: it has {many} different values. Use covey"
            " regress."
        )
    advice = f"Check {argument('target')}."
    limits.refuse_above(kinds, limits.MOST_CLASSES, place, "classes", advice)
    return classes


def look_alike_classes(column: pl.Series) -> list[str]:
    """Warn of labels that differ only in letter case or a full stop. They may be meant to."""
    if column.dtype != pl.String:
        return []
    if len(labels := chunks.distinct(column, _MOST_TYPED_CLASSES)) > _MOST_TYPED_CLASSES:
        return []
    spellings: dict[str, list[str]] = {}
    for label in labels.sort():
        spellings.setdefault(folded(label).rstrip("."), []).append(f'"{label}"')
    alike = "; ".join([" and ".join(names) for names in spellings.values() if len(names) > 1][:5])
    if not alike:
        return []
    return [f"These count as different classes; spell them alike if they are one: {alike}."]
