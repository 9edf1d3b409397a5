"""Columns' counts, means, deviations and ranges, merged over stretches of rows with gaps."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from covey.engine.linalg.merging import Moments
from covey.runtime.wording import number


@dataclass(frozen=True)
class Column:
    """One column's figures. `std` divides by the count, and text has only `missing`."""

    name: str
    kind: str
    missing: int
    mean: float | None = None
    std: float | None = None
    min: float | None = None
    max: float | None = None

    def cells(self) -> list[str]:
        figures = (number(value, 5) for value in (self.mean, self.std, self.min, self.max))
        return [self.name, self.kind, f"{self.missing:,}", *figures]


class ColumnFigures:
    """Each column has a count of its own, for its gaps."""

    def __init__(self, schema: pl.Schema) -> None:
        self._texts = {name: kind == pl.String for name, kind in schema.items()}
        self._missing, self.rows = np.zeros(len(schema), np.int64), 0
        width = list(self._texts.values()).count(False)
        self._moments = Moments(*np.zeros((4, width)))
        self._low, self._high = np.full((2, width), np.nan)

    def add(self, part: pl.DataFrame) -> None:
        self.rows += len(part)
        if not self._texts:
            return
        self._missing += [column.null_count() for column in part]
        numbers = (c.cast(pl.Float64).rechunk() for c in part if not self._texts[c.name])
        found = [(c.count(), c.mean(), c.var(ddof=0), c.min(), c.max()) for c in numbers]
        count, mean, variance, low, high = np.array(found, np.float64).reshape(-1, 5).T
        with np.errstate(invalid="ignore", over="ignore"):
            mean, squares = np.where(count > 0, [mean, variance * count], 0)
            self._moments = self._moments.merge(Moments(count, mean, 0 * count, squares))
        self._low, self._high = np.fmin(self._low, low), np.fmax(self._high, high)

    def columns(self) -> list[Column]:
        found = self._moments
        measured = [found.mean, np.sqrt(found.variance()), self._low, self._high]
        table = np.where(found.count > 0, measured, np.nan)
        figures = iter([v if np.isfinite(v) else None for v in row] for row in table.T.tolist())
        return [
            Column(name, "text", gaps) if text else Column(name, "number", gaps, *next(figures))
            for (name, text), gaps in zip(self._texts.items(), self._missing.tolist(), strict=True)
        ]
