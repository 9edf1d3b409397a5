"""Each row's distance to the closest of a growing set of points, and what a new point would gain.

This is the arithmetic of k-means++. The screen rules out the rows that a trial point cannot
bring closer, the rest are measured exactly, and totals are kept over fixed groups of rows. So
every host draws and chooses the same rows. A small job does the same sums in NumPy.
"""

from typing import NamedTuple

import numpy as np

from covey.engine.rows import Rows, as_rows, fetch, squared_distance
from covey.engine.search import packing, screen
from covey.engine.search.packing import Panels, Points
from covey.engine.search.pairs import all_distances, pairs_will_do
from covey.engine.search.plain import plain_distances
from covey.engine.search.precision import Precision, choose_precision
from covey.engine.search.self_check import check_once
from covey.engine.simd import vectors as v
from covey.engine.simd.team import Pass, Team, repeat_passes, repeats_in_a_call, run_passes, shared
from covey.engine.simd.vectors import LANES

_GROUP_PANELS = 32
_GROUP = _GROUP_PANELS * LANES
_MOST_STEPS = 256
# A panel's rows are measured this many panels after it is screened, so that they can be fetched.
_LAG = 2
_LEFT, _DONE, _WEIGHING = range(3)


class _Steps(NamedTuple):
    """Each step has a row of `fractions`, draws its `trials`, and notes the row that was `chosen`.

    `counter` has the steps left and done, and whether the trials differ and so must be weighed.
    """

    counter: np.ndarray
    fractions: np.ndarray
    trials: np.ndarray
    chosen: np.ndarray


