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


class GoOn(NamedTuple):
    """There are at most `count` iterations.

    Another follows one that moves some row, empties no cluster, gains at least `least_gain`, and
    moves the centres by squares that add up to more than `least_shift`.
    """

    count: int  # type: ignore[assignment]
    least_gain: float
    least_shift: float


class Iterations(NamedTuple):
    """What each one gained, and for the last, the centres before and after and the rows moved."""

    gains: list[float]
    before: np.ndarray
    centres: np.ndarray
    moved: int


def iterate(tracker: Tracker, mover: Mover, go_on: GoOn) -> Iterations | None:
    """Move the tracker's points to the means of the mover's sums, and let the rows follow.

    Returns None if there is time for only one iteration, or the tracker has other work first.
    """
    steps = [*tracker.passes, *mover.passes]
    count = min(go_on.count, _MOST_IN_A_CALL, tracker.steady_sweeps(), repeats_in_a_call(steps))
    if count < 2:
        return None
    sums, centres = mover.sums, tracker.values
    before, gains, counter = np.empty_like(centres), np.empty(count), np.array([count, 0], np.int64)
    limits = float(go_on.least_gain), float(go_on.least_shift)
    passes = [
        Pass(Team(len(centres), centres.shape[1] / 4), _copy, centres, before),
        sums.averaging(as_rows(before), centres),
        *steps,
        Pass(Team(1, len(centres)), _judge, sums.tallies, mover.counts, *limits, gains, counter),
    ]
    repeat_passes(passes, counter)
    done, moves = int(counter[_DONE]), sums.moves
    tracker.review(done)
    mover.count()
    return Iterations(gains[:done].tolist(), before, centres.copy(), sums.moves - moves)


@shared
def _copy(source: np.ndarray, target: np.ndarray, start: int, stop: int, seat: int) -> None:
    for row in range(start, stop):
        for column in range(source.shape[1]):
            target[row, column] = source[row, column]


@shared
def _judge(
    tallies: np.ndarray,
    moves: np.ndarray,
    least_gain: float,
    least_shift: float,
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
    ordinary = full and moved and gain >= least_gain and shift > least_shift
    counter[_LEFT] = counter[_LEFT] - 1 if ordinary else 0
