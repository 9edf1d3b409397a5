"""The k nearest points to each query, exactly.

Every pair is measured for a tiny problem, a tree is used in few dimensions, and otherwise a scan.
All three sum a distance in the same order, so the choice changes no bit of the answer.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np

from covey.engine.rows import DOT, SQUARED, Rows
from covey.engine.search import tree
from covey.engine.search.heap import Neighbours
from covey.engine.search.pairs import all_distances, closest, closest_cost
from covey.engine.search.scan import Scan
from covey.engine.simd.vectors import LANES

# In nanoseconds (bench/thresholds.py). Below the first, measuring every pair beats packing.
WORTH_SCREENING = 20_000
TREE_COST_A_POINT = 200
# Of packing a short row for the screen.
PACKING = 20


class Index:
    """Points to search among, many times. Rows made with `unit=True` give the cosine order."""

    def __init__(self, points: Rows, metric: int = SQUARED) -> None:
        self.points, self.metric = points, metric
        self._tree_would_have_saved = 0.0

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self.points, self.metric)

    def search(self, queries: Rows, k: int, limit: float = math.inf) -> Neighbours:
        """The k nearest that are at most `limit` away. `heap.NOBODY` fills any places left."""
        single = k == 1 and limit == math.inf and self.metric == SQUARED
        if single and measuring_pays(queries, self.points):
            return closest(queries, self.points)
        if limit == math.inf and not worth_screening(queries, self.points):
            distances = all_distances(queries, self.points, self.metric)
            order = distances.argsort(axis=1, kind="stable")[:, :k]
            return Neighbours(order, distances[np.arange(len(order))[:, None], order])
        method = self._tree if self._tree_pays(queries, k) else self._scan
        return method.search(queries, k, limit)

    def _tree_pays(self, queries: Rows, k: int) -> bool:
        """A tree is built once the time that it would have saved covers building it."""
        (count, width), total = queries.values.shape, len(self.points.values)
        zeros = queries.unit and not (queries.factors.all() and self._has_no_zeros)
        if width >= LANES or self.metric == DOT or zeros:
            return False
        saving = -(-count // LANES) * total * (1.5 + 0.14 * width) - count * tree.query_cost(
            width, k
        )
        self._tree_would_have_saved += max(0, saving)
        return saving > 0 and self._tree_would_have_saved > TREE_COST_A_POINT * total

    @cached_property
    def _has_no_zeros(self) -> bool:
        return bool(self.points.factors.all())

    @cached_property
    def _scan(self) -> Scan:
        return Scan(self.points, self.metric)

    @cached_property
    def _tree(self) -> tree.Tree:
        return tree.Tree(self.points, self.metric)


def nearest(queries: Rows, points: Rows, k: int = 1, metric: int = SQUARED) -> Neighbours:
    """Find each query's k nearest points."""
    return Index(points, metric).search(queries, k)


def measuring_pays(queries: Rows, points: Rows, passes: int = 1) -> bool:
    """Whether `closest` beats a screen, whose packing serves this many passes."""
    (count, width), cost = queries.values.shape, closest_cost(queries, len(points.values))
    screening = PACKING * (1 + width / 20) / passes + 2 + len(points.values) * (0.04 + width / 250)
    return bool(WORTH_SCREENING) and (max(count, LANES) * (cost - screening) < WORTH_SCREENING)


def worth_screening(queries: Rows, points: Rows) -> bool:
    return len(queries.values) * len(points.values) * queries.cost >= WORTH_SCREENING
