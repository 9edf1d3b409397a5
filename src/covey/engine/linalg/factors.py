"""Triangular factors of tall matrices, a block of rows at a time (Demmel et al. 2012).

R has RᵀR = AᵀA, but comes from orthogonal steps, so it keeps the digits that forming AᵀA loses.
Factors merge by being stacked and factored again.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from covey.engine.blocks.local import Block, Blocks
from covey.engine.linalg.moments import Moments, moments
from covey.engine.linalg.products import project
from covey.engine.rows import as_rows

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


def merged(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return triangular([np.concatenate([first, second])])


def factor_of(data: Blocks, matrix: Callable[[Block], np.ndarray], width: int) -> np.ndarray:
    """The factor of the `width` columns that `matrix` makes of a block."""

    def of_range(part: Block) -> np.ndarray:
        return triangular(matrix(part.part(span)) for span in spans(len(part), width))

    return data.fold(of_range, merged, factoring_cost(width), 8 * width**2)


def factoring_cost(width: int) -> float:
    """A row's nanoseconds, as far as they are ours to share. LAPACK has threads for wide ones."""
    return 5 * width * (width <= 64)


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


def correlation_axes(data: Blocks, about: Moments) -> Axes | None:
    """A factor from the cross-products, unless some direction is too faint for them to show."""
    lengths = np.sqrt(np.diag(about.squares))
    varies = lengths > 0
    inverse = 1 / lengths[varies]
    values, found = np.linalg.eigh(
        about.squares[np.ix_(varies, varies)] * inverse * inverse[:, None]
    )
    turns, top = np.zeros((len(values), data.width)), values.max(initial=0)
    turns[:, varies], real = found.T[::-1], values[::-1] > TRUSTED * top
    axes = Axes(lengths, np.sqrt(values[::-1][real]), turns[real])
    if real.all():
        return axes
    # The other directions count as empty only if the rows themselves have nothing there.
    mean, faint = about.mean, turns[~real] * axes.inverse_lengths

    def along(part: Block) -> Moments:
        project(part.rows, mean, faint, scores := np.empty((len(part), len(faint))))
        return moments(as_rows(scores))

    squares = data.fold(along, Moments.merge, data.width * (1 + len(faint) / 16) / 4).squares
    return None if squares.max() > (100 * EMPTY) ** 2 * top else axes
