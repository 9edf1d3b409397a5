"""Giving each pixel a palette entry, with error diffusion (Floyd and Steinberg 1976).

The search starts at the last entry found for a like colour, and goes through that entry's
neighbours, 16 at a time, until the triangle inequality rules out the rest (Orchard 1991). A pixel
repeats the entry before it when that costs little, as runs compress well.
"""

from typing import Any, NamedTuple

import numpy as np

from covey.engine.simd import vectors as v
from covey.engine.simd.compiler import inline, kernel
from covey.engine.simd.vectors import LANES
from covey.palette.colours import point, rgba, to_points
from covey.runtime.threads import map_ranges

# Bands are dithered apart, so that threads can share a picture.
_BAND = 128
_FAR = 1e9
# A squared error this small is not passed on.
UNSEEN = 2.0


class Remapped(NamedTuple):
    """`sums` has, for each entry, the sum of its pixels' points, their count and their squares."""

    indices: np.ndarray
    sums: np.ndarray


class _Palette(NamedTuple):
    """`entries` has each entry's point, and then what an opaque pixel pays to take it.

    `near[e, n]` has the same for the n-th 16 entries in order of distance from e. `order` names
    them, and `reach[e, n]` is how far away the ones after them are.
    """

    entries: np.ndarray
    near: np.ndarray
    order: np.ndarray
    reach: np.ndarray
    clear: int


def remap(
    pixels: np.ndarray,
    palette: np.ndarray,
    scales: np.ndarray,
    slack: float,
    dither: float,
    smooth: np.ndarray,
) -> Remapped:
    """`scales` weigh the channels, `slack` is paid for a run, and `smooth` tempers dithering."""
    height, width = pixels.shape[:2]
    table, indices = _prepared(palette, scales), np.empty((height, width), np.uint8)
    sums = np.zeros((-(-height // _BAND), len(palette), 6))

    def task(start: int, stop: int) -> None:
        for band in range(start, stop):
            rows, errors = (
                slice(band * _BAND, (band + 1) * _BAND),
                np.zeros((2, width + 2, 4), np.float32),
            )
            guesses = np.zeros(2**15, np.uint8)
            _remap(
                pixels[rows],
                smooth[rows],
                table,
                scales,
                np.float32(slack),
                np.float32(dither),
                guesses,
                errors,
                indices[rows],
                sums[band],
            )

    map_ranges(task, len(sums), 10 * _BAND * width)
    return Remapped(indices, sums.sum(axis=0))


def _prepared(palette: np.ndarray, scales: np.ndarray) -> _Palette:
    count = len(palette)
    entries = np.full((-(-count // LANES) * LANES, 5), _FAR, np.float32)
    entries[:count] = np.column_stack([to_points(palette) * scales, _FAR * (palette[:, 3] < 255)])
    gaps = sum(np.square(entries[:count, None, c] - entries[:, c]) for c in range(4))
    order = np.argsort(gaps, axis=1)
    near = v.aligned((count, len(entries) // LANES, 5, LANES))
    near[:] = entries.take(order, axis=0).reshape(count, -1, LANES, 5).transpose(0, 1, 3, 2)
    reach = np.full(near.shape[:2], np.inf, np.float32)
    reach[:, :-1] = 0.999 * np.sqrt(np.take_along_axis(gaps, order[:, LANES::LANES], 1))
    return _Palette(entries, near, order.astype(np.uint8), reach, int(palette[:, 3].argmin()))


@kernel
def _remap(
    pixels: np.ndarray,
    smooth: np.ndarray,
    palette: _Palette,
    scales: np.ndarray,
    slack: Any,
    dither: Any,
    guesses: np.ndarray,
    errors: np.ndarray,
    indices: np.ndarray,
    sums: np.ndarray,
) -> None:
    width, entries = pixels.shape[1], palette.entries
    for y in range(len(pixels)):
        backwards = dither > 0 and y % 2 == 1
        ahead = -1 if backwards else 1
        owed, owing, previous = errors[y % 2], errors[1 - y % 2], 0
        owing[:] = 0
        # While a colour repeats and leaves no error to pass on, so does its entry.
        colour, settled, run = rgba(pixels, y, 0), False, 0
        for step in range(width):
            x = width - 1 - step if backwards else step
            before, colour = colour, rgba(pixels, y, x)
            if settled and colour == before:
                indices[y, x], run = previous, run + 1
                continue
            _count(sums[np.uint64(previous)], before, run)
            settled, run = True, 1
            if colour[3] == 0:
                indices[y, x] = previous = palette.clear
                continue
            own, at = point(colour), np.uint64(x + 1)
            wanted = (
                own[0] * scales[0] + owed[at, 0],
                own[1] * scales[1] + owed[at, 1],
                own[2] * scales[2] + owed[at, 2],
                own[3] * scales[3] + owed[at, 3],
            )
            opaque = np.float32(colour[3] == 255)
            cell = np.uint64(colour[0] >> 3 << 10 | colour[1] >> 3 << 5 | colour[2] >> 3)
            best, least = _nearest(palette, guesses[cell], wanted, opaque)
            guesses[cell] = best
            repeat = _squared(entries, previous, wanted) + opaque * entries[previous, 4]
            previous = best + (repeat < least + slack) * (previous - best)
            indices[y, x] = previous
            entry = entries[np.uint64(previous)]
            if dither > 0:
                plain = (
                    own[0] * scales[0],
                    own[1] * scales[1],
                    own[2] * scales[2],
                    own[3] * scales[3],
                )
                settled = _squared(entries, previous, plain) < UNSEEN
            if not settled:
                share = dither * np.float32(smooth[y, x]) * np.float32(1 / 255 / 16)
                for c in range(4):
                    error = (wanted[c] - entry[c]) * share
                    owed[np.uint64(x + 1 + ahead), c] += 7 * error
                    owing[np.uint64(x + 1 - ahead), c] += 3 * error
                    owing[at, c] += 5 * error
                    owing[np.uint64(x + 1 + ahead), c] += error
        _count(sums[np.uint64(previous)], colour, run)


@inline
def _count(total: np.ndarray, colour: Any, run: int) -> None:
    own, squares = point(colour), 0.0
    for c in range(4):
        total[c] += run * np.float64(own[c])
        squares += np.float64(own[c]) * own[c]
    total[4], total[5] = total[4] + run, total[5] + run * squares


@inline
def _squared(entries: np.ndarray, entry: Any, wanted: Any) -> Any:
    total = np.float32(0)
    for c in range(4):
        gap = entries[np.uint64(entry), c] - wanted[c]
        total += gap * gap
    return total


@inline
def _nearest(palette: _Palette, guess: Any, wanted: Any, opaque: Any) -> tuple[Any, Any]:
    best, least = np.int64(0), np.float32(np.inf)
    guess, start = guess * np.uint8(palette.near.shape[1] > 1), np.float32(0)
    for n in range(palette.near.shape[1]):
        squared = v.load(palette.near, (guess, n, 4)) * opaque
        for c in range(4):
            gap = v.load(palette.near, (guess, n, c)) - wanted[c]
            squared = squared + gap * gap
        found = v.least(squared)
        if n == 0:
            start = np.sqrt(v.lane(squared, 0))
        if found < least:
            best, least = (
                np.int64(palette.order[guess, n * LANES + v.lowest_bit(v.bits(squared <= found))]),
                found,
            )
        if n + 1 == palette.near.shape[1] or start + np.sqrt(least) < palette.reach[guess, n]:
            break
    return best, least
