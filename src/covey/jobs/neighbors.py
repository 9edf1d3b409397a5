"""`covey neighbors`: the rows most like each row, or like some others."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covey import limits
from covey.errors import InputError
from covey.files.dataset import Dataset
from covey.files.matching import read_like
from covey.files.options import ReadOptions
from covey.files.reader import read
from covey.files.result_tables import csv_writer
from covey.files.results import Writer
from covey.jobs.model import Model
from covey.jobs.preparation import Preparation, subset
from covey.jobs.result import Reported
from covey.jobs.views import row_name
from covey.neighbors.search import NearestNeighbors
from covey.progress import Progress, silent
from covey.report.page import Report
from covey.report.wording import counted, number, text_table
from covey.validation import whole_number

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
        pairs = self.pairs.bottom_k(2 * count, by=["distance", "query", "neighbor"])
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
            same = self.pairs.filter(pl.col("distance") == 0)
            alike = pl.concat(
                [same["query"], *[same["neighbor"]] * self.among_themselves]
            ).n_unique()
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
        pairs = self.pairs
        if len(self.skipped):
            gaps = np.isnan(self.queries.X[self.skipped]).sum(axis=1)
            flagged = pl.DataFrame({"query": self.skipped, "missing_values": gaps})
            pairs = pl.concat(
                [pairs.with_columns(missing_values=pl.lit(0, pl.Int64)), flagged], how="diagonal"
            ).sort("query", "rank")
        for side, data in ("query", self.queries), ("neighbor", self.data):
            labels = {"id": data.ids, "target": data.targets[:, 0] if data.targets.width else None}
            pairs = pairs.with_columns(
                c.gather(pairs[side]).alias(f"{side}_{name}")
                for name, c in labels.items()
                if c is not None
            )
        return {"neighbors.csv": csv_writer(pairs), **self.model.writer(), **super().writers()}

    def report(self) -> Report:
        from covey.jobs.neighbors_report import neighbors_report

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
    stored, Z = np.flatnonzero(usable), preparation.transform(subset(data.X, usable))
    search = NearestNeighbors(whole_number(k, "-k"), metric=metric).fit(Z)

    queries, asked, skipped, X = data, stored, np.flatnonzero(~usable), Z
    if query is not None:
        queries = read_like(query, preparation.schema, ReadOptions(**reading).for_another_file())
        usable = preparation.usable(queries)
        asked, skipped = np.flatnonzero(usable), np.flatnonzero(~usable)
        X = preparation.transform(subset(queries.X, usable))
    elif row is not None:
        asked, skipped = np.array([checked_row(data, usable, row)]), skipped[:0]
        X = Z[stored.searchsorted(asked)]
    if not len(asked):
        raise InputError(f"Every row of {queries.name} has a missing value. Add --missing mean.")

    own = stored.searchsorted(asked) if query is None else None
    pieces = (
        _nearest(search, X, own, progress)
        if within is None
        else _within(search, X, own, within, progress)
    )
    pairs = pl.concat(pieces).with_columns(
        query=pl.lit(pl.Series(asked)).gather(pl.col("query")),
        neighbor=pl.lit(pl.Series(stored)).gather(pl.col("neighbor")),
    )
    pairs = pairs.sort("query", "rank")
    return Neighborhood(
        data, queries, Model(search, preparation, [], stored), pairs, asked, skipped, within
    )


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


def _nearest(
    search: NearestNeighbors, X: np.ndarray, own: np.ndarray | None, progress: Progress
) -> Iterable[pl.DataFrame]:
    for start in range(0, len(X), _BATCH):
        progress("Searching", start, len(X))
        rows = np.arange(start, min(start + _BATCH, len(X)))
        found = (
            search.kneighbors(X[rows])
            if own is None
            else search.among_stored(own[rows], search.n_neighbors)
        )
        yield _pairs(rows, np.full(len(rows), search.n_neighbors), *(a.ravel() for a in found))


def _within(
    search: NearestNeighbors,
    X: np.ndarray,
    own: np.ndarray | None,
    radius: float,
    progress: Progress,
) -> Iterable[pl.DataFrame]:
    """Among one file's own rows, a pair is listed once, under the earlier row."""
    done = total = 0
    for rows, sizes, distances, indices in search.within(X, radius):
        progress("Searching", done := done + len(rows), len(X))
        if own is not None:
            selves = own[rows].repeat(sizes)
            kept = indices > selves if len(own) > 1 else indices != selves
            sizes = np.bincount(np.arange(len(rows)).repeat(sizes)[kept], minlength=len(rows))
            distances, indices = distances[kept], indices[kept]
        limits.refuse_above(
            total := total + len(indices),
            limits.MOST_PAIRS,
            f"--within {radius:g}",
            "pairs",
            "Lower it.",
        )
        yield _pairs(rows, sizes, distances, indices)
