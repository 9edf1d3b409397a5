"""Rows with their targets, to learn from or to test on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from covey.engine.blocks.draws import fixed_sample
from covey.prepare.columns import Columns
from covey.prepare.dataset import Dataset
from covey.prepare.preparation import Preparation
from covey.prepare.targets import class_column, target_values
from covey.prepare.workers import shared
from covey.reading.options import ReadOptions
from covey.runtime import chunks, spill
from covey.runtime.arguments import argument
from covey.runtime.errors import InputError
from covey.runtime.limits import LEAST_RANGE


@dataclass(frozen=True)
class Examples:
    """`y` has a class, or a row of numbers, for each of `columns`."""

    columns: Columns
    y: np.ndarray

    @classmethod
    def with_classes(cls, rows: Columns, classes: pl.Series) -> "Examples":
        """Those of `rows` that have a class. `classes` has a cell for each row of the file."""
        present = chunks.to_array(chunks.mapped(pl.Series.is_not_null, rows.of(classes)))
        rows = _checked(rows.where(present))
        return cls(rows, rows.of(classes).to_numpy())

    @classmethod
    def with_values(cls, rows: Columns) -> "Examples":
        """Those of `rows` that have a number for each of their file's targets."""
        values = target_values(rows.data)
        values = values if rows.chosen is None else spill.taken(values, rows.rows)
        present = spill.mapped(lambda some: ~np.isnan(some).any(axis=1), values)
        rows, values = _checked(rows.where(present)), spill.subset(values, present)
        for name, column in zip(rows.data.targets.columns, values.T, strict=True):
            if 0 < np.ptp(column) < LEAST_RANGE:
                raise InputError(
                    f'{rows.data.name}, column "{name}" varies by so little that its squared errors'
                    " underflow. Rescale it, so that its values are nearer to 1."
                )
        return cls(rows, values)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def data(self) -> Dataset:
        return self.columns.data

    @property
    def rows(self) -> np.ndarray:
        return self.columns.rows

    @cached_property
    def Y(self) -> Any:
        """The numbers to fit on, wherever `Prepared.X` is."""
        return shared(self.y)

    def take(self, places: np.ndarray) -> "Examples":
        """Some of these, by their places among them, in rising order."""
        return Examples(self.columns.take(places), spill.taken(self.y, places))

    def sampled(self, most: int) -> np.ndarray:
        """The places of a sample that is the same on every run, in rising order."""
        return fixed_sample(len(self), most)


def _checked(rows: Columns) -> Columns:
    if not len(rows):
        raise InputError(
            f"No usable row of {rows.data.name} has a target. Check {argument('target')}."
        )
    return rows


def read_test_classes(
    source: Any, target: Any, data: Dataset, preparation: Preparation, reading: ReadOptions
) -> Examples:
    """The rows of a test file like `data` that have a class.

    Without `target`, it is where the training file has it, unless that was another file.
    """
    name = data.targets.columns[0]
    if target is None and name in data.source_columns:
        target = name if data.headed else data.source_columns.index(name) + 1
    other = preparation.read(source, target, reading.for_another_file(), data.work)
    classes, textual = class_column(other, "test_target"), class_column(data).dtype == pl.String
    if classes.dtype == pl.String and not textual:
        raise InputError(
            f"The classes of {other.name} are text, but those of {data.name} are numbers. Make them"
            " agree."
        )
    rows = preparation.usable(Columns(other))
    return Examples.with_classes(rows, classes.cast(pl.String) if textual else classes)
