"""A data set's target, as classes."""

import polars as pl

from covey.prepare.dataset import Dataset
from covey.prepare.features import folded, is_whole
from covey.runtime import chunks, limits
from covey.runtime.errors import InputError


def class_column(data: Dataset, option: str = "--target") -> pl.Series:
    """The one target. Whole numbers are integers, however they were spelt."""
    if data.targets.width != 1:
        raise InputError(f"Name one column of {data.name}, or a file of labels, with {option}.")
    column = data.targets[:, 0]
    if column.dtype.is_float() and is_whole(column) and column.is_finite().all():
        return chunks.mapped(lambda part: part.cast(pl.Int64, strict=False), column)
    return column


def checked_classes(data: Dataset, column: pl.Series) -> pl.Series:
    """The sorted classes of the rows to learn from, which must be classes, and more than one."""
    classes = chunks.distinct(column, limits.MOST_CLASSES).sort()
    kinds, place = len(classes), f'{data.name}, column "{column.name}"'
    if kinds < 2:
        found = f'one class only, "{classes[0]}"' if kinds else "no labels"
        raise InputError(f"{place} has {found}. Give rows of two classes or more.")
    if column.dtype.is_float() and kinds > min(50, len(column) / 2):
        raise InputError(
            f"{place} holds measurements, not classes: it has"
            f" {'over ' * (kinds > limits.MOST_CLASSES)}{min(kinds, limits.MOST_CLASSES):,}"
            " different values. Use covey regress."
        )
    limits.refuse_above(kinds, limits.MOST_CLASSES, place, "classes", "Check --target.")
    return classes


def look_alike_classes(column: pl.Series) -> list[str]:
    """Warn of labels that differ only in letter case or a full stop. They may be meant to."""
    spellings: dict[str, list[str]] = {}
    for label in (
        chunks.distinct(column, limits.MOST_CLASSES).sort() if column.dtype == pl.String else ()
    ):
        spellings.setdefault(folded(label).rstrip("."), []).append(f'"{label}"')
    alike = [" and ".join(labels) for labels in spellings.values() if len(labels) > 1]
    return [
        "These count as different classes; spell them alike if they are one:"
        f" {'; '.join(alike[:5])}."
    ] * bool(alike)
