"""Distances from sparse rows, to other such rows or to a few dense points.

Only the columns that both sides have need be visited, as ‖x - y‖² = ‖x‖² + ‖y‖² - 2xy, and likewise
for Manhattan distance. That cancels when the two are close, so such pairs are measured by direct
differences instead. Either way a distance depends on its pair alone, and keeps float64's accuracy.
Rows of unit length all count as having the norm 1, which puts a row of zeros at right angles.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np

from covey.engine.linalg.doubled import two_sum
from covey.engine.linalg.sparse import SparseRows, row_norms
from covey.engine.rows import DOT, MANHATTAN, SQUARED, Rows, term
from covey.engine.search import heap
from covey.engine.search.heap import Neighbours
from covey.engine.simd import vectors as v
from covey.engine.simd.compiler import inline, kernel
from covey.engine.simd.vectors import LANES
from covey.runtime import spill
from covey.runtime.threads import map_ranges

# A pair is close if its distance is below this share of the two norms.
_CLOSE = 1 / 16
# As a share of the two norms, this is above the rounding error of any number of columns.
_SLACK = 2.0**-28


def norms(rows: SparseRows, metric: int, unit: bool) -> np.ndarray:
    if unit or metric == DOT:
        return np.full(rows.height, float(unit))
    return row_norms(rows, metric == SQUARED)


class SparseIndex:
    """Sparse points, listed by column as well (an inverted index)."""

    def __init__(self, points: SparseRows, width: int, metric: int, unit: bool) -> None:
        self._points, self._width, self._metric, self._unit = points, width, metric, unit

    def search(self, queries: Rows, k: int, limit: float = math.inf) -> Neighbours:
        return self.search_sparse(as_sparse_rows(queries), k, limit)

    def search_sparse(self, queries: SparseRows, k: int, limit: float) -> Neighbours:
        found = heap.empty(queries.height, k, limit)
        self._run(_search, queries, found)
        return found

    def all_distances(self, queries: SparseRows) -> np.ndarray:
        self._run(
            _all_distances, queries, out := spill.empty((queries.height, self._points.height))
        )
        return out

    def _run(self, work: Any, queries: SparseRows, out: Any) -> None:
        sides = queries, norms(queries, self._metric, self._unit), self._points, *self._listed

        def task(start: int, stop: int) -> None:
            work(self._metric, *sides, np.zeros(self._points.height), out, start, stop)

        map_ranges(task, queries.height, 3 * self._points.height)

    @cached_property
    def _listed(self) -> tuple[np.ndarray, SparseRows]:
        from scipy.sparse import csr_array

        values, columns, starts = self._points
        shape = self._points.height, self._width
        by_column = csr_array(
            (values, columns.view(np.int32), starts.view(np.int64)), shape
        ).tocsc()
        return norms(self._points, self._metric, self._unit), SparseRows.of(by_column)


def as_sparse_rows(rows: Rows) -> SparseRows:
    from scipy.sparse import csr_array

    return SparseRows.of(csr_array(rows.values), rows.factors)


class DensePoints:
    """A few dense points, such as centres, laid out so that a column's values fill the lanes."""

    def __init__(self, points: Rows) -> None:
        self._points = points.to_float64() if points.unit else np.require(points.values, float)
        self._points.setflags(write=False)
        count, width = self._points.shape
        self._table, self._squares = np.empty((width, count)), np.zeros((2, count + LANES))
        _lay_by_column(self._points, self._table, self._squares)
        self._norms = np.ones(count + LANES) if points.unit else self._squares.sum(axis=0)

    def squared_distances(self, rows: SparseRows, norms: np.ndarray) -> np.ndarray:
        """From each of these rows, which have these squared lengths, to each point."""
        out = spill.empty((rows.height, len(self._points)))
        sides = rows, norms, self._table, self._norms, self._squares
        cost = rows.mean_size * (1 + len(self._points) / 8)
        map_ranges(lambda a, b: _to_dense(*sides, out, a, b), rows.height, cost)
        return out


@inline
def _add_overlaps(
    metric: int, queries: SparseRows, i: int, by_column: SparseRows, overlaps: np.ndarray
) -> None:
    """What each point's shared columns take off the sum of its norm and query i's."""
    for at in range(queries.starts[i], queries.starts[i + 1]):
        x, column = queries.values[at], np.int64(queries.columns[at])
        first, end = by_column.starts[column], by_column.starts[column + 1]
        if metric == MANHATTAN:
            for place in range(first, end):
                y = by_column.values[place]
                overlaps[by_column.columns[place]] += abs(x) + abs(y) - abs(x - y)
        else:
            x *= 2 if metric == SQUARED else 1
            for place in range(first, end):
                overlaps[by_column.columns[place]] += x * by_column.values[place]


