"""Some rows of a data set, column by column, as encoders read them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from covey.base.validation import as_blocks
from covey.prepare.dataset import Dataset
from covey.reading.table import Table
from covey.runtime import chunks, spill
from covey.runtime.errors import InputError
from covey.runtime.sampling import sampled_rows

# What is decided about a column, such as whether it has a long tail, goes by this many rows.
SAMPLED_ROWS = 10_000


@dataclass(frozen=True)
class Columns:
    """`chosen` are row numbers in rising order, or None for all. Names are the fitted file's."""

    data: Dataset
    chosen: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.data if self.chosen is None else self.chosen)

    @cached_property
    def rows(self) -> np.ndarray:
        return spill.numbers(len(self.data)) if self.chosen is None else self.chosen

    def take(self, places: np.ndarray) -> "Columns":
        """Some of these rows, by their places among them, in rising order."""
        if len(places) == len(self):
            return self
        return Columns(self.data, places if self.chosen is None else spill.taken(self.rows, places))

    def where(self, kept: np.ndarray) -> "Columns":
        return self if kept.all() else self.take(spill.where(kept))

    def sample(self, most: int = SAMPLED_ROWS) -> "Columns":
        return self if len(self) <= most else self.take(sampled_rows(len(self), most))

    def numbers(self, names: list[str]) -> np.ndarray:
        """A matrix with NaN for gaps. It may be the caller's own memory, so never write to it."""
        matrix = self.data.numbers(self._own(names))
        return matrix if self.chosen is None else spill.taken(matrix, self.chosen)

    def dtype(self, name: str) -> pl.DataType:
        return self._typed[self._own([name])[0]].dtype if self.data.is_table else pl.Float64()

    def typed(self, name: str) -> pl.Series:
        """A table's column, in the type that it was read in."""
        return self.of(self._typed[self._own([name])[0]])

    def text(self, name: str) -> pl.Series:
        """A table's column, as it goes into results."""
        return self.of(self.data.table[self._own([name])[0]])

    def of(self, column: pl.Series) -> pl.Series:
        """These rows of a column that has one cell for each row of the file."""
        return column if self.chosen is None else chunks.rows_at(column, self.chosen)

    def gap_counts(self, names: list[str]) -> np.ndarray | None:
        """How many of these cells each row lacks. None if no row lacks any."""
        own = self._own(names)
        counts = self.data.once(("gaps", *own), lambda: self._count_gaps(own))
        if counts is None or self.chosen is None:
            return counts
        counts = spill.taken(counts, self.chosen)
        return counts if counts.any() else None

    def _count_gaps(self, own: list[str]) -> np.ndarray | None:
        if not self.data.is_table:
            return _nan_counts(self.data.numbers(own), self.data.name)
        typed = self._typed
        gappy = [column for name in own if (column := typed[name]).null_count()]
        return _null_counts(gappy) if gappy else None

    def _own(self, names: Iterable[str]) -> list[str]:
        return [self.data.aliases.get(name, name) for name in names]

    @property
    def _typed(self) -> dict[str, pl.Series]:
        table = self.data.source
        assert isinstance(table, Table)
        return self.data.once("typed", lambda: {column.name: column for column in table.frame})


def _null_counts(columns: list[pl.Series]) -> np.ndarray:
    count = pl.sum_horizontal(pl.all().is_null()).cast(pl.Int64)
    parts = chunks.slices(pl.DataFrame(columns))
    return spill.joined((p.select(count).to_series().to_numpy() for p in parts), len(columns[0]))


def _nan_counts(values: np.ndarray, name: str) -> np.ndarray | None:
    """Also refuses values that are infinite or too large, under the file's name."""
    if values.dtype.kind != "f":
        return None
    try:
        as_blocks(values, name)
    except InputError:
        as_blocks(values, name, gaps=True)
        return spill.mapped(lambda rows: np.isnan(rows).sum(axis=1), values)
    return None
