"""Searching by a scan: screen, then check.

Queries go through the points 16 at a time. `screen` bounds each distance, and `candidates` measures
in float64 the few that the bounds leave in doubt.
"""

import copy
from itertools import pairwise

import numpy as np

from covey.engine.rows import Rows
from covey.engine.search import candidates, heap, packing
from covey.engine.search.candidates import (
    LONGEST_QUEUE,
    MOST_RANKED,
    OWN_ORDER,
    STRETCH,
    Candidates,
    Sides,
)
from covey.engine.search.heap import Limit, Neighbours
from covey.engine.search.precision import Precision, choose_precision
from covey.engine.simd.compiler import kernel
from covey.engine.simd.vectors import LANES
from covey.runtime import spill
from covey.runtime.threads import map_ranges, thread_count

# A batch of packed queries and a stretch of points share the second-level cache.
_BATCH_VALUES = 2**18
_CACHED_BYTES = 2**24
_PATIENCE = 5


class Scan:
    """Points packed for screening. They are packed finer if queries leave too many to check."""

    def __init__(self, points: Rows, metric: int) -> None:
        self.points, self._order = points, OWN_ORDER
        precision = choose_precision(points, metric=metric)
        self._packed = precision, packing.pack_points(points, precision)

    @property
    def precision(self) -> Precision:
        return self._packed[0]

    def search(self, queries: Rows, k: int, limit: Limit) -> Neighbours:
        count, total = len(queries.values), len(self.points.values)
        panels, pair_cost = -(-count // LANES), self.precision.pair_cost
        if panels < thread_count() and total > STRETCH * k:
            # Too few queries to share out, so the threads take parts of the points.
            def part(start: int, stop: int) -> Neighbours:
                found = heap.empty(count, k, limit)
                self._search(queries, found, start, stop)
                return found

            return heap.merge(map_ranges(part, total, panels * pair_cost, per_thread=1))
        found = heap.empty(count, k, limit)

        def task(start: int, stop: int) -> None:
            for rows in self.batches(start, stop, k):
                self._search(queries.take(rows), Neighbours(*(a[rows] for a in found)), 0, total)

        # Each range reads all the points, so where those come from memory it should be long.
        patience = _PATIENCE if self._packed[1].nbytes > _CACHED_BYTES else 1
        cost = total * pair_cost + LANES * (2 + k) * queries.cost
        map_ranges(task, panels, cost, patience=patience)
        return found

    def batches(self, start: int, stop: int, k: int) -> list[slice]:
        """The queries of these panels, as many at a time as stay in the cache."""
        total, width = self.points.values.shape
        # A long search begins with one panel, which shows whether the screen is fine enough.
        pilot = int(start == 0 and total > 4 * STRETCH)
        queued = LONGEST_QUEUE // (6 * k) if k <= MOST_RANKED else _BATCH_VALUES // (4 * k)
        most = max(1, min(_BATCH_VALUES // max(width, LANES), queued) // LANES)
        cuts = [*range(pilot), *range(start + pilot, stop, most), stop]
        return [slice(LANES * a, LANES * b) for a, b in pairwise(cuts)]

    def sides(self, queries: Rows, order: np.ndarray) -> Sides:
        precision, points = self._packed
        return Sides(precision, packing.pack_panels(queries, precision, order), points, self._order)

    def adapt(self, used: Precision, pairs: int, needless: int) -> None:
        """Pack the points finer, if screening these pairs left too many needless checks."""
        finer = used.after(pairs, needless)
        if finer is not used and self.precision is used:
            packed = packing.pack_points(self.points, finer)
            self._packed = finer, spill.taken(packed, self._order) if self._order.size else packed

    def reordered(self, order: np.ndarray) -> "Scan":
        """A scan of the same points, which are packed in this order."""
        other, (precision, packed) = copy.copy(self), self._packed
        places = self._order.argsort()[order] if self._order.size else order
        other._order, other._packed = order, (precision, spill.taken(packed, places))
        return other

    def _search(self, queries: Rows, found: Neighbours, start: int, stop: int) -> None:
        count, k = found.indices.shape
        sides = self.sides(queries, np.arange(count))
        checks = _scan(
            sides, queries, self.points, found, Candidates.of(sides.panels, k), start, stop
        )
        pairs = sides.panels.ids.size * (stop - start + 2 * LANES)
        self.adapt(sides.precision, pairs, checks - count * candidates.unavoidable(k, stop - start))


@kernel
def _scan(
    sides: Sides,
    queries: Rows,
    points: Rows,
    found: Neighbours,
    state: Candidates,
    start: int,
    stop: int,
) -> int:
    count, queued, checks = len(found.indices), 0, 0
    candidates.begin(sides, found, state, count)
    for first in range(start, stop, STRETCH):
        size = min(STRETCH, stop - first)
        for s in range(size):
            state.ids[s] = first + s
        for p in range(len(state.limits)):
            queued = candidates.add(sides, p, state, size, queued)
            last = first + size == stop and p == len(state.limits) - 1
            if last or candidates.crowded(state, queued):
                checks += candidates.measure(sides, queries, points, found, state, queued)
                queued = 0
    for i in range(count):
        heap.sort(found, i)
    return checks
