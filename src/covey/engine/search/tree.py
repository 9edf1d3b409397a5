"""Searching few dimensions with a k-d tree (Friedman, Bentley and Finkel 1977).

Node n has the children 2n and 2n + 1, which `halving` gives their points. A search goes down four
levels at a time: it measures the boxes of the 16 descendants from 16n on as one vector, and a
leaf's points 16 at a time. The distance to a box is summed like the distance to a point, and
rounding is monotone, so it is a true lower bound. Equal values are split by index and each node
knows its lowest, so a query among many duplicates finds the lowest indices without visiting the
rest.
"""

from typing import Any, NamedTuple

import numpy as np

from covey.engine.rows import Rows, factor, plus_terms, read
from covey.engine.search import heap
from covey.engine.search.halving import Halves, halved, span
from covey.engine.search.heap import NOBODY, Limit, Neighbours
from covey.engine.simd import vectors as v
from covey.engine.simd.compiler import inline
from covey.engine.simd.team import Team, shared
from covey.engine.simd.vectors import LANES
from covey.runtime.spans import spans, strided

# A leaf has up to this many panels of 16 points, and at least half as many.
_LEAF_PANELS = 4
_STEP = 4
# The nanoseconds that the heap takes for each neighbour.
_A_NEIGHBOUR = 45
# Points of so many values fit the second-level cache, a share of the third, and neither.
_CACHED_VALUES = 2**17, 2**20, 2**23
_LOW, _HIGH = range(2)


class _Nodes(NamedTuple):
    """`panels` has the points in the tree's order, and `ids` their indices.

    Node n's box is lane `n % 16` of `boxes[n // 16]`, where an index is one more column. Only the
    levels that a search stops at are filled. The first of those is `top`.
    """

    panels: np.ndarray
    ids: np.ndarray
    boxes: np.ndarray
    top: int
    depth: int


