"""The compact copies of rows that `screen` works on. Its text derives what is stored with them.

Sixteen rows at a time are centred, scaled and transposed, so that each lies along one lane. Their
lengths, steps and errors are then found side by side, and need no sum across a vector.
"""

from typing import Any, NamedTuple

import numpy as np

from covey.engine.rows import MANHATTAN, SQUARED, Rows, fetch_end, read
from covey.engine.search.precision import BYTE, FLOAT, PIXEL, SHORT, Precision
from covey.engine.simd import vectors as v
from covey.engine.simd.compiler import inline
from covey.engine.simd.team import Pass, Team, run_passes, shared
from covey.engine.simd.tile import POINT_LEVELS, RUN, RUN_LENGTHS, without_shift
from covey.engine.simd.vectors import ALL_LANES, LANES
from covey.runtime import spill

# A packed row starts with these words. One in float32 has only the first two.
BIAS, MARGIN, STEP, REACH, ERROR, EXCESS = range(6)
FLOAT_STATS, INTEGER_STATS = 2, 6
UNDERFLOW = 2.0**-100
FARTHEST = 2.0**110
_PACKED_ROWS = 2**20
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
    words = v.aligned((panels, word_count(rows, precision, LANES), LANES), many=many)
    return Panels(words, spill.empty((panels, LANES), np.int32, many))


def pack_points(rows: Rows, precision: Precision) -> Points:
    count = len(rows.values)
    words = spill.empty((count, word_count(rows, precision, 1), 1), np.float32)
    for start in range(0, count, _PACKED_ROWS):
        ids = np.arange(start, min(start + _PACKED_ROWS, count), dtype=np.int32)
        run_passes([packing(rows, precision, ids, words[start : start + _PACKED_ROWS])])
    return words[:, :, 0]


def repacking(rows: Rows, precision: Precision) -> tuple[Points, Pass]:
    """Room for a few points whose values change, and the pass that packs them into it."""
    count = len(rows.values)
    words = np.empty((count, word_count(rows, precision, 1), 1), np.float32)
    return words[:, :, 0], packing(rows, precision, np.arange(count, dtype=np.int32), words)


