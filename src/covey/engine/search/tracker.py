"""Each row's nearest point, kept up to date while the points move a little at a time.

The rows are packed, and now and then sorted so that a panel's 16 have the same nearest and
second-nearest point, and a similar gap between the two. A row is measured in float64 only when the
screen leaves two points in the running for it. `sweep` has the bounds that spare most screening.
"""

import sys
from collections.abc import Sequence

import numpy as np

from covey.engine.rows import Rows, as_rows
from covey.engine.search import packing
from covey.engine.search.closest import measuring, measuring_cost, measuring_pays
from covey.engine.search.plain import plain_nearest, plain_will_do
from covey.engine.search.precision import BYTE, FLOAT, SHORT, Precision, choose_precision
from covey.engine.search.self_check import check_once
from covey.engine.search.sweep import note_moves, sweep
from covey.engine.search.winners import Scratch
from covey.engine.simd import vectors as v
from covey.engine.simd.team import Pass, Team, run_passes
from covey.engine.simd.vectors import LANES
from covey.runtime import memory, spill
from covey.runtime.threads import map_ranges

# Slack is kept if screening a panel against all points takes this many nanoseconds
# (bench/thresholds.py), and if it fits in one piece of memory or in half the rows' bytes.
WORTH_BOUNDING = 200
_LIKELY_PASSES = 20
_NO_KEYS: np.ndarray = np.empty((0, LANES))
# Rows are sorted in windows, which threads can share and caches can hold.
_WINDOW_ROWS_A_POINT = 2048


