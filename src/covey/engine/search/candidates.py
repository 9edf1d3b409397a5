"""The pairs that a screen cannot rule out, which wait to be measured in float64.

A query's *limit* is the k-th least upper bound that it has met. A pair is queued if its lower
bound is within that limit. By the time the queue is worked off the limits have fallen, so few
pairs are left besides the neighbours themselves, and their rows can be fetched ahead.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from covey.engine.rows import Rows, distance, fetch
from covey.engine.search import heap, screen
from covey.engine.search.heap import Neighbours
from covey.engine.search.packing import Panels, Points
from covey.engine.search.precision import Precision
from covey.engine.simd import vectors as v
from covey.engine.simd.compiler import inline
from covey.engine.simd.vectors import LANES

# The most points that are screened at a time.
STRETCH = 256
# Above this k, ranking upper bounds costs more than it saves, and pairs are measured at once.
MOST_RANKED = 64
LONGEST_QUEUE = 2**16
_ROOM = LANES * (STRETCH + 1)
_AHEAD = 4
OWN_ORDER = np.empty(0, np.int32)


class Sides(NamedTuple):
    """Queries and points that were packed with one precision.

    `order` has the number of each packed point, or is empty if they are in their own order.
    """

    precision: Precision
    panels: Panels
    points: Points
    order: np.ndarray


class Candidates(NamedTuple):
    """The caller lists in `ids` the points to screen next.

    `ranked[p]` has panel p's k least upper bounds. A queued pair is the query's place among the
    panels' lanes, the point, and their lower bound.
    """

    ids: np.ndarray
    bounds: np.ndarray
    limits: np.ndarray
    ranked: np.ndarray
    places: np.ndarray
    points: np.ndarray
    lower: np.ndarray

    @classmethod
    def of(cls, panels: Panels, k: int) -> "Candidates":
        count, ranks = len(panels.ids), k if k <= MOST_RANKED else 0
        listed, queue = STRETCH + LANES, _ROOM + min(LONGEST_QUEUE, 8 * ranks * panels.ids.size)
        floats = v.aligned((listed + count * (1 + ranks), LANES))
        numbers = np.empty(listed + 2 * queue, np.int32)
        return cls(
            numbers[:listed],
            floats[:listed],
            floats[listed : listed + count],
            floats[listed + count :].reshape(count, ranks, LANES),
            numbers[listed:-queue],
            numbers[-queue:],
            np.empty(queue, np.float32),
        )


def unavoidable(k: int, total: int) -> int:
    """Twice the pairs that even a perfect screen leaves to measure, for one query."""
    return 2 * k if k <= MOST_RANKED else int(2 * k * (1 + math.log(max(1, total / k))))


@inline
def begin(sides: Sides, found: Neighbours, state: Candidates, count: int) -> None:
    """Lanes past the `count` queries get the limit NaN, which no bound passes."""
    for p in range(len(state.limits)):
        for rank in range(state.ranked.shape[1]):
            v.store(state.ranked, (p, rank), np.inf)
        for lane in range(LANES):
            worst = screen.as_bound(sides.precision, found.distances[sides.panels.ids[p, lane], 0])
            state.limits[p, lane] = worst if p * LANES + lane < count else np.nan


@inline
def add(sides: Sides, p: int, state: Candidates, size: int, queued: int) -> int:
    """Screen panel p against the first `size` listed points. Returns the queue's new length."""
    (precision, panels, packed, _), ids, bounds = sides, state.ids, state.bounds
    screen.lower_bounds(precision, panels.words[p], packed, ids, size, bounds)
    limit, passing, hits = v.load(state.limits, p), 0, state.points[queued:]
    for s in range(size):
        hits[np.uint64(passing)] = s
        passing += v.bits(v.load(bounds, s) <= limit) != 0
    if state.ranked.shape[1]:
        for s in hits[:passing]:
            j = np.uint32(ids[np.uint32(s)])
            upper = screen.upper_bounds(precision, panels.words[p], packed, j, v.load(bounds, s))
            _insert(state.ranked[p], upper)
        limit = v.minimum(v.load(state.ranked, (p, state.ranked.shape[1] - 1)), limit)
        v.store(state.limits, p, limit)
    end = queued
    for s in hits[:passing]:
        end = v.append_where(state.places, end, s * LANES, v.load(bounds, s) <= limit)
    for entry in range(np.uint64(queued), np.uint64(end)):
        at, lane = np.uint32(state.places[entry] >> 4), np.uint32(state.places[entry] & 15)
        state.places[entry], state.points[entry] = p * LANES + lane, ids[at]
        state.lower[entry] = bounds[at, lane]
    return end


@inline
def _insert(ranked: np.ndarray, upper: Any) -> None:
    before = v.splat(np.float32(-np.inf))
    for rank in range(len(ranked)):
        held = v.load(ranked, rank)
        v.store(ranked, rank, v.maximum(v.minimum(upper, held), before))
        before = held


@inline
def crowded(state: Candidates, queued: int) -> bool:
    """Whether the queue must be worked off before more is added."""
    return queued + _ROOM > len(state.places)


@inline
def measure(
    sides: Sides, queries: Rows, points: Rows, found: Neighbours, state: Candidates, queued: int
) -> int:
    """Empty the queue into the heaps, and return how many pairs had to be measured."""
    places, rows, limits, kept = state.places, sides.panels.ids, state.limits, 0
    for entry in range(np.uint64(queued)):
        place, at = np.uint32(places[entry]), np.uint64(kept)
        places[at], state.points[at] = place, state.points[entry]
        kept += state.lower[entry] <= limits[place >> 4, place & 15]
    for entry in range(kept if sides.order.size else 0):
        state.points[entry] = sides.order[np.uint32(state.points[entry])]
    for entry in range(kept):
        fetch(points, state.points[np.uint64(min(entry + _AHEAD, kept - 1))])
        p, lane = np.uint32(places[entry] >> 4), np.uint32(places[entry] & 15)
        i, j = np.int64(rows[p, lane]), np.int64(state.points[entry])
        if heap.offer(found, i, j, distance(sides.precision.metric, queries, i, points, j)):
            worst = screen.as_bound(sides.precision, found.distances[i, 0])
            limits[p, lane] = min(limits[p, lane], worst)
    return kept
