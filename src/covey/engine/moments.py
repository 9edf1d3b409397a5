"""Counts, means and centred squares or cross-products, which merge.

Fixed ranges of rows are each summed about their own first row, so an offset costs no digits,
and are merged in order by the rule of Chan, Golub and LeVeque (1979):

    M = M_a + M_b + δδᵀ n_a n_b / (n_a + n_b),    δ = mean_b - mean_a.

The ranges depend on the width alone, so threads and blocks change no bit.
"""

from dataclasses import dataclass

import numpy as np

from covey.engine import vectors as v
from covey.engine.compiler import kernel
from covey.engine.products import centred_products
from covey.engine.rows import Rows, read
from covey.engine.threads import map_items, thread_count
from covey.engine.vectors import LANES

_HELD_BYTES = 2**25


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


def range_rows(width: int) -> int:
    """How many rows are summed together. Blocks are cut at multiples of this."""
    return 8192 if width > 512 else max(4096, 2**18 >> width.bit_length())


def moments(
    rows: Rows, cross: bool = False, before: Moments | None = None, single: bool = False
) -> Moments:
    """The moments of `rows`, merged onto those of the blocks `before` them.

    With `single`, cross-products are formed in float32: twice as fast, to about seven digits.
    """
    count, width = rows.values.shape
    size = range_rows(width)
    starts = range(0, count, size)
    held = max(thread_count(), _HELD_BYTES // (8 * width ** (1 + cross)))
    held -= held % thread_count()
    cost = min(size, count) * rows.cost * (1 + cross * width / 32)
    for first in range(0, len(starts), held):
        ranges = [rows.take(slice(start, start + size)) for start in starts[first : first + held]]
        for part in map_items(lambda some: _of_range(some, cross, single), ranges, cost):
            before = before.merge(part) if before else part
    assert before is not None
    return before


def _of_range(rows: Rows, cross: bool, single: bool) -> Moments:
    count, width = rows.values.shape
    totals = np.zeros((3, -(-width // LANES) * LANES))
    _sum_columns(rows, totals)
    first, sums, squares = totals[:, :width]
    shift = sums / count
    if cross:
        return Moments(count, first, shift, centred_products(rows, totals[0], totals[1], single))
    return Moments(count, first, shift, np.maximum(squares - sums * shift, 0))


@kernel
def _sum_columns(rows: Rows, totals: np.ndarray) -> None:
    count, width = rows.values.shape
    for top in range(0, count, 8):
        for column in range(0, width, LANES):
            first = read(rows, 0, column)
            sums, squares = v.load(totals, (1, column)), v.load(totals, (2, column))
            for i in range(top, min(top + 8, count)):
                v.prefetch(rows.values, (i + 8, column))
                moved = read(rows, i, column) - first
                sums, squares = sums + moved, squares + moved * moved
            v.store(totals, (0, column), first)
            v.store(totals, (1, column), sums)
            v.store(totals, (2, column), squares)
