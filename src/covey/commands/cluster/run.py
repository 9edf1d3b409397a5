"""`covey cluster`: from a file to its clusters."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covey.base.conversion import as_numbers
from covey.base.settings import whole_number
from covey.base.targets import label_counts
from covey.cluster.choose import KChoice, choose_k
from covey.cluster.kmeans import KMeans
from covey.cluster.steps import update
from covey.commands.result import Reported
from covey.model.answers import answer_rows
from covey.model.model import Model
from covey.prepare.dataset import Dataset
from covey.prepare.preparation import Preparation
from covey.prepare.reader import read
from covey.prepare.workers import shared
from covey.reading.table import unique_names
from covey.report.page import Report
from covey.runtime import chunks, spill
from covey.runtime.errors import InputError
from covey.runtime.progress import Progress, silent
from covey.runtime.wording import counted, number, series
from covey.store.checkpoint import StoredCheckpoint
from covey.store.result_tables import beside, table_writer
from covey.store.results import Writer


@dataclass(frozen=True)
class Clustering(Reported):
    """A file's clusters.

    Attributes:
        answers: `cluster` and `distance` for each row, and `missing_values` if any has a gap.
        usable: Which rows were fitted on. `prepared` holds those, as k-means saw them.
        choice: The evidence for k, if it was chosen and not given.
        resumed: Whether the fit went on from a checkpoint.
    """

    data: Dataset
    model: Model
    answers: pl.DataFrame
    usable: np.ndarray
    prepared: np.ndarray
    choice: KChoice | None
    warnings: list[str]
    resumed: bool

    @property
    def inputs(self) -> tuple[Path, ...]:
        return self.data.paths

    @property
    def kmeans(self) -> KMeans:
        return self.model.estimator

    @cached_property
    def centres(self) -> np.ndarray:
        """In the file's own units. Under cosine a centre has none, so these are the mean rows."""
        centres = self.kmeans.cluster_centers_
        if self.kmeans.metric == "cosine":
            centres = update(self.prepared, self.kmeans.labels_)
        return self.model.preparation.restore(centres)

    @cached_property
    def sizes(self) -> list[int]:
        parts = (part.drop_nulls().to_numpy() for part in chunks.slices(self.answers["cluster"]))
        return np.sum([np.bincount(p, minlength=len(self.centres)) for p in parts], axis=0).tolist()

    def remarks(self) -> list[str]:
        """How the result came about."""
        lines = [*self.warnings, *self.model.preparation.describe(self.data)]
        if gappy := len(self.data) - len(self.prepared):
            lines.append(
                f"Not fitted on, for missing values: {counted(gappy, 'row')}, "
                "flagged and placed by the columns that they have."
            )
        if lost := self.answers["cluster"].null_count():
            lines.append(f"In no cluster, for having no values at all: {counted(lost, 'row')}.")
        return lines

    def summary(self) -> list[str]:
        rows, width = self.data.X.shape
        return [
            (
                f"{self.data.name}: {counted(rows, 'row')} of {counted(width, 'feature')} "
                f"in {counted(len(self.sizes), 'cluster')}."
            ),
            f"Sizes: {series([str(size) for size in self.sizes], 20)}.",
            (
                f"Inertia {number(self.kmeans.inertia_, 6)}, after"
                f" {counted(self.kmeans.n_iter_, 'iteration')}."
            ),
            *([str(self.choice)] if self.choice else []),
            *self.remarks(),
            *["Went on from the checkpoint of an earlier run."] * self.resumed,
        ]

    def to_dict(self) -> dict[str, Any]:
        return self.model.preparation.to_dict(self.data) | {
            "k": len(self.sizes),
            "sizes": self.sizes,
            "inertia": self.kmeans.inertia_,
            "iterations": self.kmeans.n_iter_,
            "incomplete_rows": len(self.data) - len(self.prepared),
            "clear_groups": self.choice and self.choice.clear,
            "warnings": self.warnings,
        }

    def writers(self) -> dict[str, Writer]:
        centres = pl.from_numpy(self.centres, unique_names(self.data.feature_names), orient="row")
        centres = beside(centres, pl.DataFrame({"cluster": np.arange(len(centres))}))
        return {
            "labels.csv": table_writer(self.answers, self.data.table),
            "centres.csv": table_writer(centres.select("cluster", pl.exclude("cluster"))),
            **self.model.writer(),
            **super().writers(),
        }

    def report(self) -> Report:
        from covey.commands.cluster.report import cluster_report

        return cluster_report(self)


def run_cluster(
    source: Any,
    k: int | str = "auto",
    *,
    k_max: int | None = None,
    metric: str = "euclidean",
    restarts: int = 1,
    seed: int = 0,
    progress: Progress = silent,
    **options: Any,
) -> Clustering:
    """Cluster a file, a frame, an array or a `Dataset`.

    `options` are those of `read`, and `scale`, `missing`, `pca` and `whiten`.
    """
    count = None if k == "auto" else whole_number(k, "-k")
    preparing, reading = Preparation.split_options(options)
    progress("Reading", 0, None)
    data = read(source, **reading)
    preparation = Preparation.fit(data, **preparing)
    usable = preparation.usable(data)
    Z = preparation.prepared(data, usable)
    choice, rows = None, shared(Z)
    if count is None:
        choice = choose_k(rows, k_max, metric=metric, random_state=seed, progress=progress)
        count = choice.best
    elif count > len(Z):
        raise InputError(
            f"-k is {count:,}, but {data.name} has only"
            f" {counted(len(Z), 'complete row' if len(Z) < len(data) else 'row')}. Ask for"
            f" {len(Z):,} clusters or fewer."
        )
    kmeans = KMeans(count, n_init=restarts, metric=metric, random_state=seed)
    checkpoint = StoredCheckpoint(data.paths, Z, (kmeans, sorted(options.items())))
    kmeans.fit_quietly(rows, progress=progress, checkpoint=checkpoint)
    kmeans.labels_ = as_numbers(kmeans.labels_, "labels")
    if shortfall := kmeans.shortfall():
        kept = label_counts(kmeans.labels_, count) > 0
        kmeans.cluster_centers_ = kmeans.cluster_centers_[kept]
        kmeans.labels_ = spill.taken(kept.cumsum(dtype=np.int32) - 1, kmeans.labels_)
    model = Model(kmeans, preparation, [])
    answers = answer_rows(model, data, usable, Z, kmeans.labels_)
    checkpoint.discard()
    return Clustering(
        data,
        model,
        answers,
        usable,
        Z,
        choice,
        [shortfall] if shortfall else [],
        checkpoint.resumed,
    )
