"""The matrix that an estimator sees, which rows it stands for, and the way back to the file."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from covey.base.ownership import handed_over
from covey.base.settings import whole_number
from covey.base.validation import as_blocks
from covey.prepare.columns import Columns
from covey.prepare.dataset import Dataset
from covey.prepare.encoder import Purpose
from covey.prepare.options import Preparing, Projecting
from covey.prepare.plan import Plan
from covey.prepare.preparation import Preparation
from covey.prepare.workers import shared
from covey.reading.formats import Array
from covey.runtime import chunks, spill
from covey.runtime.arguments import argument
from covey.runtime.errors import InputError
from covey.runtime.wording import counted


@dataclass(frozen=True)
class Prepared:
    """Row i of `matrix` stands for row `rows[i]` of `data`."""

    preparation: Preparation
    columns: Columns
    matrix: np.ndarray

    @classmethod
    def fit(
        cls,
        data: Dataset,
        purpose: Purpose,
        preparing: Preparing,
        projecting: Projecting | None = None,
        donors: int = 0,
    ) -> "Prepared":
        """Fit a preparation on all of a file's rows, and apply it to them.

        Up to `donors` of the rows lend their values to the others' gaps.
        """
        rows = Columns(data)
        preparation = Preparation.fit(Plan.of(data, purpose, preparing), rows, projecting)
        if 0 < donors < len(rows) and preparation.gap_counts(rows) is not None:
            return cls.of(preparation, rows, preparation.encoded(rows.sample(donors)))
        return cls.of(preparation, rows, donors > 0)

    @classmethod
    def of(
        cls, preparation: Preparation, rows: Columns, donors: np.ndarray | bool = False
    ) -> "Prepared":
        """Those of `rows` that are usable. See `Preparation.matrix` for `donors`."""
        usable = preparation.usable(rows)
        return cls(preparation, usable, preparation.matrix(usable, donors))

    def __len__(self) -> int:
        return len(self.matrix)

    @property
    def data(self) -> Dataset:
        return self.columns.data

    @property
    def rows(self) -> np.ndarray:
        return self.columns.rows

    @cached_property
    def X(self) -> Any:
        """The matrix to fit on: on the workers, if the job runs on a cluster."""
        return shared(self.matrix)

    def to_keep(self, rows: Any) -> Any:
        """`matrix` or `X`, for an estimator that need copy only what a caller can reach."""
        source = self.data.source
        if (
            isinstance(source, Array)
            and not source.paths
            and np.may_share_memory(self.matrix, source.values)
        ):
            return rows
        return handed_over(rows)

    @contextlib.contextmanager
    def stored_in(self, search: Any) -> Iterator[None]:
        """Fit a search on these rows where they are. Afterwards it holds them in this process."""
        search.fit(self.to_keep(self.X))
        yield
        if self.X is not self.matrix:
            search.fit(self.to_keep(self.matrix))

    @cached_property
    def gaps(self) -> np.ndarray | None:
        """For each row of the file, how many of the cells in use it lacks. None if no row does."""
        return self.preparation.gap_counts(Columns(self.data))

    @property
    def incomplete(self) -> int:
        """How many of the file's rows have a gap."""
        return 0 if self.gaps is None else int(np.count_nonzero(self.gaps))

    @cached_property
    def skipped(self) -> np.ndarray:
        """The file's rows that the matrix does not stand for."""
        if len(self) == len(self.data):
            return np.zeros(0, np.int64)
        left = spill.full(len(self.data), True, bool)
        left[self.rows] = False
        return spill.where(left)

    def take(self, places: np.ndarray) -> "Prepared":
        """Some rows of the matrix, by their places in it, in rising order."""
        if len(places) == len(self):
            return self
        return replace(
            self, columns=self.columns.take(places), matrix=spill.taken(self.matrix, places)
        )

    def having(self, column: pl.Series) -> "Prepared":
        """The rows for which a column of the file, such as a target, has a value."""
        if not column.null_count():
            return self
        present = chunks.mapped(pl.Series.is_not_null, self.columns.of(column))
        return self.take(spill.where(chunks.to_array(present)))

    def has(self, row: int) -> bool:
        return bool(len(self) and self.rows.take(self.rows.searchsorted(row), mode="clip") == row)

    def place_of(self, row: int) -> int:
        """Where in the matrix a row is that the user has named."""
        data = self.data
        if whole_number(row, argument("row"), least=0) >= len(data):
            raise InputError(
                f"{argument('row')} is {row}, but the rows of {data.name} count from 0 to"
                f" {len(data) - 1}."
            )
        if not self.has(row):
            lack = "a missing value" if self.preparation.missing == "skip" else "no values"
            raise InputError(f"{data.name}, {data.place(row)} has {lack}. Take another row.")
        return int(self.rows.searchsorted(row))

    def mapped(self, answer: Callable[[np.ndarray], pl.DataFrame], width: int) -> pl.DataFrame:
        """`answer(matrix)`, a piece at a time, for answers of about `width` values a row."""
        if self.X is not self.matrix:
            return chunks.stacked(as_blocks(self.X).stream(lambda block: answer(block.rows.values)))
        spans = chunks.spans(len(self), max(self.matrix.shape[1] // 4, width))
        return chunks.stacked(answer(self.matrix[span]) for span in spans)

    def for_each_row(self, answers: pl.DataFrame) -> pl.DataFrame:
        """The answers for the matrix in their places in the file, with nulls for the other rows."""
        if len(self) == len(self.data):
            return answers

        def parts() -> Iterable[pl.DataFrame]:
            for span in chunks.spans(len(self.data), answers.width):
                first, last = self.rows.searchsorted([span.start, span.stop])
                places = pl.repeat(None, span.stop - span.start, dtype=pl.Int64, eager=True)
                places.scatter(self.rows[first:last] - span.start, np.arange(last - first))
                yield answers[first:last].select(pl.all().gather(places))

        return chunks.stacked(parts())

    def flagged(self, answers: pl.DataFrame) -> pl.DataFrame:
        """Add `missing_values` to answers for each row of the file, if any row has a gap."""
        if (gaps := self.gaps) is None:
            return answers
        spans = chunks.spans(len(answers), answers.width)
        return chunks.stacked(answers[s].with_columns(missing_values=gaps[s]) for s in spans)

    def describe(self) -> list[str]:
        """What was done to the columns, and to the rows with gaps."""
        lines, skipped = self.preparation.describe(self.data), len(self.data) - len(self)
        if self.preparation.missing == "skip" and skipped:
            lines.append(f"Not fitted on, for missing values: {counted(skipped, 'row')}, flagged.")
        elif self.preparation.missing == "place":
            if placed := self.incomplete - skipped:
                lines.append(
                    f"With missing values: {counted(placed, 'row')}, flagged and placed by the"
                    " columns that they have."
                )
            if skipped:
                lines.append(f"Left empty, for having no values at all: {counted(skipped, 'row')}.")
        return lines

    def to_dict(self) -> dict[str, Any]:
        return self.preparation.to_dict(self.data) | {"incomplete_rows": self.incomplete}
