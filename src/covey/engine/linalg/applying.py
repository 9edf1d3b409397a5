"""16 vectors times the cross-products CᵀC of centred rows, which are never formed.

A few rows at a time are centred, multiplied by the vectors, and multiplied by those scores in turn,
so the rows are read from memory once.
"""

from typing import Any

import numpy as np

from covey.engine.rows import Rows, read
from covey.engine.simd import tile
from covey.engine.simd import vectors as v
from covey.engine.simd.compiler import kernel
from covey.engine.simd.tile import HEIGHT
from covey.engine.simd.vectors import LANES
from covey.runtime.threads import map_ranges

_DEPTH = 32
# The rows are summed in this many fixed parts, so that threads change no bit.
_PARTS = 16


def times_products(rows: Rows, centre: np.ndarray, vectors: np.ndarray, dtype: Any) -> np.ndarray:
    """`vectors @ C.T @ C` for C = rows - centre, multiplying in `dtype`."""
    count, width = rows.values.shape
    origin = np.r_[centre, np.zeros(-width % LANES)]
    across = v.aligned((len(origin), LANES), dtype)
    across[:width], across[width:] = vectors.T, 0
    sums = v.aligned((_PARTS, LANES, len(origin)), np.float64)

    def task(start: int, stop: int) -> None:
        # The spare row keeps the panels from all falling into the same sets of the cache.
        panels = v.aligned((len(origin) // LANES + 1, _DEPTH + 1, LANES), dtype)
        panels.fill(0)
        for part in range(start, stop):
            some = rows.take(slice(count * part // _PARTS, count * (part + 1) // _PARTS))
            sums[part] = 0
            _add_images(some, origin, across, panels[1:], panels[0], sums[part])

    map_ranges(task, _PARTS, count * width / _PARTS / 2, per_thread=2)
    return sums.sum(axis=0)[:, :width]


@kernel
def _add_images(
    rows: Rows,
    origin: np.ndarray,
    vectors: np.ndarray,
    panels: np.ndarray,
    scores: np.ndarray,
    sums: np.ndarray,
) -> None:
    for top in range(0, len(rows.values), _DEPTH):
        depth = min(_DEPTH, len(rows.values) - top)
        for i in range(depth):
            v.store(scores, i, 0)
            for p in range(len(panels)):
                moved = read(rows, top + i, p * LANES) - v.load(origin, p * LANES)
                v.store(panels, (p, i), v.convert(moved, panels.dtype))
        for p in range(len(panels)):
            for first in range(0, depth, HEIGHT):
                found = tile.row_products(
                    vectors[p * LANES : (p + 1) * LANES], panels[p], first, LANES
                )
                for s in range(HEIGHT):
                    v.store(scores, first + s, v.load(scores, first + s) + found[s])
                    # The next rows arrive while these are multiplied.
                    v.prefetch(rows.values, (top + _DEPTH, (p * _DEPTH + first + s) * LANES))
        for p in range(len(panels)):
            for first in range(0, LANES, HEIGHT):
                found = tile.column_products(panels[p, :depth], scores, first, LANES)
                for s in range(HEIGHT):
                    place = first + s, p * LANES
                    v.store(sums, place, v.load(sums, place) + v.convert(found[s], np.float64))
