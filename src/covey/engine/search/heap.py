"""Each query's best k so far, as a heap with the worst on top. Ties go to the lowest index."""

from typing import NamedTuple

import numpy as np

from covey.engine.simd.compiler import inline
from covey.runtime import spill

NOBODY = np.iinfo(np.int64).max
# One distance for all queries, or a column with one for each.
Limit = float | np.ndarray


class Neighbours(NamedTuple):
    """For each query, k points by rising distance and then by index. Squared, if Euclidean."""

    indices: np.ndarray
    distances: np.ndarray


def empty(count: int, k: int, limit: Limit) -> Neighbours:
    """Heaps that take points up to `limit` away. A place that stays free holds `NOBODY`."""
    distances = spill.empty((count, k))
    distances[:] = limit
    return Neighbours(spill.full((count, k), NOBODY, np.int64), distances)


def merge(parts: list[Neighbours]) -> Neighbours:
    """The best of sorted results for the same queries."""
    indices, distances = (np.concatenate(column, axis=1) for column in zip(*parts, strict=True))
    best = np.lexsort((indices, distances))[:, : parts[0].indices.shape[1]]
    return Neighbours(*(np.take_along_axis(a, best, 1) for a in (indices, distances)))


@inline
def admits(heaps: Neighbours, i: int, index: int, distance: float) -> bool:
    return _after(heaps.distances[i, 0], heaps.indices[i, 0], distance, index)


@inline
def offer(heaps: Neighbours, i: int, index: int, distance: float) -> bool:
    better = admits(heaps, i, index, distance)
    if better:
        _sift(heaps, i, heaps.indices.shape[1], index, distance)
    return better


@inline
def sort(heaps: Neighbours, i: int) -> None:
    indices, distances = heaps.indices[i], heaps.distances[i]
    for size in range(len(indices) - 1, 0, -1):
        index, distance = indices[size], distances[size]
        indices[size], distances[size] = indices[0], distances[0]
        _sift(heaps, i, size, index, distance)


@inline
def _sift(heaps: Neighbours, i: int, size: int, index: int, distance: float) -> None:
    """Replace the top of a heap of `size` entries."""
    indices, distances = heaps.indices[i], heaps.distances[i]
    place, child = 0, 1
    while child < size:
        other = min(child + 1, size - 1)
        child += _after(distances[other], indices[other], distances[child], indices[child])
        if not _after(distances[child], indices[child], distance, index):
            break
        indices[place], distances[place] = indices[child], distances[child]
        place, child = child, 2 * child + 1
    indices[place], distances[place] = index, distance


@inline
def _after(distance: float, index: int, other_distance: float, other_index: int) -> bool:
    return (distance > other_distance) | ((distance == other_distance) & (index > other_index))
