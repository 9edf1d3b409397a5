"""Each query's best k so far, as a heap with the worst on top. Ties go to the lowest index.

Until k points have come, they are only listed, from the last place back. The top then holds the
limit, and its index is `NOBODY` less their number.
"""

from typing import NamedTuple

import numpy as np

from covey.engine.search.pivots import draw
from covey.engine.simd.compiler import inline
from covey.runtime import spill

NOBODY = np.iinfo(np.int64).max
# Runs of up to this many are sorted by insertion.
_SHORT_RUN = 10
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
    if not admits(heaps, i, index, distance):
        return False
    indices, distances = heaps.indices[i], heaps.distances[i]
    free = len(indices) - (NOBODY - indices[0])
    place = max(0, free - 1)
    indices[0] -= 1
    indices[place], distances[place] = index, distance
    for parent in range(len(indices) // 2 if free == 1 else 0, place - 1, -1):
        _sift(indices, distances, parent)
    return True


@inline
def sort(heaps: Neighbours, i: int) -> None:
    """Put a query's points first, in order. It can be offered no more after this."""
    indices, distances = heaps.indices[i], heaps.distances[i]
    free, limit = max(0, len(indices) - (NOBODY - indices[0])), distances[0]
    count = len(indices) - free
    for place in range(count if free else 0):
        indices[place], distances[place] = indices[free + place], distances[free + place]
        indices[free + place], distances[free + place] = NOBODY, limit
    _quicksort(indices, distances, count)


@inline
def _sift(indices: np.ndarray, distances: np.ndarray, place: int) -> None:
    size, child = len(indices), 2 * place + 1
    index, distance = indices[place], distances[place]
    while child < size:
        other = min(child + 1, size - 1)
        child += _after(distances[other], indices[other], distances[child], indices[child])
        if not _after(distances[child], indices[child], distance, index):
            break
        indices[place], distances[place] = indices[child], distances[child]
        place, child = child, 2 * child + 1
    indices[place], distances[place] = index, distance


@inline
def _quicksort(indices: np.ndarray, distances: np.ndarray, count: int) -> None:
    """It needs no stack: the high half of a pivot's index holds where the run after it ends."""
    first, end, state = 0, count, np.uint64(count)
    while True:
        while end - first > _SHORT_RUN:
            state, drawn = draw(state, end - first)
            index, distance = indices[first + drawn], distances[first + drawn]
            indices[first + drawn], distances[first + drawn] = indices[end - 1], distances[end - 1]
            split = np.uint64(first)
            for at in range(np.uint64(first), np.uint64(end - 1)):
                own = indices[at], distances[at]
                indices[at], distances[at] = indices[split], distances[split]
                indices[split], distances[split] = own
                split += np.uint64(_after(distance, index, own[1], own[0]))
            indices[end - 1], distances[end - 1] = indices[split], distances[split]
            indices[split], distances[split], end = (
                index | end << 32,
                distance,
                int(np.int64(split)),
            )
        for at in range(first + 1, end):
            index, distance, place = indices[at], distances[at], at
            while place > first and _after(
                distances[place - 1], indices[place - 1], distance, index
            ):
                indices[place], distances[place] = indices[place - 1], distances[place - 1]
                place -= 1
            indices[place], distances[place] = index, distance
        if end == count:
            return
        first, end = end + 1, indices[end] >> 32
        indices[first - 1] &= 0xFFFFFFFF


@inline
def _after(distance: float, index: int, other_distance: float, other_index: int) -> bool:
    return (distance > other_distance) | ((distance == other_distance) & (index > other_index))
