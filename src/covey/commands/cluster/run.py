"""`covey cluster`: from a file to its clusters."""

import math
from typing import Any

from covey.base.settings import whole_number
from covey.cluster.choose import choose_k
from covey.cluster.kmeans import KMeans, fit_dropping_empty
from covey.commands.cluster.report import cluster_report
from covey.commands.cluster.result import Clustering
from covey.model.model import Model
from covey.model.placing import clusters_of
from covey.prepare.encoder import Purpose
from covey.prepare.options import Choosing, Preparing, Projecting
from covey.prepare.prepared import Prepared
from covey.prepare.reader import read_dataset
from covey.reading.options import ReadOptions
from covey.runtime.arguments import argument, with_groups
from covey.runtime.errors import InputError
from covey.runtime.progress import Progress, silent
from covey.runtime.wording import counted
from covey.store.checkpoint import StoredCheckpoint

# These are enough for a row with a gap to find one of its own group.
_DONORS = 3000
_MOST_TOPICS = 20


@with_groups
def run_cluster(
    source: Any,
    k: int | str = "auto",
    *,
    k_max: int | None = None,
    metric: str = "euclidean",
    restarts: int = 1,
    seed: int = 0,
    target: Any = None,
    progress: Progress = silent,
    preparing: Preparing,
    projecting: Projecting,
    choosing: Choosing,
    reading: ReadOptions,
) -> Clustering:
    """Cluster a file, a frame, an array or a `Dataset`."""
    count = None if k == "auto" else whole_number(k, argument("k"))
    data = read_dataset(source, target, choosing, reading, preparing, progress)
    prepared = Prepared.fit(data, Purpose.GROUPING, preparing, projecting, donors=_DONORS)
    choice = None
    if count is None:
        choice = choose_k(
            prepared.X,
            k_max,
            metric=metric,
            segments=_topics(prepared),
            random_state=seed,
            device=preparing.device,
            progress=progress,
        )
        count = choice.best
    elif count > len(prepared):
        rows = counted(len(prepared), "usable row" if len(prepared) < len(data) else "row")
        raise InputError(
            f"{argument('k')} is {count:,}, but {data.name} has only {rows}. Ask for"
            f" {len(prepared):,} clusters or fewer."
        )
    kmeans = KMeans(
        count, n_init=restarts, metric=metric, random_state=seed, device=preparing.device
    )
    settings = kmeans, target, preparing, projecting, choosing, reading
    checkpoint = StoredCheckpoint(data.paths, prepared.matrix, settings)
    shortfall = fit_dropping_empty(kmeans, prepared.X, progress, checkpoint)
    answers = prepared.flagged(clusters_of(kmeans, prepared, fitted=True))
    checkpoint.discard()
    return Clustering(
        prepared,
        Model(kmeans, prepared.preparation, []),
        answers,
        choice,
        [shortfall] if shortfall else [],
        checkpoint.resumed,
        inputs=data.paths,
        draw=cluster_report,
    )


def _topics(prepared: Prepared) -> int | None:
    """Texts seldom fall into separate groups, and a few segments of them are too broad to name."""
    preparation = prepared.preparation
    if preparation.texts(prepared.data).width < len(preparation.columns.columns):
        return None
    return min(_MOST_TOPICS, max(2, math.isqrt(len(prepared)) // 3))
