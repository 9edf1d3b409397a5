"""The distances between all pairs of rows."""

from contextlib import nullcontext

import numpy as np
from numpy.typing import ArrayLike

from covey.base.conversion import column_labels, ordered_like
from covey.base.metrics import METRICS, metric_name
from covey.base.settings import as_threads
from covey.base.validation import as_blocks
from covey.runtime.errors import InputError
from covey.runtime.threads import at_most


def pairwise_distances(
    X: ArrayLike,
    Y: ArrayLike | None = None,
    metric: str = "euclidean",
    *,
    p: float = 2,
    n_jobs: int | None = None,
) -> np.ndarray:
    """From each row of X to each row of Y, or of X. `"dot"` gives minus the product."""
    kind = METRICS[metric_name(metric, p)]
    data = as_blocks(X, unit=kind.unit)
    others = (
        data if Y is None else as_blocks(ordered_like(Y, column_labels(X)), "Y", unit=kind.unit)
    )
    if others.width != data.width:
        raise InputError(f"X has {data.width} columns, but Y has {others.width}. Make them agree.")
    with nullcontext() if n_jobs is None else at_most(as_threads(n_jobs)):
        return kind.finish(data.all_distances(others.rows, kind.summed))
