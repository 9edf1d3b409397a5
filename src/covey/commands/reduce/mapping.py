"""A file's rows on a map that keeps neighbours together."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covey.commands.reduce import COMPONENTS, PROJECTED
from covey.commands.reduce.result import projected_writer
from covey.commands.result import Reported
from covey.neighbors.search import NearestNeighbors
from covey.prepare.dataset import Dataset
from covey.prepare.prepared import Prepared
from covey.runtime.disk import writing
from covey.runtime.wording import counted, percent
from covey.store.earlier import MODEL_FILE
from covey.store.results import Writer, in_format, remove_results


@dataclass(frozen=True)
class NeighborMap(Reported):
    """`points` has a row for each row of `prepared`, and `classes` for each row of the file.

    There is no model, as a map has no place for rows that it was not made with.
    """

    prepared: Prepared
    points: np.ndarray
    classes: pl.Series | None
    warnings: list[str]

    @property
    def data(self) -> Dataset:
        return self.prepared.data

    @cached_property
    def answers(self) -> pl.DataFrame:
        """`map1` and `map2` for each row of the file."""
        points = pl.from_numpy(self.points, ["map1", "map2"], orient="row")
        return self.prepared.flagged(self.prepared.for_each_row(points))

    @cached_property
    def agreement(self) -> float | None:
        """The share of the rows with a class whose nearest on the map has the same one."""
        if self.classes is None:
            return None
        classes = self.prepared.columns.of(self.classes)
        points, classes = self.points[classes.is_not_null().to_numpy()], classes.drop_nulls()
        nearest = NearestNeighbors(1).fit(points).kneighbors()[1][:, 0]
        return float((classes == classes.gather(nearest)).to_numpy().mean())

    def headline(self) -> str:
        text = f"Mapped {counted(len(self.points), 'row')}, each beside those most like it."
        if self.classes is not None and self.agreement is not None:
            text += f" {percent(self.agreement)} lie next to one with the same {self.classes.name}."
        return text

    def remarks(self) -> list[str]:
        return [*self.warnings, *self.prepared.describe()]

    def summary(self) -> list[str]:
        return [f"{self.data.name}: {self.headline()}", *self.remarks()]

    def to_dict(self) -> dict[str, Any]:
        return self.prepared.to_dict() | {
            "method": "map",
            "components": 2,
            "same_class_neighbors": self.agreement,
            "warnings": self.warnings,
        }

    def writers(self) -> dict[str, Writer]:
        return {PROJECTED: projected_writer(self.prepared, self.answers), **super().writers()}

    def save(
        self, folder: str | os.PathLike[str], force: bool = False, format: str = "csv"
    ) -> list[Path]:
        """With `force`, the components and the model of an earlier reduction go too."""
        written = super().save(folder, force, format)
        tables = [in_format(COMPONENTS, kind) for kind in ("csv", "parquet")]
        if force and any(Path(folder, name).exists() for name in tables):
            remove_results(Path(folder), tables, self.inputs)
            with writing(folder):
                Path(folder, MODEL_FILE).unlink(missing_ok=True)
        return written
