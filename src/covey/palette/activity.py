"""How busy a picture is around each pixel. Errors show where it is smooth, and hide elsewhere."""

from functools import partial

import numpy as np

from covey.engine.simd.compiler import kernel
from covey.runtime.threads import map_ranges

UNWEIGHTED = np.empty((0, 0), np.uint8)
# By the size of the second differences in green. Set on the Kodak photos (bench/palette.py).
_LEVELS = (32 + 223 / (1 + np.arange(1021) / 8)).astype(np.uint8)


def smoothness(pixels: np.ndarray) -> np.ndarray:
    """255 where the picture is flat or an even slope, and less at edges and in texture."""
    out = np.empty(pixels.shape[:2], np.uint8)
    map_ranges(partial(_smoothness, pixels, _LEVELS, out), len(out), 2 * pixels.shape[1])
    return out


@kernel
def _smoothness(
    pixels: np.ndarray, levels: np.ndarray, out: np.ndarray, start: int, stop: int
) -> None:
    height, width = out.shape
    for y in range(start, stop):
        above, row, below = pixels[max(y - 1, 0)], pixels[y], pixels[min(y + 1, height - 1)]
        for x in range(width):
            left, right = np.uint64(max(x - 1, 0)), np.uint64(min(x + 1, width - 1))
            twice = 2 * np.int32(row[x, 1])
            bend = abs(np.int32(row[left, 1]) + row[right, 1] - twice) + abs(
                np.int32(above[x, 1]) + below[x, 1] - twice
            )
            out[y, x] = levels[np.uint32(bend)]
