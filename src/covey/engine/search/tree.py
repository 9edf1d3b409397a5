"""Searching few dimensions with a k-d tree (Friedman, Bentley and Finkel 1977).

Node n has the children 2n and 2n + 1, and halves its points along the longest side of a
sample's box. The distance to a box is summed like the distance to a point, and rounding is
monotone, so it is a true lower bound. Equal values are split by index and each node knows its
lowest, so a query among many duplicates finds the lowest indices without visiting the rest.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from covey.engine.rows import Rows, term
from covey.engine.search import heap
from covey.engine.search.heap import Limit, Neighbours
from covey.engine.simd.compiler import inline, kernel
from covey.engine.simd.vectors import lowest_bit
from covey.runtime import spill
from covey.runtime.spans import spans
from covey.runtime.threads import map_ranges

_LEAF = 24
# How many of a node's points choose its axis, and a pivot.
_AXIS_SAMPLE, _PIVOT_SAMPLE = 32, 15


class _Nodes(NamedTuple):
    """`points` are in the tree's order, with their indices as one more column.

    A node's `boxes` are the least and the greatest of those columns.
    """

    points: np.ndarray
    boxes: np.ndarray
    axes: np.ndarray


class Tree:
    """For rows of under 16 columns, none of which is a unit row of zeros."""

    def __init__(self, points: Rows, metric: int) -> None:
        count, width = points.values.shape
        depth = max(0, (count - 1) // _LEAF).bit_length()
        self._metric = metric
        self._nodes = _Nodes(
            spill.empty((count, width + 1)),
            spill.empty((2 << depth, 2, width + 1)),
            spill.empty(2 << depth, np.int8),
        )
        self._nodes.points[:, :width] = points.values
        for span in spans(count, 8):
            self._nodes.points[span, width] = np.arange(span.start, span.stop)
        if points.unit:
            self._nodes.points[:, :width] *= points.factors[:, None]
        for level in range(depth + 1):
            map_ranges(partial(_split, self._nodes, level), 1 << level, 8 * (count >> level))
        boxes = self._nodes.boxes
        for first in (1 << level for level in reversed(range(depth))):
            left, right = boxes[2 * first : 4 * first : 2], boxes[2 * first + 1 : 4 * first : 2]
            np.minimum(left[:, 0], right[:, 0], out=boxes[first : 2 * first, 0])
            np.maximum(left[:, 1], right[:, 1], out=boxes[first : 2 * first, 1])

    def search(self, queries: Rows, k: int, limit: Limit) -> Neighbours:
        found = heap.empty(len(queries.values), k, limit)
        for rows in spans(len(queries.values), 8 * queries.values.shape[1] + 16):
            self._search(queries.take(rows).to_float64(), Neighbours(*(a[rows] for a in found)))
        return found

    def _search(self, queries: np.ndarray, found: Neighbours) -> None:
        """Queries are taken in the order of their leaves, which keeps the tree in the cache."""
        leaves = np.empty(len(queries), np.int32)
        map_ranges(partial(_find_leaves, self._nodes, queries, leaves), len(queries), 50)
        order = leaves.argsort()

        def task(start: int, stop: int) -> None:
            stack = np.empty(64, np.int64), np.empty(64)
            _descend(self._metric, self._nodes, queries, order[start:stop], found, *stack)

        map_ranges(task, len(queries), query_cost(queries.shape[1], found.indices.shape[1]))


def query_cost(width: int, k: int) -> float:
    """About how many nanoseconds a query takes, on data that fills its dimensions."""
    return float((40 + 15 * k) * 1.75**width)


@inline
def _span(nodes: _Nodes, level: int, place: int) -> tuple[int, int]:
    return len(nodes.points) * place >> level, len(nodes.points) * (place + 1) >> level


@kernel
def _split(nodes: _Nodes, level: int, start: int, stop: int) -> None:
    """Only a leaf's box is of all its points. The others are joined from those afterwards."""
    points, boxes = nodes.points, nodes.boxes
    for place in range(start, stop):
        node, (first, end) = (1 << level) + place, _span(nodes, level, place)
        axis, longest, step = 0, -1.0, 1 + (end - first) // _AXIS_SAMPLE
        for column in range(points.shape[1]):
            low, high = np.inf, -np.inf
            for i in range(first, end, step):
                value = points[np.uint64(i), column]
                low, high = min(low, value), max(high, value)
            boxes[node, 0, column], boxes[node, 1, column] = low, high
            if high - low > longest and column < points.shape[1] - 1:
                axis, longest = column, high - low
        nodes.axes[node] = axis
        if 2 * node < len(boxes):
            _select(points, axis, first, end, _span(nodes, level + 1, 2 * place)[1])


