"""A file's clusters."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from covey.cluster.choose import KChoice
from covey.cluster.kmeans import KMeans
from covey.cluster.steps import update
from covey.commands.cluster import CENTRES, LABELS
from covey.commands.cluster.outcomes import Outcome, outcome_by_cluster
from covey.commands.result import Reported
from covey.commands.tables import rows_writer
from covey.model.model import Model
from covey.model.saving import model_writer
from covey.prepare.dataset import Dataset
from covey.prepare.prepared import Prepared
from covey.reading.table import unique_names
from covey.report.rows import shortened
from covey.runtime import chunks
from covey.runtime.wording import counted, number, series, text_table
from covey.store.earlier import MODEL_FILE
from covey.store.result_tables import beside, table_writer
from covey.store.results import Writer
from covey.text.topics import Topic, topics

_PRINTED_TOPICS, _LINE_LENGTH = 25, 70


@dataclass(frozen=True)
class Clustering(Reported):
    """What `run_cluster` gives.

    Attributes:
        prepared: The rows that were fitted on, as k-means saw them.
        answers: `cluster` and `distance` for each row, and `missing_values` if any has a gap.
        choice: The evidence for k, if it was chosen and not given.
        resumed: Whether the fit went on from a checkpoint.
    """

    prepared: Prepared
    model: Model
    answers: pl.DataFrame
    choice: KChoice | None
    warnings: list[str]
    resumed: bool

    @property
    def data(self) -> Dataset:
        return self.prepared.data

    @property
    def kmeans(self) -> KMeans:
        return self.model.estimator

    @cached_property
    def centres(self) -> np.ndarray:
        """In the file's own units. Under cosine a centre has none, so these are the mean rows."""
        centres = self.kmeans.cluster_centers_
        if self.kmeans.metric == "cosine":
            centres = update(self.prepared.matrix, self.kmeans.labels_)
        return self.model.preparation.restore(centres)

    @cached_property
    def sizes(self) -> list[int]:
        parts = (part.drop_nulls().to_numpy() for part in chunks.slices(self.answers["cluster"]))
        return np.sum([np.bincount(p, minlength=len(self.centres)) for p in parts], axis=0).tolist()

    @cached_property
    def outcomes(self) -> list[Outcome]:
        """What each target is like in each cluster."""
        clusters = self.answers["cluster"]
        return [outcome_by_cluster(c, clusters, len(self.sizes)) for c in self.data.targets]

    @cached_property
    def topics(self) -> list[Topic]:
        """Each cluster's telling words and typical lines, if text formed the clusters."""
        texts = self.model.preparation.texts(self.data)
        if not texts.width:
            return []
        lines = texts.select(pl.concat_str(pl.all(), separator=", ", ignore_nulls=True)).to_series()
        clusters = chunks.to_array(self.answers["cluster"].fill_null(-1))
        return topics(lines, clusters, chunks.to_array(self.answers["distance"]), len(self.sizes))

    def remarks(self) -> list[str]:
        """How the result came about."""
        return [*self.warnings, *self.prepared.describe()]

    def summary(self) -> list[str]:
        rows, width = counted(len(self.data), "row"), len(self.model.preparation.feature_names)
        lines = [
            f"{self.data.name}: {rows} of {counted(width, 'feature')} in"
            f" {counted(len(self.sizes), 'cluster')}.",
            *self._cluster_lines(),
            *map(str, self.outcomes),
            f"Inertia {number(self.kmeans.inertia_, 6)}, after"
            f" {counted(self.kmeans.n_iter_, 'iteration')}.",
        ]
        if self.choice:
            lines.append(str(self.choice))
        lines += self.remarks()
        if self.resumed:
            lines.append("Went on from the checkpoint of an earlier run.")
        return lines

    def _cluster_lines(self) -> list[str]:
        if not self.topics:
            return [f"Sizes: {series([str(size) for size in self.sizes], 20)}."]
        rows = []
        for cluster in np.argsort(np.negative(self.sizes), kind="stable")[:_PRINTED_TOPICS]:
            topic, size = self.topics[cluster], self.sizes[cluster]
            line = shortened(" ".join(topic.lines[:1]), _LINE_LENGTH)
            rows.append([str(cluster), f"{size:,}", topic.name, line])
        lines = text_table(["cluster", "rows", "words", "a typical line"], rows, left=4)
        if smaller := len(self.sizes) - len(rows):
            lines.append(f"{CENTRES} has the words of these and of the {smaller:,} smaller ones.")
        return lines

    def to_dict(self) -> dict[str, Any]:
        return self.prepared.to_dict() | {
            "k": len(self.sizes),
            "sizes": self.sizes,
            "inertia": self.kmeans.inertia_,
            "iterations": self.kmeans.n_iter_,
            "clear_groups": self.choice and self.choice.clear,
            "targets": [asdict(outcome) for outcome in self.outcomes],
            "topics": [{"name": topic.name, **asdict(topic)} for topic in self.topics],
            "warnings": self.warnings,
        }

    def writers(self) -> dict[str, Writer]:
        names = unique_names(self.model.preparation.feature_names)
        centres = pl.from_numpy(self.centres, names, orient="row")
        centres = beside(centres, pl.DataFrame({"cluster": np.arange(len(centres))}))
        first = ["cluster"]
        if self.topics:
            first.append("words")
            words = [", ".join(topic.words) for topic in self.topics]
            centres = beside(centres, pl.DataFrame({"words": words}))
        return {
            LABELS: rows_writer(self.data, self.answers),
            CENTRES: table_writer(centres.select(*first, pl.exclude(first))),
            MODEL_FILE: model_writer(self.model),
            **super().writers(),
        }
