"""Points cut in half again and again, each time across the longest side of a sample's box.

Only their indices move. A cut is at a multiple of 16 points, and close to the median: that is
bracketed by counting the values on either side of a few pivots, which needs no branch. The points
within the bracket are dealt to the two halves in order of index, as are equal values.
"""

from typing import Any, NamedTuple

import numpy as np

from covey.engine.rows import Rows, factor, read
from covey.engine.search.pivots import draw
from covey.engine.simd import vectors as v
from covey.engine.simd.compiler import inline
from covey.engine.simd.team import Team, shared
from covey.engine.simd.vectors import LANES
from covey.runtime import spill

_AXIS_SAMPLE = 24
_LEAD = np.uint64(48)
# The bracket ends up with at most one in this many of a node's points, or with equal values alone.
_BRACKET = 32
# From this many points down, a node's descendants are all cut before the next node is.
_CACHED_POINTS = 2**13


class Halves(NamedTuple):
    """Node n is cut in the column `axes[n]`, near `medians[n]`. `span` gives its part of `ids`."""

    ids: np.ndarray
    axes: np.ndarray
    medians: np.ndarray


def halved(points: Rows, depth: int) -> Halves:
    """Cut rows of under 16 columns `depth` times over. Each part must get 16 or more."""
    count = len(points.values)
    ids = spill.copy(spill.numbers(count), np.int32)
    halves = Halves(ids, spill.empty(1 << depth, np.int8), spill.empty(1 << depth))
    scratch = spill.empty(count), spill.empty(count, np.int32)
    level = 0
    while level < depth:
        size = count >> level
        end = depth if size <= _CACHED_POINTS else level + 1
        team = Team(1 << level, 4 * size * (end - level))
        team.run(_cut, points, halves, *scratch, level, end)
        level = end
    return halves


@inline
def span(count: int, level: int, place: int) -> tuple[int, int]:
    """Where the points of one of a level's nodes start and end."""
    panels = (count + LANES - 1) // LANES
    return (panels * place >> level) * LANES, min(count, (panels * (place + 1) >> level) * LANES)


@shared
def _cut(
    points: Rows,
    halves: Halves,
    keys: np.ndarray,
    spare: np.ndarray,
    top: int,
    bottom: int,
    start: int,
    stop: int,
    seat: int,
) -> None:
    """Cut these nodes of the level `top`, and their descendants above the level `bottom`."""
    count = len(keys)
    for root in range(start, stop):
        for level in range(top, bottom):
            for place in range(root << (level - top), (root + 1) << (level - top)):
                first, end = span(count, level, place)
                ids, own = halves.ids[first:end], keys[first:end]
                axis = _longest_side(points, ids)
                for at in range(np.uint64(len(ids))):
                    ahead = ids[min(at + _LEAD, np.uint64(len(ids) - 1))]
                    v.prefetch_item(points.values, (ahead, axis))
                    i = np.uint32(ids[at])
                    own[at] = points.values[i, np.uint64(axis)] * factor(points, i)
                half = span(count, level + 1, 2 * place)[1] - first
                node = (1 << level) + place
                halves.axes[node], halves.medians[node] = axis, _deal(own, ids, spare[first:], half)


@inline
def _longest_side(points: Rows, ids: np.ndarray) -> int:
    width = points.values.shape[1]
    if width == 1:
        return 0
    low, high = v.splat(np.inf), v.splat(-np.inf)
    for at in range(0, len(ids), 1 + len(ids) // _AXIS_SAMPLE):
        values = read(points, ids[at], 0)
        low, high = v.minimum(values, low), v.maximum(values, high)
    return v.lowest_bit(v.bits(v.splat(v.greatest(high - low)) <= high - low))


@inline
def _deal(keys: np.ndarray, ids: np.ndarray, spare: np.ndarray, half: int) -> float:
    """Move to the front the `half` ids with the least keys, or nearly so. Returns about the cut."""
    low, high, below = _bracket(keys, half)
    wanted, left, right = half - below, np.uint64(0), np.uint64(0)
    for at in range(np.uint64(len(ids))):
        key, i = keys[at], ids[at]
        under, within = np.int64(key < low), np.int64(key <= high)
        goes_left = np.uint64(under | (within & np.int64(wanted > 0)))
        ids[left] = spare[right] = i
        left, right, wanted = (
            left + goes_left,
            right + (goes_left ^ np.uint64(1)),
            wanted - (within - under),
        )
    rest = ids[half:]
    for at in range(right):
        rest[at] = spare[at]
    return high if high < np.inf else low


@inline
def _bracket(keys: np.ndarray, half: int) -> tuple[float, float, int]:
    """Two values, with at most `half` keys under the first and at least that many up to the second.

    Also returns how many are under the first. A pivot is a key between the two, from a place that
    is drawn at random.
    """
    count, state = len(keys), np.uint64(len(keys))
    low, high, below, through = -np.inf, np.inf, 0, count
    while through - below > count // _BRACKET:
        state, at = draw(state, count)
        at &= -LANES
        while True:
            some, present = _sixteen(keys, at)
            between = v.bits(v.splat(low) <= some) & v.bits(some <= high) & present
            if between:
                break
            at = at + LANES if at + LANES < count else 0
        pivot, less, up_to = keys[at + v.lowest_bit(between)], 0, 0
        for at in range(0, count, LANES):
            some, present = _sixteen(keys, at)
            less += v.bit_count(v.bits(some < pivot) & present)
            up_to += v.bit_count(v.bits(some <= pivot) & present)
        if up_to < half:
            low, below = np.nextafter(pivot, np.inf), up_to
        elif less > half:
            high, through = np.nextafter(pivot, -np.inf), less
        else:
            return pivot, pivot, less
    return low, high, below


@inline
def _sixteen(keys: np.ndarray, at: int) -> tuple[Any, int]:
    """The keys from `at` on, and the `bits` of the lanes that have one."""
    if at + LANES <= len(keys):
        return v.load(keys, at), v.ALL_LANES
    return v.load_first(keys, at, len(keys) - at), (1 << len(keys) - at) - 1
