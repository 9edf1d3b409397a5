"""Each query's nearest points, from its distances to all of them."""

import math

import numpy as np

from covey.engine.search import heap
from covey.engine.search.heap import Neighbours
from covey.engine.simd.compiler import kernel
from covey.runtime.threads import map_ranges


def least_of(distances: np.ndarray, k: int, limit: float = math.inf) -> Neighbours:
    """The k least in each row that are at most `limit`. NaN counts as infinite."""
    distances = np.require(distances, np.float64, ["C", "W", "A"])
    found = heap.empty(len(distances), k, limit)
    cost = distances.shape[1] + 20 * k
    map_ranges(lambda a, b: _select(distances, found, a, b), len(distances), cost)
    return found


@kernel
def _select(distances: np.ndarray, found: Neighbours, start: int, stop: int) -> None:
    for i in range(start, stop):
        for j in range(distances.shape[1]):
            if not distances[i, j] > found.distances[i, 0]:
                heap.offer(found, i, j, distances[i, j] if distances[i, j] < np.inf else np.inf)
        heap.sort(found, i)
