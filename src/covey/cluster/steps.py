"""The steps of k-means one at a time, on the same engine as `KMeans`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from covey.base.conversion import column_labels, ordered_like
from covey.base.metrics import Metric, as_metric
from covey.base.settings import finite_number, whole_number
from covey.base.validation import as_blocks, as_labels
from covey.cluster.stops import largest_shift
from covey.engine.blocks.local import Block, Blocks
from covey.engine.linalg.sums import GroupSums
from covey.engine.rows import SQUARED, Rows, as_rows
from covey.runtime.errors import InputError


def assign(X: ArrayLike, centres: ArrayLike, metric: str = "euclidean") -> np.ndarray:
    """The index of each row's nearest centre. A tie goes to the lowest index."""
    data = as_blocks(X, unit=is_cosine(metric), late=True)
    return data.labels(as_centres(ordered_like(centres, column_labels(X)), data))


def update(
    X: ArrayLike,
    labels: ArrayLike,
    n_clusters: int | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    metric: str = "euclidean",
) -> np.ndarray:
    """The mean of each cluster's rows. Every cluster needs at least one."""
    data = as_blocks(X, unit=is_cosine(metric), weights=sample_weight)
    most = data.count if n_clusters is None else whole_number(n_clusters, "n_clusters")
    groups = as_labels(labels, data.count, most)
    k = n_clusters or int(groups.max()) + 1
    sums = data.group_sums(k)
    origin = as_rows(np.zeros((k, data.width)), data.unit)

    def add(block: Block, into: GroupSums) -> None:
        none = np.full(len(block), -1, np.int32)
        into.move(block.rows, block.weights, none, groups[block.span], origin)

    data.local().accumulate(add, sums)
    if not sums.counts.all():
        raise InputError(
            f"Cluster {sums.counts.argmin()} has no rows, and so no mean. "
            "Give it one, such as the row farthest from its centre, as KMeans does."
        )
    return sums.means(origin)


def converged(before: ArrayLike, after: ArrayLike, threshold: float) -> bool:
    """Whether every centre moved strictly less than `threshold`."""
    old, new = (
        as_blocks(*pair).rows.to_float64()
        for pair in ((before, "before"), (ordered_like(after, column_labels(before)), "after"))
    )
    if old.shape != new.shape:
        raise InputError(f"before has shape {old.shape} and after {new.shape}. Make them agree.")
    return largest_shift(old, new) < finite_number(threshold, "threshold")


def mean_squared_distance(
    X: ArrayLike, centres: ArrayLike, labels: ArrayLike | None = None
) -> float:
    """The mean squared distance from each row to its label's centre, or else to its nearest."""
    data = as_blocks(X)
    points = as_centres(ordered_like(centres, column_labels(X)), data)
    if labels is None:
        return float(data.nearest(points).distances.mean())
    return float(data.distances(points, as_labels(labels, data.count, len(points.values))).mean())


def is_cosine(metric: str) -> bool:
    return as_metric(metric, ("euclidean", "cosine")).unit


def as_centres(given: ArrayLike, data: Blocks, name: str = "centres") -> Rows:
    centres = as_blocks(given, name)
    if centres.width != data.width:
        raise InputError(
            f"{name} has {centres.width} columns, but X has {data.width}. Make them agree."
        )
    return as_rows(centres.rows.to_float64(), data.unit)


def reported_loss(squared: Any, data: Blocks) -> Any:
    """Cosine distance is half the squared distance between unit rows."""
    return squared / 2 if data.unit else squared


def reported_distances(squared: np.ndarray, data: Blocks) -> np.ndarray:
    """Turn squared distances, in place, into those of the metric."""
    return Metric(SQUARED, data.unit).finish(squared)
