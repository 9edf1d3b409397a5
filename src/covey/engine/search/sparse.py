"""Distances from sparse rows, to other such rows or to a few dense points.

Only the columns that both sides have need be visited, as ‖x - y‖² = ‖x‖² + ‖y‖² - 2xy, and likewise
for Manhattan distance. That is a screen. The pairs that it leaves in doubt are measured by direct
differences, in the order of `rows.distance`, so a search gives what it gives on dense rows. A table
of all distances is measured so only where the sum would cancel, and is right to float64's rounding.
Rows of unit length all count as having the norm 1, which puts a row of zeros at right angles.
"""

import math
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from covey.engine.linalg.doubled import two_sum
from covey.engine.linalg.sparse import SparseRows, row_norms
from covey.engine.rows import DOT, MANHATTAN, SQUARED, Rows, term
from covey.engine.search import heap
from covey.engine.search.heap import NOBODY, Neighbours
from covey.engine.search.selection import least_of
from covey.engine.simd import vectors as v
from covey.engine.simd.compiler import inline, kernel
from covey.engine.simd.vectors import LANES
from covey.runtime import spill
from covey.runtime.threads import map_ranges

# A pair is close if its distance is below this share of the two norms.
_CLOSE = 1 / 16
# As a share of the two norms, this is above the rounding error of any number of columns.
_SLACK = 2.0**-28
# Ties are settled among dense points with up to this many values that are not 0. Rows that share no
# column with several centres do tie, but only while those are single rows or small groups.
_MOST_SETTLED_VALUES = 2**13


def norms(rows: SparseRows, metric: int, unit: bool) -> np.ndarray:
    return np.ones(rows.height) if unit else row_norms(rows, metric != MANHATTAN)


class _Measure(NamedTuple):
    """Columns before `whole` are summed in the `lanes`, of which each thread has its own."""

    metric: int
    whole: int
    unit: bool
    lanes: np.ndarray

    @classmethod
    def of(cls, metric: int, width: int, unit: bool) -> "_Measure":
        return cls(metric, width & -LANES, unit, np.empty(LANES))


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
            how = _Measure.of(self._metric, self._width, self._unit)
            work(how, *sides, np.zeros(self._points.height), out, start, stop)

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
        self._given = points
        count, width = self._points.shape
        # A column's values straddle as few cache lines as can be.
        padded = 4 if count <= 4 else count + -count % 8
        self._table, self._squares = (
            v.aligned((width, padded), np.float64),
            np.zeros((2, count + LANES)),
        )
        self._table[:, count:] = 0
        _lay_by_column(self._points, self._table, self._squares)
        self._norms = np.ones(count + LANES) if points.unit else self._squares.sum(axis=0)

    def squared_distances(self, rows: SparseRows, norms: np.ndarray) -> np.ndarray:
        """From each of these rows, which have these squared lengths, to each point."""
        out = spill.empty((rows.height, len(self._points)))
        sides = rows, norms, self._table, self._table.view(np.uint8), self._norms, self._squares
        cost = rows.mean_size * (1 + len(self._points) / 8)
        map_ranges(lambda a, b: _to_dense(*sides, out, a, b), rows.height, cost)
        return out

    def nearest(self, rows: SparseRows, norms: np.ndarray, k: int) -> Neighbours:
        table, points = self.squared_distances(rows, norms), len(self._points)
        labels, reach, tied = (
            np.empty(len(table), np.int64),
            np.empty(len(table)),
            np.empty(len(table), bool),
        )
        map_ranges(partial(_closest, table, labels, reach, tied), len(table), 2 * points)
        if len(doubted := np.flatnonzero(tied)) and self._some_are_sparse:
            given = rows, self._sparse, doubted, reach, table

            def task(start: int, stop: int) -> None:
                how = _Measure.of(SQUARED, len(self._table), self._given.unit)
                _settle(how, *given, start, stop)

            map_ranges(task, len(doubted), 5 * rows.mean_size * points)
            labels[doubted] = table[doubted].argmin(axis=1)
        if k > 1:
            return least_of(table, k)
        return Neighbours(labels[:, None], np.take_along_axis(table, labels[:, None], 1))

    @cached_property
    def _some_are_sparse(self) -> bool:
        return bool((self._points != 0).sum(axis=1).min() <= _MOST_SETTLED_VALUES)

    @cached_property
    def _sparse(self) -> SparseRows:
        return as_sparse_rows(self._given)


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
def _direct(how: _Measure, rows: SparseRows, i: int, points: SparseRows, j: int) -> float:
    """The bits of `rows.distance`, to which columns that neither row has add nothing."""
    if how.unit and (_is_zero(rows, i) or _is_zero(points, j)):
        return 2.0
    a, a_end, b, b_end = rows.starts[i], rows.starts[i + 1], points.starts[j], points.starts[j + 1]
    v.store(how.lanes, 0, v.splat(0.0))
    # Which side comes next cannot be predicted, so the bulk is merged without a branch on it.
    while a < a_end and b < b_end:
        first, second = rows.columns[a], points.columns[b]
        column = min(first, second)
        if column >= how.whole:
            break
        left, right = np.uint64(first <= second), np.uint64(second <= first)
        x, y = rows.values[a] * np.int64(left), points.values[b] * np.int64(right)
        how.lanes[np.uint32(column & (LANES - 1))] += term(how.metric, x, y)
        a, b = a + left, b + right
    total, joined = 0.0, False
    while a < a_end or b < b_end:
        one = np.int64(rows.columns[a]) if a < a_end else 2**32
        other = np.int64(points.columns[b]) if b < b_end else 2**32
        x = rows.values[a] if one <= other else 0.0
        y = points.values[b] if other <= one else 0.0
        a, b = a + np.uint64(one <= other), b + np.uint64(other <= one)
        if min(one, other) < how.whole:
            how.lanes[min(one, other) & (LANES - 1)] += term(how.metric, x, y)
        else:
            before = total if joined else v.total(v.load(how.lanes, 0))
            total, joined = before + term(how.metric, x, y), True
    return total if joined else v.total(v.load(how.lanes, 0))


