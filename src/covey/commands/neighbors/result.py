"""The neighbours of a file's rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from covey.commands.neighbors import NEIGHBORS
from covey.commands.result import Reported
from covey.model.model import Model
from covey.model.saving import model_writer
from covey.prepare.dataset import Dataset
from covey.prepare.prepared import Prepared
from covey.report.rows import row_name
from covey.runtime import chunks
from covey.runtime.wording import counted, number, text_table
from covey.store.earlier import MODEL_FILE
from covey.store.result_tables import TableWriter
from covey.store.results import Writer

_PRINTED = 10
_TAKEN = "id", "target"


@dataclass(frozen=True)
class Neighborhood(Reported):
    """`pairs` has `query`, `rank`, `neighbor` and `distance`. Rows are counted from 0.

    Attributes:
        prepared: The rows that were searched among.
        searched: The rows that were searched for. They are of another file if one was given.
        skipped: The rows that could not be searched for.
        pairs: For tables it also has `exact`: whether the rows agree in all columns but ids.
    """

    prepared: Prepared
    searched: Prepared
    skipped: np.ndarray
    model: Model
    pairs: pl.DataFrame
    within: float | None

    @property
    def data(self) -> Dataset:
        return self.prepared.data

    @property
    def queries(self) -> Dataset:
        return self.searched.data

    @property
    def asked(self) -> np.ndarray:
        return self.searched.rows

    @property
    def among_themselves(self) -> bool:
        return self.queries is self.data and len(self.asked) > 1

    @property
    def typed(self) -> str | None:
        """The text that was searched for, if that is all the query is."""
        texts = self.model.preparation.texts(self.queries) if len(self.queries) == 1 else None
        if texts is None or not texts.width or self.queries.paths or self.queries is self.data:
            return None
        return texts[0, 0]

    def closest(self, count: int) -> pl.DataFrame:
        """The closest pairs, exact matches first. Within one file, each pair comes once."""
        order = [pl.col("distance"), ~self._exact, pl.col("query"), pl.col("neighbor")]
        best = (part.bottom_k(2 * count, by=order) for part in chunks.slices(self.pairs))
        pairs = pl.concat(best).bottom_k(2 * count, by=order)
        if self.among_themselves:
            ends = ["query", "neighbor"]
            pairs = pairs.with_columns(
                query=pl.min_horizontal(ends), neighbor=pl.max_horizontal(ends)
            ).unique(ends)
        return pairs.sort(order).head(count)

    @property
    def _exact(self) -> pl.Expr:
        return pl.col("exact") if "exact" in self.pairs else pl.col("distance") == 0

    @cached_property
    def exact_matches(self) -> int:
        """How many rows have one."""
        return self._rows_in(self._exact)

    def _rows_in(self, kept: pl.Expr) -> int:
        sides = ["query", "neighbor"] if self.among_themselves else ["query"]
        parts = (part.filter(kept) for part in chunks.slices(self.pairs))
        return chunks.count_distinct((p[side] for p in parts for side in sides), len(self.queries))

    def headline(self) -> str:
        if not len(self.pairs):
            return self._search()
        (query, neighbor, distance), *_ = self.named(self.closest(1))
        of = "" if self.queries is self.data else f" of {self.queries.name}"
        if self.typed is not None:
            text = f'The best match for "{self.typed}" is row {neighbor}'
        elif len(self.asked) == 1:
            text = f"The best match for row {query}{of} is row {neighbor}"
        elif self.among_themselves:
            text = f"The most alike are rows {query} and {neighbor}"
        else:
            text = f"The best match of all is row {neighbor}, for row {query}{of}"
        if self.model.estimator.metric == "dot":
            return f"{text}."
        text += f", at a distance of {distance}."
        if len(self.asked) == 1:
            return f"{text} It is {'an' if self.exact_matches else 'no'} exact match."
        if self.within is not None:
            text = f"Found {counted(len(self.pairs), 'pair')} within {self.within:g}. {text}"
        if not self.exact_matches:
            return f"{text} None is an exact match."
        return f"{text} With an exact match: {counted(self.exact_matches, 'row')}."

    def _search(self) -> str:
        search, whose = self.model.estimator, counted(len(self.asked), "row")
        if len(self.asked) == 1:
            whose = f"row {row_name(self.queries, self.asked[0])}"
        if self.queries is not self.data:
            whose = "that text" if self.typed else f"{whose} of {self.queries.name}"
        where = f"{counted(len(self.prepared), 'row')} of {self.data.name}"
        if self.within is None:
            return (
                f"Found the {search.n_neighbors} nearest to {whose}, among {where}, by"
                f" {search.metric} distance."
            )
        return (
            f"Found {counted(len(self.pairs), 'pair')} within {search.metric} distance"
            f" {self.within:g}, for {whose} among {where}."
        )

    def remarks(self) -> list[str]:
        lines = self.prepared.describe()
        alike = self._rows_in(pl.col("distance") == 0) if "exact" in self.pairs else 0
        if alike > self.exact_matches and self.model.estimator.metric != "dot":
            lines.insert(
                0,
                "At distance 0 from a row that differs in a gap, a rare value or a column that is"
                f" not used: {counted(alike - self.exact_matches, 'row')}.",
            )
        if self.queries is not self.data:
            if len(self.skipped):
                lines.append(f"Not searched for, and flagged: {counted(len(self.skipped), 'row')}.")
            lines += self.queries.notes
        return [self._search(), *lines] if len(self.pairs) else lines

    def named(self, pairs: pl.DataFrame) -> list[list[str]]:
        return [
            [row_name(self.queries, query), row_name(self.data, neighbor), number(distance)]
            for query, neighbor, distance in pairs.select("query", "neighbor", "distance").rows()
        ]

    def summary(self) -> list[str]:
        table = text_table(["row", "neighbour", "distance"], self.named(self.closest(_PRINTED)), 2)
        return [
            self.headline(),
            *(["The closest:", *table] if len(self.pairs) else []),
            *self.remarks(),
        ]

    def to_dict(self) -> dict[str, Any]:
        return self.prepared.to_dict() | {
            "queries": len(self.asked),
            "k": self.model.estimator.n_neighbors if self.within is None else None,
            "within": self.within,
            "metric": self.model.estimator.metric,
            "pairs": len(self.pairs),
            "closest": self.closest(_PRINTED).drop("rank").to_dicts(),
            "exact_matches": self.exact_matches,
            "incomplete_rows": self.searched.incomplete,
        }

    def writers(self) -> dict[str, Writer]:
        table = TableWriter(self._rows_to_write)
        return {NEIGHBORS: table, MODEL_FILE: model_writer(self.model), **super().writers()}

    def _rows_to_write(self) -> Iterator[pl.DataFrame]:
        """The pairs with their rows' names and targets, and the skipped rows in their places."""
        labels = [
            (side, f"{side}_{name}", column)
            for side, data in (("query", self.queries), ("neighbor", self.data))
            for name, column in (
                ("id", data.ids),
                *(("target", c) for c in data.targets[:, :1]),
                *((c.name, c) for c in self.model.preparation.texts(data) if c.name not in _TAKEN),
            )
            if column is not None and column.count()
        ]
        spans, done = chunks.spans(len(self.pairs), 8), 0
        for span in spans:
            pairs = self.pairs[span]
            if len(self.skipped):
                last = len(self.queries) if span is spans[-1] else pairs[-1, "query"]
                rows = self.skipped[done : (done := int(self.skipped.searchsorted(last)))]
                pairs = pl.concat([pairs, pl.DataFrame({"query": rows})], how="diagonal")
                pairs = pairs.sort("query", "rank")
            if (gaps := self.searched.gaps) is not None:
                pairs = pairs.with_columns(missing_values=gaps[pairs["query"].to_numpy()])
            yield pairs.with_columns(
                chunks.gathered(column, pairs[side]).alias(name) for side, name, column in labels
            ).with_columns(row="query")
