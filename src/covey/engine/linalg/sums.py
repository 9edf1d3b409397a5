"""The mean of each group of rows, kept exactly while rows come and go.

A sum is held in fixed point, as a few float64 *limbs*. Each limb takes multiples of its own
power of two, few enough that adding them never rounds, and the last reaches the lowest bit of
the smallest value. So the sums have no drift and no order, and only rows that change group need
be touched. Adding and subtracting 1.5 × 2^(s + 52) splits off the multiple of 2^s (Rump, Ogita
and Oishi 2008). With weights, it is each rounded product that is summed exactly.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from covey.engine.linalg.doubled import two_sum
from covey.engine.linalg.extent import Extent
from covey.engine.rows import Rows, read
from covey.engine.simd import vectors as v
from covey.engine.simd.compiler import inline, kernel
from covey.engine.simd.vectors import LANES
from covey.runtime.threads import map_ranges

_QUEUE = 1024
# A window onto this puts a 1 in the lane after a row's last value.
_ONE_HOT = np.eye(1, 2 * LANES, LANES)[0]


def limb_splitters(
    count: int, dtype: np.dtype, sizes: Extent, factors: Extent | None, weights: Extent | None
) -> np.ndarray:
    """The constants that split such rows' values, and their weights, into limbs."""
    largest, smallest = sizes
    precision = {1: 1, 4: 24, 8: 53}[dtype.itemsize]
    if factors:
        largest, smallest, precision = 2.0, smallest * factors.smallest, 53
    largest, smallest = max(largest, 1.0), min(smallest, 1.0)
    if weights:
        largest, smallest, precision = largest * weights.largest, smallest * weights.smallest, 53
    top = math.frexp(largest)[1]
    bottom = math.frexp(max(smallest, 5e-324))[1] - precision
    bits = 52 - count.bit_length()
    return np.array([math.ldexp(1.5, s + 52) for s in range(top - bits, bottom, -bits)])


