"""The moments of one range of rows, summed about its first row so that an offset costs no digits.

`folding` fixes the ranges and the order in which they merge, so threads and blocks change no bit.
"""

import numpy as np

from covey.engine.linalg.merging import Moments
from covey.engine.linalg.products import centred_products
from covey.engine.rows import Rows, read
from covey.engine.simd import vectors as v
from covey.engine.simd.compiler import kernel
from covey.engine.simd.vectors import LANES

# So small a range takes NumPy as long as the kernels, which a small job then need not compile.
_FEW_VALUES, _FEW_COLUMNS = 2**12, 32


def moments_cost(width: int, cross: bool) -> float:
    """A row's nanoseconds. Very wide products share the threads themselves, and count as none."""
    return 0 if cross and width > 1024 else (0.5 + width / 4) * (1 + cross * width / 32)


def moments(rows: Rows, cross: bool = False, single: bool = False) -> Moments:
    """Of one range of rows. With `single`, cross-products are formed in float32.

    That is twice as fast, and right to about seven digits.
    """
    count, width = rows.values.shape
    if count * width <= _FEW_VALUES and width <= _FEW_COLUMNS and rows.values.dtype != np.uint8:
        return _plain_moments(rows.to_float64(), cross)
    totals = np.zeros((3, -(-width // LANES) * LANES))
    _sum_columns(rows, totals)
    first, sums, squares = totals[:, :width]
    shift = sums / count
    if cross and width > 1:
        return Moments(count, first, shift, centred_products(rows, totals[0], totals[1], single))
    squares = np.maximum(squares - sums * shift, 0)
    return Moments(count, first, shift, squares[:, None] if cross else squares)


def _plain_moments(values: np.ndarray, cross: bool) -> Moments:
    first = values[0].copy()
    values -= first
    shift = np.add.reduce(values) / len(values)
    values -= shift
    squares = values.T @ values if cross else np.einsum("ij,ij->j", values, values)
    return Moments(len(values), first, shift, squares)


@kernel
def _sum_columns(rows: Rows, totals: np.ndarray) -> None:
    count, width = rows.values.shape
    if width == 1 and not rows.factors.size:  # The column itself lies across the lanes.
        first = np.float64(rows.values[0, 0])
        sums = squares = v.splat(0.0)
        for i in range(0, count - count % LANES, LANES):
            moved = v.convert(v.load(rows.values, i), np.float64) - first
            sums, squares = sums + moved, squares + moved * moved
        totals[0, 0], totals[1, 0], totals[2, 0] = first, v.total(sums), v.total(squares)
        for i in range(count - count % LANES, count):
            gap = rows.values[i, 0] - first
            totals[1, 0] += gap
            totals[2, 0] += gap * gap
        return
    for top in range(0, count, 8):
        for column in range(0, width, LANES):
            firsts = read(rows, 0, column)
            sums, squares = v.load(totals, (1, column)), v.load(totals, (2, column))
            for i in range(top, min(top + 8, count)):
                v.prefetch(rows.values, (i + 8, column))
                moved = read(rows, i, column) - firsts
                sums, squares = sums + moved, squares + moved * moved
            v.store(totals, (0, column), firsts)
            v.store(totals, (1, column), sums)
            v.store(totals, (2, column), squares)
