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
from typing import Any, NamedTuple

import numpy as np

from covey.engine.linalg.doubled import two_sum
from covey.engine.linalg.extent import Extent
from covey.engine.rows import Rows, fetch_end, read
from covey.engine.simd import vectors as v
from covey.engine.simd.compiler import inline
from covey.engine.simd.team import Pass, Team, run_passes, shared
from covey.engine.simd.vectors import LANES

# Rows that change group are listed a section at a time, so that threads can share the listing.
_SECTION = 4096
_QUEUE = 1024
# The columns of a group's tallies, which fill a cache line so that threads share none. `SHIFT` is
# the squared distance from the group's point to the mean that was last taken.
COUNT, GAIN, SHIFT, _TOUCHED = range(4)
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


class _Moves(NamedTuple):
    """The rows that change group, in order. Each section's start at its own first row's place.

    Move m is two *events*: `rows[m]` leaves `groups[2 m]`, and joins `groups[2 m + 1]`.
    """

    counts: np.ndarray
    rows: np.ndarray
    groups: np.ndarray


class GroupSums:
    """Sums and total weights by group. The weight is summed as one more column."""

    def __init__(self, groups: int, width: int, splitters: np.ndarray) -> None:
        self._width, self.splitters = width, splitters
        self._limbs = v.aligned(
            (groups, len(splitters) + 1, (width // LANES + 1) * LANES), np.float64
        )
        self._limbs.fill(0)
        self.tallies = v.aligned((groups, 8), np.float64)
        self.tallies.fill(0)
        self._team = Team(groups, 10 + 0.4 * self._limbs.size / groups)
        #: Goes up by the rows that a step moves.
        self.moves = 0

    @property
    def counts(self) -> np.ndarray:
        """How many rows of positive weight each group has."""
        return self.tallies[:, COUNT].astype(np.int64)

    def blank(self) -> Callable[[], "GroupSums"]:
        """Makes empty sums like these, for other rows in another process."""
        return partial(GroupSums, len(self._limbs), self._width, self.splitters)

    def absorb(self, other: "GroupSums") -> None:
        self._limbs += other._limbs
        self.tallies += other.tallies
        self.moves += other.moves

    def add(
        self, groups: np.ndarray, limbs: np.ndarray, joined: np.ndarray, gain: float, moves: int
    ) -> None:
        """Take in moves that were summed elsewhere, with the same splitters.

        Each of the distinct `groups` has its `limbs`, with the weight in the last column, and the
        net number of rows that `joined` it.
        """
        self._limbs[groups, :, : self._width + 1] += limbs
        self.tallies[groups, COUNT] += joined
        self.tallies[groups, _TOUCHED] = 1
        self.tallies[0, GAIN] += gain
        self.moves += moves

    def move(
        self, rows: Rows, weights: np.ndarray, old: np.ndarray, new: np.ndarray, points: Rows
    ) -> None:
        """Move rows from groups `old` (-1 for none) to `new`, and update `old`. Both are int32."""
        mover = Mover(self, rows, weights, old, new, points)
        run_passes(mover.passes)
        mover.count()

    def has_empty(self) -> bool:
        return int(np.count_nonzero(self.tallies[:, COUNT])) < len(self.tallies)

    def means(self, points: Rows) -> np.ndarray:
        """The means, at unit length for unit rows. A group with no mean keeps its point."""
        out = np.empty(points.values.shape)
        self._team.run(_means, points, self._limbs, self.tallies, out)
        return out

    def averaging(self, points: Rows, out: np.ndarray) -> Pass:
        """The pass that writes `means` to `out`."""
        return Pass(self._team, _means, points, self._limbs, self.tallies, out)

    def take_gain(self) -> float:
        """How far moves and new means have lowered the loss since the last call."""
        gains = self.tallies[:, GAIN]
        gain = float(gains.cumsum()[-1])
        gains.fill(0)
        return gain


class Mover:
    """`GroupSums.move` as `passes`, for arrays whose contents change. Call `count` after them."""

    def __init__(
        self,
        sums: GroupSums,
        rows: Rows,
        weights: np.ndarray,
        old: np.ndarray,
        new: np.ndarray,
        points: Rows,
    ) -> None:
        self.sums, self.points = sums, points
        room, sections, groups = len(old) + LANES, -(-len(old) // _SECTION), len(sums._limbs)
        moves = _Moves(
            np.empty(sections, np.int64), np.empty(room, np.int32), np.empty(2 * room, np.int32)
        )
        #: How many rows of each section the last run moved.
        self.counts = moves.counts
        self._cost = (20 + 3 * rows.cost) / groups
        team = Team(groups, len(old) * self._cost)
        queues = np.empty((team.size, _QUEUE + 2 * LANES), np.int32)
        state = sums.splitters, sums._limbs, sums.tallies, queues
        # Each piece goes through the whole list, which costs little only beside wide rows.
        pieces = min(8, 1 + rows.values.shape[1] // 32)
        self.passes = [
            Pass(Team(sections, _SECTION / 2), _list_moves, old, new, moves),
            Pass(team, _move, rows, weights, moves, points, *state, per_thread=pieces),
        ]

    def count(self) -> None:
        """Note the moves of the last run of the passes."""
        moved = sum(self.counts.tolist())
        self.sums.moves += moved
        self.passes[1].expect(moved * self._cost)


@shared
def _list_moves(
    old: np.ndarray, new: np.ndarray, moves: _Moves, start: int, stop: int, seat: int
) -> None:
    for section in range(start, stop):
        first = end = section * _SECTION
        last = min(first + _SECTION, len(old))
        whole = last & -LANES
        for i in range(first, whole, LANES):
            end = v.append_where(moves.rows, end, i, v.load(old, i) != v.load(new, i))
        for i in range(whole, last):
            moves.rows[end] = i
            end += old[i] != new[i]
        for m in range(first, end):
            i = moves.rows[m]
            moves.groups[2 * m], moves.groups[2 * m + 1] = old[i], new[i]
            old[i] = new[i]
        moves.counts[section] = end - first


@shared
def _move(
    rows: Rows,
    weights: np.ndarray,
    moves: _Moves,
    points: Rows,
    splitters: np.ndarray,
    limbs: np.ndarray,
    tallies: np.ndarray,
    queues: np.ndarray,
    start: int,
    stop: int,
    seat: int,
) -> None:
    """Apply the events of groups `start` to `stop`, so that threads share no sum."""
    width, last, queue = rows.values.shape[1], len(splitters), queues[seat]
    lead = 1 + 1024 // (width + 8)
    section = event = 0
    while section < len(moves.counts):
        count = 0
        while count < _QUEUE and section < len(moves.counts):
            left = 2 * (section * _SECTION + moves.counts[section]) - event
            groups = v.load(moves.groups, event)
            groups = v.where(v.lane_numbers() < left, groups, v.splat(np.int32(-1)))
            count = v.append_where(
                queue, count, event, v.where(groups < start, stop, groups) < stop
            )
            event += LANES
            if left <= LANES:
                section += 1
                event = 2 * section * _SECTION
        for place in range(count):
            ahead = moves.rows[np.uint32(queue[min(place + lead, count - 1)]) >> 1]
            at = np.uint32(queue[place])
            i, group = moves.rows[at >> 1], np.uint32(moves.groups[at])
            sign = 2 * np.int64(at & 1) - 1
            weight = sign * (weights[i] if weights.size else 1.0)
            tallies[group, COUNT] += sign * (weight != 0)
            tallies[group, _TOUCHED] = 1
            had_group = moves.groups[at >> 1 << 1] >= 0
            fetch_end(rows, ahead)
            squares = v.splat(0.0)
            for column in range(0, width + 1, LANES):
                v.prefetch(rows.values, (ahead, column))
                values = read(rows, i, column)
                if had_group:
                    gap = values - read(points, group, column)
                    squares = squares + gap * gap
                rest = (values + v.load(_ONE_HOT, LANES - min(width - column, LANES))) * weight
                limb = 0
                while limb < last:
                    part = (rest + splitters[limb]) - splitters[limb]
                    _add(limbs, (group, limb, column), part)
                    rest, limb = rest - part, limb + 1
                _add(limbs, (group, last, column), rest)
            tallies[group, GAIN] -= weight * v.total(squares)


@inline
def _add(limbs: np.ndarray, place: Any, part: Any) -> None:
    v.store(limbs, place, v.load(limbs, place) + part)


@shared
def _means(
    points: Rows,
    limbs: np.ndarray,
    tallies: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
    seat: int,
) -> None:
    width = out.shape[1]
    for group in range(start, stop):
        if not (tallies[group, _TOUCHED] and tallies[group, COUNT]):
            for column in range(np.uint64(width)):
                out[group, column] = points.values[group, column]
            tallies[group, SHIFT] = 0
            continue
        tallies[group, _TOUCHED] = 0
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
        gain = tallies[group, SHIFT] = v.total(shifts)
        if points.factors.size:
            length = np.sqrt(v.total(lengths))
            for column in range(width):
                unit = out[group, column] / length
                out[group, column] = unit if length else points.values[group, column]
            gain -= (1 - length) * (1 - length)
        tallies[group, GAIN] += weight * gain


@inline
def _join(limbs: np.ndarray, group: int, column: int) -> Any:
    """16 sums as a float64 and what it misses."""
    high = low = v.splat(0.0)
    for limb in range(limbs.shape[1]):
        high, error = two_sum(high, v.load(limbs, (group, limb, column)))
        low = low + error
    return two_sum(high, low)
