"""How much closer rows are to their own cluster than to the next (Rousseeuw 1987).

With a the mean distance from a row to the rest of its cluster, and b the least mean distance to
another cluster, the row's silhouette is (b - a) / max(a, b). A row alone in its cluster has 0.
"""

import numpy as np

from covey.engine.blocks.local import Blocks
from covey.engine.rows import as_rows


class Silhouettes:
    """Scores clusterings of a few rows, whose distances from one another it keeps."""

    def __init__(self, matrix: np.ndarray) -> None:
        rows = as_rows(matrix)
        self._distances = Blocks.of(rows).all_distances(rows, root=True)

    def mean(self, labels: np.ndarray) -> float:
        _, groups, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        if len(sizes) < 2:
            return 0.0
        totals = np.stack([self._distances[groups == g].sum(axis=0) for g in range(len(sizes))])
        own = groups, np.arange(len(labels))
        inside = totals[own] / np.maximum(sizes[groups] - 1, 1)
        totals[own] = np.inf
        outside = (totals / sizes[:, None]).min(axis=0)
        scale = np.maximum(inside, outside)
        usable = (sizes[groups] > 1) & (scale > 0)
        return float(((outside - inside)[usable] / scale[usable]).sum() / len(labels))
