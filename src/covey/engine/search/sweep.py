"""One pass of a `Tracker` over its panels: screen the points that are due, and check close calls.

For a panel and a point j, the *slack* is a lower bound on d(x, j) - d(x, nearest) over the
panel's rows. By the triangle inequality a step costs it at most j's move plus the move of the
row's nearest point, and j need not be screened again until it is used up. These are Elkan's
bounds (2003), shared by 16 rows.

A lane's upper bound U on its least squared distance and its lower bound L for j give
√L - √U. With t the least L - U in the panel, and M the greatest U, that is at least
√(M + t) - √M = t / (√(M + t) + √M). A nearest point has t ≤ 0, and is given the slack 0.
"""

from typing import Any, NamedTuple

import numpy as np

from covey.engine.rows import Rows, fetch, read, squared_distance
from covey.engine.search import screen
from covey.engine.search.precision import Precision
from covey.engine.search.screen import Panels, Points
from covey.engine.simd import vectors as v
from covey.engine.simd.compiler import inline
from covey.engine.simd.team import shared
from covey.engine.simd.vectors import LANES

GUARD = 2.0**-20
# Checks wait until this many panels are screened, so that their rows can be fetched ahead.
_BATCH = 64
_QUEUE = 4096
_LOOSE = 2.0**-7
_ALL_LANES = 2**LANES - 1


class Scratch(NamedTuple):
    """`found` and `exact` are a batch's labels and their distances. `queue` lists its checks.

    `loosest` is a `screen.loosest_point`. `done` counts the points screened and the checks made.
    """

    ids: np.ndarray
    bounds: np.ndarray
    found: np.ndarray
    exact: np.ndarray
    queue: np.ndarray
    loosest: np.ndarray
    done: np.ndarray

    @classmethod
    def of(cls, count: int, seats: int) -> "Scratch":
        """Room for `count` points, with one more axis in front for the seats of a team."""
        room, batch = count + 2 * LANES, (seats, _BATCH * LANES)
        return cls(
            np.empty((seats, room + LANES), np.int32),
            v.aligned((seats, room, LANES)),
            np.empty(batch, np.int32),
            np.empty(batch),
            np.empty((seats, 2, _QUEUE + LANES * room), np.int32),
            v.aligned((seats, 1, LANES)),
            np.zeros((2, seats), np.int64),
        )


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
    ids, bounds, count = every.ids[seat], every.bounds[seat], len(packed)
    lists = every.found[seat], every.exact[seat], every.queue[seat]
    scratch = Scratch(ids, bounds, lists[0], lists[1], lists[2], every.loosest[seat], every.done)
    screen.loosest_point(packed, scratch.loosest)
    for j in range(count):
        ids[j] = j
    screened = checks = 0
    while start < stop:
        p, queued = start, 0
        while p < min(stop, start + _BATCH) and queued < _QUEUE:
            place = (p - start) * LANES
            if slack.size:
                for first in range(0, len(moves) * fresh[0], LANES):
                    v.store(slack, (p, first), 0)
                count = _due(slack, p, moves, ids)
            if slack.size and count == 1 and not keys.size:
                v.store(scratch.found, place, ids[0])
                slack[p, ids[0]] = 0
            else:
                screen.lower_bounds(precision, panels, p, packed, ids, count, bounds)
                upper, queued = _choose(precision, panels, p, packed, scratch, count, place, queued)
                screened += count
                if keys.size:
                    ranks = _ranks(scratch, count, place, upper, len(packed))
                    v.store(keys, p, _sorting_keys(ranks, v.load(panels.ids, p), len(labels)))
                if slack.size:
                    _renew(slack, p, ids, count, bounds, upper)
            p += 1
        _check(rows, panels.ids[start:], points, scratch, queued)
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
def _choose(
    precision: Precision,
    panels: Panels,
    p: int,
    packed: Points,
    scratch: Scratch,
    count: int,
    place: int,
    queued: int,
) -> tuple[Any, int]:
    """Take each lane's least bound, and queue the rivals of any lane that has them."""
    ids, bounds = scratch.ids, scratch.bounds
    best = second = v.splat(np.float32(np.inf))
    winners = v.splat(ids[0])
    for s in range(np.uint64(count)):
        lower = v.load(bounds, s)
        winners = v.where(lower < best, ids[s], winners)
        second = v.minimum(v.maximum(lower, best), second)
        best = v.minimum(lower, best)
    v.store(scratch.found, place, winners)
    upper = screen.upper_bounds(precision, panels, p, scratch.loosest, 0, best)
    # That is quick, and mostly enough. If it is loose or leaves a doubt, each point has its say.
    if v.bits(upper < v.minimum(best * (1 + _LOOSE), second)) == _ALL_LANES:
        return upper, queued
    for s in range(np.uint64(count)):
        j, lower = np.uint32(ids[s]), v.load(bounds, s)
        upper = v.minimum(screen.upper_bounds(precision, panels, p, packed, j, lower), upper)
    if v.bits(second <= upper):
        v.store(scratch.exact, place, np.inf)
        limit = v.where(upper < second, -np.inf, upper)
        for s in range(count):
            v.store(scratch.queue, (1, queued), ids[s])
            queued = v.append_where(scratch.queue[0], queued, place, v.load(bounds, s) <= limit)
    return upper, queued


@inline
def _check(rows: Rows, ids: np.ndarray, points: Rows, scratch: Scratch, queued: int) -> None:
    places, rivals = scratch.queue[0], scratch.queue[1]
    for entry in range(queued):
        ahead = np.uint32(places[min(entry + 12, queued - 1)])
        fetch(rows, ids[ahead // LANES, ahead % LANES])
        place, j = np.uint32(places[entry]), rivals[entry]
        distance = squared_distance(rows, ids[place // LANES, place % LANES], points, j)
        held = scratch.exact[place]
        scratch.found[place] += (distance < held) * (j - scratch.found[place])
        scratch.exact[place] = min(distance, held)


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
