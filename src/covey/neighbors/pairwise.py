"""The distances between all pairs of rows."""

import numpy as np
from numpy.typing import ArrayLike

from covey.engine.rows import all_distances
from covey.errors import InputError
from covey.metrics import as_metric
from covey.validation import as_blocks


def pairwise_distances(
    X: ArrayLike, Y: ArrayLike | None = None, metric: str = "euclidean"
) -> np.ndarray:
    """From each row of X to each row of Y, or of X. `"dot"` gives minus the product."""
    kind = as_metric(metric)
    data = as_blocks(X, unit=kind.unit)
    others = data if Y is None else as_blocks(Y, "Y", unit=kind.unit)
    if others.width != data.width:
        raise InputError(f"X has {data.width} columns, but Y has {others.width}. Make them agree.")
    return kind.finish(all_distances(data.rows, others.rows, kind.summed))
