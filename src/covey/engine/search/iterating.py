"""Lloyd's iterations one after another, with no return to Python while none is the last.

The rules for stopping are the driver's. The kernel only goes on while it is plain that none holds.
"""

from typing import NamedTuple

import numpy as np

from covey.engine.linalg.sums import COUNT, GAIN, SHIFT, Mover
from covey.engine.rows import as_rows
from covey.engine.search.tracker import Tracker
from covey.engine.simd.team import Pass, Team, repeat_passes, repeats_in_a_call, shared

_MOST_IN_A_CALL = 512
_LEFT, _DONE = range(2)
_LEAST_GAIN, _LEAST_SHIFT, _SHIFT = range(3)


class GoOn(NamedTuple):
    """There are at most `count` iterations.

    Another follows one that moves some row, empties no cluster, gains at least `least_gain`, and
    moves the centres by squares that add up to more than `least_shift`.
    """

    count: int  # type: ignore[assignment]
    least_gain: float
    least_shift: float


class Iterations(NamedTuple):
    """What each one gained, and for the last, the centres before and after and the rows moved.

    `shift` is about the sum of the centres' squared moves in the last, or 0 if it is not known.
    """

    gains: list[float]
    before: np.ndarray
    centres: np.ndarray
    moved: int
    shift: float = 0.0


class Loop:
    """Moves the tracker's points to the means of the mover's sums, and lets the rows follow."""

    def __init__(self, tracker: Tracker, mover: Mover) -> None:
        self._tracker, self.mover = tracker, mover
        centres, sums = tracker.values, mover.sums
        self._before, self._gains = np.empty_like(centres), np.empty(_MOST_IN_A_CALL)
        self._counter, self._figures = np.empty(2, np.int64), np.empty(3)
        self._averaging = [
            Pass(Team(len(centres), centres.shape[1] / 4), _copy, centres, self._before),
            sums.averaging(as_rows(self._before), centres),
        ]
        judged = sums.tallies, mover.counts, self._figures, self._gains, self._counter
        self._judging = Pass(Team(1, len(centres)), _judge, *judged)

    def run(self, go_on: GoOn) -> Iterations | None:
        """None if an iteration is too long for one call, or if the tracker has other work first."""
        tracker, mover = self._tracker, self.mover
        passes = [*self._averaging, *tracker.passes, *mover.passes, self._judging]
        count = min(
            go_on.count, _MOST_IN_A_CALL, tracker.steady_sweeps(), repeats_in_a_call(passes)
        )
        if not count:
            return None
        self._counter[:], self._figures[:_SHIFT] = (count, 0), go_on[1:]
        repeat_passes(passes, self._counter)
        done, moves = int(self._counter[_DONE]), mover.sums.moves
        tracker.review(done)
        mover.count()
        gains, moved = self._gains[:done].tolist(), mover.sums.moves - moves
        return Iterations(gains, self._before, tracker.values.copy(), moved, self._figures[_SHIFT])


@shared
def _copy(source: np.ndarray, target: np.ndarray, start: int, stop: int, seat: int) -> None:
    for row in range(start, stop):
        for column in range(source.shape[1]):
            target[row, column] = source[row, column]


@shared
def _judge(
    tallies: np.ndarray,
    moves: np.ndarray,
    figures: np.ndarray,
    gains: np.ndarray,
    counter: np.ndarray,
    start: int,
    stop: int,
    seat: int,
) -> None:
    gain, shift, full, moved = 0.0, 0.0, True, False
    for group in range(len(tallies)):
        gain, shift = gain + tallies[group, GAIN], shift + tallies[group, SHIFT]
        full &= tallies[group, COUNT] != 0
        tallies[group, GAIN] = 0
    for section in range(len(moves)):
        moved |= moves[section] != 0
    gains[counter[_DONE]] = gain = max(0.0, gain)
    counter[_DONE] += 1
    figures[_SHIFT] = shift
    ordinary = full and moved and gain >= figures[_LEAST_GAIN] and shift > figures[_LEAST_SHIFT]
    counter[_LEFT] = counter[_LEFT] - 1 if ordinary else 0
