"""The k nearest points to each query, exactly: screen, then check.

Queries go through the points 16 at a time. A point is measured in float64 only if its lower
bound does not exceed the query's k-th best distance so far, and the best are kept in a heap.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from covey.engine import screen
from covey.engine import vectors as v
from covey.engine.compiler import inline, kernel
from covey.engine.frame import Frame, choose_frame
from covey.engine.rows import Rows, all_distances, squared_distance
from covey.engine.screen import Panels, Points
from covey.engine.threads import map_ranges
from covey.engine.vectors import LANES

# A batch of packed queries and a stretch of points share the second-level cache.
_BATCH_VALUES = 2**18
_STRETCH = 256
# Up to this k, the first stretch's upper bounds are ranked to spare checks.
_MOST_RANKED = 64
# Measuring every pair takes less time than packing, below this many nanoseconds
# (bench/thresholds.py).
WORTH_SCREENING = 20_000


class Neighbours(NamedTuple):
    """For each query, k points by rising squared distance, and then by index."""

    indices: np.ndarray
    squared: np.ndarray


def worth_screening(queries: Rows, points: Rows) -> bool:
    return len(queries.values) * len(points.values) * queries.cost >= WORTH_SCREENING


def nearest(queries: Rows, points: Rows, k: int = 1) -> Neighbours:
    """Find each query's k nearest points. Rows made with `unit=True` give the cosine order."""
    if not worth_screening(queries, points):
        squared = all_distances(queries, points)
        order = squared.argsort(axis=1, kind="stable")[:, :k]
        return Neighbours(order, squared[np.arange(len(order))[:, None], order])
    count, width = queries.values.shape
    frame = choose_frame(points)
    packed = {frame.precision: screen.pack_points(points, frame)}
    found = Neighbours(np.zeros((count, k), np.int64), np.full((count, k), np.inf))
    batch = max(1, _BATCH_VALUES // LANES // max(width, LANES))
    # A perfect screen would still pass about this many points for each query.
    likely = k * (1 + math.log(max(1, len(points.values) / _STRETCH)))

    def task(start: int, stop: int) -> None:
        bounds, ranked = v.aligned((_STRETCH + LANES, LANES)), v.aligned((_MOST_RANKED, LANES))
        ids, used = np.empty(_STRETCH + LANES, np.int32), frame
        for first in range(start * LANES, stop * LANES, batch * LANES):
            rows = slice(first, min(first + batch * LANES, stop * LANES, count))
            some, size = queries.take(rows), rows.stop - rows.start
            panels = screen.pack_panels(some, used, np.arange(size))
            limits = np.full(panels.ids.shape, np.inf, np.float32)
            heaps = found.indices[rows], found.squared[rows]
            sides = some, panels, points, packed[used.precision]
            checks = _search(used, *sides, *heaps, limits, bounds, ranked, ids)
            used = used.after(size * (len(points.values) + 2 * LANES), checks - size * likely)
            if used.precision not in packed:
                packed[used.precision] = screen.pack_points(points, used)

    cost = len(points.values) * frame.pair_cost + LANES * (2 + k) * queries.cost
    map_ranges(task, -(-count // LANES), cost)
    return found


@kernel
def _search(
    frame: Frame,
    queries: Rows,
    panels: Panels,
    points: Rows,
    packed: Points,
    indices: np.ndarray,
    squared: np.ndarray,
    limits: np.ndarray,
    bounds: np.ndarray,
    ranked: np.ndarray,
    ids: np.ndarray,
) -> int:
    count, k = indices.shape
    checks = 0
    for first in range(0, len(points.values), _STRETCH):
        size = min(_STRETCH, len(points.values) - first)
        for s in range(size):
            ids[s] = first + s
        for p in range(len(limits)):
            screen.lower_bounds(frame, panels, p, packed, ids, size, bounds)
            if first == 0 and k <= _MOST_RANKED:
                v.store(limits, p, _kth_upper(frame, panels, p, packed, bounds, size, ranked, k))
            present = (1 << min(LANES, count - p * LANES)) - 1
            limit = v.load(limits, p)
            for s in range(size):
                passed = v.bits(v.load(bounds, s) <= limit) & present
                while passed:
                    lane = v.lowest_bit(passed)
                    passed &= passed - 1
                    i = p * LANES + lane
                    distance = squared_distance(queries, i, points, first + s)
                    checks += 1
                    if distance < squared[i, 0]:
                        _sift(indices, squared, i, k, first + s, distance)
                        worst = screen.as_bound(frame, squared[i, 0])
                        limits[p, lane] = min(limits[p, lane], worst)
    for i in range(count):
        for size in range(k - 1, 0, -1):
            index, distance = indices[i, size], squared[i, size]
            indices[i, size], squared[i, size] = indices[i, 0], squared[i, 0]
            _sift(indices, squared, i, size, index, distance)
    return checks


@inline
def _kth_upper(
    frame: Frame, panels: Panels, p: int, packed: Points, bounds: Any, size: int, top: Any, k: int
) -> Any:
    """In each lane, the k-th least upper bound among the first `size` points."""
    for rank in range(k):
        v.store(top, rank, np.inf)
    for j in range(size):
        upper = screen.upper_bounds(frame, panels, p, packed, j, v.load(bounds, j))
        for rank in range(k):
            held = v.load(top, rank)
            v.store(top, rank, v.minimum(upper, held))
            upper = v.maximum(upper, held)
    return v.load(top, k - 1)


@inline
def _sift(indices: Any, squared: Any, i: int, size: int, index: int, distance: float) -> None:
    """Replace the top of query i's heap, whose worst entry is first."""
    place, child = 0, 1
    while child < size:
        if child + 1 < size and _after(
            squared[i, child + 1], indices[i, child + 1], squared[i, child], indices[i, child]
        ):
            child += 1
        if not _after(squared[i, child], indices[i, child], distance, index):
            break
        indices[i, place], squared[i, place] = indices[i, child], squared[i, child]
        place, child = child, 2 * child + 1
    indices[i, place], squared[i, place] = index, distance


@inline
def _after(distance: float, index: int, other_distance: float, other_index: int) -> bool:
    return (distance > other_distance) | ((distance == other_distance) & (index > other_index))
