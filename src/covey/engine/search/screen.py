"""Cheap bounds on squared distances, from compact copies of the rows.

Rows are moved to a common origin and scaled by a power of two. For two such rows u and v,

    D = |u|² + |v|² - 2 u·v.

Each is stored as û: rounded to float32, or to whole multiples of a step of its own. Write e for
|u - û| in that case (0 otherwise), and r = |u| + e for its *reach*. Then

    |u·v - û·v̂| = |(u - û)·v + û·(v - v̂)| ≤ e_u r_v + r_u e_v =: E.

Rounding is bounded apart from that. A float32 dot product of d terms, with the rounding of its
inputs, is off by at most (d + 3) 2⁻²⁴ |u||v| to first order, and one of integers is exact. The few
operations after it handle terms below (r_u + r_v)² ≤ 8 (|u|² + |v|²). With
g = (d + 64) 2⁻²³, all of that and the exact distance's own float64 rounding stay under
g (|u|² + |v|²) + 2 t, where t = 2⁻¹⁰⁰ covers underflow. So with

    bias = (1 - g) |u|² - t,    margin = 2 g |u|² + 2 t,

    lower = bias_u + bias_v - 2 û·v̂ - 2 E  ≤  D  ≤  lower + margin_u + margin_v + 4 E = upper.

Two other metrics have the same form. For -2 u·v, about the origin 0, the bias leaves out |u|².
Manhattan distance is Σu + Σv - 2 Σ min(u, v), in float32, with rounding under 2 g (Σ|u| + Σ|v|):
so the bias is Σu - 2 g Σ|u| - t.

A row too far out for float32 is stored as zeros, with a hugely negative bias and an infinite
margin, so it is never ruled out. Any origin and scale are thus right, and good ones are fast.
"""

from typing import Any, NamedTuple

import numpy as np

from covey.engine.rows import DOT, MANHATTAN, SQUARED, Rows, factor, fetch_end, read
from covey.engine.search.precision import BYTE, FLOAT, PIXEL, SHORT, Precision
from covey.engine.simd import tile
from covey.engine.simd import vectors as v
from covey.engine.simd.compiler import inline
from covey.engine.simd.team import Pass, Team, run_passes, shared
from covey.engine.simd.tile import HEIGHT, POINT_LEVELS
from covey.engine.simd.vectors import LANES
from covey.runtime import spill

# A packed row starts with these words. One in float32 has only the first two.
BIAS, MARGIN, STEP, REACH, ERROR, EXCESS = range(6)
_FLOAT_STATS, _INTEGER_STATS = 2, 6
_PACKED_ROWS = 2**20
_UNDERFLOW = 2.0**-100
_FARTHEST = 2.0**110
# Levels of int16 rows are at most this long, so that their products fit int32 after rounding.
_LONGEST = 46_000


class Panels(NamedTuple):
    """Rows packed 16 to a panel. `ids[panel, lane]` is the row; the last one fills spare lanes."""

    words: np.ndarray
    ids: np.ndarray


# Rows packed one after another, to be compared with panels.
Points = np.ndarray


def pack_panels(
    rows: Rows, precision: Precision, order: np.ndarray, into: Panels | None = None
) -> Panels:
    """Pack the rows that `order` lists, reusing the memory of `into` if it is given."""
    into = into or empty_panels(rows, precision, len(order))
    ids = into.ids.reshape(-1)
    ids[: len(order)] = order
    ids[len(order) :] = order[-1]
    run_passes([packing(rows, precision, ids, into.words)])
    return into