@inline
def _is_zero(rows: SparseRows, i: int) -> bool:
    at = rows.starts[i]
    while at < rows.starts[i + 1] and not rows.values[at]:
        at += np.uint64(1)
    return bool(at == rows.starts[i + 1])


@kernel
def _search(
    how: _Measure,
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
    share = (how.metric != DOT) - _SLACK
    for i in range(start, stop):
        _add_overlaps(how.metric, queries, i, by_column, overlaps)
        # The screen's k best bound the answer, so that few points need be measured.
        worst, own = found.distances[i, 0], query_norms[i]
        limit = worst
        for j in range(len(overlaps)):
            most = (own + point_norms[j]) * (share + 2 * _SLACK) - overlaps[j]
            if most < worst:
                heap.offer(found, i, j, most)
                worst = found.distances[i, 0]
        for place in range(found.indices.shape[1]):
            found.indices[i, place], found.distances[i, place] = NOBODY, limit
        empty = how.unit and _is_zero(queries, i)
        for j in range(len(overlaps)):
            least = 2.0 if empty else (own + point_norms[j]) * share - overlaps[j]
            overlaps[j] = 0
            if least <= worst and heap.admits(found, i, j, max(least, 0) if share > 0 else least):
                heap.offer(found, i, j, _direct(how, queries, i, points, j))
        heap.sort(found, i)


@kernel
def _all_distances(
    how: _Measure,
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
        _add_overlaps(how.metric, queries, i, by_column, overlaps)
        for j in range(len(overlaps)):
            both = 0.0 if how.metric == DOT else query_norms[i] + point_norms[j]
            out[i, j], overlaps[j] = both - overlaps[j], 0
            if both and out[i, j] < _CLOSE * both:
                out[i, j] = _direct(how, queries, i, points, j)


@kernel
def _closest(
    table: np.ndarray,
    labels: np.ndarray,
    reach: np.ndarray,
    tied: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """A row is `tied` if a second point is within `reach`, which is rounding above the least."""
    for i in range(start, stop):
        winner, best, second = 0, np.inf, np.inf
        for j in range(table.shape[1]):
            found = table[i, j]
            winner += (found < best) * (j - winner)
            best, second = min(found, best), min(second, max(found, best))
        labels[i], reach[i] = winner, best * (1 + _SLACK)
        tied[i] = second <= reach[i]


@kernel
def _settle(
    how: _Measure,
    rows: SparseRows,
    points: SparseRows,
    tied: np.ndarray,
    reach: np.ndarray,
    table: np.ndarray,
    start: int,
    stop: int,
) -> None:
    for i in tied[start:stop]:
        for j in range(table.shape[1]):
            size = points.starts[j + 1] - points.starts[j]
            if table[i, j] <= reach[i] and size <= _MOST_SETTLED_VALUES:
                table[i, j] = _direct(how, rows, i, points, j)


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


@inline
def _products(
    rows: SparseRows, i: int, table: np.ndarray, table_bytes: np.ndarray, first: int, lanes: int
) -> Any:
    """With `lanes` a constant, no memory is touched for the lanes that are not needed."""
    products, last = v.splat(0.0), np.uint64(len(rows.values) - 1)
    for at in range(rows.starts[i], rows.starts[i + 1]):
        ahead = np.int64(rows.columns[min(at + np.uint64(32), last)])
        v.prefetch(table_bytes, (ahead, 8 * first))
        if lanes > 8:
            v.prefetch(table_bytes, (ahead, 8 * first + 64))
        y = v.load_first(table, (np.int64(rows.columns[at]), first), lanes)
        products = products + y * rows.values[at]
    return products


@kernel
def _to_dense(
    rows: SparseRows,
    row_norms: np.ndarray,
    table: np.ndarray,
    table_bytes: np.ndarray,
    point_norms: np.ndarray,
    squares: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    count = out.shape[1]
    for i in range(start, stop):
        begin, end = np.int64(rows.starts[i]), np.int64(rows.starts[i + 1])
        for first in range(0, count, LANES):
            lanes = min(LANES, count - first)
            if lanes > 8:
                products = _products(rows, i, table, table_bytes, first, LANES)
            elif lanes > 4:
                products = _products(rows, i, table, table_bytes, first, 8)
            else:
                products = _products(rows, i, table, table_bytes, first, 4)
            both = v.load(point_norms, first) + row_norms[i]
            found = both - (products + products)
            if v.bits(found < both * _CLOSE) & ((1 << lanes) - 1):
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