class Coverage:
    """Starts with no point. `weights` has one for each row. A step weighs `trials` points."""

    def __init__(self, rows: Rows, weights: np.ndarray, precision: Precision, trials: int) -> None:
        self._rows, self._weights, self._precision = rows, weights, precision
        self._passes: list[Pass] = []
        self._squared = np.full(len(weights), np.inf)
        self._losses = np.empty(-(-len(weights) // _GROUP))
        self._steps = _Steps(
            np.zeros(3, np.int64),
            np.empty((_MOST_STEPS, trials)),
            np.empty(trials, np.int64),
            np.empty(_MOST_STEPS, np.int64),
        )
        self._values = np.empty((trials, rows.values.shape[1]))
        self._points = Rows(as_rows(self._values).values, np.empty(trials * rows.unit))
        self._added = 0

    def add_first(self, row: int) -> None:
        """Add the first point, which is this row."""
        self._steps.trials[:], self._values[:] = row, self._rows.values[row]
        self._points.factors[:] = self._rows.factors[row] if self._rows.unit else 0
        if self._plain_will_do(1):
            self._add_plainly(all_distances(self._rows, self._points.take(slice(1))).T)
        else:
            self._steps.counter[:] = 1, 0, False
            run_passes(self._passes[1:])
        self._added = 1

    def add_drawn(self, fractions: np.ndarray) -> list[int]:
        """Take some steps, with the first rows of `fractions`, and return the rows that they add.

        A step draws the rows that lie its fractions of the way through the loss, and adds the first
        that lowers the loss most. None is added once every row is at a point.
        """
        steps = self._steps
        if self._plain_will_do(fractions.shape[1]):
            trials = self._draw_plainly(fractions[0])
            if not trials:
                return []
            self._added += 1
            points = self._rows.take(np.array(trials)).widened()
            return [trials[self._add_plainly(all_distances(self._rows, points).T)]]
        count = self._step_count(len(fractions))
        steps.fractions[:count], steps.counter[:] = fractions[:count], (count, 0, True)
        if repeats_in_a_call(self._passes):
            repeat_passes(self._passes, steps.counter)
        else:
            run_passes(self._passes)
        self._added += int(steps.counter[_DONE])
        return [int(row) for row in steps.chosen[: steps.counter[_DONE]]]

    def _plain_will_do(self, trials: int) -> bool:
        if not self._passes:
            if pairs_will_do("start", self._rows, trials, 8):
                return True
            check_once("k-means++", _agrees, self._rows, self._rows)
            self._plan()
        return False

    def _step_count(self, most: int) -> int:
        """Steps get cheaper as points are added, so the threads are dealt out anew now and then."""
        weighing, adding = self._costs(self._added)
        self._passes[-3].expect(weighing)
        self._passes[-1].expect(adding)
        steady = 7 * self._added
        return max(1, min(most, steady, _MOST_STEPS, repeats_in_a_call(self._passes)))

    def _draw_plainly(self, fractions: np.ndarray) -> list[int]:
        """`_draw`, which takes each share in turn from what is left."""

        def passed(left: float, shares: np.ndarray) -> tuple[int, float]:
            """The last with a share that is reached with something left, and what is left there."""
            lefts = np.subtract.accumulate(np.append(left, shares))[:-1]
            place = np.flatnonzero((lefts >= 0) & (shares > 0))[-1]
            return int(place), lefts[place]

        whole, shares, trials = self._losses.cumsum()[-1], self._weights * self._squared, []
        for fraction in fractions if whole else ():
            group, left = passed(fraction * whole, self._losses)
            trials.append(group * _GROUP + passed(left, shares[group * _GROUP :][:_GROUP])[0])
        return trials

    def _add_plainly(self, distances: np.ndarray) -> int:
        """`_weigh`, `_choose` and `_add`, from each trial's distances. `cumsum` adds in order."""

        def by_group(values: np.ndarray) -> np.ndarray:
            padded = np.zeros(len(self._losses) * _GROUP)
            padded[: len(values)] = values * self._weights
            return padded.reshape(-1, _GROUP)

        def gain(trial: int) -> float:
            gains = by_group(np.maximum(0, self._squared - distances[trial]))
            return gains.cumsum(axis=1)[:, -1].cumsum()[-1]

        best = max(range(len(distances)), key=gain) if len(distances) > 1 else 0
        np.minimum(self._squared, distances[best], out=self._squared)
        lanes = by_group(self._squared).reshape(-1, _GROUP_PANELS, LANES).cumsum(axis=1)[:, -1]
        while (half := lanes.shape[1] // 2) > 0:
            lanes = lanes[:, :half] + lanes[:, half:]
        self._losses[:] = lanes[:, 0]
        return best

    def _costs(self, added: int) -> tuple[float, float]:
        """About how many nanoseconds a group of rows takes to weigh the trials, and to add one."""
        checking = min(_GROUP, len(self._weights)) * self._rows.cost / added
        screening = _GROUP_PANELS * self._precision.pair_cost
        return len(self._values) * (checking + screening), checking + 200

    def _plan(self) -> None:
        rows, groups, trials = self._rows, len(self._losses), len(self._values)
        panels = packing.pack_panels(rows, self._precision, np.arange(len(self._weights)))
        limits = np.full(panels.ids.shape, np.inf, np.float32)
        packed, repacking = packing.repacking(self._points, self._precision)
        sides = self._precision, rows, self._weights, self._points, self._steps
        state = self._squared, limits, np.empty((len(limits), trials), np.uint16)
        gains, best = np.empty((groups, trials)), np.empty(1, np.int64)
        weighers, adders = (Team(groups, cost) for cost in self._costs(1))
        room = weighers.size, (trials // LANES + 3) * LANES
        scratch = v.aligned(room, np.int32), v.aligned((*room, LANES))
        drawn = self._squared, self._losses, self._steps, self._values, self._points.factors
        self._passes = [
            Pass(Team(1, trials * (_GROUP + groups)), _draw, rows, self._weights, *drawn),
            repacking,
            Pass(weighers, _weigh, *sides, panels, packed, *state, gains, *scratch),
            Pass(Team(1, gains.size), _choose, gains, self._steps, best),
            Pass(adders, _add, *sides[:-1], best, *state, self._losses),
        ]


def _agrees(rows: Rows, points: Rows) -> bool:
    """Whether each row that is added is the trial that lowers the plain loss most."""
    distances = plain_distances(rows, rows)
    coverage = Coverage(rows, np.ones(len(distances)), choose_precision(rows, fine=True), 9)
    coverage._plan()
    coverage.add_first(0)
    least = distances[0]
    for fractions in np.random.default_rng(0).random((5, 1, 9)):
        trials, added = coverage._draw_plainly(fractions[0]), coverage.add_drawn(fractions)
        best = trials[np.minimum(least, distances[trials]).sum(axis=1).argmin()]
        least = np.minimum(least, distances[best])
        if added != [best] or not np.array_equal(coverage._squared, least):
            return False
    return True


@shared
def _weigh(
    precision: Precision,
    rows: Rows,
    weights: np.ndarray,
    points: Rows,
    steps: _Steps,
    panels: Panels,
    packed: Points,
    squared: np.ndarray,
    limits: np.ndarray,
    closer: np.ndarray,
    gains: np.ndarray,
    all_ids: np.ndarray,
    all_bounds: np.ndarray,
    start: int,
    stop: int,
    seat: int,
) -> None:
    trials, ids, bounds = len(points.values), all_ids[seat], all_bounds[seat]
    for trial in range(trials):
        ids[trial] = trial
        for group in range(start, stop):
            gains[group, trial] = 0
    first, end = start * _GROUP_PANELS, min(stop * _GROUP_PANELS, len(limits))
    weighing = steps.counter[_WEIGHING]
    for p in range(first, end + _LAG * weighing):
        if p < end:
            screen.lower_bounds(precision, panels.words[p], packed, ids, trials, bounds)
            present, wanted = (1 << min(LANES, len(weights) - p * LANES)) - 1, 0
            for trial in range(trials):
                closer[p, trial] = v.bits(v.load(bounds, trial) <= v.load(limits, p)) & present
                wanted |= closer[p, trial] * weighing
            while wanted:
                fetch(rows, p * LANES + v.lowest_bit(wanted))
                wanted &= wanted - 1
        for trial in range(trials * weighing if p - _LAG >= first else 0):
            passed = np.int64(closer[p - _LAG, trial])
            while passed:
                i = (p - _LAG) * LANES + v.lowest_bit(passed)
                passed &= passed - 1
                gain = max(0.0, squared[i] - squared_distance(rows, i, points, trial))
                gains[i // _GROUP, trial] += weights[i] * gain


@shared
def _choose(
    gains: np.ndarray, steps: _Steps, best: np.ndarray, start: int, stop: int, seat: int
) -> None:
    most, counter = -1.0, steps.counter
    for trial in range(gains.shape[1]):
        gain = 0.0
        for group in range(len(gains)):
            gain += gains[group, trial]
        if trial == 0 or gain > most:
            most, best[0] = gain, trial
    steps.chosen[counter[_DONE]] = row = steps.trials[best[0]]
    counter[_DONE] += row >= 0
    counter[_LEFT] = counter[_LEFT] - 1 if row >= 0 else 0


@shared
def _add(
    precision: Precision,
    rows: Rows,
    weights: np.ndarray,
    points: Rows,
    best: np.ndarray,
    squared: np.ndarray,
    limits: np.ndarray,
    closer: np.ndarray,
    losses: np.ndarray,
    start: int,
    stop: int,
    seat: int,
) -> None:
    trial = best[0]
    for group in range(start, stop):
        loss = v.splat(0.0)
        for p in range(group * _GROUP_PANELS, min((group + 1) * _GROUP_PANELS, len(limits))):
            passed = np.int64(closer[p, trial])
            while passed:
                lane = v.lowest_bit(passed)
                passed &= passed - 1
                i = p * LANES + lane
                squared[i] = min(squared[i], squared_distance(rows, i, points, trial))
                limits[p, lane] = screen.as_bound(precision, squared[i])
            left = min(LANES, len(weights) - p * LANES)
            loss = loss + v.load_first(squared, p * LANES, left) * v.load_first(
                weights, p * LANES, left
            )
        losses[group] = v.total(loss)


@shared
def _draw(
    rows: Rows,
    weights: np.ndarray,
    squared: np.ndarray,
    losses: np.ndarray,
    steps: _Steps,
    values: np.ndarray,
    factors: np.ndarray,
    start: int,
    stop: int,
    seat: int,
) -> None:
    """Draw a step's trials, and copy their rows. If there is no loss, they are all -1."""
    whole, last, trials = 0.0, 0, steps.trials
    for group in range(len(losses)):
        whole += losses[group]
        last = group if losses[group] > 0 else last
    for trial in range(len(trials)):
        left, group, row = steps.fractions[steps.counter[_DONE], trial] * whole, 0, -1
        while group < last and left >= losses[group]:
            left -= losses[group]
            group += 1
        i, end = group * _GROUP, min((group + 1) * _GROUP, len(weights))
        while i < end and left >= 0:
            share = weights[i] * squared[i]
            left, row, i = left - share, i if share > 0 else row, i + 1
        trials[trial] = row
        for column in range(values.shape[1]):
            values[trial, column] = rows.values[max(row, 0), column]
        if factors.size:
            factors[trial] = rows.factors[max(row, 0)]
