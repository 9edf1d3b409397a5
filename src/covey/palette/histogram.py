"""A picture's colours, counted in the finest cells of which there are not too many."""

from typing import NamedTuple

import numpy as np

from covey.engine.simd.compiler import inline, kernel
from covey.palette.colours import point, rgba

_SLOT_BITS = 17
_FREE = -1


class Histogram(NamedTuple):
    """Each cell's mean point and weight, and the colour of a pixel in it.

    Cells are `2**shift` levels wide. Opaque and clear pixels share none with others.
    """

    points: np.ndarray
    weights: np.ndarray
    colours: np.ndarray
    shift: int


def histogram(pixels: np.ndarray, most: int, importance: np.ndarray, sample: int) -> Histogram:
    """`most` is at most 65,536. `importance` weighs each pixel, unless it is empty.

    An opaque picture with more colours than that is counted on about `sample` pixels.
    """
    slots = np.empty(2**_SLOT_BITS, np.int32)
    keys, sums, colours = (
        np.empty(most, np.int64),
        np.empty((most, 5)),
        np.empty((most, 4), np.uint8),
    )
    for shift in range(8):
        slots.fill(_FREE)
        thinned = shift and pixels.shape[2] == 3
        stride = min(5, max(1, round(pixels.size / 3 / sample))) if thinned else 1
        count = _count(pixels, importance, stride, shift, slots, keys, sums, colours)
        if count >= 0:
            break
    return Histogram(
        sums[:count, :4] / sums[:count, 4:], sums[:count, 4].copy(), colours[:count], shift
    )


@inline
def _key(colour: tuple[int, int, int, int], shift: int) -> int:
    red, green, blue, alpha = colour
    kind = (alpha == 255) + 2 * (alpha == 0)
    return (
        red >> shift | green >> shift << 8 | blue >> shift << 16 | alpha >> shift << 24 | kind << 32
    )


@kernel
def _count(
    pixels: np.ndarray,
    importance: np.ndarray,
    stride: int,
    shift: int,
    slots: np.ndarray,
    keys: np.ndarray,
    sums: np.ndarray,
    colours: np.ndarray,
) -> int:
    """Returns how many cells there are, or -1 as soon as there are too many."""
    count, height = 0, len(pixels)
    # Rows are visited in 16 sweeps, so that too many colours show early.
    for sweep in range(16):
        for y in range(sweep, height, 16):
            x, width = y % stride, pixels.shape[1]
            while x < width:
                colour, weight = rgba(pixels, y, x), 0
                while x < width and rgba(pixels, y, x) == colour:
                    weight += importance[y, x] if importance.size else 1
                    x += stride
                key = _key(colour, shift)
                slot = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - _SLOT_BITS)
                while slots[slot] != _FREE and keys[np.uint32(slots[slot])] != key:
                    slot = (slot + np.uint64(1)) % np.uint64(2**_SLOT_BITS)
                if slots[slot] == _FREE:
                    if count == len(keys):
                        return -1
                    slots[slot], keys[count], sums[count, 4] = count, key, 0
                    for channel in range(4):
                        sums[count, channel], colours[count, channel] = 0, colour[channel]
                    count += 1
                cell, place = sums[np.uint32(slots[slot])], point(colour)
                for channel in range(4):
                    cell[channel] += weight * place[channel]
                cell[4] += weight
    return count
