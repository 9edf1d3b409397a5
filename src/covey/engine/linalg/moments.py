"""Counts, means and centred squares or cross-products, which merge.

Fixed ranges of rows are each summed about their own first row, so an offset costs no digits,
and are merged by the rule of Chan, Golub and LeVeque (1979):

    M = M_a + M_b + δδᵀ n_a n_b / (n_a + n_b),    δ = mean_b - mean_a.

`folding` fixes the ranges and their order, so threads and blocks change no bit.
"""

from dataclasses import dataclass

import numpy as np

from covey.engine.linalg.products import centred_products
from covey.engine.rows import Rows, read
from covey.engine.simd import vectors as v
from covey.engine.simd.compiler import kernel
from covey.engine.simd.vectors import LANES


@dataclass(frozen=True)
class Moments:
    """The mean is kept as a row of the data, `origin`, plus a `shift`, which loses no digits.

    `squares` sums centred squares by column, or centred products by pair of columns.
    """

    count: int
    origin: np.ndarray
    shift: np.ndarray
    squares: np.ndarray

    @property
    def mean(self) -> np.ndarray:
        return self.origin + self.shift

    def merge(self, other: "Moments") -> "Moments":
        count, gap = self.count + other.count, self.gap_to(other)
        weighted = gap * np.sqrt(self.count * other.count / count)
        squares = weighted * weighted if self.squares.ndim == 1 else np.outer(weighted, weighted)
        squares += self.squares
        squares += other.squares
        return Moments(count, self.origin, self.shift + gap * (other.count / count), squares)

    def gap_to(self, other: "Moments") -> np.ndarray:
        """The other's mean less this one's."""
        return (other.origin - self.origin) + (other.shift - self.shift)

    def centre(self, values: np.ndarray, columns: slice = slice(None)) -> np.ndarray:
        """A float64 copy of some rows' `columns`, less the mean."""
        centred = values[:, columns] - self.origin[columns]
        centred -= self.shift[columns]
        return centred

    def variance(self, ddof: int = 0) -> np.ndarray:
        """The columns' variances, or their covariance matrix."""
        return self.squares / (self.count - ddof)


def moments_cost(width: int, cross: bool) -> float:
    """A row's nanoseconds. Very wide products share the threads themselves, and count as none."""
    return 0 if cross and width > 1024 else (0.5 + width / 4) * (1 + cross * width / 32)


def moments(rows: Rows, cross: bool = False, single: bool = False) -> Moments:
    """Of one range of rows. With `single`, cross-products are formed in float32.

    That is twice as fast, and right to about seven digits.
    """
    count, width = rows.values.shape
    totals = np.zeros((3, -(-width // LANES) * LANES))
    _sum_columns(rows, totals)
    first, sums, squares = totals[:, :width]
    shift = sums / count
    if cross and width > 1:
        return Moments(count, first, shift, centred_products(rows, totals[0], totals[1], single))
    squares = np.maximum(squares - sums * shift, 0)
    return Moments(count, first, shift, squares[:, None] if cross else squares)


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
            totals[1, 0] += rows.values[i, 0] - first
            totals[2, 0] += (rows.values[i, 0] - first) ** 2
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