class GroupSums:
    """Sums and total weights by group. The weight is summed as one more column."""

    def __init__(self, groups: int, width: int, splitters: np.ndarray) -> None:
        self._width, self._splitters = width, splitters
        self._limbs = v.aligned(
            (groups, len(splitters) + 1, (width // LANES + 1) * LANES), np.float64
        )
        self._limbs.fill(0)
        self._touched = np.zeros(groups, np.bool_)
        self._gains = np.zeros(groups)
        #: How many rows of positive weight each group has.
        self.counts = np.zeros(groups, np.int64)
        #: How many times a row has been moved.
        self.moves = 0

    def blank(self) -> Callable[[], "GroupSums"]:
        """Makes empty sums like these, for other rows in another process."""
        return partial(GroupSums, len(self.counts), self._width, self._splitters)

    def absorb(self, other: "GroupSums") -> None:
        self._limbs += other._limbs
        self._touched |= other._touched
        self._gains += other._gains
        self.counts += other.counts
        self.moves += other.moves

    def move(
        self,
        rows: Rows,
        weights: np.ndarray,
        old: np.ndarray,
        new: np.ndarray,
        points: Rows,
        moved: np.ndarray | None = None,
    ) -> None:
        """Move rows from groups `old` (-1 for none) to `new`, and update `old`.

        `moved` lists, in order, the rows in which the two differ, if that is known.
        """
        if moved is None:
            moved = (old != new).nonzero()[0]
        if not len(moved):
            return
        given = rows, weights, moved, old.take(moved), new.take(moved), points
        state = self._splitters, self._limbs, self.counts, self._touched, self._gains

        def task(start: int, stop: int) -> None:
            _move(*given, *state, np.empty(2 * _QUEUE, np.int64), start, stop)

        groups = len(self.counts)
        map_ranges(task, groups, len(moved) * (20 + rows.cost) / groups, per_thread=1)
        old.put(moved, given[4])
        self.moves += len(moved)

    def means(self, points: Rows) -> np.ndarray:
        """The means, at unit length for unit rows. A group with no mean keeps its point."""
        out = points.values.copy()
        state = self._limbs, self.counts, self._touched, self._gains
        cost = 10 + 0.4 * self._limbs[0].size
        map_ranges(lambda a, b: _means(points, *state, out, a, b), len(out), cost)
        return out

    def take_gain(self) -> float:
        """How far moves and new means have lowered the loss since the last call."""
        gain = math.fsum(self._gains.tolist())
        self._gains.fill(0)
        return gain


@kernel
def _move(
    rows: Rows,
    weights: np.ndarray,
    moved: np.ndarray,
    old: np.ndarray,
    new: np.ndarray,
    points: Rows,
    splitters: np.ndarray,
    limbs: np.ndarray,
    counts: np.ndarray,
    touched: np.ndarray,
    gains: np.ndarray,
    queue: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Apply the moves to groups `start` to `stop`, so that threads share no sum."""
    width, last = rows.values.shape[1], len(splitters)
    lead = 1 + 1024 // (width + 8)
    for first in range(0, len(moved), _QUEUE):
        count = 0
        for m in range(first, min(first + _QUEUE, len(moved))):
            queue[count] = 2 * m
            count += (start <= old[m]) & (old[m] < stop)
            queue[count] = 2 * m + 1
            count += (start <= new[m]) & (new[m] < stop)
        for place in range(count):
            ahead = moved[queue[min(place + lead, count - 1)] >> 1]
            m, joins = queue[place] >> 1, queue[place] & 1
            i, group, sign = moved[m], np.uint32(old[m] + joins * (new[m] - old[m])), 2 * joins - 1
            weight = sign * (weights[i] if weights.size else 1.0)
            counts[group] += sign * (weight != 0)
            touched[group] = True
            squares = v.splat(0.0)
            for column in range(0, width + 1, LANES):
                v.prefetch(rows.values, (ahead, column))
                values = read(rows, i, column)
                if old[m] >= 0:
                    gap = values - read(points, group, column)
                    squares = squares + gap * gap
                rest = (values + v.load(_ONE_HOT, LANES - min(width - column, LANES))) * weight
                limb = 0
                while limb < last:
                    part = (rest + splitters[limb]) - splitters[limb]
                    _add(limbs, (group, limb, column), part)
                    rest, limb = rest - part, limb + 1
                _add(limbs, (group, last, column), rest)
            gains[group] -= weight * v.total(squares)


@inline
def _add(limbs: np.ndarray, place: Any, part: Any) -> None:
    v.store(limbs, place, v.load(limbs, place) + part)


@kernel
def _means(
    points: Rows,
    limbs: np.ndarray,
    counts: np.ndarray,
    touched: np.ndarray,
    gains: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    width = out.shape[1]
    for group in range(start, stop):
        if not (touched[group] and counts[group]):
            continue
        touched[group] = False
        weight = v.lane(_join(limbs, group, width & -LANES)[0], width % LANES)
        shifts = lengths = v.splat(0.0)
        for column in range(0, width, LANES):
            high, low = _join(limbs, group, column)
            mean = high / weight
            # One step of correction makes the mean of equal rows that very row.
            mean = mean + (v.fused_multiply_add(mean, -weight, high) + low) / weight
            v.store_first(out, (group, column), mean, width - column)
            mean = v.load_first(out, (group, column), width - column)
            shift = mean - read(points, group, column)
            shifts, lengths = shifts + shift * shift, lengths + mean * mean
        gain = v.total(shifts)
        if points.factors.size:
            length = np.sqrt(v.total(lengths))
            for column in range(width):
                unit = out[group, column] / length
                out[group, column] = unit if length else points.values[group, column]
            gain -= (1 - length) ** 2
        gains[group] += weight * gain


@inline
def _join(limbs: np.ndarray, group: int, column: int) -> Any:
    """16 sums as a float64 and what it misses."""
    high = low = v.splat(0.0)
    for limb in range(limbs.shape[1]):
        high, error = two_sum(high, v.load(limbs, (group, limb, column)))
        low = low + error
    return two_sum(high, low)
