"""`covey neighbors`: the rows most like each row, or like some others."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covey.base.settings import whole_number
from covey.commands.result import Reported
from covey.model.model import Model
from covey.neighbors.search import NearestNeighbors
from covey.prepare.dataset import Dataset
from covey.prepare.matching import read_like
from covey.prepare.preparation import Preparation, gap_counts
from covey.prepare.reader import ReadOptions, read
from covey.prepare.workers import shared
from covey.report.page import Report
from covey.report.views import row_name
from covey.runtime import chunks, limits, memory, spill
from covey.runtime.errors import InputError
from covey.runtime.progress import Progress, silent
from covey.runtime.wording import counted, number, text_table
from covey.store.result_tables import TableWriter
from covey.store.results import Writer

_PRINTED = 10
# Queries are searched this many at a time, to show progress.
_BATCH = 2**15


@dataclass(frozen=True)
class Neighborhood(Reported):
    """`pairs` has `query`, `rank`, `neighbor` and `distance`. Rows are counted from 0.

    `queries` is `data` itself unless another file was given. `asked` lists the rows of it that
    were searched for, and `skipped` those that could not be.
    """

    data: Dataset
    queries: Dataset
    model: Model
    pairs: pl.DataFrame
    asked: np.ndarray
    skipped: np.ndarray
    within: float | None

    @property
    def inputs(self) -> tuple[Path, ...]:
        return self.data.paths + self.queries.paths

    @property
    def among_themselves(self) -> bool:
        return self.queries is self.data and len(self.asked) > 1

    def closest(self, count: int) -> pl.DataFrame:
        """The closest pairs. Within one file, each pair comes once."""
        order = ["distance", "query", "neighbor"]
        best = (part.bottom_k(2 * count, by=order) for part in chunks.slices(self.pairs))
        pairs = pl.concat(best).bottom_k(2 * count, by=order)
        if self.among_themselves:
            ends = ["query", "neighbor"]
            pairs = pairs.with_columns(
                query=pl.min_horizontal(ends), neighbor=pl.max_horizontal(ends)
            ).unique(ends)
        return pairs.sort("distance", "query", "neighbor").head(count)

    def headline(self) -> str:
        search = self.model.estimator
        whose = counted(len(self.asked), "row") + (
            "" if self.queries is self.data else f" of {self.queries.name}"
        )
        if len(self.asked) == 1:
            whose = f"row {row_name(self.queries, self.asked[0])}" + whose.removeprefix("1 row")
        where = f"{counted(search.n_samples_fit_, 'row')} of {self.data.name}"
        if self.within is None:
            text = (
                f"Found the {search.n_neighbors} nearest to {whose}, among {where}, by"
                f" {search.metric} distance."
            )
        else:
            text = (
                f"Found {counted(len(self.pairs), 'pair')} within {search.metric} distance"
                f" {self.within:g}, for {whose} among {where}."
            )
        if len(self.pairs) and search.metric != "dot":
            matched = spill.full(len(self.queries), False, bool)
            for part in chunks.slices(self.pairs):
                for side in ("query", "neighbor")[: 1 + self.among_themselves]:
                    matched[part[side].filter(part["distance"] == 0).to_numpy()] = True
            alike = int(np.count_nonzero(matched))
            text += (
                f" With an exact match: {counted(alike, 'row')}."
                if alike
                else " None is an exact match."
            )
        return text

    def remarks(self) -> list[str]:
        lines = self.model.preparation.describe(self.data)
        if gappy := len(self.data) - self.model.estimator.n_samples_fit_:
            lines.append(f"Not searched among, for missing values: {counted(gappy, 'row')}.")
        if len(self.skipped):
            lines.append(f"Not searched for, and flagged: {counted(len(self.skipped), 'row')}.")
        return lines + (self.queries.notes if self.queries is not self.data else [])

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
        return self.model.preparation.to_dict(self.data) | {
            "queries": len(self.asked),
            "k": self.model.estimator.n_neighbors if self.within is None else None,
            "within": self.within,
            "metric": self.model.estimator.metric,
            "pairs": len(self.pairs),
            "closest": self.closest(_PRINTED).drop("rank").to_dicts(),
            "incomplete_rows": len(self.skipped),
        }

    def writers(self) -> dict[str, Writer]:
        table = TableWriter(self._rows_to_write)
        return {"neighbors.csv": table, **self.model.writer(), **super().writers()}

    def _rows_to_write(self) -> Iterator[pl.DataFrame]:
        """The pairs with their rows' names and targets, and the skipped rows in their places."""
        labels = [
            (side, f"{side}_{name}", column)
            for side, data in (("query", self.queries), ("neighbor", self.data))
            for name, column in (("id", data.ids), *(("target", c) for c in data.targets[:, :1]))
            if column is not None
        ]
        spans, done = chunks.spans(len(self.pairs), 8), 0
        for span in spans:
            pairs = self.pairs[span]
            if len(self.skipped):
                last = len(self.queries) if span is spans[-1] else pairs[-1, "query"]
                rows = self.skipped[done : (done := int(self.skipped.searchsorted(last)))]
                gaps = gap_counts(spill.taken(self.queries.X, rows))
                flagged = pl.DataFrame({"query": rows, "missing_values": gaps})
                pairs = pairs.with_columns(missing_values=pl.lit(0, pl.Int64))
                pairs = pl.concat([pairs, flagged], how="diagonal").sort("query", "rank")
            yield pairs.with_columns(
                chunks.gathered(column, pairs[side]).alias(name) for side, name, column in labels
            )

    def report(self) -> Report:
        from covey.commands.neighbors.report import neighbors_report

        return neighbors_report(self)


