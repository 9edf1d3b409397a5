"""Counts, means and centred squares or cross-products, which merge.

The rule is that of Chan, Golub and LeVeque (1979):

    M = M_a + M_b + δδᵀ n_a n_b / (n_a + n_b),    δ = mean_b - mean_a.

This module needs NumPy alone, so that it can be used without loading the compiler.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Moments:
    """The mean is kept as values from the data, `origin`, plus a `shift`, which loses no digits.

    `squares` sums centred squares by column, or centred products by pair of columns. `count` is
    the number of rows. Where rows have gaps or weights, it is an array of each column's total
    weight, and a column with none has zeros throughout.
    """

    count: Any
    origin: np.ndarray
    shift: np.ndarray
    squares: np.ndarray

    @classmethod
    def with_gaps(cls, values: np.ndarray, weights: np.ndarray | None = None) -> "Moments":
        """Of each column's values that are not NaN, in one or more rows."""
        shares = (~np.isnan(values)).astype(np.float64)
        if weights is not None:
            shares *= weights[:, None]
        count = shares.sum(axis=0)
        heaviest = values[shares.argmax(axis=0), np.arange(len(count))].astype(np.float64)
        origin = np.where(count > 0, heaviest, 0)
        moved = np.where(shares > 0, values - origin, 0)
        shift = (shares * moved).sum(axis=0) / _divisor(count)
        moved -= shift
        return cls(count, origin, shift, (shares * moved * moved).sum(axis=0))

    @property
    def mean(self) -> np.ndarray:
        return self.origin + self.shift

    def merge(self, other: "Moments") -> "Moments":
        count, origin, gap = self.count + other.count, self.origin, self.gap_to(other)
        divisor = count
        if isinstance(count, np.ndarray):
            divisor = _divisor(count)
            origin = np.where(self.count > 0, origin, other.origin)
            gap = np.where(self.count > 0, gap, other.shift)
        weighted = gap * np.sqrt(self.count * other.count / divisor)
        squares = weighted * (weighted if self.squares.ndim == 1 else weighted[:, None])
        squares += self.squares
        squares += other.squares
        return Moments(count, origin, self.shift + gap * (other.count / divisor), squares)

    def gap_to(self, other: "Moments") -> np.ndarray:
        """The other's mean less this one's."""
        return (other.origin - self.origin) + (other.shift - self.shift)

    def centre(self, values: np.ndarray, columns: slice = slice(None)) -> np.ndarray:
        """A float64 copy of some rows' `columns`, less the mean."""
        centred = values[:, columns] - self.origin[columns]
        centred -= self.shift[columns]
        return centred

    def variance(self, ddof: int = 0) -> np.ndarray:
        """The columns' variances, or their covariance matrix. NaN where there are too few rows."""
        return self.squares / np.where(self.count > ddof, self.count - ddof, np.nan)


def _divisor(count: np.ndarray) -> np.ndarray:
    return np.where(count > 0, count, 1)
