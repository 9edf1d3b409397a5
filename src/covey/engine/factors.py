"""Triangular factors of tall matrices, a block of rows at a time (Demmel et al. 2012).

R has RᵀR = AᵀA, but comes from orthogonal steps, so it keeps the digits that forming AᵀA loses.
Factors merge by being stacked and factored again.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from covey.engine.moments import Moments
from covey.engine.rows import Rows

# Against the largest, an eigenvalue or a singular value this small still has seven digits.
TRUSTED = 1e-8
# Among columns of one length, a direction this small is beyond the rank.
EMPTY = 1e-13


def spans(count: int, width: int) -> Iterator[slice]:
    """Ranges of rows that are tall enough to factor well, and short enough to stay in a cache."""
    size = max(8 * width, 2**16 // width)
    return (slice(start, start + size) for start in range(0, count, size))


def triangular(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """The factor of these blocks, one above another."""
    factor: Any = None
    for block in blocks:
        factor = np.linalg.qr(block if factor is None else np.concatenate([factor, block]), "r")
    return factor


def centred_factor(rows: Rows, about: Moments) -> np.ndarray:
    return triangular(about.centre(rows.values[span]) for span in spans(*rows.values.shape))


@dataclass(frozen=True)
class Axes:
    """A factor as `sizes[:, None] * turns * lengths`: the SVD of its columns at unit length.

    Directions beyond the rank are left out.
    """

    lengths: np.ndarray
    sizes: np.ndarray
    turns: np.ndarray

    @classmethod
    def of_factor(cls, factor: np.ndarray) -> "Axes":
        lengths = np.linalg.norm(factor, axis=0)
        _, sizes, turns = np.linalg.svd(
            factor / np.where(lengths > 0, lengths, 1), full_matrices=False
        )
        real = sizes > EMPTY * sizes.max(initial=0)
        return cls(lengths, sizes[real], turns[real])

    @property
    def inverse_lengths(self) -> np.ndarray:
        return 1 / np.where(self.lengths > 0, self.lengths, np.inf)

    def factor(self) -> np.ndarray:
        return self.sizes[:, None] * self.turns * self.lengths
