"""Cheap bounds on squared distances, from compact copies of the rows.

Rows are moved to a common origin and scaled by a power of two. For two such rows u and v,

    D = |u|² + |v|² - 2 u·v.

Each is stored as û: rounded to float32, or to int8 multiples of a step of its own. Write e for
|u - û| in the int8 case (0 otherwise), and r = |u| + e for its *reach*. Then

    |u·v - û·v̂| = |(u - û)·v + û·(v - v̂)| ≤ e_u r_v + r_u e_v =: E.

Rounding is bounded apart from that. A float32 dot product of d terms, with the rounding of its
inputs, is off by at most (d + 3) 2⁻²⁴ |u||v| to first order, and the int8 one is exact. The few
operations after it handle terms below (r_u + r_v)² ≤ 8 (|u|² + |v|²). With
g = (d + 64) 2⁻²³, all of that and the exact distance's own float64 rounding stay under
g (|u|² + |v|²) + 2 t, where t = 2⁻¹⁰⁰ covers underflow. So with

    bias = (1 - g) |u|² - t,    margin = 2 g |u|² + 2 t,

    lower = bias_u + bias_v - 2 û·v̂ - 2 E  ≤  D  ≤  lower + margin_u + margin_v + 4 E = upper.

A row too far out for float32 is stored as zeros, with a hugely negative bias and an infinite
margin, so it is never ruled out. Any origin and scale are thus right, and good ones are fast.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from covey.engine import tile
from covey.engine import vectors as v
from covey.engine.compiler import inline, kernel
from covey.engine.rows import Rows, factor, read
from covey.engine.threads import map_ranges
from covey.engine.tile import HEIGHT, PANEL_SHIFT, byte_products, float_products
from covey.engine.vectors import LANES

BIAS, MARGIN, STEP, REACH, ERROR = range(5)
# Narrower rows are faster in float32 (bench/thresholds.py). Wider ones overflow int32 sums.
QUANTISED_WIDTHS = range(32, 2**17)
_FRAME_SAMPLE = 128
_UNDERFLOW = 2.0**-100
_FARTHEST = 2.0**110


class Frame(NamedTuple):
    """The coordinates and the precision that two packed sets of rows share."""

    origin: np.ndarray
    scale: float
    quantised: bool


class Panels(NamedTuple):
    """Rows packed 16 to a panel. `ids[panel, lane]` is the row; the last one fills spare lanes."""

    words: np.ndarray
    stats: np.ndarray
    ids: np.ndarray


class Points(NamedTuple):
    """Rows packed one after another, to be compared with panels."""

    words: np.ndarray
    stats: np.ndarray
    shifts: np.ndarray


def choose_frame(rows: Rows) -> Frame:
    """Centre on a sample's mean, without its far outliers, and bring its values near 1."""
    count, width = rows.values.shape
    size = min(_FRAME_SAMPLE, 16 + count // 16)
    sample = rows.take(slice(None, None, -(-count // size))).to_float64()
    spread = np.abs(sample - sample.sum(axis=0) / len(sample)).max(axis=1)
    sample = sample[spread <= 3 * np.sort(spread)[len(spread) // 2]]
    origin = np.zeros(-(-width // LANES) * LANES)
    origin[:width] = sample.sum(axis=0) / len(sample)
    exponent = math.frexp(np.abs(sample - origin[:width]).max())[1]
    # The cap keeps float64's own underflow, scaled, below `_UNDERFLOW`.
    scale = 2.0 ** min(-exponent, 450)
    return Frame(origin, scale, tile.FAST_BYTES and width in QUANTISED_WIDTHS)


def pack_panels(rows: Rows, frame: Frame, order: np.ndarray, into: Panels | None = None) -> Panels:
    """Pack the rows that `order` lists, reusing the memory of `into` if it is given."""
    count = -(-len(order) // LANES)
    if into is None:
        words = v.aligned((count, _word_count(rows, frame), LANES))
        into = Panels(words, v.aligned((count, 5, LANES)), np.empty((count, LANES), np.int32))
    ids = into.ids.reshape(-1)
    ids[: len(order)] = order
    ids[len(order) :] = order[-1]
    _pack(rows, frame, ids, into.words, into.stats, ids[:0], tile.PANEL_LEVELS, PANEL_SHIFT)
    return into


def pack_points(rows: Rows, frame: Frame) -> Points:
    count = len(rows.values)
    words = np.empty((count, _word_count(rows, frame), 1), np.float32)
    stats, shifts = np.empty((count, 5, 1), np.float32), np.empty(count, np.int32)
    _pack(rows, frame, np.arange(count, dtype=np.int32), words, stats, shifts, tile.POINT_LEVELS, 0)
    return Points(words[:, :, 0], stats[:, :, 0], shifts)


def pair_cost(frame: Frame) -> float:
    """About how many nanoseconds it takes to bound one panel against one point."""
    return 1 + len(frame.origin) * (0.04 if frame.quantised else 0.15)


def too_coarse(frame: Frame, checks: int, pairs: int) -> bool:
    """Whether int8 left so many of `pairs` to be checked that float32 would have been faster."""
    return frame.quantised and checks > pairs / 6


def _word_count(rows: Rows, frame: Frame) -> int:
    width: int = rows.values.shape[1]
    return -(-width // 4) if frame.quantised else width


def _pack(rows: Rows, frame: Frame, ids: np.ndarray, words: np.ndarray, *rest: Any) -> None:
    def task(start: int, stop: int) -> None:
        line = np.empty(len(frame.origin), np.float32)
        _pack_groups(rows, frame, ids, words, *rest, line, line.view(np.int8), start, stop)

    map_ranges(task, len(words), 2 * rows.cost * words.shape[2])


@kernel
def _pack_groups(
    rows: Rows,
    frame: Frame,
    ids: np.ndarray,
    words: np.ndarray,
    stats: np.ndarray,
    shifts: np.ndarray,
    levels: int,
    shift: int,
    line: np.ndarray,
    line_bytes: np.ndarray,
    start: int,
    stop: int,
) -> None:
    width, lanes = rows.values.shape[1], words.shape[2]
    lead = 1 + 256 // (width + 8)
    rounding = (width + 64) * 2.0**-23
    for group in range(start, stop):
        for lane in range(lanes):
            place = group * lanes + lane
            i, ahead = ids[place], ids[min(place + lead, len(ids) - 1)]
            squares, peaks = v.splat(0.0), v.splat(np.float32(2.0**-60))
            for column in range(0, width, LANES):
                v.prefetch(rows.values, (ahead, column))
                moved = (read(rows, i, column) - v.load(frame.origin, column)) * frame.scale
                squares = v.multiply_add(moved, moved, squares)
                rounded = v.convert(moved, np.float32)
                peaks = v.maximum(v.absolute(rounded), peaks)
                v.store(line, column, rounded)
            square = v.total(squares)
            if factor(rows, i) == 0:
                square += frame.scale * frame.scale
            bias = (1 - rounding) * square - _UNDERFLOW
            margin = 2 * (rounding * square + _UNDERFLOW)
            if not square < _FARTHEST:
                square, bias, margin = 0.0, -1024 * _FARTHEST, np.inf
                for column in range(0, width, LANES):
                    v.store(line, column, 0)
                peaks = v.splat(np.float32(2.0**-60))
            stats[group, BIAS, lane], stats[group, MARGIN, lane] = bias, margin
            if frame.quantised:
                step = np.float32(v.greatest(peaks) / levels)
                error, level_sum = _quantise(line, line_bytes, step, shift)
                # The error was itself summed in float32, from rounded values.
                error = error * (1 + 2.0**-10) + np.sqrt(square) * 2.0**-20 + 2.0**-54
                stats[group, STEP, lane], stats[group, ERROR, lane] = step, error
                stats[group, REACH, lane] = (np.sqrt(square) + error) * (1 + 2.0**-20)
                if shifts.size:
                    shifts[place] = PANEL_SHIFT * level_sum
            for word in range(words.shape[1]):
                words[group, word, lane] = line[word]


@inline
def _quantise(line: np.ndarray, line_bytes: np.ndarray, step: Any, shift: int) -> Any:
    """Turn floats into bytes in place. Returns the length of the error, and the levels' sum."""
    errors = sums = v.splat(np.float32(0))
    inverse = 1 / step
    for column in range(0, len(line), LANES):
        values = v.load(line, column)
        levels = v.nearest_integer(values * inverse)
        missed = values - levels * step
        errors, sums = v.multiply_add(missed, missed, errors), sums + levels
        v.store(line_bytes, column, v.convert(v.convert(levels + shift, np.int32), np.int8))
    return np.sqrt(np.float64(v.total(errors))), np.int64(v.total(sums))


@inline
def lower_bounds(
    frame: Frame, panels: Panels, p: int, points: Points, ids: np.ndarray, count: int, out: Any
) -> None:
    """Set `out[s]` to panel p's lower bounds for point `ids[s]`, for each s below `count`.

    Both arrays need `LANES` spare places after that, which are overwritten.
    """
    v.store(ids, count, ids[0])
    panel, bias = panels.words[p], v.load(panels.stats, (p, BIAS))
    for first in range(0, count, HEIGHT):
        listed = ids[first:]
        if frame.quantised:
            products = byte_products(panel, points.words, listed, points.shifts)
            step = v.load(panels.stats, (p, STEP))
            for s in range(HEIGHT):
                j = np.uint32(listed[s])
                most = v.multiply_add(
                    products[s], step * points.stats[j, STEP], _slop(panels, p, points, j)
                )
                v.store(out, first + s, v.multiply_add(most, -2, bias + points.stats[j, BIAS]))
        else:
            products = float_products(panel, points.words, listed, points.shifts)
            for s in range(HEIGHT):
                both = bias + points.stats[np.uint32(listed[s]), BIAS]
                v.store(out, first + s, v.multiply_add(products[s], -2, both))


@inline
def _slop(panels: Panels, p: int, points: Points, j: Any) -> Any:
    mine = v.load(panels.stats, (p, ERROR)) * points.stats[j, REACH]
    return v.multiply_add(v.load(panels.stats, (p, REACH)), points.stats[j, ERROR], mine)


@inline
def upper_bounds(frame: Frame, panels: Panels, p: int, points: Points, j: Any, lower: Any) -> Any:
    """The upper bounds that go with panel p's `lower` bounds for point j."""
    upper = lower + (v.load(panels.stats, (p, MARGIN)) + points.stats[j, MARGIN])
    return v.multiply_add(_slop(panels, p, points, j), 4, upper) if frame.quantised else upper


@inline
def as_bound(frame: Frame, squared: float) -> Any:
    """An exact squared distance in the bounds' units and type, rounded up."""
    return np.float32(squared * frame.scale * frame.scale * (1 + 2.0**-22) + _UNDERFLOW)