@inline
def _select(points: np.ndarray, axis: int, first: int, end: int, middle: int) -> None:
    """Quickselect: put the rows that come before `middle`, by value and then index, before it."""
    state, last = np.uint64(end), points.shape[1] - 1
    while end - first > 1:
        size = _PIVOT_SAMPLE if end - first > 8 * _PIVOT_SAMPLE else 1
        for i in range(first, first + size):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            _swap(
                points,
                i,
                i + np.int64((state >> np.uint64(33)) * np.uint64(end - i) >> np.uint64(31)),
            )
        # Aim a little past `middle`, so that it is likely to fall in the shorter part.
        rank = np.int64((0.1 + 0.8 * (middle - first) / (end - first)) * size)
        _swap(points, _ranked(points, axis, first, first + size, rank), end - 1)
        pivot, tie, split = points[end - 1, axis], points[end - 1, last], first
        for i in range(first, end - 1):
            before = _before(points, i, axis, pivot, tie)
            _swap(points, i, split)
            split += before
        _swap(points, split, end - 1)
        if split == middle:
            return
        first, end = (split + 1, end) if split < middle else (first, split)


@inline
def _before(points: np.ndarray, i: int, axis: int, value: float, index: float) -> Any:
    row = points[np.uint64(i)]
    own = row[np.uint64(axis)]
    return (own < value) | ((own == value) & (row[np.uint64(len(row) - 1)] < index))


@inline
def _ranked(points: np.ndarray, axis: int, first: int, end: int, rank: int) -> int:
    """The one of these few rows that has `rank` of them before it."""
    for i in range(first, end - 1):
        count = 0
        for other in range(first, end):
            count += _before(points, other, axis, points[i, axis], points[i, -1])
        if count == rank:
            return i
    return end - 1


@inline
def _swap(points: np.ndarray, i: int, j: int) -> None:
    one, other, column = points[np.uint64(i)], points[np.uint64(j)], np.uint64(0)
    while column < len(one):
        one[column], other[column] = other[column], one[column]
        column += np.uint64(1)


@kernel
def _find_leaves(
    nodes: _Nodes, queries: np.ndarray, leaves: np.ndarray, start: int, stop: int
) -> None:
    for i in range(start, stop):
        node = 1
        while 2 * node < len(nodes.axes):
            axis = nodes.axes[node]
            node = 2 * node + (queries[i, axis] > nodes.boxes[2 * node, 1, axis])
        leaves[i] = node


@kernel
def _descend(
    metric: int,
    nodes: _Nodes,
    queries: np.ndarray,
    order: np.ndarray,
    found: Neighbours,
    waiting: np.ndarray,
    bounds: np.ndarray,
) -> None:
    points, width = nodes.points, queries.shape[1]
    leaves = len(nodes.axes) // 2
    for i in order:
        query, size = queries[i], 1
        waiting[0], bounds[0] = 1, 0
        while size:
            size -= 1
            node = waiting[size]
            if not heap.admits(found, i, np.int64(nodes.boxes[node, 0, width]), bounds[size]):
                continue
            if node < leaves:
                left, right = (
                    _to_box(metric, nodes, 2 * node, query),
                    _to_box(metric, nodes, 2 * node + 1, query),
                )
                nearer = 2 * node + (right < left)
                waiting[size], bounds[size] = nearer ^ 1, max(left, right)
                waiting[size + 1], bounds[size + 1] = nearer, min(left, right)
                size += 2
                continue
            for j in range(*_span(nodes, lowest_bit(leaves), node - leaves)):
                total, point = 0.0, points[np.uint64(j)]
                for column in range(width):
                    total += term(metric, query[column], point[column])
                if total <= found.distances[i, 0]:
                    heap.offer(found, i, np.int64(points[j, width]), total)
        heap.sort(found, i)


@inline
def _to_box(metric: int, nodes: _Nodes, node: int, query: np.ndarray) -> Any:
    total, box = 0.0, nodes.boxes[np.uint64(node)]
    for column in range(len(query)):
        closest = min(max(query[column], box[0, column]), box[1, column])
        total += term(metric, query[column], closest)
    return total
