"""Whether a long search is worth pruning, and on how many leading directions.

A few of the queries are searched for in full. Their limits, against a sample of the points, show
what share of the groups and of the heads would pass. On noise all do, and the plain scan is kept.
"""

from typing import NamedTuple

import numpy as np

from covey.engine.rows import Rows
from covey.engine.search.groups import group_counts
from covey.engine.search.heap import Limit
from covey.engine.search.leading import SCALES, Leading
from covey.engine.search.pairs import all_distances
from covey.engine.search.precision import plain_precision
from covey.engine.search.pruning import FIRST_GROUPS, Pruned
from covey.engine.search.scan import Scan
from covey.engine.simd.vectors import LANES
from covey.runtime.spans import strided

# A scan of fewer nanoseconds, or of fewer rows, is not worth the trial (bench/thresholds.py).
WORTH_PRUNING = 300_000_000
LEAST_POINTS, LEAST_QUERIES = 8192, 512
# Pruning is used if its estimate is under this share of the scan's.
LARGEST_SHARE = 0.8
# More groups than usual are tried only if no share is under this.
_GOOD_SHARE = 0.3
_HEAD_WIDTHS = 16, 24, 32, 48, 64, 96, 128
_TRIED_POINTS = 512
_FITTED_POINTS = 2048
# A panel passes a point about as often as this many unrelated queries would.
_UNRELATED = 5


class _Plan(NamedTuple):
    """`share` is the pruned search's time over the scan's."""

    leading: Leading | None
    groups: int
    share: float


def planned(scan: Scan, queries: Rows, k: int, limit: Limit) -> Pruned | None:
    """The cheapest pruned search, if any beats the scan."""
    count, total = len(queries.values), len(scan.points.values)
    cost = count / LANES * total * scan.precision.pair_cost
    if cost < WORTH_PRUNING or total < LEAST_POINTS or count < LEAST_QUERIES:
        return None
    # Finding a point's group costs as much as one query for each group would.
    counts = sorted({min(groups, count // 16) for groups in group_counts(total)})
    trial = _Trial(scan, queries, k, limit)
    plans = [trial.plan(leading, counts[0]) for leading in (None, *_candidates(scan, cost))]
    for groups in counts[1:]:
        if min(plan.share for plan in plans) > _GOOD_SHARE:
            plans.append(trial.plan(None, groups))
    best = min(plans, key=lambda plan: plan.share)
    return Pruned(scan, *best) if best.share < LARGEST_SHARE else None


def _candidates(scan: Scan, cost: float) -> list[Leading]:
    (total, width), full = scan.points.values.shape, scan.precision
    widths = [m for m in _HEAD_WIDTHS if plain_precision(m).pair_cost < full.pair_cost / 2]
    if not widths or not SCALES[0] < full.scale < SCALES[1]:
        return []
    # Finding the directions may take a thirtieth of the scan's time.
    size = int(np.clip(cost / 30 / (width * (4 + 0.1 * widths[-1])), 256, _FITTED_POINTS))
    sample = scan.points.take(strided(total, size)).to_float64()
    leading = Leading.of(sample, full, widths[-1] - 1)
    return [leading.first(m - 1) for m in widths if m - 1 <= len(leading.directions)]


class _Trial:
    """A few of the queries, and the limits that they end with."""

    def __init__(self, scan: Scan, queries: Rows, k: int, limit: Limit) -> None:
        self._scan, self._count = scan, len(queries.values)
        some = np.arange(*strided(self._count, LANES).indices(self._count))
        self._queries, limit = queries.take(some), np.broadcast_to(limit, (self._count, 1))[some]
        self._limits = scan.search(self._queries, k, limit).distances[:, -1:]

    def plan(self, leading: Leading | None, groups: int) -> _Plan:
        full, total = self._scan.precision, len(self._scan.points.values)
        coarse = leading.precision if leading else full.finest_quick()
        squared = self._distances(leading, max(_TRIED_POINTS, 0 if leading else 4 * groups))
        # A group's radius is about the distance to the nearest of twice as many points.
        radius = 1.3 * np.quantile(np.sqrt(np.quantile(squared, 0.5 / groups, axis=1)), 0.75)
        near = np.mean(np.sqrt(squared) <= np.sqrt(self._limits) + radius)
        visited = min(1, 1.5 * near + FIRST_GROUPS / groups)
        a_pair, a_row = visited * full.pair_cost, 100 + 2 * groups * coarse.pair_cost / LANES
        if leading:
            passed = 1 - (1 - np.mean(squared <= self._limits)) ** _UNRELATED
            a_pair = visited * coarse.pair_cost + min(visited, passed) * 1.3 * full.pair_cost
            a_row += len(full.origin) * (0.5 + len(coarse.origin) / 100)
        pairs = self._count * total / LANES
        cost = pairs * a_pair + (self._count + total) * a_row
        return _Plan(leading, groups, float(cost / (pairs * full.pair_cost)))

    def _distances(self, leading: Leading | None, count: int) -> np.ndarray:
        """To about `count` points. Counted from the last, they differ from the fitted ones."""
        total = len(self._scan.points.values)
        points = self._scan.points.take(
            total - 1 - np.arange(*strided(total, count).indices(total))
        )
        if not leading:
            return all_distances(self._queries, points)
        return all_distances(leading.heads(self._queries), leading.heads(points)) / leading.scale**2
