"""The k nearest points to each query, exactly.

Every pair is measured for a tiny problem, and the nearest two of a few points take a single pass.
Else a tree is used in few dimensions, and otherwise a scan, which is pruned if it is long. All
sum a distance in the same order, so the choice changes no bit.
"""

import math
from functools import cached_property, partial
from typing import Any

import numpy as np

from covey.engine.rows import DOT, SQUARED, Rows
from covey.engine.search import closest, tree
from covey.engine.search.candidates import MOST_RANKED
from covey.engine.search.heap import NOBODY, Limit, Neighbours
from covey.engine.search.leading import Leading
from covey.engine.search.pairs import all_distances, pairs_will_do
from covey.engine.search.plain import FEW_RANKS, least_in_rows
from covey.engine.search.planning import planned
from covey.engine.search.precision import FLOAT, pair_cost
from covey.engine.search.pruning import Pruned
from covey.engine.search.scan import Scan
from covey.engine.search.self_check import check_search
from covey.engine.simd.vectors import LANES
from covey.runtime.threads import thread_count

_SAMPLED_ONE_IN = 16
# A tree is tried first among this many queries, unless it should be this many times quicker.
_WORTH_A_TRIAL, _SURE = 64, 30


class Index:
    """Points to search among, many times. Rows made with `unit=True` give the cosine order."""

    def __init__(self, points: Rows, metric: int = SQUARED) -> None:
        self.points, self.metric = points, metric
        self._tree_would_have_saved = 0.0
        self._pruned: Pruned | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self.points, self.metric)

    def search(self, queries: Rows, k: int, limit: float = math.inf) -> Neighbours:
        """The k nearest that are at most `limit` away. `heap.NOBODY` fills any places left."""
        if limit == math.inf:
            one_pass = self._one_pass_pays(queries, k)
            spared = self._pairs_will_do("closest" if one_pass else "search", queries, k)
            if one_pass and not spared:
                return self._closest.search(queries, k)
            if spared or not worth_screening(queries, self.points):
                return least_in_rows(all_distances(queries, self.points, self.metric), k)
        if not self._meets_zeros(queries) and self._tree_pays(queries, k, limit):
            return self._tree.search(queries, k, limit)
        if limit == math.inf and MOST_RANKED < k < len(self.points.values) / 8:
            return self._within_a_guess(queries, k)
        return self._screened(queries, k, limit)

    def quick_labels(self, queries: Rows) -> np.ndarray | None:
        """Each query's nearest, from a pass that also shows that none holds a huge value or NaN.

        None if it does not show that, or if another search is quicker.
        """
        if not self._one_pass_pays(queries, 1) or self._pairs_will_do("closest", queries, 1):
            return None
        labels = self._closest.labels(queries)
        return labels if labels.min() >= 0 else None

    def _pairs_will_do(self, purpose: str, queries: Rows, k: int) -> bool:
        ranking = 1 + k if k <= FEW_RANKS else 10
        return pairs_will_do(purpose, queries, len(self.points.values), ranking)

    def _one_pass_pays(self, queries: Rows, k: int) -> bool:
        if self.metric != SQUARED or k > min(closest.MOST_RANKS, len(self.points.values)):
            return False
        if not worth_screening(queries, self.points):
            return k == 1
        return len(queries.values) >= len(self.points.values) and closest.are_few(self.points)

    def _screened(self, queries: Rows, k: int, limit: Limit) -> Neighbours:
        check_search("scan", partial(_by, Scan), queries, self.points)
        many = len(queries.values) >= LANES * thread_count()
        if many and self.metric == SQUARED and not self._meets_zeros(queries):
            self._pruned = self._pruned or planned(self._scan, queries, k, limit)
            if self._pruned:
                self._scan = self._pruned.scan
                check_search("pruned search", _by_pruning, queries, self.points)
                return self._pruned.search(queries, k, limit)
        return self._scan.search(queries, k, limit)

    def _within_a_guess(self, queries: Rows, k: int) -> Neighbours:
        """A large k is searched for within a distance that a sample suggests.

        That spares the many points that would be among the best k for a while. A query that finds
        too few, as about one in 500 does, is searched for again without it.
        """
        expected = k / _SAMPLED_ONE_IN
        rank = min(len(self._sample.points.values), int(expected + 3 * expected**0.5 + 2))
        found = self._screened(queries, k, self._sample.search(queries, rank).distances[:, -1:])
        short = np.flatnonzero(found.indices[:, -1] == NOBODY)
        if len(short):
            again = self._screened(queries.take(short), k, math.inf)
            found.indices[short], found.distances[short] = again
        return found

    def _meets_zeros(self, queries: Rows) -> bool:
        """A unit row of zeros has no place in space, so only the scan can take it."""
        return queries.unit and not (queries.factors.all() and self._has_no_zeros)

    def _tree_pays(self, queries: Rows, k: int, limit: float) -> bool:
        """A tree is built once the time that it might have saved covers building it.

        How much it skips depends on the data, so where that is in doubt a few queries try it.
        """
        (count, width), total = queries.values.shape, len(self.points.values)
        if width >= LANES or self.metric == DOT:
            return False
        scanning = -(-count // LANES) * total * (0.5 + pair_cost(FLOAT, width))
        # A search within a limit asks for more than it expects to find.
        hoped = count * tree.query_cost(width, k if limit == math.inf else 1 + k // 8)
        self._tree_would_have_saved += max(0, scanning - hoped)
        sure = _SURE * hoped < scanning
        risked = tree.building_cost(self.points) * (1 if sure else 2)
        if hoped > scanning or self._tree_would_have_saved < risked:
            return False
        check_search("tree", partial(_by, tree.Tree), queries, self.points)
        if sure or count < _WORTH_A_TRIAL:
            return True
        return count * self._tree.tried_cost(queries, k, limit) < scanning

    @cached_property
    def _has_no_zeros(self) -> bool:
        return bool(self.points.factors.all())

    @cached_property
    def _sample(self) -> "Index":
        rows = np.arange(0, len(self.points.values), _SAMPLED_ONE_IN)
        return Index(self.points.take(rows), self.metric)

    @cached_property
    def _closest(self) -> closest.Closest:
        return closest.Closest(self.points)

    @cached_property
    def _scan(self) -> Scan:
        return Scan(self.points, self.metric)

    @cached_property
    def _tree(self) -> tree.Tree:
        return tree.Tree(self.points, self.metric)


def _by(method: type[Scan | tree.Tree], queries: Rows, points: Rows, k: int) -> Neighbours:
    return method(points, SQUARED).search(queries, k, math.inf)


def _by_pruning(queries: Rows, points: Rows, k: int) -> Neighbours:
    scan = Scan(points, SQUARED)
    leading = Leading.of(points.to_float64(), scan.precision, 23)
    return Pruned(scan, leading, groups=12).search(queries, k, math.inf)


def nearest(queries: Rows, points: Rows, k: int = 1, metric: int = SQUARED) -> Neighbours:
    """Find each query's k nearest points."""
    return Index(points, metric).search(queries, k)


def worth_screening(queries: Rows, points: Rows) -> bool:
    return len(queries.values) * len(points.values) * queries.cost >= closest.WORTH_SCREENING
