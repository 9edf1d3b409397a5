"""Whether a long search is worth pruning, and on how many leading directions.

A few of the queries are searched for in full. Their limits, against a sample of the points, show
what share of the groups and of the heads would pass. On noise all do, and the plain scan is kept.
"""

import numpy as np

from covey.engine.rows import Rows
from covey.engine.search.groups import group_count
from covey.engine.search.heap import Limit
from covey.engine.search.leading import SCALES, Leading
from covey.engine.search.pairs import all_distances
from covey.engine.search.precision import Precision, plain_precision
from covey.engine.search.pruning import Pruned
from covey.engine.search.scan import Scan
from covey.engine.simd.vectors import LANES
from covey.runtime.spans import strided

# A scan of fewer nanoseconds, or of fewer points, is not worth the trial (bench/thresholds.py).
WORTH_PRUNING = 300_000_000
LEAST_POINTS = 8192
# Pruning is used if its estimate is under this share of the scan's.
LARGEST_SHARE = 0.8
_HEAD_WIDTHS = 16, 24, 32, 48, 64, 96, 128
_TRIED_POINTS = 512
_FITTED_POINTS = 2048
# A panel passes a point about as often as this many unrelated queries would.
_UNRELATED = 5


def scan_cost(scan: Scan, queries: Rows) -> float:
    return len(queries.values) / LANES * len(scan.points.values) * scan.precision.pair_cost


def planned(scan: Scan, queries: Rows, k: int, limit: Limit) -> Pruned | None:
    """The cheapest pruned search, if any beats the scan."""
    count, total = len(queries.values), len(scan.points.values)
    if scan_cost(scan, queries) < WORTH_PRUNING or total < LEAST_POINTS:
        return None
    if count < 4 * group_count(total):
        return None
    some = strided(count, LANES)
    tried = queries.take(np.arange(*some.indices(count)))
    limits = scan.search(tried, k, np.broadcast_to(limit, (count, 1))[some]).distances[:, -1:]
    others = scan.points.take(total - 1 - np.arange(*strided(total, _TRIED_POINTS).indices(total)))
    full, options = scan.precision, []
    for leading in None, *_candidates(scan, scan_cost(scan, queries)):
        if leading:
            squared = all_distances(leading.heads(tried), leading.heads(others)) / full.scale**2
        else:
            squared = all_distances(tried, others)
        options.append((_share(full, leading, squared, limits, count, total), leading))
    share, leading = min(options, key=lambda option: option[0])
    return Pruned(scan, leading, share) if share < LARGEST_SHARE else None


def _candidates(scan: Scan, cost: float) -> list[Leading]:
    (total, width), full = scan.points.values.shape, scan.precision
    widths = [m for m in _HEAD_WIDTHS if _head_cost(m) < full.pair_cost / 2]
    if not widths or not SCALES[0] < full.scale < SCALES[1]:
        return []
    # Finding the directions may take a thirtieth of the scan's time.
    size = int(np.clip(cost / 30 / (width * (4 + 0.1 * widths[-1])), 256, _FITTED_POINTS))
    sample = scan.points.take(strided(total, size)).to_float64()
    leading = Leading.of(sample, full, widths[-1] - 1)
    return [leading.first(m - 1) for m in widths if m - 1 <= len(leading.directions)]


def _head_cost(width: int) -> float:
    return plain_precision(width).pair_cost


def _share(
    full: Precision,
    leading: Leading | None,
    squared: np.ndarray,
    limits: np.ndarray,
    count: int,
    total: int,
) -> float:
    """The pruned search's time over the scan's, from the tried pairs' squared distances."""
    groups, width = group_count(total), len(full.origin)
    coarse = leading.precision if leading else full.finest_quick()
    radius = np.median(np.sqrt(np.quantile(squared, min(1, 2 / groups), axis=1)))
    visited = min(1, 1.5 * np.mean(np.sqrt(squared) <= np.sqrt(limits) + 1.3 * radius) + 6 / groups)
    pair = visited * full.pair_cost
    a_row = 100 + 2 * groups * coarse.pair_cost / LANES
    if leading:
        passed = 1 - (1 - np.mean(squared <= limits)) ** _UNRELATED
        pair = visited * coarse.pair_cost + min(visited, passed) * 1.3 * full.pair_cost
        a_row += width * (0.5 + len(coarse.origin) / 100)
    pairs = count * total / LANES
    return float((pairs * pair + (count + total) * a_row) / (pairs * full.pair_cost))
