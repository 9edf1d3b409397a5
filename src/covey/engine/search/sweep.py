"""One pass of a `Tracker` over its panels: screen the points that are due, and check close calls.

For a panel and a point j, the *slack* is a lower bound on d(x, j) - d(x, nearest) over the
panel's rows. By the triangle inequality a step costs it at most j's move plus the move of the
row's nearest point, and j need not be screened again until it is used up. These are Elkan's
bounds (2003), shared by 16 rows.

A lane's upper bound U on its least squared distance and its lower bound L for j give
√L - √U. With t the least L - U in the panel, and M the greatest U, that is at least
√(M + t) - √M = t / (√(M + t) + √M). A nearest point has t ≤ 0, and is given the slack 0.
"""

from typing import Any

import numpy as np

from covey.engine.rows import Rows, read
from covey.engine.search import screen
from covey.engine.search.packing import Panels, Points
from covey.engine.search.precision import Precision
from covey.engine.search.winners import BATCH, QUEUE, Scratch, check, choose, seated
from covey.engine.simd import vectors as v
from covey.engine.simd.compiler import inline
from covey.engine.simd.team import shared
from covey.engine.simd.vectors import LANES

GUARD = 2.0**-20


@shared
def sweep(
    precision: Precision,
    rows: Rows,
    panels: Panels,
    points: Rows,
    packed: Points,
    labels: np.ndarray,
    lane_labels: np.ndarray,
    slack: np.ndarray,
    moves: np.ndarray,
    fresh: np.ndarray,
    keys: np.ndarray,
    every: Scratch,
    start: int,
    stop: int,
    seat: int,
) -> None:
    """Update the `labels` of the rows in these panels.

    If `fresh[0]` is set, the slack has not been written yet. If there are `keys`, they are filled.
    """
    scratch, count = seated(every, seat, packed), len(packed)
    ids, bounds = scratch.ids, scratch.bounds
    screened = checks = 0
    while start < stop:
        p, queued = start, 0
        while p < min(stop, start + BATCH) and queued < QUEUE:
            place = (p - start) * LANES
            if slack.size:
                for first in range(0, len(moves) * fresh[0], LANES):
                    v.store(slack, (p, first), 0)
                count = _due(slack, p, moves, ids)
            if slack.size and count == 1 and not keys.size:
                v.store(scratch.found, place, ids[0])
                slack[p, ids[0]] = 0
            else:
                screen.lower_bounds(precision, panels.words[p], packed, ids, count, bounds)
                upper, queued = choose(
                    precision, panels.words[p], packed, scratch, count, place, queued
                )
                screened += count
                if keys.size:
                    ranks = _ranks(scratch, count, place, upper, len(packed))
                    v.store(keys, p, _sorting_keys(ranks, v.load(panels.ids, p), len(labels)))
                if slack.size:
                    _renew(slack, p, ids, count, bounds, upper)
            p += 1
        check(rows, panels.ids[start:], points, scratch, queued)
        _record(panels.ids, scratch, start, p, lane_labels, labels)
        start, checks = p, checks + queued
    scratch.done[0, seat] += screened
    scratch.done[1, seat] += checks


@shared
def note_moves(
    points: Rows, before: np.ndarray, scale: float, moves: Any, start: int, stop: int, seat: int
) -> None:
    """Bound how far each point is from where it was `before`, and update that."""
    for j in range(start, stop):
        squares = v.splat(0.0)
        for column in range(0, before.shape[1], LANES):
            now = read(points, j, column)
            step = now - v.load(before, (j, column))
            squares = v.multiply_add(step, step, squares)
            v.store(before, (j, column), now)
        moved = np.sqrt(v.total(squares))
        # Zeros are 1 from each unit vector, but count as being at right angles to it.
        if points.factors.size and moved > 0.99:
            moved = 2.0
        moves[j] = moved * (scale * (1 + GUARD)) + 2.0**-50


@inline
def _record(
    ids: Any, scratch: Scratch, start: int, stop: int, lane_labels: Any, labels: Any
) -> None:
    """Write those of a batch's labels that have changed."""
    changed, count = scratch.queue[0], 0
    for p in range(start, stop):
        found = v.load(scratch.found, (p - start) * LANES)
        count = v.append_where(changed, count, (p - start) * LANES, found != v.load(lane_labels, p))
        v.store(lane_labels, p, found)
    for entry in range(count):
        place = np.uint32(changed[entry])
        row = ids[np.uint32(start + place // LANES), np.uint32(place % LANES)]
        labels[np.uint32(row)] = scratch.found[place]


@inline
def _ranks(scratch: Scratch, count: int, place: int, upper: Any, point_count: int) -> Any:
    """Numbers from 0 to 1 that order rows by nearest point, second-nearest, and its distance."""
    winners = runners = v.load(scratch.found, place)
    second = v.splat(np.float32(2.0**100))
    for s in range(count):
        lower = v.where(winners != scratch.ids[s], v.load(scratch.bounds, s), second)
        runners = v.where(lower < second, scratch.ids[s], runners)
        second = v.minimum(lower, second)
    pair = v.convert(winners, np.float64) * point_count + v.convert(runners, np.float64)
    gap = v.minimum(v.maximum(second / (second + upper), 0), 1)  # NaN becomes 0.
    return (pair + v.convert(gap, np.float64)) / (point_count * point_count + 1)


@inline
def _sorting_keys(ranks: Any, ids: Any, row_count: int) -> Any:
    """Whole numbers above 2⁵² that sort as the ranks do, with the ids as their lowest bits."""
    unit = 1.0
    while unit < row_count:
        unit *= 2
    return v.nearest_integer(ranks * (2.0**51 / unit)) * unit + v.convert(ids, np.float64) + 2.0**52


@inline
def _due(slack: Any, p: int, moves: Any, ids: Any) -> int:
    """Charge the moves to panel p's slack, and list the points that have none left."""
    own_moves = v.splat(np.float32(0))
    for first in range(0, len(moves), LANES):
        v.prefetch(slack, (p + 16, first))
        own = v.load(slack, (p, first)) <= 0
        own_moves = v.where(own, v.maximum(v.load(moves, first), own_moves), own_moves)
    own_move, count = v.greatest(own_moves), 0
    for first in range(0, len(moves), LANES):
        left = v.load(slack, (p, first)) * (1 - GUARD) - (v.load(moves, first) + own_move)
        v.store(slack, (p, first), left)
        count = v.append_where(ids, count, first, left <= 0)
    return count


@inline
def _renew(slack: Any, p: int, ids: Any, count: int, bounds: Any, upper: Any) -> None:
    most = v.greatest(upper)
    for first in range(0, count, LANES):
        excess = v.least_excess(bounds, first, upper)
        gaps = excess / (v.root(excess + most) + np.sqrt(most)) * (1 - GUARD)
        v.store(bounds, first, v.where(excess <= 0, 0, gaps))
        own, listed, renewed = slack[p], ids[first:], bounds[first]
        for s in range(np.uint64(min(LANES, count - first))):
            own[np.uint32(listed[s])] = renewed[s]