def run_neighbors(
    source: Any,
    k: int = 5,
    *,
    query: Any = None,
    row: int | None = None,
    within: float | None = None,
    metric: str = "euclidean",
    progress: Progress = silent,
    **options: Any,
) -> Neighborhood:
    """Each row's neighbours; or those of `row`, or of each row of `query`.

    `within` takes all that are that close, in place of k. `options` are those of `read`, and
    `scale`, `missing`, `pca` and `whiten`.
    """
    if query is not None and row is not None:
        raise InputError("Give --query or --row, and not both.")
    preparing, reading = Preparation.split_options(options)
    progress("Reading", 0, None)
    data = read(source, **reading)
    preparation = Preparation.fit(data, **preparing)
    usable = preparation.usable(data)
    stored, Z = spill.where(usable), preparation.prepared(data, usable)
    search = NearestNeighbors(whole_number(k, "-k"), metric=metric).fit(searched := shared(Z))

    queries, asked, skipped, X = data, stored, _unusable(usable), Z
    if query is not None:
        queries = read_like(query, preparation.schema, ReadOptions(**reading).for_another_file())
        usable = preparation.usable(queries)
        asked, skipped = spill.where(usable), _unusable(usable)
        X = preparation.prepared(queries, usable)
    elif row is not None:
        asked, skipped = np.array([checked_row(data, usable, row)]), skipped[:0]
        X = Z[stored.searchsorted(asked)]
    if not len(asked):
        raise InputError(f"Every row of {queries.name} has a missing value. Add --missing mean.")

    def found() -> Iterator[pl.DataFrame]:
        size, total = max(1, min(_BATCH, memory.piece_bytes() // (128 * k))), 0
        for start in range(0, len(X), size):
            progress("Searching", start, len(X))
            rows, batch = asked[start : start + size], X[start : start + size]
            own = stored.searchsorted(rows) if query is None else None
            if within is None:
                pairs = _nearest(search, batch, own)
            else:
                name, parts = f"--within {within:g}", []
                for part in _within(search, batch, own, within, once=row is None):
                    parts.append(part)
                    total += len(part)
                    limits.refuse_above(total, limits.MOST_PAIRS, name, "pairs", "Lower it.")
                pairs = pl.concat(parts).sort("query", "rank")
            yield pairs.with_columns(
                query=rows[pairs["query"].to_numpy()], neighbor=stored[pairs["neighbor"].to_numpy()]
            )

    pairs = chunks.stacked(found())
    if searched is not Z:
        search.fit(Z)  # The model holds its rows itself, and not on any workers.
    return Neighborhood(
        data, queries, Model(search, preparation, [], stored), pairs, asked, skipped, within
    )


def _unusable(usable: np.ndarray) -> np.ndarray:
    return spill.where(spill.mapped(np.logical_not, usable))


def checked_row(data: Dataset, usable: np.ndarray, row: int) -> int:
    if whole_number(row, "--row", least=0) >= len(data):
        raise InputError(
            f"--row is {row}, but the rows of {data.name} count from 0 to {len(data) - 1}."
        )
    if not usable[row]:
        raise InputError(
            f"{data.name}, {data.place(row)} has a missing value. Add --missing mean, or take"
            " another row."
        )
    return row


def _pairs(
    queries: np.ndarray, sizes: np.ndarray, distances: np.ndarray, indices: np.ndarray
) -> pl.DataFrame:
    ranks = 1 + np.arange(len(indices)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return pl.DataFrame(
        {"query": queries.repeat(sizes), "rank": ranks, "neighbor": indices, "distance": distances}
    )


def _nearest(search: NearestNeighbors, X: np.ndarray, own: np.ndarray | None) -> pl.DataFrame:
    """`own` are the queries' places among the stored rows, if they are those."""
    k = search.n_neighbors
    found = search.kneighbors(X) if own is None else search.among_stored(own, k, X)
    return _pairs(np.arange(len(X)), np.full(len(X), k), *(a.ravel() for a in found))


def _within(
    search: NearestNeighbors, X: np.ndarray, own: np.ndarray | None, radius: float, once: bool
) -> Iterable[pl.DataFrame]:
    """With `once`, a pair of a file's own rows is listed only under the earlier one."""
    for rows, sizes, distances, indices in search.within(X, radius):
        if own is not None:
            selves = own[rows].repeat(sizes)
            kept = indices > selves if once else indices != selves
            sizes = np.bincount(np.arange(len(rows)).repeat(sizes)[kept], minlength=len(rows))
            distances, indices = distances[kept], indices[kept]
        yield _pairs(rows, sizes, distances, indices)
