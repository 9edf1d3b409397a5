"""What a picture's strokes and edges look like: histograms of gradients (Dalal and Triggs 2005).

Each pixel's gradient is shared between the two nearest of 8 orientations, and between the four
nearest cells of a 7 × 7 grid, whatever the picture's size.
"""

import numpy as np

from covey.engine.rows import as_rows
from covey.engine.simd import vectors as v
from covey.engine.simd.team import Team, shared
from covey.engine.simd.vectors import LANES

GRID = 7
ORIENTATIONS = 8


def cell_shares(side: int) -> np.ndarray:
    """How much of each pixel along a side goes to each cell: a tent around the cell's middle."""
    places = (np.arange(side) + 0.5) * GRID / side - 0.5
    return np.maximum(0, 1 - abs(places - np.arange(GRID)[:, None])).astype(np.float32)


def cell_histograms(pictures: np.ndarray) -> np.ndarray:
    """For grey pictures (n, height, width), each cell's orientations and then its brightness."""
    count, height, width = pictures.shape
    values = as_rows(pictures.reshape(count, height * width)).values.reshape(pictures.shape)
    out = np.zeros((count, GRID, GRID, ORIENTATIONS + 1), np.float32)
    team = Team(count, 10 * height * width)
    lines = v.aligned((team.size, GRID, LANES))
    padded = np.empty((team.size, height + 2, width + 2 + LANES), np.float32)
    team.run(_histograms, values, cell_shares(height), cell_shares(width), padded, lines, out)
    return out


# Lane i is the orientation i eighths of a turn round. Lane 8 takes the brightness.
_ANGLES = np.arange(LANES) * 2 * np.pi / ORIENTATIONS
_COSINES, _SINES = (
    (f(_ANGLES) * (np.arange(LANES) < ORIENTATIONS)).astype(np.float32) for f in (np.cos, np.sin)
)
_BRIGHTNESS = (np.arange(LANES) == ORIENTATIONS).astype(np.float32)


@shared
def _histograms(
    pictures: np.ndarray,
    down: np.ndarray,
    across: np.ndarray,
    padded: np.ndarray,
    lines: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
    seat: int,
) -> None:
    cosines, sines, brightness = v.load(_COSINES, 0), v.load(_SINES, 0), v.load(_BRIGHTNESS, 0)
    picture, line, (_, height, width) = padded[seat], lines[seat], pictures.shape
    for i in range(start, stop):
        for y in range(height + 2):  # The border repeats the pixels at the edge.
            source = pictures[i, min(max(y - 1, 0), height - 1)]
            picture[y, 0], picture[y, width + 1] = source[0], source[width - 1]
            for x in range(np.uint64(width)):
                picture[y, x + np.uint64(1)] = source[x]
        for y in range(down.shape[1]):
            for cell in range(GRID):
                v.store(line, cell, 0)
            for x in range(across.shape[1]):
                dx, dy = (
                    picture[y + 1, x + 2] - picture[y + 1, x],
                    picture[y + 2, x + 1] - picture[y, x + 1],
                )
                # The gradient as a sum of the two orientations on either side of it.
                along, aside = cosines * dx + sines * dy, v.absolute(sines * dx - cosines * dy)
                votes = v.maximum(along - aside, 0) + brightness * picture[y + 1, x + 1]
                for cell in range(GRID):
                    v.store(line, cell, v.multiply_add(votes, across[cell, x], v.load(line, cell)))
            for row in range(GRID):
                for cell in range(GRID * (down[row, y] > 0)):
                    held = v.load_first(out, (i, row, cell), ORIENTATIONS + 1)
                    v.store_first(
                        out,
                        (i, row, cell),
                        v.multiply_add(v.load(line, cell), down[row, y], held),
                        ORIENTATIONS + 1,
                    )
