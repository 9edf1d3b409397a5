"""Each row's distance to the closest of a growing set of points, and what a new point would gain.

This is the arithmetic of k-means++. The screen rules out the rows that a trial point cannot
bring closer, the rest are measured exactly, and totals are kept over fixed groups of rows. So
every host draws and chooses the same rows. A small job does the same sums in NumPy.
"""

import numpy as np

from covey.engine.rows import Rows, as_rows, squared_distance
from covey.engine.search import packing, screen
from covey.engine.search.packing import Panels, Points
from covey.engine.search.plain import plain_cost, plain_distances, plain_will_do
from covey.engine.search.precision import Precision, choose_precision
from covey.engine.search.self_check import check_once
from covey.engine.simd import vectors as v
from covey.engine.simd.compiler import kernel
from covey.engine.simd.team import Pass, Team, run_passes, shared
from covey.engine.simd.vectors import LANES

_GROUP_PANELS = 32
_GROUP = _GROUP_PANELS * LANES


class Coverage:
    """Starts with no point. `weights` has one for each row."""

    def __init__(
        self, rows: Rows, weights: np.ndarray, precision: Precision, most_trials: int
    ) -> None:
        self._rows, self._weights, self._precision = rows, weights, precision
        self._panels: Panels | None = None
        self._squared = np.full(len(weights), np.inf)
        self._limits = np.full((-(-len(weights) // LANES), LANES), np.inf, np.float32)
        self._closer = np.empty((len(self._limits), most_trials), np.uint16)
        self._losses = np.empty(-(-len(weights) // _GROUP))
        self._added, self._trials = 0, 0

    def add_best(self, trials: np.ndarray) -> int:
        """Add the first of the rows `trials` that lowers the loss most, and return it."""
        rows = self._rows
        if self._panels is None:
            if plain_will_do("start", plain_cost(rows, points := rows.take(trials))):
                return int(trials[self._add_plainly(plain_distances(points, rows))])
            check_once("k-means++", _agrees, rows, rows)
            self._pack()
        if len(trials) != self._trials:
            self._plan(len(trials))
        self._values[:] = rows.values[trials]
        if rows.unit:
            self._factors[:] = rows.factors[trials]
        self._added += 1
        if self._added.bit_count() == 1:
            weighing, adding = self._costs(len(trials), self._added)
            self._passes[-3].expect(weighing)
            self._passes[-1].expect(adding)
        run_passes(self._passes)
        return int(trials[self._best[0]])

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

    def _costs(self, trials: int, added: int) -> tuple[float, float]:
        """About how many nanoseconds a group of rows takes to weigh the trials, and to add one."""
        checking = min(_GROUP, len(self._weights)) * self._rows.cost / added
        return trials * (checking + _GROUP_PANELS * self._precision.pair_cost), checking + 200

    def _plan(self, trials: int) -> None:
        """Set up the passes for this many trial points, which are written to `_values`."""
        rows, groups = self._rows, len(self._losses)
        self._values = np.empty((trials, rows.values.shape[1]))
        self._factors, self._best = np.empty(trials * rows.unit), np.empty(1, np.int64)
        points = Rows(as_rows(self._values).values, self._factors)
        packed, repacking = packing.repacking(points, self._precision)
        sides = self._precision, rows, self._weights, points
        state, gains = (self._squared, self._limits, self._closer), np.empty((groups, trials))
        weighers, adders = (Team(groups, cost) for cost in self._costs(trials, self._added + 1))
        room = weighers.size, trials + 2 * LANES
        scratch = np.empty(room, np.int32), v.aligned((*room, LANES))
        self._trials = trials
        self._passes = [
            repacking,
            Pass(weighers, _weigh, *sides, self._panels, packed, *state, gains, *scratch),
            Pass(Team(1, gains.size), _choose, gains, self._best),
            Pass(adders, _add, *sides, self._best, *state, self._losses),
        ]

    def _pack(self) -> None:
        order = np.arange(len(self._weights))
        self._panels = packing.pack_panels(self._rows, self._precision, order)

    def draw(self, fractions: np.ndarray) -> np.ndarray:
        """The rows that lie these fractions of the way through the loss, in row order."""
        chosen = np.empty(len(fractions), np.int64)
        _draw(self._weights, self._squared, self._losses, fractions, chosen)
        return chosen[chosen >= 0]


def _agrees(rows: Rows, points: Rows) -> bool:
    """Whether the rows that are chosen are those that lower the plain loss most."""
    distances, least = plain_distances(rows, rows), np.inf
    coverage = Coverage(rows, np.ones(len(distances)), choose_precision(rows, fine=True), 9)
    coverage._pack()
    for trials in np.split(np.arange(46), range(1, 46, 9)):
        best = trials[np.minimum(least, distances[trials]).sum(axis=1).argmin()]
        least = np.minimum(least, distances[best])
        if coverage.add_best(trials) != best or not np.array_equal(coverage._squared, least):
            return False
    return True


@shared
def _weigh(
    precision: Precision,
    rows: Rows,
    weights: np.ndarray,
    points: Rows,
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
    for p in range(start * _GROUP_PANELS, min(stop * _GROUP_PANELS, len(limits))):
        screen.lower_bounds(precision, panels.words[p], packed, ids, trials, bounds)
        present = (1 << min(LANES, len(weights) - p * LANES)) - 1
        for trial in range(trials):
            passed = v.bits(v.load(bounds, trial) <= v.load(limits, p)) & present
            closer[p, trial] = passed
            while passed and trials > 1:
                i = p * LANES + v.lowest_bit(passed)
                passed &= passed - 1
                gain = max(0.0, squared[i] - squared_distance(rows, i, points, trial))
                gains[p // _GROUP_PANELS, trial] += weights[i] * gain


@shared
def _choose(gains: np.ndarray, best: np.ndarray, start: int, stop: int, seat: int) -> None:
    most = -1.0
    for trial in range(gains.shape[1]):
        gain = 0.0
        for group in range(len(gains)):
            gain += gains[group, trial]
        if trial == 0 or gain > most:
            most, best[0] = gain, trial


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


@kernel
def _draw(
    weights: np.ndarray,
    squared: np.ndarray,
    losses: np.ndarray,
    fractions: np.ndarray,
    out: np.ndarray,
) -> None:
    whole = 0.0
    for group in range(len(losses)):
        whole += losses[group]
    for draw in range(len(fractions)):
        left, group = fractions[draw] * whole, 0
        while group < len(losses) - 1 and left >= losses[group]:
            left -= losses[group]
            group += 1
        out[draw] = -1
        for i in range(group * _GROUP, min((group + 1) * _GROUP, len(weights))):
            share = weights[i] * squared[i]
            if share > 0 and left >= 0:
                out[draw] = i
            left -= share
