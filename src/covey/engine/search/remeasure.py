"""Exact search by Minkowski's distance for any p, and by haversine, through the Euclidean search.

In w columns, a point within d by Minkowski's distance is within d × w^max(0, 1/2 - 1/p) by
Euclid's. On the sphere, a chord is no longer than its arc. So the nearest by Euclid are measured
again in the metric, and more are fetched until that bound rules out all the rest. In many columns
the bound is too loose, and every pair is measured.
"""

import math
from functools import cached_property

import numpy as np

from covey.engine.rows import Rows, as_rows
from covey.engine.search import heap
from covey.engine.search.heap import NOBODY, Neighbours
from covey.engine.search.nearest import Index
from covey.engine.search.selection import least_of
from covey.engine.simd.compiler import inline, kernel
from covey.runtime import spill
from covey.runtime.spans import spans
from covey.runtime.threads import map_ranges

#: In place of a power p: rows are a latitude and a longitude in radians.
HAVERSINE = 0.0
_MOST_SCREENED_COLUMNS = 8
# Above the rounding of a distance, and on the sphere of a point's place.
_MARGIN = 1e-12


class RemeasuredIndex:
    """Points to search among by the power `p`, which may be infinite or `HAVERSINE`."""

    def __init__(self, points: np.ndarray, p: float) -> None:
        self._given, self._p, self._thinned = points, float(p), dict[int, RemeasuredIndex]()
        self._numbers: np.ndarray | None = None
        self._stretch = points.shape[1] ** max(0.0, 0.5 - 1 / p) if p != HAVERSINE else 1.0

    def all_distances(self, queries: Rows) -> np.ndarray:
        return self._measured(self._laid_out(queries.values)[0])

    def search(self, queries: Rows, k: int, limit: float = math.inf) -> Neighbours:
        parts = (
            self._search(*self._laid_out(queries.values[span]), k, limit)
            for span in spans(len(queries.values), 64 * (k + queries.values.shape[1]))
        )
        return Neighbours(*spill.joined(parts, len(queries.values)))

    def _search(
        self, queries: np.ndarray, places: np.ndarray, k: int, limit: float, fetched: int = 0
    ) -> Neighbours:
        count, width = self._given.shape
        first = k + 1 if self._p == HAVERSINE else width * k + 2
        fetched = fetched or first
        if width > _MOST_SCREENED_COLUMNS or 16 * fetched > count:
            pieces = spans(len(queries), 8 * count)
            parts = (least_of(self._measured(queries[span]), k, limit) for span in pieces)
            return Neighbours(*spill.joined(parts, len(queries)))
        found, done = heap.empty(len(queries), k, limit), np.empty(len(queries), bool)
        for span in spans(len(queries), 32 * fetched):
            self._try(queries[span], places[span], fetched, limit, _part(found, span), done[span])
        if not done.all():
            # Repeats of one point may be what fills the places.
            index = self._without_repeats(k) if fetched > first else self
            rest = index._search(queries[~done], places[~done], k, limit, 4 * fetched)
            if index is not self and index._numbers is not None:
                someone = rest.indices != NOBODY
                rest.indices[someone] = index._numbers[rest.indices[someone]]
            found.indices[~done], found.distances[~done] = rest
        return found

    def _try(
        self,
        queries: np.ndarray,
        places: np.ndarray,
        fetched: int,
        limit: float,
        found: Neighbours,
        done: np.ndarray,
    ) -> None:
        reach = limit * self._stretch * (1 + _MARGIN) + _MARGIN * (self._p == HAVERSINE)
        near = self._euclidean.search(as_rows(places), fetched, reach * reach)
        near = Neighbours(*map(np.ascontiguousarray, near))
        given = self._p, self._stretch, as_rows(queries).values, self._points[0], near, found, done
        map_ranges(lambda a, b: _remeasure(*given, a, b), len(queries), 40 * fetched)

    def _measured(self, queries: np.ndarray) -> np.ndarray:
        queries, points = as_rows(queries).values, self._points[0]
        out = spill.empty((len(queries), len(points)))
        cost = points.size * (1 if self._p == math.inf else 10)
        map_ranges(lambda a, b: _all_pairs(self._p, queries, points, out, a, b), len(out), cost)
        return out

    def _without_repeats(self, k: int) -> "RemeasuredIndex":
        """An index of the first k copies of each point, as no later one can be among the best k."""
        if self._numbers is not None:
            return self
        if k not in self._thinned:
            order = np.lexsort(self._given.T)
            later = (self._given[order[k:]] == self._given[order[:-k]]).all(axis=1)
            numbers = np.sort(np.delete(order, k + np.flatnonzero(later)))
            index = RemeasuredIndex(self._given[numbers], self._p)
            index._numbers, self._thinned = numbers, {k: index}
            return index
        return self._thinned[k]

    def _laid_out(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows to measure, and their places in Euclidean space."""
        values = as_rows(np.asarray(values, np.float64)).values
        if self._p != HAVERSINE:
            return values, values
        rows, places = spill.empty((len(values), 3)), spill.empty((len(values), 3))
        map_ranges(lambda a, b: _on_sphere(values, rows, places, a, b), len(values), 40)
        return as_rows(rows).values, places

    @cached_property
    def _points(self) -> tuple[np.ndarray, np.ndarray]:
        return self._laid_out(self._given)

    @cached_property
    def _euclidean(self) -> Index:
        return Index(as_rows(self._points[1]))


def _part(found: Neighbours, span: slice) -> Neighbours:
    return Neighbours(found.indices[span], found.distances[span])


@kernel
def _on_sphere(
    angles: np.ndarray, rows: np.ndarray, places: np.ndarray, start: int, stop: int
) -> None:
    """Each row gains the cosine of its latitude."""
    for i in range(start, stop):
        latitude, longitude = angles[i, 0], angles[i, 1]
        ring = np.cos(latitude)
        rows[i, 0], rows[i, 1], rows[i, 2] = latitude, longitude, ring
        places[i, 0], places[i, 1] = ring * np.cos(longitude), ring * np.sin(longitude)
        places[i, 2] = np.sin(latitude)


@inline
def _distance(p: float, rows: np.ndarray, i: int, points: np.ndarray, j: int) -> float:
    if p == HAVERSINE:
        north = np.sin((rows[i, 0] - points[j, 0]) / 2)
        east = np.sin((rows[i, 1] - points[j, 1]) / 2)
        haversine = north * north + rows[i, 2] * points[j, 2] * (east * east)
        return float(2 * np.arcsin(np.sqrt(min(1.0, max(0.0, haversine)))))
    largest = total = 0.0
    for column in range(rows.shape[1]):
        largest = max(largest, abs(rows[i, column] - points[j, column]))
    if p == np.inf or largest == 0:
        return largest
    # Differences are scaled only if their powers would overflow or vanish, so that ties stay ties.
    unit = 1.0 if abs(p * np.log2(largest)) < 900 else largest
    for column in range(rows.shape[1]):
        gap = abs(rows[i, column] - points[j, column]) / unit
        total += gap * gap * gap if p == 3 else gap**p
    return float(total ** (1 / p) * unit)


@kernel
def _all_pairs(
    p: float, rows: np.ndarray, points: np.ndarray, out: np.ndarray, start: int, stop: int
) -> None:
    for i in range(start, stop):
        for j in range(len(points)):
            out[i, j] = _distance(p, rows, i, points, j)


@kernel
def _remeasure(
    p: float,
    stretch: float,
    queries: np.ndarray,
    points: np.ndarray,
    near: Neighbours,
    found: Neighbours,
    done: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """A query is `done` when it comes to a point in `near` that is out of reach."""
    for i in range(start, stop):
        done[i] = False
        for place in range(near.indices.shape[1]):
            j = near.indices[i, place]
            reach = found.distances[i, 0] * stretch * (1 + _MARGIN) + _MARGIN * (p == HAVERSINE)
            if j == NOBODY or near.distances[i, place] > reach * reach:
                done[i] = True
                break
            heap.offer(found, i, j, _distance(p, queries, i, points, j))
        heap.sort(found, i)
