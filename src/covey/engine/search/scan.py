"""Searching by a scan: screen, then check.

Queries go through the points 16 at a time. A point is measured in float64 only if its lower
bound does not exceed the query's k-th best distance so far.
"""

import math
from typing import Any

import numpy as np

from covey.engine.rows import Rows, distance, fetch
from covey.engine.search import heap, screen
from covey.engine.search.heap import Neighbours
from covey.engine.search.precision import Precision, choose_precision
from covey.engine.search.screen import Panels, Points
from covey.engine.simd import vectors as v
from covey.engine.simd.compiler import inline, kernel
from covey.engine.simd.vectors import LANES
from covey.runtime.threads import map_ranges, thread_count

# A batch of packed queries and a stretch of points share the second-level cache.
_BATCH_VALUES = 2**18
_STRETCH = 256
# Up to this k, the first stretch's upper bounds are ranked to spare checks.
_MOST_RANKED = 64


class Scan:
    """Points packed for screening. They are packed finer if queries leave too many to check."""

    def __init__(self, points: Rows, metric: int) -> None:
        self._points = points
        precision = choose_precision(points, metric=metric)
        self._packed = precision, screen.pack_points(points, precision)

    def search(self, queries: Rows, k: int, limit: float) -> Neighbours:
        count, total = len(queries.values), len(self._points.values)
        panels, pair_cost = -(-count // LANES), self._packed[0].pair_cost
        if panels < thread_count() and total > _STRETCH * k:
            # Too few queries to share out, so the threads take parts of the points.
            def part(start: int, stop: int) -> Neighbours:
                found = heap.empty(count, k, limit)
                self._search(queries, found, start, stop)
                return found

            return heap.merge(map_ranges(part, total, panels * pair_cost, per_thread=1))
        found = heap.empty(count, k, limit)
        most = max(1, _BATCH_VALUES // LANES // max(queries.values.shape[1], LANES))

        def task(start: int, stop: int) -> None:
            # A long search begins with one panel, which shows whether the screen is fine enough.
            size = 1 if start == 0 and total > 4 * _STRETCH else most
            while start < stop:
                rows = slice(start * LANES, min(start + size, stop) * LANES)
                self._search(queries.take(rows), Neighbours(*(a[rows] for a in found)), 0, total)
                start, size = start + size, most

        map_ranges(task, panels, total * pair_cost + LANES * (2 + k) * queries.cost)
        return found

    def _search(self, queries: Rows, found: Neighbours, start: int, stop: int) -> None:
        (precision, packed), (count, k) = self._packed, found.indices.shape
        panels = screen.pack_panels(queries, precision, np.arange(count))
        scratch = (
            np.empty(panels.ids.shape, np.float32),
            v.aligned((_STRETCH + LANES, LANES)),
            v.aligned((_MOST_RANKED, LANES)),
            np.empty((LANES + 1) * (_STRETCH + LANES), np.int32),
        )
        checks = _scan(
            precision, queries, panels, self._points, packed, found, *scratch, start, stop
        )
        # A perfect screen would still pass about this many points for each query.
        likely = k * (1 + math.log(max(1, (stop - start) / _STRETCH)))
        pairs = panels.ids.size * (stop - start + 2 * LANES)
        finer = precision.after(pairs, checks - int(2 * count * likely))
        if finer is not precision and self._packed[0] is precision:
            self._packed = finer, screen.pack_points(self._points, finer)


@kernel
def _scan(
    precision: Precision,
    queries: Rows,
    panels: Panels,
    points: Rows,
    packed: Points,
    found: Neighbours,
    limits: np.ndarray,
    bounds: np.ndarray,
    ranked: np.ndarray,
    lists: np.ndarray,
    start: int,
    stop: int,
) -> int:
    count, k = found.indices.shape
    ids, queue = lists[: _STRETCH + LANES], lists[_STRETCH + LANES :]
    for i in range(limits.size):
        limit = screen.as_bound(precision, found.distances[i, 0]) if i < count else np.nan
        limits[i // LANES, i % LANES] = limit
    checks = 0
    for first in range(start, stop, _STRETCH):
        size = min(_STRETCH, stop - first)
        for s in range(size):
            ids[s] = first + s
        for p in range(len(limits)):
            screen.lower_bounds(precision, panels, p, packed, ids, size, bounds)
            limit = v.load(limits, p)
            if first == start and k <= _MOST_RANKED:
                upper = _kth_upper(precision, panels, p, packed, bounds, first, size, ranked, k)
                limit = v.minimum(upper, limit)
                v.store(limits, p, limit)
            queued = 0
            for s in range(size):
                passed = v.load(bounds, s) <= limit
                if first == start or v.bits(passed):
                    if first != start:
                        fetch(points, first + s)
                    queued = v.append_where(queue, queued, s * LANES, passed)
            for entry in queue[:queued]:
                lane, j = entry % LANES, first + entry // LANES
                i = p * LANES + lane
                if heap.offer(found, i, j, distance(precision.metric, queries, i, points, j)):
                    worst = screen.as_bound(precision, found.distances[i, 0])
                    limits[p, lane] = min(limits[p, lane], worst)
            checks += queued
    for i in range(count):
        heap.sort(found, i)
    return checks


@inline
def _kth_upper(
    precision: Precision,
    panels: Panels,
    p: int,
    packed: Points,
    bounds: Any,
    first: int,
    size: int,
    top: Any,
    k: int,
) -> Any:
    """In each lane, the k-th least upper bound among `size` points from `first` on."""
    for rank in range(k):
        v.store(top, rank, np.inf)
    for j in range(size):
        upper = screen.upper_bounds(precision, panels, p, packed, first + j, v.load(bounds, j))
        for rank in range(k):
            held = v.load(top, rank)
            v.store(top, rank, v.minimum(upper, held))
            upper = v.maximum(upper, held)
    return v.load(top, k - 1)
