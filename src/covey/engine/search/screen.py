"""Cheap bounds on squared distances, from the compact copies of the rows that `packing` makes.

Rows are moved to a common origin and scaled by a power of two. For two such rows u and v,

    D = |u|² + |v|² - 2 u·v.

Each is stored as û: rounded to float32, or to whole multiples of a step of its own. Write e for
|u - û| in that case (0 otherwise), and r = |u| + e for its *reach*. Then

    |u·v - û·v̂| = |(u - û)·v + û·(v - v̂)| ≤ e_u r_v + r_u e_v =: E.

Rounding is bounded apart from that. A float32 dot product of d terms, with the rounding of its
inputs, is off by at most (d + 3) 2⁻²⁴ |u||v| to first order, and one of integers is exact. |u|² is
summed 16 terms at a time in float32, and is off by at most 18 × 2⁻²⁴ of itself. The few operations
after that handle terms below (r_u + r_v)² ≤ 8 (|u|² + |v|²). With g = (d + 72) 2⁻²³, all of that
and the exact distance's own float64 rounding stay under g (|u|² + |v|²) + 2 t, where t = 2⁻¹⁰⁰
covers underflow. So with

    bias = (1 - g) |u|² - t,    margin = 2 g |u|² + 2 t,

    lower = bias_u + bias_v - 2 û·v̂ - 2 E  ≤  D  ≤  lower + margin_u + margin_v + 4 E = upper.

Two other metrics have the same form. For -2 u·v, about the origin 0, the bias leaves out |u|².
Manhattan distance is Σu + Σv - 2 Σ min(u, v), in float32, with rounding under 2 g (Σ|u| + Σ|v|):
so the bias is Σu - 2 g Σ|u| - t.

A row too far out for float32 is stored as zeros, with a hugely negative bias and an infinite
margin, so it is never ruled out. Any origin and scale are thus right, and good ones are fast.
"""

from typing import Any

import numpy as np

from covey.engine.rows import DOT, MANHATTAN
from covey.engine.search.packing import (
    BIAS,
    ERROR,
    FARTHEST,
    FLOAT_STATS,
    INTEGER_STATS,
    MARGIN,
    REACH,
    STEP,
    UNDERFLOW,
    Points,
)
from covey.engine.search.precision import FLOAT, PIXEL, SHORT, Precision
from covey.engine.simd import tile
from covey.engine.simd import vectors as v
from covey.engine.simd.compiler import inline
from covey.engine.simd.tile import HEIGHT


@inline
def lower_bounds(
    precision: Precision, panel: np.ndarray, points: Points, ids: np.ndarray, count: int, out: Any
) -> None:
    """Set `out[s]` to a panel's lower bounds for point `ids[s]`, for each s below `count`.

    Both arrays need `LANES` spare places after that, which are overwritten.
    """
    v.store(ids, count, ids[0])
    bias = v.load(panel, BIAS)
    if precision.kind == FLOAT:
        for first in range(0, count, HEIGHT):
            listed = ids[first:]
            if precision.metric == MANHATTAN:
                products = tile.least_sums(panel, points, listed, FLOAT_STATS)
            else:
                products = tile.float_products(panel, points, listed, FLOAT_STATS)
            for s in range(HEIGHT):
                both = bias + points[np.uint32(listed[s]), BIAS]
                v.store(out, first + s, v.multiply_add(products[s], -2, both))
        return
    step, error, reach = (
        v.load(panel, STEP) * -2,
        v.load(panel, ERROR) * -2,
        v.load(panel, REACH) * -2,
    )
    for first in range(0, count, HEIGHT):
        listed = ids[first:]
        if precision.kind == SHORT:
            products = tile.short_products(panel, points, listed, INTEGER_STATS)
        elif precision.kind == PIXEL:
            products = tile.pixel_products(panel, points, listed, INTEGER_STATS)
        else:
            products = tile.byte_products(panel, points, listed, INTEGER_STATS)
        for s in range(HEIGHT):
            point = points[np.uint32(listed[s])]
            lower = v.multiply_add(reach, point[ERROR], bias + point[BIAS])
            lower = v.multiply_add(error, point[REACH], lower)
            v.store(out, first + s, v.multiply_add(products[s], step * point[STEP], lower))


@inline
def _slop(panel: np.ndarray, points: Points, j: Any) -> Any:
    mine = v.load(panel, ERROR) * points[j, REACH]
    return v.multiply_add(v.load(panel, REACH), points[j, ERROR], mine)


@inline
def upper_bounds(
    precision: Precision, panel: np.ndarray, points: Points, j: Any, lower: Any
) -> Any:
    """The upper bounds that go with a panel's `lower` bounds for point j."""
    upper = lower + (v.load(panel, MARGIN) + points[j, MARGIN])
    return upper if precision.kind == FLOAT else v.multiply_add(_slop(panel, points, j), 4, upper)


@inline
def loosest_point(points: Points, out: Points) -> None:
    """Make `out[0]` a point for `upper_bounds` that adds at least as much as any of these."""
    most = v.splat(np.float32(0))
    for j in range(len(points)):
        most = v.maximum(v.load_first(points, j, min(ERROR + 1, points.shape[1])), most)
    v.store(out, 0, most)


@inline
def as_bound(precision: Precision, exact: float) -> Any:
    """An exact distance in the bounds' units and type, rounded up."""
    scaled = exact * precision.scale
    if precision.metric != MANHATTAN:
        scaled *= precision.scale * (2 if precision.metric == DOT else 1)
    return np.float32(max(scaled + abs(scaled) * 2.0**-22 + UNDERFLOW, -FARTHEST))
