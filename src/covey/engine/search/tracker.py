"""Each row's nearest point, kept up to date while the points move a little at a time.

The rows are packed, and now and then sorted so that a panel's 16 have the same nearest and
second-nearest point, and a similar gap between the two. A row is measured in float64 only when the
screen leaves two points in the running for it. `sweep` has the bounds that spare most screening.
"""

import numpy as np

from covey.engine.rows import Rows, as_rows, paired_distances
from covey.engine.search import screen
from covey.engine.search.nearest import measuring_pays
from covey.engine.search.pairs import closest
from covey.engine.search.plain import plain_nearest
from covey.engine.search.precision import BYTE, FLOAT, SHORT, Precision, choose_precision
from covey.engine.search.self_check import check_once
from covey.engine.search.sweep import GUARD, Scratch, sweep
from covey.engine.simd import vectors as v
from covey.engine.simd.team import Team
from covey.engine.simd.vectors import LANES
from covey.runtime import spill
from covey.runtime.threads import map_ranges

# Slack is kept if screening a panel against all points takes this many nanoseconds
# (bench/thresholds.py), and if it fits in these bytes or in half those of the rows.
WORTH_BOUNDING = 200
SLACK_BYTES = 2**25
_LIKELY_PASSES = 20
_NO_KEYS = np.empty((0, LANES))
# Rows are sorted in windows, which threads can share and caches can hold.
_WINDOW_ROWS_A_POINT = 2048


class Tracker:
    """Follows the nearest point of each of `rows`, in `labels`. They are this `part` of all."""

    def __init__(self, rows: Rows, precision: Precision, part: float = 1) -> None:
        self._rows, self._part = rows, part
        self.labels = spill.full(len(rows.values), 0, np.int32, many=True)
        self._points: Rows | None = None
        self._precision, self._packed = precision, False

    def follow(self, points: Rows) -> None:
        """Update `labels`. `points` must not change afterwards."""
        if not self._packed:
            if measuring_pays(self._rows, points, _LIKELY_PASSES):
                self.labels[:] = closest(self._rows, points).indices[:, 0]
                return
            check_once("k-means assignment", _agrees, self._rows, points)
            self._pack(self._precision)
        count = len(points.values)
        if self._keys.size:
            self._sort()
        if self._points is None or count != len(self._points.values):
            self._start(count)
        elif self._slack.size:
            self._note_moves(points, self._points)
        self._points = points
        screened, checks = self._sweep(points)
        self._screening += screened * self._precision.pair_cost
        self._density = screened / (count * len(self._lane_labels))
        # A few checks are let pass, as packing again has its cost too.
        precision = self._precision.after(LANES * screened, checks - len(self.labels) // 4)
        if precision is not self._precision:
            self._pack(precision)

    def _pack(self, precision: Precision) -> None:
        self._precision, self._points, self._packed = precision, None, True
        vars(self).pop("_panels", None)  # Two copies are never held at once.
        self._panels = screen.empty_panels(self._rows, precision, len(self.labels), many=True)
        screen.pack_panels(self._rows, precision, np.arange(len(self.labels)), self._panels)
        self._lane_labels = spill.copy(self.labels[self._panels.ids], many=True)
        self._screening, self._sorts, self._keys = 0.0, 0, _NO_KEYS

    def _start(self, count: int) -> None:
        shape = len(self._lane_labels), -(-count // LANES) * LANES
        pays = count * self._precision.pair_cost >= WORTH_BOUNDING
        fits = 4 * shape[0] * shape[1] <= max(
            SLACK_BYTES * self._part, self._rows.values.nbytes // 2
        )
        self._slack = v.aligned(shape if pays and fits else (0, 0), many=True)
        self._slack[:, :count], self._slack[:, count:] = 0, np.nan
        self._moves = np.zeros(shape[1], np.float32)
        self._density = 1.0

    def _note_moves(self, points: Rows, before: Rows) -> None:
        """Also ask the next sweep for sorting keys, once screening has cost more than a sort."""
        count = len(points.values)
        moved = np.sqrt(paired_distances(points, before, np.arange(count, dtype=np.int32)))
        with np.errstate(over="ignore"):
            self._moves[:count] = moved * (self._precision.scale * (1 + GUARD)) + 2.0**-50
        sorting = LANES * (2 * self._rows.cost + 15) + count * self._precision.pair_cost
        if self._screening > sorting * len(self._lane_labels) * 2.5 ** (self._sorts - 1):
            self._keys = spill.empty(self._lane_labels.shape, many=True)

    def _sort(self) -> None:
        assert self._points is not None
        count, keys = len(self.labels), self._keys.ravel()
        ids, labels = self._panels.ids.ravel(), self._lane_labels.ravel()
        windows = max(1, count // (_WINDOW_ROWS_A_POINT * len(self._points.values)))

        def sort_windows(start: int, stop: int) -> None:
            for window in range(start, stop):
                part = slice(count * window // windows, count * (window + 1) // windows)
                order = keys[part].argsort()
                ids[part], labels[part] = ids[part].take(order), labels[part].take(order)

        map_ranges(sort_windows, windows, 20 * count / windows)
        labels[count:] = labels[count - 1]
        screen.pack_panels(self._rows, self._precision, ids[:count], self._panels)
        self._slack[:, : len(self._points.values)] = 0
        self._screening, self._sorts, self._density, self._keys = (
            0.0,
            self._sorts + 1,
            1.0,
            _NO_KEYS,
        )

    def _sweep(self, points: Rows) -> list[int]:
        """Returns how many points were screened against a panel, and how many rows checked."""
        count, precision = len(points.values), self._precision
        sides = precision, self._rows, self._panels, points, screen.pack_points(points, precision)
        state = self.labels, self._lane_labels, self._slack, self._moves, self._keys
        cost = self._density * count * precision.pair_cost + 2 * self._rows.cost + 20
        team = Team(len(self._lane_labels), cost)
        scratch = Scratch.of(count, team.size)
        team.run(sweep, *sides, *state, scratch)
        return list(map(sum, scratch.done.tolist()))


def _agrees(rows: Rows, points: Rows) -> bool:
    """Whether trackers follow moving points as the plain search does, in each precision."""
    steps = [as_rows(points.values + shift) for shift in (0, 1, 3)]
    expected = [plain_nearest(rows, moved, 1).indices[:, 0] for moved in steps]
    fine = choose_precision(rows, fine=True)
    for precision in fine, *(fine.with_kind(kind) for kind in (FLOAT, SHORT, BYTE)):
        tracker = Tracker(rows, precision)
        tracker._pack(precision)
        for moved, labels in zip(steps, expected, strict=True):
            tracker.follow(moved)
            if not np.array_equal(tracker.labels, labels):
                return False
    return True
