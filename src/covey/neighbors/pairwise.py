"""The distances between all pairs of rows."""

from contextlib import nullcontext
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from covey.base.conversion import column_labels, ordered_like
from covey.base.settings import as_threads
from covey.neighbors.distances import as_distance
from covey.runtime.errors import InputError
from covey.runtime.threads import at_most


def pairwise_distances(
    X: ArrayLike,
    Y: ArrayLike | None = None,
    metric: Any = "euclidean",
    *,
    n_jobs: int | None = None,
    **params: Any,
) -> np.ndarray:
    """From each row of X to each row of Y, or of X, by any metric of `NearestNeighbors`.

    `params` are the metric's own, such as Minkowski's `p`. Euclidean and cosine distances between
    wide rows are right to a part in 10¹¹, and a row's distance from itself is exactly 0.
    """
    distance = as_distance(metric, 2, params)
    data = distance.read("cpu", X)
    if distance.name == "precomputed":
        columns = data.count if Y is None else np.shape(Y)[0]
        if data.width != columns:
            raise InputError(
                f"X has {data.width} columns. Give it the distances to {columns} rows."
            )
        return distance.all_distances(data, data)
    others = data if Y is None else distance.read("cpu", ordered_like(Y, column_labels(X)), "Y")
    if others.width != data.width:
        raise InputError(f"X has {data.width} columns, but Y has {others.width}. Make them agree.")
    with nullcontext() if n_jobs is None else at_most(as_threads(n_jobs)):
        return distance.all_distances(data, others)