@inline
def _distance(
    metric: int, both: float, overlap: float, rows: SparseRows, i: int, points: SparseRows, j: int
) -> float:
    if metric == DOT or both - overlap >= _CLOSE * both:
        return both - overlap
    a, a_end = np.int64(rows.starts[i]), np.int64(rows.starts[i + 1])
    b, b_end = np.int64(points.starts[j]), np.int64(points.starts[j + 1])
    total = 0.0
    while a < a_end or b < b_end:
        first = np.int64(rows.columns[a]) if a < a_end else 2**32
        second = np.int64(points.columns[b]) if b < b_end else 2**32
        x = rows.values[a] if first <= second else 0.0
        total += term(metric, x, points.values[b] if second <= first else 0.0)
        a, b = a + (first <= second), b + (second <= first)
    return total


@kernel
def _search(
    metric: int,
    queries: SparseRows,
    query_norms: np.ndarray,
    points: SparseRows,
    point_norms: np.ndarray,
    by_column: SparseRows,
    overlaps: np.ndarray,
    found: Neighbours,
    start: int,
    stop: int,
) -> None:
    for i in range(start, stop):
        _add_overlaps(metric, queries, i, by_column, overlaps)
        worst, own = found.distances[i, 0], query_norms[i]
        for j in range(len(overlaps)):
            both, overlap = own + point_norms[j], overlaps[j]
            overlaps[j] = 0
            if both * (1 - _SLACK) - overlap <= worst:
                heap.offer(found, i, j, _distance(metric, both, overlap, queries, i, points, j))
                worst = found.distances[i, 0]
        heap.sort(found, i)


@kernel
def _all_distances(
    metric: int,
    queries: SparseRows,
    query_norms: np.ndarray,
    points: SparseRows,
    point_norms: np.ndarray,
    by_column: SparseRows,
    overlaps: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    for i in range(start, stop):
        _add_overlaps(metric, queries, i, by_column, overlaps)
        for j in range(len(overlaps)):
            both = query_norms[i] + point_norms[j]
            out[i, j] = _distance(metric, both, overlaps[j], queries, i, points, j)
            overlaps[j] = 0


@kernel
def _lay_by_column(points: np.ndarray, table: np.ndarray, squares: np.ndarray) -> None:
    """Transpose the points into `table`, and sum their `squares` in double-double."""
    count, width = points.shape
    for left in range(0, width, 64):
        for j in range(count):
            for column in range(left, min(left + 64, width)):
                table[column, j] = points[j, column]
        for first in range(0, count, LANES):
            high, low = v.load(squares, (0, first)), v.load(squares, (1, first))
            for column in range(left, min(left + 64, width)):
                y = v.load_first(table, (column, first), min(LANES, count - first))
                high, error = two_sum(high, y * y)
                low = low + error
            v.store(squares, (0, first), high)
            v.store(squares, (1, first), low)


@kernel
def _to_dense(
    rows: SparseRows,
    row_norms: np.ndarray,
    table: np.ndarray,
    point_norms: np.ndarray,
    squares: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    count, last = table.shape[1], len(rows.values) - 1
    for i in range(start, stop):
        begin, end = np.int64(rows.starts[i]), np.int64(rows.starts[i + 1])
        for first in range(0, count, LANES):
            lanes, products = min(LANES, count - first), v.splat(0.0)
            for at in range(begin, end):
                v.prefetch(table, (np.int64(rows.columns[min(at + 16, last)]), first))
                y = v.load_first(table, (np.int64(rows.columns[at]), first), lanes)
                products = products + y * rows.values[at]
            both = v.load(point_norms, first) + row_norms[i]
            found = both - (products + products)
            if v.bits(found < both * _CLOSE):
                # The columns that the row lacks hold the rest of each point's squares.
                direct = high = low = v.splat(0.0)
                for at in range(begin, end):
                    y = v.load_first(table, (np.int64(rows.columns[at]), first), lanes)
                    direct = direct + (y - rows.values[at]) * (y - rows.values[at])
                    high, error = two_sum(high, y * y)
                    low = low + error
                rest = (v.load(squares, (0, first)) - high) + (v.load(squares, (1, first)) - low)
                found = v.where(found < both * _CLOSE, direct + v.absolute(rest), found)
            v.store_first(out, (i, first), found, lanes)
