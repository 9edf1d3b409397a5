"""Shifting and scaling columns, in float64 whatever the types that go in and come out."""

import numpy as np

from covey.engine.rows import Rows, as_rows, read
from covey.engine.simd import vectors as v
from covey.engine.simd.team import Team, shared
from covey.engine.simd.vectors import LANES


def rescale(rows: Rows, centre: np.ndarray, factor: np.ndarray, out: np.ndarray) -> None:
    """Set the C-ordered `out` to `(rows - centre) * factor`."""
    count, width = rows.values.shape
    if width < LANES // 2 and count >= 1024 and not rows.unit:
        # Sixteen short rows make one that fills the lanes.
        whole = count - count % LANES
        long = as_rows(rows.values[:whole].reshape(-1, LANES * width))
        rescale(
            long,
            np.tile(centre, LANES),
            np.tile(factor, LANES),
            out[:whole].reshape(len(long.values), -1),
        )
        rows, out = rows.take(slice(whole, None)), out[whole:]
    terms = np.zeros((2, width + LANES))
    terms[:, :width] = centre, factor
    Team(len(out), 2 * rows.cost).run(_rescale, rows, terms, out)


@shared
def _rescale(
    rows: Rows, terms: np.ndarray, out: np.ndarray, start: int, stop: int, seat: int
) -> None:
    width = out.shape[1]
    for i in range(start, stop):
        for column in range(0, width, LANES):
            v.prefetch(rows.values, (i + 2, column))
            moved = (read(rows, i, column) - v.load(terms, (0, column))) * v.load(
                terms, (1, column)
            )
            v.store_first(out, (i, column), v.convert(moved, out.dtype), width - column)
