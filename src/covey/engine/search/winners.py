"""From a panel's bounds to the nearest point of each of its rows.

The point with the least lower bound wins, unless another's is within the winner's upper bound.
Such rivals are queued, and are measured in float64.
"""

from typing import Any, NamedTuple

import numpy as np

from covey.engine.rows import Rows, fetch, squared_distance
from covey.engine.search import screen
from covey.engine.search.packing import Points
from covey.engine.search.precision import Precision
from covey.engine.simd import vectors as v
from covey.engine.simd.compiler import inline
from covey.engine.simd.vectors import ALL_LANES, LANES

# Checks may wait until this many panels are screened, so that their rows can be fetched ahead.
BATCH = 64
QUEUE = 4096
_LOOSE = 2.0**-7
# A point whose bound is above this is out of the running.
_LARGEST = float(np.finfo(np.float32).max)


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
        room, batch = count + 2 * LANES, (seats, BATCH * LANES)
        return cls(
            np.empty((seats, room + LANES), np.int32),
            v.aligned((seats, room, LANES)),
            np.empty(batch, np.int32),
            np.empty(batch),
            np.empty((seats, 2, QUEUE + LANES * room), np.int32),
            v.aligned((seats, 1, LANES)),
            np.zeros((2, seats), np.int64),
        )


@inline
def seated(every: Scratch, seat: int, packed: Points) -> Scratch:
    """One seat's scratch, which lists all the points."""
    ids, loosest = every.ids[seat], every.loosest[seat]
    screen.loosest_point(packed, loosest)
    for j in range(len(packed)):
        ids[j] = j
    found, exact, queue = every.found[seat], every.exact[seat], every.queue[seat]
    return Scratch(ids, every.bounds[seat], found, exact, queue, loosest, every.done)


@inline
def choose(
    precision: Precision,
    panel: np.ndarray,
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
    upper = screen.upper_bounds(precision, panel, scratch.loosest, 0, best)
    # That is quick, and mostly enough. If it is loose or leaves a doubt, each point has its say.
    if v.bits(upper < v.minimum(best * (1 + _LOOSE), second)) == ALL_LANES:
        return upper, queued
    for s in range(np.uint64(count)):
        j, lower = np.uint32(ids[s]), v.load(bounds, s)
        upper = v.minimum(screen.upper_bounds(precision, panel, packed, j, lower), upper)
    if v.bits(second <= upper):
        v.store(scratch.exact, place, np.inf)
        limit = v.where(upper < second, -np.inf, v.minimum(upper, _LARGEST))
        for s in range(count):
            v.store(scratch.queue, (1, queued), ids[s])
            queued = v.append_where(scratch.queue[0], queued, place, v.load(bounds, s) <= limit)
    return upper, queued


@inline
def check(rows: Rows, ids: np.ndarray, points: Rows, scratch: Scratch, queued: int) -> None:
    places, rivals = scratch.queue[0], scratch.queue[1]
    for entry in range(queued):
        ahead = np.uint32(places[min(entry + 12, queued - 1)])
        fetch(rows, ids[ahead // LANES, ahead % LANES])
        place, j = np.uint32(places[entry]), rivals[entry]
        distance = squared_distance(rows, ids[place // LANES, place % LANES], points, j)
        held = scratch.exact[place]
        scratch.found[place] += (distance < held) * (j - scratch.found[place])
        scratch.exact[place] = min(distance, held)
