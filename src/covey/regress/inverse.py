"""(AᵀA + P)⁻¹ for ridge penalties P, or where that does not exist, the inverse of least norm."""

from dataclasses import dataclass, field

import numpy as np

from covey.base.rounding import Rounding
from covey.engine.linalg.factors import TRUSTED, Axes

# Up to this width an inverse is formed whole, and above it by halves.
_SMALL = 64
_POWER_STEPS = 12


@dataclass(frozen=True)
class Inverse:
    """It is `half @ half.T`. `factor` is that of the columns, if there are penalties.

    `condition` is that of the columns at one length, and `dependent` lists such columns.
    """

    half: np.ndarray
    condition: float
    rank: int
    dependent: list[int] = field(default_factory=list)
    factor: np.ndarray | None = None

    @classmethod
    def of_axes(
        cls, axes: Axes, penalties: np.ndarray, rounding: Rounding | None = None
    ) -> "Inverse":
        """Without penalties, directions that are only the columns' `rounding` count as empty."""
        if penalties.any():
            return cls._penalised(axes, penalties)
        noise = np.zeros(len(penalties))
        if rounding and rounding.could_explain(axes.singular_values.min(initial=1)):
            axes = Axes.of_factor(rounding.removed_from(axes.factor()))
            noise = rounding.relative_noise
        dependent = _dependent(axes, noise)
        half, rank = _least_norm(axes, dependent), len(axes.singular_values)
        return cls(half, _condition(axes), rank, dependent.tolist())

    @classmethod
    def _penalised(cls, axes: Axes, penalties: np.ndarray) -> "Inverse":
        factor, width, rank = axes.factor(), len(penalties), len(axes.singular_values)
        if 2 * rank < width and not np.ptp(penalties):
            # The answer lies among the few rows, so the other directions need not be factored.
            _, singular_values, right_vectors = np.linalg.svd(factor, full_matrices=False)
            axes = Axes(np.ones(width), np.sqrt(singular_values**2 + penalties[0]), right_vectors)
        else:
            axes = Axes.of_factor(np.vstack([factor, np.diag(np.sqrt(penalties))]))
        half = _least_norm(axes, _dependent(axes, np.zeros(width)))
        return cls(half, _condition(axes), rank, [], factor)

    @classmethod
    def by_cholesky(cls, products: np.ndarray) -> "Inverse | None":
        """The quick way, for columns that are clearly independent and have no penalty."""
        column_norms = np.sqrt(products.diagonal())
        if not column_norms.all():
            return None
        half = products / column_norms
        half /= column_norms[:, None]
        with np.errstate(all="ignore"):
            squared = _largest(half)
            try:
                half = np.linalg.cholesky(half)
                _invert(half)
            except np.linalg.LinAlgError:
                return None
            squared *= np.square(_largest(half))
        if not squared < 0.1 / TRUSTED:
            return None
        half /= column_norms
        return cls(half.T, float(squared) ** 0.5, len(half))

    def times(self, gradient: np.ndarray) -> np.ndarray:
        return self.half @ (self.half.T @ gradient)

    def root(self) -> np.ndarray:
        """K, with KKᵀ the covariance of the slopes under unit noise."""
        return self.half if self.factor is None else self.times(self.factor.T)


def _invert(lower: np.ndarray) -> None:
    """In place. The products leave out the triangles' empty quarters."""
    if len(lower) <= _SMALL:
        lower[:] = np.linalg.inv(lower)
        return
    cut, half = len(lower) // 2, len(lower) // 4
    first, below, second = lower[:cut, :cut], lower[cut:, :cut], lower[cut:, cut:]
    _invert(first)
    _invert(second)
    below[:, :half] = below @ first[:, :half]
    below[:, half:] = below[:, half:] @ first[half:, half:]
    below[half:] = -(second[half:] @ below)
    below[:half] = -(second[:half, :half] @ below[:half])


def _largest(matrix: np.ndarray) -> float:
    """About the largest singular value: a bound if it is small, or else by the power method."""
    if len(matrix) <= _SMALL:
        return float(np.linalg.norm(matrix))
    # The steps go at the speed of memory, and an estimate needs few digits.
    matrix = matrix.astype(np.float32)
    vector = np.random.default_rng(0).standard_normal(len(matrix), np.float32)
    for _ in range(_POWER_STEPS):
        vector = matrix.T @ (matrix @ (vector / np.linalg.norm(vector)))
    return float(np.linalg.norm(vector) ** 0.5)


def _condition(axes: Axes) -> float:
    values = axes.singular_values
    return float(values[0] / values[-1]) if len(values) else 1.0


def _dependent(axes: Axes, noise: np.ndarray) -> np.ndarray:
    """The columns that have a share in the empty directions.

    Every column gets a little by chance, as it happens to follow the `noise` of the dependent ones.
    """
    shares = 1 - np.square(axes.right_vectors).sum(axis=0)
    inflation = np.square(axes.right_vectors.T / axes.singular_values).sum(axis=1)
    return np.flatnonzero(shares > 1e-9 + (shares @ np.square(noise)) * inflation / 16)


def _least_norm(axes: Axes, dependent: np.ndarray) -> np.ndarray:
    """Half of the inverse, without what lies in directions that change no fitted value."""
    root = (axes.right_vectors * axes.inverse_norms).T / axes.singular_values
    tied = dependent[axes.column_norms[dependent] > 0]
    if len(tied):
        _, singular_values, vectors = np.linalg.svd(axes.right_vectors[:, tied], False)
        spanned = np.linalg.qr((vectors[singular_values > 0.5] * axes.column_norms[tied]).T).Q
        root[tied] = spanned @ (spanned.T @ root[tied])
    return root
