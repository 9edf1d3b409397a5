"""Each row's nearest point, kept up to date while the points move a little at a time.

The rows are packed, and now and then sorted so that a panel's 16 share a nearest point, a
runner-up and a like lead. A row is measured in float64 only when the screen leaves two points in
the running for it. `sweep` has the bounds that spare most of the screening.
"""

import numpy as np

from covey.engine.rows import Rows, paired_distances
from covey.engine.search import screen
from covey.engine.search.nearest import measuring_pays
from covey.engine.search.pairs import closest
from covey.engine.search.precision import Frame
from covey.engine.search.sweep import GUARD, Scratch, sweep
from covey.engine.simd import vectors as v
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

    def __init__(self, rows: Rows, frame: Frame, part: float = 1) -> None:
        self._rows, self._part = rows, part
        self.labels = spill.full(len(rows.values), 0, np.int32, many=True)
        self._points: Rows | None = None
        self._frame, self._packed = frame, False

    def follow(self, points: Rows) -> np.ndarray:
        """Update `labels`, and list the rows that changed. `points` must not change afterwards."""
        if not self._packed:
            if measuring_pays(self._rows, points, _LIKELY_PASSES):
                nearest = closest(self._rows, points).indices[:, 0]
                changed = (nearest != self.labels).nonzero()[0]
                self.labels[:] = nearest
                return changed
            self._pack(self._frame)
        count = len(points.values)
        if self._keys.size:
            self._sort()
        if self._points is None or count != len(self._points.values):
            self._start(count)
        elif self._slack.size:
            self._note_moves(points, self._points)
        self._points = points
        screened, checks, changed = self._sweep(points)
        self._screening += screened * self._frame.pair_cost
        self._density = screened / (count * len(self._lane_labels))
        # A few checks are let pass, as packing again has its cost too.
        frame = self._frame.after(LANES * screened, checks - len(self.labels) // 4)
        if frame is not self._frame:
            self._pack(frame)
        return changed

    def _pack(self, frame: Frame) -> None:
        self._frame, self._points, self._packed = frame, None, True
        vars(self).pop("_panels", None)  # Two copies are never held at once.
        self._panels = screen.empty_panels(self._rows, frame, len(self.labels), many=True)
        screen.pack_panels(self._rows, frame, np.arange(len(self.labels)), self._panels)
        self._lane_labels = spill.copy(self.labels[self._panels.ids], many=True)
        self._screening, self._sorts, self._keys = 0.0, 0, _NO_KEYS

    def _start(self, count: int) -> None:
        shape = len(self._lane_labels), -(-count // LANES) * LANES
        pays = count * self._frame.pair_cost >= WORTH_BOUNDING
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
            self._moves[:count] = moved * (self._frame.scale * (1 + GUARD)) + 2.0**-50
        sorting = LANES * (2 * self._rows.cost + 15) + count * self._frame.pair_cost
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
        screen.pack_panels(self._rows, self._frame, ids[:count], self._panels)
        self._slack[:, : len(self._points.values)] = 0
        self._screening, self._sorts, self._density, self._keys = (
            0.0,
            self._sorts + 1,
            1.0,
            _NO_KEYS,
        )

    def _sweep(self, points: Rows) -> tuple[int, int, np.ndarray]:
        count = len(points.values)
        sides = (
            self._frame,
            self._rows,
            self._panels,
            points,
            screen.pack_points(points, self._frame),
        )
        state = self.labels, self._lane_labels, self._slack, self._moves, self._keys

        def task(start: int, stop: int) -> tuple[int, int, np.ndarray]:
            changed = np.empty((stop - start + 1) * LANES, np.int32)
            screened, checks, moved = sweep(*sides, *state, Scratch.of(count), changed, start, stop)
            return screened, checks, changed[:moved]

        cost = self._density * count * self._frame.pair_cost + 2 * self._rows.cost + 20
        screened, checks, changed = zip(
            *map_ranges(task, len(self._lane_labels), cost), strict=True
        )
        rows = np.concatenate(changed)
        rows.sort()
        return sum(screened), sum(checks), rows.astype(np.intp)
