"""Triangular factors of tall matrices, a block of rows at a time (Demmel et al. 2012).

R has RᵀR = AᵀA, but comes from orthogonal steps, so it keeps the digits that forming AᵀA loses.
Factors merge by being stacked and factored again.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from covey.engine.linalg.merging import Moments
from covey.engine.linalg.moments import moments
from covey.engine.linalg.products import project
from covey.engine.rows import as_rows
from covey.runtime.spans import cached_spans

T = TypeVar("T")

# Against the largest, an eigenvalue or a singular value this small still has seven digits.
TRUSTED = 1e-8
# Among columns of one length, a direction this small is beyond the rank.
EMPTY = 1e-13


class Foldable(Protocol):
    """Rows that merge a result for each of their ranges, wherever they are kept."""

    width: int

    def fold(
        self, of_range: Callable[[Any], T], merge: Callable[[T, T], T], cost: float, size: int = 0
    ) -> T: ...


def triangular(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """The factor of these blocks, one above another."""
    factor: Any = None
    for block in blocks:
        factor = np.linalg.qr(block if factor is None else np.concatenate([factor, block]), "r")
    return factor


def merged(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return triangular([np.concatenate([first, second])])


def factor_of(data: Foldable, matrix: Callable[[Any], np.ndarray], width: int) -> np.ndarray:
    """The factor of the `width` columns that `matrix` makes of a block."""

    def of_range(part: Any) -> np.ndarray:
        return triangular(matrix(part.part(span)) for span in cached_spans(len(part), width))

    return data.fold(of_range, merged, factoring_cost(width), 8 * width**2)


def factoring_cost(width: int) -> float:
    """A row's nanoseconds, as far as they are ours to share. LAPACK has threads for wide ones."""
    return 5 * width * (width <= 64)


@dataclass(frozen=True)
class Axes:
    """The SVD of a factor whose columns are scaled to unit length.

    Directions beyond the rank are left out.
    """

    column_norms: np.ndarray
    singular_values: np.ndarray
    right_vectors: np.ndarray

    @classmethod
    def of_factor(cls, factor: np.ndarray) -> "Axes":
        column_norms = np.linalg.norm(factor, axis=0)
        _, singular_values, right_vectors = np.linalg.svd(
            factor / np.where(column_norms > 0, column_norms, 1), full_matrices=False
        )
        real = singular_values > EMPTY * singular_values.max(initial=0)
        return cls(column_norms, singular_values[real], right_vectors[real])

    @property
    def inverse_norms(self) -> np.ndarray:
        return 1 / np.where(self.column_norms > 0, self.column_norms, np.inf)

    def factor(self) -> np.ndarray:
        return self.singular_values[:, None] * self.right_vectors * self.column_norms


def correlation_axes(data: Foldable, about: Moments) -> Axes | None:
    """A factor from the cross-products, unless some direction is too faint for them to show."""
    column_norms = np.sqrt(np.diag(about.squares))
    varies = column_norms > 0
    inverse = 1 / column_norms[varies]
    values, found = np.linalg.eigh(
        about.squares[np.ix_(varies, varies)] * inverse * inverse[:, None]
    )
    right_vectors, top = np.zeros((len(values), data.width)), values.max(initial=0)
    right_vectors[:, varies], real = found.T[::-1], values[::-1] > TRUSTED * top
    axes = Axes(column_norms, np.sqrt(values[::-1][real]), right_vectors[real])
    if real.all():
        return axes
    # The other directions count as empty only if the rows themselves have nothing there.
    squares = moments_along(data, about.mean, right_vectors[~real] * axes.inverse_norms).squares
    return None if squares.max() > (100 * EMPTY) ** 2 * top else axes


def moments_along(
    data: Foldable, mean: np.ndarray, directions: np.ndarray, cross: bool = False
) -> Moments:
    """The moments of the rows' scores along some directions, in float64."""

    def of_range(part: Any) -> Moments:
        project(part.rows, mean, directions, scores := np.empty((len(part), len(directions))))
        return moments(as_rows(scores), cross)

    cost = data.width * (1 + len(directions) / 16) / 4
    return data.fold(of_range, Moments.merge, cost, 8 * len(directions) ** (1 + cross))
