"""Each row's nearest one or two of a few points, in one pass and with no copy of the rows.

Where there is little to measure, every pair is. Otherwise 16 rows at a time are packed, screened
and checked while they are in the cache. Both ways give the bits of `rows.distance`.
"""

from functools import cached_property

import numpy as np

from covey.engine.rows import SQUARED, Rows, fetch, plus_terms, squared_distance
from covey.engine.search import packing, screen
from covey.engine.search.heap import Neighbours
from covey.engine.search.packing import Points
from covey.engine.search.plain import plain_nearest
from covey.engine.search.precision import FLOAT, Precision, choose_precision
from covey.engine.search.self_check import check_once
from covey.engine.search.winners import Scratch, check, choose, seated
from covey.engine.simd import vectors as v
from covey.engine.simd.team import Pass, Team, run_passes, shared
from covey.engine.simd.vectors import LANES
from covey.runtime import spill

# In nanoseconds (bench/thresholds.py). Below this, measuring every pair beats packing.
WORTH_SCREENING = 20_000
# More points than this, or more values in all, would not stay in the cache.
MOST_POINTS, MOST_VALUES = 1024, 2**18
MOST_RANKS = 2
# Among fewer points, rounding a row to int16 costs more than it saves.
_WORTH_ROUNDING = 32
_PILOT_ROWS = 256
_NO_DISTANCES = np.empty(0)
# A row that is at most this far from a point of ordinary size has only values that can be used.
_NEAR = 1e200


