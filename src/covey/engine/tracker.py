"""Each row's nearest point, kept up to date while the points move a little at a time.

The rows are packed, and now and then sorted so that a panel's 16 share a nearest point, a
runner-up and a like lead. A row is measured in float64 only when the screen leaves two points in
the running for it.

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

from covey.engine import screen
from covey.engine import vectors as v
from covey.engine.compiler import inline, kernel
from covey.engine.nearest import worth_screening
from covey.engine.rows import Rows, all_distances, fetch, paired_distances, squared_distance
from covey.engine.screen import Frame, Panels, Points
from covey.engine.threads import map_ranges
from covey.engine.vectors import LANES

# Slack is kept if screening a panel against all points takes this many nanoseconds
# (bench/thresholds.py), and if it fits in these bytes or in half those of the rows.
WORTH_BOUNDING = 200
SLACK_BYTES = 2**25
_GUARD = 2.0**-20


class Tracker:
    """Follows the nearest point of each of `rows`, in `labels`."""

    def __init__(self, rows: Rows, frame: Frame) -> None:
        self._rows = rows
        self.labels = np.zeros(len(rows.values), np.int32)
        self._points: Rows | None = None
        self._frame, self._packed = frame, False

    def follow(self, points: Rows) -> None:
        """Bring `labels` up to date. `points` must not be changed afterwards."""
        if not self._packed:
            if not worth_screening(self._rows, points):
                self.labels[:] = all_distances(self._rows, points).argmin(axis=1)
                return
            self._pack(self._frame)
        count = len(points.values)
        if self._points is None or count != len(self._points.values):
            self._start(count)
        elif self._slack.size:
            self._charge(points)
        self._points = points
        screened, checks = self._sweep(points)
        self._screening += screened * screen.pair_cost(self._frame)
        self._density = screened / (count * len(self._lane_labels))
        if screen.too_coarse(self._frame, checks - len(self.labels), LANES * screened):
            self._pack(self._frame._replace(quantised=False))

    def _pack(self, frame: Frame) -> None:
        self._frame, self._points, self._packed = frame, None, True
        self._panels = screen.pack_panels(self._rows, frame, np.arange(len(self.labels)))
        self._lane_labels = self.labels[self._panels.ids]
        self._screening, self._sorts = 0.0, 0

    def _start(self, count: int) -> None:
        shape = len(self._lane_labels), -(-count // LANES) * LANES
        pays = count * screen.pair_cost(self._frame) >= WORTH_BOUNDING
        fits = 4 * shape[0] * shape[1] <= max(SLACK_BYTES, self._rows.values.nbytes // 2)
        self._slack = np.zeros(shape if pays and fits else (0, 0), np.float32)
        self._slack[:, count:] = np.nan
        self._moves = np.zeros(shape[1], np.float32)
        self._keys = np.zeros((len(self._slack), LANES))
        self._density = 1.0

    def _charge(self, points: Rows) -> None:
        """Note how far the points moved, and sort the rows when screening has cost more."""
        assert self._points is not None
        count = len(points.values)
        moved = paired_distances(points, self._points, np.arange(count, dtype=np.int32))
        with np.errstate(over="ignore"):
            self._moves[:count] = np.sqrt(moved) * self._frame.scale * (1 + _GUARD) + 2.0**-50
        packing = LANES * (2 * self._rows.cost + 30) + count * screen.pair_cost(self._frame)
        if self._screening > packing * len(self._lane_labels) * 3**self._sorts:
            order = self._panels.ids.ravel()[self._keys.ravel()[: len(self.labels)].argsort()]
            screen.pack_panels(self._rows, self._frame, order, into=self._panels)
            self._lane_labels = self.labels[self._panels.ids]
            self._slack[:, :count] = 0
            self._screening, self._sorts, self._density = 0.0, self._sorts + 1, 1.0

    def _sweep(self, points: Rows) -> tuple[int, int]:
        count = len(points.values)
        sides = self._rows, self._panels, points, screen.pack_points(points, self._frame)
        state = self.labels, self._lane_labels, self._slack, self._moves, self._keys

        def task(start: int, stop: int) -> tuple[int, int]:
            ids = np.empty(count + 2 * LANES, np.int32)
            scratch = ids, v.aligned((len(ids), LANES)), np.empty(LANES)
            return _sweep(self._frame, *sides, *state, *scratch, start, stop)

        cost = self._density * count * screen.pair_cost(self._frame) + 2 * self._rows.cost + 20
        screened, checks = zip(*map_ranges(task, len(self._lane_labels), cost), strict=True)
        return sum(screened), sum(checks)


@kernel
def _sweep(
    frame: Frame,
    rows: Rows,
    panels: Panels,
    points: Rows,
    packed: Points,
    labels: np.ndarray,
    lane_labels: np.ndarray,
    slack: np.ndarray,
    moves: np.ndarray,
    keys: np.ndarray,
    ids: np.ndarray,
    bounds: np.ndarray,
    exact: np.ndarray,
    start: int,
    stop: int,
) -> tuple[int, int]:
    count = len(points.values)
    screened = checks = 0
    for j in range(count):
        ids[j] = j
    for p in range(start, stop):
        before = v.load(lane_labels, p)
        if slack.size:
            count = _due(slack, p, moves, ids)
            if count == 1 and ids[0] == lane_labels[p, 0]:
                slack[p, ids[0]] = 0
                continue
        screen.lower_bounds(frame, panels, p, packed, ids, count, bounds)
        screened += count

        best = second = upper = v.splat(np.float32(np.inf))
        winners = runners = v.splat(ids[0])
        for s in range(count):
            j, lower = ids[s], v.load(bounds, s)
            runners = v.where(lower < best, winners, v.where(lower < second, j, runners))
            winners = v.where(lower < best, j, winners)
            second = v.minimum(v.maximum(lower, best), second)
            best = v.minimum(lower, best)
            upper = v.minimum(
                screen.upper_bounds(frame, panels, p, packed, np.uint32(j), lower), upper
            )
        v.store(lane_labels, p, winners)
        if slack.size:
            pair = v.convert(winners, np.float64) * len(moves) + v.convert(runners, np.float64)
            v.store(keys, p, pair + v.convert((second - best) / (second + upper), np.float64))

        doubtful = v.bits(second <= upper)
        if doubtful:
            v.store(exact, 0, np.inf)
            waiting = doubtful
            while waiting:
                fetch(rows, panels.ids[p, v.lowest_bit(waiting)])
                waiting &= waiting - 1
            for s in range(count):
                passed = v.bits(v.load(bounds, s) <= upper) & doubtful
                while passed:
                    lane = v.lowest_bit(passed)
                    passed &= passed - 1
                    distance = squared_distance(rows, panels.ids[p, lane], points, ids[s])
                    checks += 1
                    if distance < exact[lane]:
                        exact[lane], lane_labels[p, lane] = distance, ids[s]

        changed = v.bits(v.load(lane_labels, p) != before)
        while changed:
            lane = v.lowest_bit(changed)
            changed &= changed - 1
            labels[panels.ids[p, lane]] = lane_labels[p, lane]
        if slack.size:
            _renew(slack, p, ids, count, bounds, upper)
    return screened, checks


@inline
def _due(slack: Any, p: int, moves: Any, ids: Any) -> int:
    """Charge the moves to panel p's slack, and list the points that have none left."""
    own_moves = v.splat(np.float32(0))
    for first in range(0, len(moves), LANES):
        own = v.load(slack, (p, first)) <= 0
        own_moves = v.where(own, v.maximum(v.load(moves, first), own_moves), own_moves)
    own_move, count = v.greatest(own_moves), 0
    for first in range(0, len(moves), LANES):
        left = v.load(slack, (p, first)) * (1 - _GUARD) - (v.load(moves, first) + own_move)
        v.store(slack, (p, first), left)
        count = v.append_where(ids, count, first, left <= 0)
    return count


@inline
def _renew(slack: Any, p: int, ids: Any, count: int, bounds: Any, upper: Any) -> None:
    most = v.greatest(upper)
    for first in range(0, count, LANES):
        excess = v.least_excess(bounds, first, upper)
        gaps = excess / (v.root(excess + most) + np.sqrt(most)) * (1 - _GUARD)
        v.store(bounds, first, v.where(excess <= 0, 0, gaps))
        for s in range(min(LANES, count - first)):
            slack[p, ids[first + s]] = bounds[first, s]