def empty_panels(rows: Rows, precision: Precision, count: int, many: bool = False) -> Panels:
    panels = -(-count // LANES)
    words = v.aligned((panels, _word_count(rows, precision, LANES), LANES), many=many)
    return Panels(words, spill.empty((panels, LANES), np.int32, many))


def pack_points(rows: Rows, precision: Precision) -> Points:
    count = len(rows.values)
    words = spill.empty((count, _word_count(rows, precision, 1), 1), np.float32)
    for start in range(0, count, _PACKED_ROWS):
        ids = np.arange(start, min(start + _PACKED_ROWS, count), dtype=np.int32)
        run_passes([packing(rows, precision, ids, words[start : start + _PACKED_ROWS])])
    return words[:, :, 0]


def repacking(rows: Rows, precision: Precision) -> tuple[Points, Pass]:
    """Room for a few points whose values change, and the pass that packs them into it."""
    count = len(rows.values)
    words = np.empty((count, _word_count(rows, precision, 1), 1), np.float32)
    return words[:, :, 0], packing(rows, precision, np.arange(count, dtype=np.int32), words)


def _word_count(rows: Rows, precision: Precision, lanes: int) -> int:
    width = rows.values.shape[1]
    if precision.kind == FLOAT:
        return _FLOAT_STATS + width
    if precision.kind == SHORT:
        return _INTEGER_STATS + -(-width // 2)
    return _INTEGER_STATS + -(-width // 4) * (2 if precision.kind == PIXEL and lanes == 1 else 1)


def packing(rows: Rows, precision: Precision, ids: np.ndarray, words: np.ndarray) -> Pass:
    """The pass that packs the rows `ids` into `words`, of panels or of points."""
    team = Team(len(words), 2 * rows.cost * words.shape[2])
    lines = v.aligned((team.size, len(precision.origin) + LANES))
    views = lines, lines.view(np.int16), lines.view(np.int8)
    return Pass(team, _pack_groups, rows, precision, ids, words, views)


@shared
def _pack_groups(
    rows: Rows,
    precision: Precision,
    ids: np.ndarray,
    words: np.ndarray,
    lines: Any,
    start: int,
    stop: int,
    seat: int,
) -> None:
    line = lines[0][seat, : len(precision.origin)]
    views, width, lanes = (
        (line, lines[1][seat], lines[2][seat]),
        rows.values.shape[1],
        words.shape[2],
    )
    skipped = _FLOAT_STATS if precision.kind == FLOAT else _INTEGER_STATS
    lead = 1 + 512 // (width + 8)
    rounding = (width + 64) * 2.0**-23 + precision.allowance
    for group in range(start, stop):
        for lane in range(lanes):
            place = group * lanes + lane
            i, ahead = ids[place], ids[min(place + lead, len(ids) - 1)]
            squares, peaks = v.splat(0.0), v.splat(np.float32(2.0**-60))
            for column in range(0, width, LANES):
                v.prefetch(rows.values, (ahead, column))
                moved = (read(rows, i, column) - v.load(precision.origin, column)) * precision.scale
                squares = v.multiply_add(moved, moved, squares)
                rounded = v.convert(moved, np.float32)
                peaks = v.maximum(v.absolute(rounded), peaks)
                v.store(line, column, rounded)
            fetch_end(rows, ahead)
            square = v.total(squares)
            if factor(rows, i) == 0:
                square += precision.scale * precision.scale
            own, size = square * (precision.metric == SQUARED), square
            if precision.metric == MANHATTAN:
                own = size = 0.0
                for column in range(width):
                    own, size = own + line[column], size + 2 * abs(line[column])
            bias, margin = own - (rounding * size + _UNDERFLOW), 2 * (rounding * size + _UNDERFLOW)
            if not square < _FARTHEST:
                square, bias, margin = 0.0, -1024 * _FARTHEST, np.inf
                for column in range(0, width, LANES):
                    v.store(line, column, 0)
                peaks = v.splat(np.float32(2.0**-60))
            words[group, BIAS, lane], words[group, MARGIN, lane] = bias, margin
            if precision.kind != FLOAT:
                length = np.sqrt(square)
                step, error, excess = _quantise(
                    precision, views, lanes > 1, v.greatest(peaks), length
                )
                # The error was itself summed in float32, from rounded values.
                error = error * (1 + 2.0**-10) + length * 2.0**-20 + 2.0**-54
                words[group, STEP, lane], words[group, ERROR, lane] = step, error
                words[group, REACH, lane] = (length + error) * (1 + 2.0**-20)
                words[group, EXCESS, lane] = np.int32(excess).view(np.float32)
            packed = words[group, skipped:]
            for word in range(np.uint64(len(packed))):
                packed[word, np.uint64(lane)] = line[word]


@inline
def _quantise(precision: Precision, views: Any, in_panel: bool, peak: float, length: float) -> Any:
    """Turn a line of floats into integers, in place.

    Returns their step, the length of the error, and what a panel's shifts add to their products.
    """
    line, shorts, octets = views
    pixels = precision.kind == PIXEL and in_panel
    if precision.kind == BYTE:
        step = np.float32(peak / (127 if in_panel else POINT_LEVELS))
    else:
        step = np.float32(precision.pitch if pixels else max(peak / 32_000, length / _LONGEST))
    errors, excess, inverse = v.splat(np.float32(0)), v.splat(0.0), 1 / step
    for column in range(0, len(line), LANES):
        values, shifts = v.load(line, column), v.load(precision.shifts, column)
        levels = v.nearest_integer(values * inverse)
        if pixels:
            levels = v.minimum(v.maximum(levels + shifts, 0), 255) - shifts
        missed = values - levels * step
        errors = v.multiply_add(missed, missed, errors)
        if in_panel:
            levels = levels + shifts
        else:
            excess = excess + v.convert(levels * shifts, np.float64)
        if pixels or precision.kind == BYTE:
            v.store(octets, column, v.convert(v.convert(levels, np.int32), np.int8))
        else:
            v.store(shorts, column, v.convert(v.convert(levels, np.int32), np.int16))
    return step, np.sqrt(np.float64(v.total(errors))), np.int64(v.total(excess))


@inline
def lower_bounds(
    precision: Precision,
    panels: Panels,
    p: int,
    points: Points,
    ids: np.ndarray,
    count: int,
    out: Any,
) -> None:
    """Set `out[s]` to panel p's lower bounds for point `ids[s]`, for each s below `count`.

    Both arrays need `LANES` spare places after that, which are overwritten.
    """
    v.store(ids, count, ids[0])
    panel, bias = panels.words[p], v.load(panels.words, (p, BIAS))
    for first in range(0, count, HEIGHT):
        listed = ids[first:]
        if precision.kind == FLOAT:
            if precision.metric == MANHATTAN:
                products = tile.least_sums(panel, points, listed, _FLOAT_STATS)
            else:
                products = tile.float_products(panel, points, listed, _FLOAT_STATS)
            for s in range(HEIGHT):
                both = bias + points[np.uint32(listed[s]), BIAS]
                v.store(out, first + s, v.multiply_add(products[s], -2, both))
            continue
        if precision.kind == SHORT:
            products = tile.short_products(panel, points, listed, _INTEGER_STATS)
        elif precision.kind == PIXEL:
            products = tile.pixel_products(panel, points, listed, _INTEGER_STATS)
        else:
            products = tile.byte_products(panel, points, listed, _INTEGER_STATS)
        step = v.load(panels.words, (p, STEP))
        for s in range(HEIGHT):
            j = np.uint32(listed[s])
            most = v.multiply_add(products[s], step * points[j, STEP], _slop(panels, p, points, j))
            v.store(out, first + s, v.multiply_add(most, -2, bias + points[j, BIAS]))


@inline
def _slop(panels: Panels, p: int, points: Points, j: Any) -> Any:
    mine = v.load(panels.words, (p, ERROR)) * points[j, REACH]
    return v.multiply_add(v.load(panels.words, (p, REACH)), points[j, ERROR], mine)


@inline
def upper_bounds(
    precision: Precision, panels: Panels, p: int, points: Points, j: Any, lower: Any
) -> Any:
    """The upper bounds that go with panel p's `lower` bounds for point j."""
    upper = lower + (v.load(panels.words, (p, MARGIN)) + points[j, MARGIN])
    return (
        upper if precision.kind == FLOAT else v.multiply_add(_slop(panels, p, points, j), 4, upper)
    )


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
    return np.float32(max(scaled + abs(scaled) * 2.0**-22 + _UNDERFLOW, -_FARTHEST))