class Closest:
    """A few points, among which rows find their nearest by squared distance."""

    def __init__(self, points: Rows) -> None:
        self._points = points.widened()

    def search(self, rows: Rows, k: int) -> Neighbours:
        """For k up to `MOST_RANKS`."""
        shape = k, len(rows.values)
        labels, distances = spill.empty(shape, np.int32), spill.empty(shape)
        self._find(rows, labels, distances, np.inf)
        return Neighbours(spill.copy(labels, np.int64).T, distances.T)

    def labels(self, rows: Rows) -> np.ndarray:
        """The rows may hold anything. One that is NaN, or very far out, gets the label -1."""
        labels = spill.empty((1, len(rows.values)), np.int32)
        self._find(rows, labels, np.empty((1, 0)), _NEAR)
        return labels[0]

    def _find(self, rows: Rows, labels: np.ndarray, distances: np.ndarray, reach: float) -> None:
        """The results have a row for each rank."""
        if len(labels) == 1 and measuring_pays(rows, self._points):
            run_passes([measuring(rows, self._points, labels[0], distances[0], reach)])
            return
        check_once("nearest point", _agrees, rows, self._points)
        count, results = len(rows.values), (labels, distances, reach)
        # A few rows go first, and show whether int16 is fine enough.
        pilot = 0 if self._precision.kind == FLOAT else min(count, _PILOT_ROWS)
        for span in range(pilot), range(pilot, count):
            if span:
                self._screen(rows, span, *results)

    def _screen(
        self, rows: Rows, span: range, labels: np.ndarray, distances: np.ndarray, reach: float
    ) -> None:
        precision, points, count = self._precision, self._points, len(self._points.values)
        cost = LANES * len(labels) * rows.cost + count * precision.pair_cost
        team = Team(-(-len(span) // LANES), cost)
        scratch, rooms = Scratch.of(count, team.size), packing.panel_room(precision, team.size)
        room = rooms, v.aligned((team.size, 2 * LANES), np.int32)
        size = packing.word_count(rows, precision, LANES)
        sides = precision, rows, span.start, points, packing.pack_points(points, precision)
        team.run(_screened, *sides, labels, distances, reach, size, *room, scratch)
        self._precision = precision.after(count * len(span), int(scratch.done[1].sum()))

    @cached_property
    def _precision(self) -> Precision:
        precision = choose_precision(self._points)
        few = len(self._points.values) < _WORTH_ROUNDING
        return precision.with_kind(FLOAT) if few else precision.finest_quick()


def are_few(points: Rows) -> bool:
    return len(points.values) <= MOST_POINTS and points.values.size <= MOST_VALUES


def measuring_cost(rows: Rows, count: int) -> float:
    """About how many nanoseconds `measuring` takes for a row, among this many points."""
    width = rows.values.shape[1]
    if width < LANES and not rows.unit:
        return float(1 + 0.3 * width + count * (0.06 + 0.03 * width))
    return float(count * (1.8 + 0.06 * width + 0.35 * (width % LANES)))


def measuring_pays(rows: Rows, points: Rows, passes: int = 1) -> bool:
    """Whether `measuring` beats a screen, whose packing serves this many passes."""
    (count, width), total = rows.values.shape, len(points.values)
    screening = (3 + 0.23 * width) / passes + 1.5 + max(8, total) * (0.1 + width / 120)
    excess = max(count, LANES) * (measuring_cost(rows, total) - screening)
    return bool(WORTH_SCREENING) and excess < 4 * WORTH_SCREENING


def measuring(
    rows: Rows,
    points: Rows,
    labels: np.ndarray,
    distances: np.ndarray = _NO_DISTANCES,
    reach: float = np.inf,
) -> Pass:
    """The pass that measures every pair, for points in float64.

    It writes `distances` unless that is empty. A row with no point within `reach` gets -1.
    """
    count, width = rows.values.shape
    team = Team(count, measuring_cost(rows, len(points.values)))
    if width >= LANES or rows.unit:
        return Pass(team, _one_by_one, rows, points, labels, distances, reach)
    columns = v.aligned((team.size, width, 4 * LANES), np.float64)
    columns.fill(0)
    return Pass(team, _across, rows, points.values, columns, labels, distances, reach)


def _agrees(rows: Rows, points: Rows) -> bool:
    count = len(rows.values)
    labels, distances = np.empty((2, count), np.int32), np.empty((2, count))
    Closest(points)._screen(rows, range(count), labels, distances, np.inf)
    expected = plain_nearest(rows, points, 2)
    return np.array_equal(labels.T, expected.indices) and np.array_equal(
        distances.T, expected.distances
    )


@shared
def _screened(
    precision: Precision,
    rows: Rows,
    top: int,
    points: Rows,
    packed: Points,
    labels: np.ndarray,
    distances: np.ndarray,
    reach: float,
    size: int,
    rooms: np.ndarray,
    all_ids: np.ndarray,
    every: Scratch,
    start: int,
    stop: int,
    seat: int,
) -> None:
    """The panels start at row `top`, and have `size` words.

    A row that is too far out to be packed counts as out of reach.
    """
    scratch, ids, checks = seated(every, seat, packed), all_ids[seat], 0
    panel, count, last = rooms[seat, :size], len(packed), len(rows.values) - 1
    for first in range(top + start * LANES, top + stop * LANES, LANES):
        for lane in range(2 * LANES):
            ids[lane] = min(first + lane, last)
        far = packing.pack_panel(rows, precision, ids, True, rooms[seat])
        screen.lower_bounds(precision, panel, packed, scratch.ids, count, scratch.bounds)
        left = min(LANES, last + 1 - first)
        for rank in range(len(labels)):
            for lane in range(LANES if rank else 0):
                scratch.bounds[scratch.found[lane], lane] = np.inf
            queued = choose(precision, panel, packed, scratch, count, 0, 0)[1]
            check(rows, all_ids[seat:], points, scratch, queued)
            v.store_first(labels, (rank, first), v.load(scratch.found, 0), left)
            checks += queued
            for i in range(first, first + left if distances.size else 0):
                distances[rank, i] = squared_distance(rows, i, points, labels[rank, i])
        for lane in range(left if far and reach < np.inf else 0):
            labels[0, first + lane] |= -(far >> lane & 1)
    scratch.done[1, seat] += checks


@shared
def _one_by_one(
    rows: Rows,
    points: Rows,
    labels: np.ndarray,
    distances: np.ndarray,
    reach: float,
    start: int,
    stop: int,
    seat: int,
) -> None:
    lead = 2 + 512 // rows.values.shape[1]
    for i in range(start, stop):
        fetch(rows, i + lead)
        winner, best = -1, reach
        for j in range(len(points.values)):
            found = squared_distance(rows, i, points, j)
            winner, best = winner + (found < best) * (j - winner), min(best, found)
        labels[i] = winner
        if distances.size:
            distances[i] = best


@shared
def _across(
    rows: Rows,
    points: np.ndarray,
    all_columns: np.ndarray,
    labels: np.ndarray,
    distances: np.ndarray,
    reach: float,
    start: int,
    stop: int,
    seat: int,
) -> None:
    columns = all_columns[seat]
    for top in range(start, stop, columns.shape[1]):
        count = min(columns.shape[1], stop - top)
        for column in range(len(columns)):
            for i in range(np.uint64(count)):
                columns[column, i] = rows.values[np.uint64(top) + i, column]
        for first in range(0, count, LANES):
            winners, best = v.splat(-1), v.splat(reach)
            for j in range(len(points)):
                sums = v.splat(0.0)
                for column in range(len(columns)):
                    x = v.load(columns, (column, first))
                    sums = plus_terms(SQUARED, sums, x, v.splat(points[j, column]))
                winners, best = v.where(sums < best, j, winners), v.minimum(sums, best)
            v.store_first(labels, top + first, v.convert(winners, np.int32), count - first)
            if distances.size:
                v.store_first(distances, top + first, best, count - first)