class Tracker:
    """Follows the nearest point of each of `rows`, in `labels`. They are this `part` of all.

    `points` is the tracker's own float64 copy, and `values` the same array, but writable. While
    their number stays the same it is overwritten in place, so the `passes` are set up once.
    """

    def __init__(self, rows: Rows, precision: Precision, part: float = 1) -> None:
        self._rows, self._precision, self._part = rows, precision, part
        self.labels = spill.empty(len(rows.values), np.int32, many=True)
        self.values: np.ndarray = np.empty((0, 0))
        self.passes: list[Pass] = []
        self._packed, self._keys, self._worth_sorting = False, _NO_KEYS, 0.0

    def follow(self, points: Rows) -> None:
        """Update `labels`."""
        self.aim(points)
        self.advance()

    def aim(self, points: Rows) -> None:
        """The first half of `follow`: update `points`."""
        if len(points.values) != len(self.values):
            self.values = np.empty(points.values.shape)
            self.points = Rows(as_rows(self.values).values, points.factors.copy())
            if not (self._packed or self._measuring_will_do(points)):
                check_once("k-means assignment", _agrees, self._rows, self.points)
                self._pack()
            self._start()
        self.values[:], self.points.factors[:] = points.values, points.factors

    def advance(self, then: Sequence[Pass] = ()) -> None:
        """The second half: update `labels`, and run `then` without a return to Python."""
        if not self._packed:
            run_passes([*self.passes, *then])
            return
        if self._keys.size:
            self._sort()
        elif self._slack.size and not self._fresh[0] and self._screening > self._worth_sorting:
            self._keys = spill.empty(self._lane_labels.shape, many=True)
            self._plan()
        run_passes([*self.passes, *then])
        self.review()

    def steady_sweeps(self) -> int:
        """How often `passes` may be run as they are, before `review` is called."""
        if not self._packed:
            return sys.maxsize
        if self._keys.size or self._fresh[0]:
            return 0
        if not self._slack.size:
            return sys.maxsize
        return int(1 + (self._worth_sorting - self._screening) // (1 + self._last_screening))

    def _measuring_will_do(self, points: Rows) -> bool:
        if measuring_pays(self._rows, points, _LIKELY_PASSES):
            return True
        each = len(self.labels) * measuring_cost(self._rows, len(points.values))
        return plain_will_do("assignment", each * _LIKELY_PASSES, self._rows)

    def _pack(self) -> None:
        count = len(self.labels)
        vars(self).pop("_panels", None)  # Two copies are never held at once.
        self._packed, self.passes, self._sorts, self._screening = True, [], 0, 0.0
        self._panels = packing.empty_panels(self._rows, self._precision, count, many=True)
        self._lane_labels = spill.empty(self._panels.ids.shape, np.int32, many=True)
        self._keys = _NO_KEYS
        self._repack(np.arange(count, dtype=np.int32))

    def _repack(self, order: np.ndarray) -> None:
        packing.pack_panels(self._rows, self._precision, order, self._panels)
        self._lane_labels.fill(-1)

    def _start(self) -> None:
        """Set up for a new number of points."""
        if not self._packed:
            self.passes = [measuring(self._rows, self.points, self.labels)]
            return
        count = len(self.values)
        shape = len(self._lane_labels), -(-count // LANES) * LANES
        pays = count * self._precision.pair_cost >= WORTH_BOUNDING
        room = max(memory.piece_bytes() * self._part, self._rows.values.nbytes // 2)
        bounded = pays and 4 * shape[0] * shape[1] <= room
        self._slack = v.aligned(shape if bounded else (0, 0), many=True)
        self._before = np.zeros((count * bounded, len(self._precision.origin)))
        # The spare lanes' moves make their slack NaN, so they are never due.
        self._moves, self._fresh = np.full(shape[1], np.nan, np.float32), np.ones(1, np.int64)
        self._plan()

    def _plan(self) -> None:
        count, precision = len(self.values), self._precision
        packed, repacking = packing.repacking(self.points, precision)
        team = Team(len(self._lane_labels), self._panel_cost(count))
        self._scratch = Scratch.of(count, team.size)
        sides = precision, self._rows, self._panels, self.points, packed
        state = self.labels, self._lane_labels, self._slack, self._moves, self._fresh, self._keys
        self.passes = [repacking, Pass(team, sweep, *sides, *state, self._scratch)]
        if self._slack.size:
            noted = self.points, self._before, precision.scale, self._moves
            self.passes.insert(0, Pass(Team(count, self.points.cost), note_moves, *noted))
        sorting = LANES * (2 * self._rows.cost + 15) + count * precision.pair_cost
        self._worth_sorting = sorting * len(self._lane_labels) * 2.0 ** (self._sorts - 2)

    def _panel_cost(self, points: float) -> float:
        """About how many nanoseconds a sweep takes for a panel, if it screens this many points."""
        return points * self._precision.pair_cost + 2 * self._rows.cost + 20

    def review(self, sweeps: int = 1) -> None:
        """Learn from the last sweeps what one costs, and whether the screen is fine enough."""
        if not self._packed:
            return
        screened, checks = (sum(seats) // sweeps for seats in self._scratch.done.tolist())
        self._scratch.done.fill(0)
        self._fresh[0] = 0
        self._last_screening = screened * self._precision.pair_cost
        self._screening += sweeps * self._last_screening
        self.passes[-1].expect(self._panel_cost(screened / len(self._lane_labels)))
        # A few checks are let pass, as packing again has its cost too.
        if (needless := checks - len(self.labels) // 4) > 0:
            precision = self._precision.after(LANES * screened, needless)
            if precision is not self._precision:
                self._precision = precision
                self._pack()
                self._start()

    def _sort(self) -> None:
        """Order the rows by the keys of the last sweep, whose lowest bits are the rows' numbers."""
        count, keys, ids = len(self.labels), self._keys.ravel(), self._panels.ids.ravel()
        windows = max(1, count // (_WINDOW_ROWS_A_POINT * len(self.values)))
        number_bits = (1 << (count - 1).bit_length()) - 1

        def sort_windows(start: int, stop: int) -> None:
            for window in range(start, stop):
                part = slice(count * window // windows, count * (window + 1) // windows)
                keys[part].sort()
                np.bitwise_and(keys[part].view(np.int64), number_bits, ids[part], casting="unsafe")

        map_ranges(sort_windows, windows, 8 * count / windows)
        self._repack(ids[:count])
        self._screening, self._sorts, self._keys = 0.0, self._sorts + 1, _NO_KEYS
        self._fresh[0] = 1
        self._plan()


def _agrees(rows: Rows, points: Rows) -> bool:
    """Whether trackers follow moving points as the plain search does, in each precision."""
    steps = [as_rows(points.values + shift) for shift in (0, 1, 3)]
    expected = [plain_nearest(rows, moved, 1).indices[:, 0] for moved in steps]
    fine = choose_precision(rows, fine=True)
    for precision in fine, *(fine.with_kind(kind) for kind in (FLOAT, SHORT, BYTE)):
        tracker = Tracker(rows, precision)
        tracker._pack()
        for moved, labels in zip(steps, expected, strict=True):
            tracker.follow(moved)
            if not np.array_equal(tracker.labels, labels):
                return False
    return True
