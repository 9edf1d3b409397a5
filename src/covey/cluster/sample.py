"""A weighted sample that stands in for large data while a start is chosen and refined.

A uniform sample would miss a few far rows that deserve a centre. So a rough set of centres is
made first, and each row's chance is an equal mix of its share of the weight, of their loss, and
of its own rough cluster (sensitivity sampling; Bachem, Lucic and Krause 2017). A row that is
drawn weighs the reciprocal of its chance, so the sample's loss is unbiased.
"""

import numpy as np

from covey.cluster.starts import draw_rows, kmeans_plus_plus
from covey.engine.blocks import Blocks
from covey.engine.rows import as_rows

# With these, 1M × 8 still ends below scikit-learn's loss (bench/kmeans.py).
LEAST_ROWS = 2**16
LEAST_VALUES = 2**22
ROWS_PER_CLUSTER = 256


def stand_in(data: Blocks, k: int, rng: np.random.Generator, size: int = 0) -> Blocks:
    """About `size` rows, or `data` itself where a sample would not be much smaller."""
    size = size or max(LEAST_ROWS, LEAST_VALUES // max(data.width, 16), ROWS_PER_CLUSTER * k)
    if data.count <= 2 * size:
        return data
    weights = data.weigh(np.ones(data.count))
    few = data.take(draw_rows(weights, np.sort(rng.random(max(size // 16, 16 * k)))))
    found = data.nearest(as_rows(kmeans_plus_plus(few, k, rng), data.rows.unit))
    labels, losses = found.indices[:, 0], weights * found.distances[:, 0]
    masses = np.bincount(labels, weights)
    shares = np.divide(1 / k, masses, out=masses, where=masses > 0) + 1 / weights.sum()
    chances = weights * shares[labels] + losses / (losses.sum() or 1)
    chances = np.minimum(1, chances * (size / chances.sum()))
    drawn = np.flatnonzero(rng.random(data.count) < chances)
    return data.take(drawn, weights[drawn] / chances[drawn]) if len(drawn) >= k else data
