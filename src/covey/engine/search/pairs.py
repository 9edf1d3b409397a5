"""Measuring every pair of a row and a point, where there is too little to gain by screening.

The loops here put points, or rows, across the lanes. Each lane still adds its terms in the order
of `rows.distance`: sixteen running sums, joined by halves, and then the last columns one by one.
So all give the same bits.
"""

import math
from typing import Any

import numpy as np

from covey.engine.rows import (
    SQUARED,
    Rows,
    distance,
    factor,
    paired_distances,
    plus_terms,
    read,
)
from covey.engine.search.plain import plain_cost, plain_distances, plain_paired, plain_will_do
from covey.engine.simd import vectors as v
from covey.engine.simd.compiler import inline
from covey.engine.simd.team import Team, shared
from covey.engine.simd.vectors import LANES
from covey.runtime import spill

# Rows that meet a panel of points at once, and the values of those that stay in the cache.
_HEIGHT = 4
_CACHED_VALUES = 2**15
# A small job holds at most this many values in NumPy.
_MOST_HELD = 2**19


def all_distances(
    rows: Rows, points: Rows, metric: int = SQUARED, root: bool = False
) -> np.ndarray:
    """The sum for `metric` from each row to each point, or with `root` its square root."""
    (count, width), total = rows.values.shape, len(points.values)
    if plain_will_do("pairs", plain_cost(width, count * total), rows, points):
        sums = plain_distances(rows, points, metric)
        return np.sqrt(sums, out=sums) if root else sums
    out = spill.empty((count, total))
    if min(count, total) < LANES // 2 or (
        rows.unit and not (rows.factors.all() and points.factors.all())
    ):
        Team(count, total * (2 + width / 8)).run(_one_by_one, metric, root, rows, points, out)
        return out
    panels = v.aligned((-(-total // LANES), width, LANES), np.float64)
    Team(len(panels), LANES * width).run(_lay_across, points, panels)
    height = _HEIGHT * max(1, min(16, _CACHED_VALUES // (_HEIGHT * width)))
    team = Team(count, len(panels) * (3 + 0.6 * width))
    lines = np.zeros((team.size, height, width + LANES))
    sums = v.aligned((team.size, LANES * _HEIGHT, LANES), np.float64)
    team.run(_by_panels, metric, root, rows, panels, lines, sums, out)
    return out


def pairs_will_do(purpose: str, rows: Rows, points: int, beside: float) -> bool:
    """Whether a small job can take `all_distances`, and spend `beside` nanoseconds on each.

    It then need not compile the screen. `plain_will_do` keeps the account.
    """
    (count, width), pairs = rows.values.shape, len(rows.values) * points
    cost = 50_000 + count * (width + 20) + pairs * (beside + 0.08 * width)
    return plain_will_do(purpose, cost if pairs <= _MOST_HELD else math.inf, rows)


def distances_to(rows: Rows, points: Rows, ids: np.ndarray) -> np.ndarray:
    """`paired_distances`, which a small job does without the compiler."""
    cost = plain_cost(rows.values.shape[1], 3 * len(ids))
    if plain_will_do("loss", cost if rows.values.size <= _MOST_HELD else math.inf, rows, points):
        return plain_paired(rows, points, ids)
    return paired_distances(rows, points, ids)


@shared
def _one_by_one(
    metric: int,
    root: bool,
    rows: Rows,
    points: Rows,
    out: np.ndarray,
    start: int,
    stop: int,
    seat: int,
) -> None:
    for i in range(start, stop):
        for j in range(out.shape[1]):
            found = distance(metric, rows, i, points, j)
            out[i, j] = np.sqrt(found) if root else found


@shared
def _lay_across(points: Rows, panels: np.ndarray, start: int, stop: int, seat: int) -> None:
    for p in range(start, stop):
        for lane in range(LANES):
            j = min(p * LANES + lane, len(points.values) - 1)
            for column in range(panels.shape[1]):
                panels[p, column, lane] = points.values[j, column] * factor(points, j)


@shared
def _by_panels(
    metric: int,
    root: bool,
    rows: Rows,
    panels: np.ndarray,
    all_lines: np.ndarray,
    all_sums: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
    seat: int,
) -> None:
    width, lines, sums = panels.shape[1], all_lines[seat], all_sums[seat]
    whole, zero = width & -LANES, v.splat(0.0)
    for top in range(start, stop, len(lines)):
        count = min(len(lines), stop - top)
        for i in range(count):
            for column in range(0, width, LANES):
                v.store(lines, (i, column), read(rows, top + i, column))
        for p in range(len(panels)):
            for i in range(0, count, _HEIGHT):
                found = zero, zero, zero, zero
                if whole:
                    for first in range(LANES):
                        part = _summed(metric, lines[i:], panels[p], first, whole, LANES, found)
                        for s in range(_HEIGHT):
                            v.store(sums, first * _HEIGHT + s, part[s])
                    found = _joined(sums, 0), _joined(sums, 1), _joined(sums, 2), _joined(sums, 3)
                found = _summed(metric, lines[i:], panels[p], whole, width, 1, found)
                for s in range(_HEIGHT):
                    if i + s < count:
                        own = v.root(found[s]) if root else found[s]
                        v.store_first(out, (top + i + s, p * LANES), own, out.shape[1] - p * LANES)


@inline
def _summed(
    metric: int, lines: Any, panel: Any, column: int, end: int, step: int, sums: Any
) -> Any:
    a, b, c, d = sums
    while column < end:
        y, at = v.load(panel, column), np.uint64(column)
        a, b = (
            plus_terms(metric, a, v.splat(lines[0, at]), y),
            plus_terms(metric, b, v.splat(lines[1, at]), y),
        )
        c, d = (
            plus_terms(metric, c, v.splat(lines[2, at]), y),
            plus_terms(metric, d, v.splat(lines[3, at]), y),
        )
        column += step
    return a, b, c, d


@inline
def _joined(sums: np.ndarray, row: int) -> Any:
    return (_four(sums, row, 0) + _four(sums, row, 2)) + (_four(sums, row, 1) + _four(sums, row, 3))


@inline
def _four(sums: np.ndarray, row: int, first: int) -> Any:
    at, apart = first * _HEIGHT + row, 4 * _HEIGHT
    return (v.load(sums, at) + v.load(sums, at + 2 * apart)) + (
        v.load(sums, at + apart) + v.load(sums, at + 3 * apart)
    )
