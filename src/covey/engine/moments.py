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
from covey.engine.rows import Rows, read
from covey.engine.threads import map_ranges, thread_count
from covey.engine.tile import HEIGHT, panel_products
from covey.engine.vectors import LANES

# Rows packed at once for cross-products: a panel of them fills a first-level cache.
_DEPTH = 128
_HELD_BYTES = 2**25


@dataclass(frozen=True)
class Moments:
    """`squares` sums centred squares by column, or centred products by pair of columns."""

    count: int
    mean: np.ndarray
    squares: np.ndarray

    def merge(self, other: "Moments") -> "Moments":
        count, gap = self.count + other.count, other.mean - self.mean
        between = gap * gap if self.squares.ndim == 1 else np.outer(gap, gap)
        squares = self.squares + other.squares + between * (self.count * other.count / count)
        return Moments(count, self.mean + gap * (other.count / count), squares)

    def variance(self, ddof: int = 0) -> np.ndarray:
        """The columns' variances, or their covariance matrix."""
        return self.squares / (self.count - ddof)


def range_rows(width: int) -> int:
    """How many rows are summed together. Blocks are cut at multiples of this."""
    return max(4096, 2**18 >> width.bit_length())


def moments(rows: Rows, cross: bool = False, before: Moments | None = None) -> Moments:
    """The moments of `rows`, merged onto those of the blocks `before` them."""
    count, width = rows.values.shape
    size = range_rows(width)
    starts = range(0, count, size)
    held = max(thread_count(), _HELD_BYTES // (8 * width ** (1 + cross)))
    cost = min(size, count) * rows.cost * (1 + cross * width / 16)
    for first in range(0, len(starts), held):
        ranges = [rows.take(slice(start, start + size)) for start in starts[first : first + held]]

        def task(start: int, stop: int, ranges: list[Rows] = ranges) -> list[Moments]:
            return [_of_range(some, cross) for some in ranges[start:stop]]

        for parts in map_ranges(task, len(ranges), cost):
            for part in parts:
                before = before.merge(part) if before else part
    assert before is not None
    return before


def _of_range(rows: Rows, cross: bool) -> Moments:
    count, width = rows.values.shape
    padded = -(-width // LANES) * LANES
    totals = np.zeros((3, padded))
    _sum_columns(rows, totals)
    first, sums, squares = totals[:, :width]
    shift = sums / count
    if not cross:
        return Moments(count, first + shift, np.maximum(squares - sums * shift, 0))
    totals[1] /= count
    products = np.zeros((padded, padded))
    panels = v.aligned((padded // LANES, _DEPTH, LANES), np.float64)
    for start in range(0, count, 8 * _DEPTH):
        _sum_products(rows, totals, panels, products, start, min(count, start + 8 * _DEPTH))
    upper = np.triu(products[:width, :width])
    return Moments(count, first + shift, upper + np.triu(upper, 1).T)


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


@kernel
def _sum_products(
    rows: Rows, centre: np.ndarray, panels: np.ndarray, products: np.ndarray, start: int, stop: int
) -> None:
    for top in range(start, stop, _DEPTH):
        depth = min(_DEPTH, stop - top)
        for i in range(depth):
            for p in range(len(panels)):
                moved = read(rows, top + i, p * LANES) - v.load(centre, (0, p * LANES))
                v.store(panels, (p, i), moved - v.load(centre, (1, p * LANES)))
        for q in range(len(panels)):
            for p in range(q, len(panels)):
                for lane in range(0, LANES, HEIGHT):
                    sums = panel_products(panels[p, :depth], panels[q], lane)
                    for s in range(HEIGHT):
                        place = q * LANES + lane + s, p * LANES
                        v.store(products, place, v.load(products, place) + sums[s])
