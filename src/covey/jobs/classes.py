"""A data set's target, as classes."""

import numpy as np
import polars as pl

from covey.errors import InputError
from covey.files.dataset import Dataset
from covey.files.features import folded


def class_column(data: Dataset, option: str = "--target") -> pl.Series:
    """The one target. Whole numbers are integers, however they were spelt."""
    if data.targets.width != 1:
        raise InputError(f"Name one column of {data.name}, or a file of labels, with {option}.")
    column = data.targets[:, 0]
    if column.dtype.is_float() and (column == column.floor()).all() and column.is_finite().all():
        return column.cast(pl.Int64, strict=False)
    return column


def checked_classes(data: Dataset, column: pl.Series) -> np.ndarray:
    """The labels of the rows to learn from, which must be classes, and more than one."""
    kinds, place = column.n_unique(), f'{data.name}, column "{column.name}"'
    if kinds < 2:
        found = f'one class only, "{column[0]}"' if kinds else "no labels"
        raise InputError(f"{place} has {found}. Give rows of two classes or more.")
    if column.dtype.is_float() and kinds > min(50, len(column) / 2):
        raise InputError(
            f"{place} holds measurements, not classes: it has {kinds:,} different values. Use covey"
            " regress."
        )
    return column.to_numpy()


def look_alike_classes(column: pl.Series) -> list[str]:
    """Warn of labels that differ only in letter case or a full stop. They may be meant to."""
    spellings: dict[str, list[str]] = {}
    for label in column.drop_nulls().unique().sort() if column.dtype == pl.String else ():
        spellings.setdefault(folded(label).rstrip("."), []).append(f'"{label}"')
    alike = [" and ".join(labels) for labels in spellings.values() if len(labels) > 1]
    return [
        "These count as different classes; spell them alike if they are one:"
        f" {'; '.join(alike[:5])}."
    ] * bool(alike)