class Tree:
    """For rows of under 16 columns, none of which is a unit row of zeros."""

    def __init__(self, points: Rows, metric: int) -> None:
        count, width = points.values.shape
        depth = ((count - 1) // (LANES * _LEAF_PANELS)).bit_length()
        self._metric, self._halves = metric, halved(points, depth)
        panels = v.aligned((-(-count // LANES), width, LANES), np.float64)
        boxes = v.aligned(((2 << depth) // LANES + 1, width + 1, 2, LANES), np.float64)
        boxes[0] = 0
        self._nodes = _Nodes(panels, self._halves.ids, boxes, depth % _STEP, depth)
        team = Team(1 << depth, points.cost * (count >> depth))
        team.run(_lay_out_leaves, points, self._nodes, v.aligned((team.size, LANES), np.float64))
        for level in range(depth - _STEP, -1, -_STEP):
            Team(1 << level, 5 * width).run(_join_boxes, boxes, 1 << level)

    def search(self, queries: Rows, k: int, limit: Limit) -> Neighbours:
        found = heap.empty(len(queries.values), k, limit)
        for rows in spans(len(queries.values), 8 * queries.values.shape[1] + 16):
            self._search(queries.take(rows).to_float64(), Neighbours(*(a[rows] for a in found)))
        return found

    def tried_cost(self, queries: Rows, k: int, limit: float) -> float:
        """About how many nanoseconds one of these queries takes, from a trial of a few."""
        few = queries.take(strided(len(queries.values), LANES)).to_float64()
        found, panels = heap.empty(len(few), k, limit), self._nodes.panels
        a_column = np.interp(panels.size, _CACHED_VALUES, (1.7, 3, 5.5))
        measured = self._search(few, found) * few.shape[1] * a_column
        return float(measured + _A_NEIGHBOUR * np.count_nonzero(found.indices != NOBODY)) / len(few)

    def _search(self, queries: np.ndarray, found: Neighbours) -> int:
        """Returns how many vectors of points or boxes were measured.

        Queries are taken in the order of their leaves, which keeps the tree in the cache.
        """
        (count, width), order = queries.shape, np.empty(len(queries), np.int64)
        Team(count, 3 * self._nodes.depth + 1).run(_find_leaves, self._halves, queries, order)
        order.sort()
        team = Team(count, query_cost(width, found.indices.shape[1]))
        levels = self._nodes.depth // _STEP + 2
        bounds, work = (
            v.aligned((team.size, levels, LANES), np.float64),
            np.zeros(team.size, np.int64),
        )
        team.run(_descend, self._metric, self._nodes, queries, order, found, bounds, work)
        return sum(work.tolist())


def query_cost(width: int, k: int) -> float:
    """About how many nanoseconds a query takes, on data that leaves much of its space empty."""
    return float(_A_NEIGHBOUR * k + (30 + 15 * k**0.5) * 1.55**width)


def building_cost(points: Rows) -> float:
    """In nanoseconds."""
    count, width = points.values.shape
    return float(count * (33 + 5 * width * (count * width > _CACHED_VALUES[1])))


@shared
def _lay_out_leaves(
    points: Rows, nodes: _Nodes, lines: np.ndarray, start: int, stop: int, seat: int
) -> None:
    ids, panels, boxes, line = nodes.ids, nodes.panels, nodes.boxes, lines[seat]
    width, last = panels.shape[1], len(ids) - 1
    for leaf in range(start, stop):
        (first, end), node = span(len(ids), nodes.depth, leaf), (1 << nodes.depth) + leaf
        low, high, lowest = v.splat(np.inf), v.splat(-np.inf), last
        for place in range(first, (end + LANES - 1) & -LANES):
            i = ids[min(place, last)]
            v.prefetch_item(points.values, ids[min(place + 2 * LANES, last)])
            values, lowest = read(points, i, 0), min(lowest, i)
            low, high = v.minimum(values, low), v.maximum(values, high)
            for column in range(np.uint64(width)):
                own = points.values[np.uint32(i), column] * factor(points, i)
                panels[np.uint64(place >> 4), column, np.uint64(place & 15)] = own
        for side in _LOW, _HIGH:
            v.store(line, 0, high if side else low)
            line[width] = lowest
            for column in range(width + 1):
                boxes[node >> 4, column, side, node & 15] = line[column]


@shared
def _join_boxes(boxes: np.ndarray, first: int, start: int, stop: int, seat: int) -> None:
    for node in range(first + start, first + stop):
        for column in range(boxes.shape[1]):
            own = boxes[node >> 4, column]
            own[_LOW, node & 15] = v.least(v.load(boxes, (node, column, _LOW)))
            own[_HIGH, node & 15] = v.greatest(v.load(boxes, (node, column, _HIGH)))


@shared
def _find_leaves(
    halves: Halves, queries: np.ndarray, order: np.ndarray, start: int, stop: int, seat: int
) -> None:
    """Each query's number goes in the low half of a word, and its leaf in the high half."""
    for i in range(start, stop):
        node = np.uint64(1)
        while node < len(halves.axes):
            beyond = queries[i, np.uint8(halves.axes[node])] > halves.medians[node]
            node += node + np.uint64(beyond)
        order[i] = np.int64(node) << 32 | i


@shared
def _descend(
    metric: int,
    nodes: _Nodes,
    queries: np.ndarray,
    order: np.ndarray,
    found: Neighbours,
    all_bounds: np.ndarray,
    work: np.ndarray,
    start: int,
    stop: int,
    seat: int,
) -> None:
    """`bounds[step]` is for the 16 nodes below `parent`. It is infinite once one is visited."""
    bounds, leaves, width = all_bounds[seat], 1 << nodes.depth, queries.shape[1]
    lanes, measured = v.lane_numbers(), 0
    for place in range(start, stop):
        i = order[place] & 0xFFFFFFFF
        query, parent, step = queries[i], 0, 0
        first = v.where(lanes < 2 << nodes.top, _to_boxes(metric, nodes, 0, query), v.splat(np.inf))
        v.store(bounds, 0, v.where(lanes < 1 << nodes.top, np.inf, first))
        while step >= 0:
            waiting = v.load(bounds, step)
            least = v.least(waiting)
            if least > found.distances[i, 0] or least == np.inf:
                parent, step = parent >> 4, step - 1
                continue
            lane = v.lowest_bit(v.bits(waiting <= least))
            v.store(bounds, step, v.where(lanes != lane, waiting, v.splat(np.inf)))
            node = parent << 4 | lane
            if not heap.admits(found, i, np.int64(nodes.boxes[parent, width, _LOW, lane]), least):
                continue
            if node < leaves:
                parent, step, measured = node, step + 1, measured + 2
                v.store(bounds, step, _to_boxes(metric, nodes, node, query))
            else:
                measured += _visit(metric, nodes, node - leaves, query, found, i)
        heap.sort(found, i)
    work[seat] += measured


@inline
def _to_boxes(metric: int, nodes: _Nodes, parent: int, query: np.ndarray) -> Any:
    sums, boxes = v.splat(0.0), nodes.boxes[np.uint64(parent)]
    for column in range(np.uint64(len(query))):
        own = v.splat(query[column])
        inside = v.maximum(own, v.load(boxes, (column, _LOW)))
        sums = plus_terms(metric, sums, own, v.minimum(inside, v.load(boxes, (column, _HIGH))))
    return sums


@inline
def _visit(
    metric: int, nodes: _Nodes, leaf: int, query: np.ndarray, found: Neighbours, i: int
) -> int:
    first, end = span(len(nodes.ids), nodes.depth, leaf)
    for place in range(first, end, LANES):
        sums, panel = v.splat(0.0), nodes.panels[np.uint64(place >> 4)]
        for column in range(np.uint64(len(query))):
            sums = plus_terms(metric, sums, v.splat(query[column]), v.load(panel, column))
        near = v.bits(sums <= found.distances[i, 0]) & (1 << min(LANES, end - place)) - 1
        while near:
            lane = v.lowest_bit(near)
            heap.offer(found, i, np.int64(nodes.ids[place + lane]), v.lane(sums, lane))
            near &= near - 1
    return (end - first) // LANES