def word_count(rows: Rows, precision: Precision, lanes: int) -> int:
    width = rows.values.shape[1]
    if precision.kind == FLOAT:
        return FLOAT_STATS + width
    if precision.kind == SHORT:
        return INTEGER_STATS + -(-width // 2)
    words = -(-width // 4)
    if lanes == 1:
        words += words if precision.kind == PIXEL else -(-words // RUN) if RUN else 0
    return INTEGER_STATS + words


def panel_room(precision: Precision, seats: int) -> np.ndarray:
    """Scratch for `pack_panel`, with one more axis in front for the seats of a team."""
    return v.aligned((seats, len(precision.origin) + 2 * LANES, LANES))


def packing(rows: Rows, precision: Precision, ids: np.ndarray, words: np.ndarray) -> Pass:
    """The pass that packs the rows `ids` into `words`, of panels or of points."""
    team = Team(-(-len(ids) // LANES), LANES * rows.cost)
    return Pass(team, _pack_groups, rows, precision, ids, words, panel_room(precision, team.size))


@shared
def _pack_groups(
    rows: Rows,
    precision: Precision,
    ids: np.ndarray,
    words: np.ndarray,
    rooms: np.ndarray,
    start: int,
    stop: int,
    seat: int,
) -> None:
    panel, size, in_panel = rooms[seat], words.shape[1], words.shape[2] > 1
    for group in range(start, stop):
        first = group * LANES
        pack_panel(rows, precision, ids[first:], in_panel, panel)
        if in_panel:
            for word in range(size):
                v.store(words, (group, word), v.load(panel, word))
            continue
        for word in range(0, size, LANES):
            v.transpose(panel, word)
            for lane in range(min(LANES, len(ids) - first)):
                v.store_first(words, (first + lane, word), v.load(panel, word + lane), size - word)


@inline
def pack_panel(
    rows: Rows, precision: Precision, ids: np.ndarray, in_panel: bool, panel: np.ndarray
) -> int:
    """Pack the first 16 rows that `ids` lists, and fetch the next 16. The last fills spare lanes.

    Unless `in_panel`, the words are those of points. Returns the `bits` of the rows too far out.
    """
    width, last = rows.values.shape[1], len(ids) - 1
    skipped = FLOAT_STATS if precision.kind == FLOAT else INTEGER_STATS
    columns, squares = panel[skipped:], v.splat(0.0)
    peaks = least_peaks = v.splat(np.float32(2.0**-60))
    for first in range(0, width, LANES):
        origin = v.load(precision.origin, first)
        for lane in range(LANES):
            v.prefetch(rows.values, (np.uint32(ids[np.uint64(min(lane + LANES, last))]), first))
            values = read(rows, np.uint32(ids[np.uint64(min(lane, last))]), first)
            v.store(
                columns, first + lane, v.convert((values - origin) * precision.scale, np.float32)
            )
        v.transpose(columns, first)
        even = odd = most = v.splat(np.float32(0))
        for column in range(0, LANES, 2):
            one, other = v.load(columns, first + column), v.load(columns, first + column + 1)
            even, odd = v.multiply_add(one, one, even), v.multiply_add(other, other, odd)
            most = v.maximum(v.maximum(v.absolute(one), v.absolute(other)), most)
        some, peaks = even + odd, v.maximum(most, peaks)
        squares = squares + v.convert(some, np.float64)
    for lane in range(LANES, min(2 * LANES, len(ids)) if width > LANES else 0):
        fetch_end(rows, ids[lane])
    if rows.factors.size:
        for lane in range(LANES):
            panel[0, lane] = rows.factors[ids[min(lane, last)]] == 0
        squares = (
            squares + v.convert(v.load(panel, 0), np.float64) * precision.scale * precision.scale
        )
    near = squares < FARTHEST
    if v.bits(near) != ALL_LANES:
        squares, peaks = v.where(near, squares, v.splat(0.0)), v.where(near, peaks, least_peaks)
        for column in range(width):
            v.store(columns, column, v.where(near, v.load(columns, column), v.splat(np.float32(0))))
    own, size = squares * int(precision.metric == SQUARED), squares
    if precision.metric == MANHATTAN:
        own = size = v.splat(0.0)
        for column in range(width):
            wide = v.convert(v.load(columns, column), np.float64)
            own, size = own + wide, size + v.absolute(wide) * 2
    rounding = size * ((width + 72) * 2.0**-23 + precision.allowance) + UNDERFLOW
    bias = v.where(near, own - rounding, v.splat(-1024 * FARTHEST))
    v.store(panel, BIAS, v.convert(bias, np.float32))
    v.store(panel, MARGIN, v.convert(v.where(near, rounding * 2, v.splat(np.inf)), np.float32))
    if precision.kind != FLOAT:
        _quantise(precision, panel, width, in_panel, peaks, v.convert(v.root(squares), np.float32))
    return ALL_LANES ^ v.bits(near)


@inline
def _quantise(
    precision: Precision, panel: np.ndarray, width: int, in_panel: bool, peaks: Any, lengths: Any
) -> None:
    """Turn a panel's columns of floats into words of integers, in place.

    Its `EXCESS` cancels what a panel's shifts add to their products with these rows as points.
    """
    columns, pixels = panel[INTEGER_STATS:], precision.kind == PIXEL and in_panel
    if precision.kind == BYTE:
        steps = peaks / (127 if in_panel else POINT_LEVELS)
        if RUN:
            # Rounding 16 levels makes them longer by at most 2.
            steps = v.maximum(
                _longest_run(columns, width) / (RUN_LENGTHS[int(in_panel)] - 2.1), steps
            )
    elif pixels:
        steps = v.splat(np.float32(precision.pitch))
    else:
        steps = v.maximum(peaks / 32_000, lengths / _LONGEST)
    if pixels or precision.kind == BYTE:
        errors, excess = _round(precision, columns, width, in_panel, steps, 4)
    else:
        errors, excess = _round(precision, columns, width, in_panel, steps, 2)
    # The errors were themselves summed in float32, from rounded values.
    errors = v.root(errors) * (1 + 2.0**-9) + lengths * 2.0**-20 + 2.0**-54
    v.store(panel, STEP, steps)
    v.store(panel, ERROR, errors)
    v.store(panel, REACH, (lengths + errors) * (1 + 2.0**-19))
    if not in_panel:
        wrapped = v.convert(v.convert(excess, np.int64), np.int32)
        v.store(panel, EXCESS, v.shift_in(steps, wrapped, 32))
    if RUN and precision.kind == BYTE and not in_panel:
        count = (width + 3) // 4
        for word in range(count):
            place = count + word // RUN
            sums = v.load(columns, place) if word % RUN else v.splat(np.float32(0))
            v.store(columns, place, without_shift(sums, v.load(columns, word)))


@inline
def _round(
    precision: Precision, columns: np.ndarray, width: int, in_panel: bool, steps: Any, each: int
) -> tuple[Any, Any]:
    """Put `each` levels in a word. Returns the squared errors, and minus the shifts' products."""
    errors = v.splat(np.float32(0))
    excess, inverse = v.splat(0.0), v.splat(np.float32(1)) / steps
    for word in range((width + 3) // 4 * (4 // each)):
        some = words = v.splat(np.float32(0))
        for part in range(each):
            values, shift = (
                v.load(columns, word * each + part),
                precision.shifts[word * each + part],
            )
            levels = v.nearest_integer(values * inverse)
            if each == 4 and precision.kind == PIXEL:
                levels = v.minimum(v.maximum(levels, -shift), 255 - shift)
            missed = values - levels * steps
            some = v.multiply_add(missed, missed, some)
            if not in_panel:
                excess = excess - v.convert(levels * shift, np.float64)
            elif each == 4:
                levels = levels + shift
            words = v.shift_in(words, v.convert(levels, np.int32), 32 // each)
        errors = errors + some
        v.store(columns, word, words)
    return errors, excess


@inline
def _longest_run(columns: np.ndarray, width: int) -> Any:
    """The greatest length of the values that the tile sums in 16 bits."""
    most = v.splat(np.float32(0))
    for first in range(0, width, 4 * RUN):
        for half in range(first, first + 4, 2):
            squares = v.splat(np.float32(0))
            for column in range(half, min(first + 4 * RUN, width), 4):
                one, other = v.load(columns, column), v.load(columns, column + 1)
                squares = squares + v.multiply_add(one, one, other * other)
            most = v.maximum(squares, most)
    return v.root(most)
