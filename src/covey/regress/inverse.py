"""(AᵀA + P)⁻¹ for ridge penalties P, or where that does not exist, the inverse of least norm."""

from dataclasses import dataclass, field

import numpy as np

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
    def of_axes(cls, axes: Axes, penalties: np.ndarray) -> "Inverse":
        factor, width, rank = axes.factor(), len(axes.lengths), len(axes.sizes)
        penalised = bool(penalties.any())
        if penalised and 2 * rank < width and not np.ptp(penalties):
            # The answer lies among the few rows, so the other directions need not be factored.
            _, sizes, turns = np.linalg.svd(factor, full_matrices=False)
            axes = Axes(np.ones(width), np.sqrt(sizes**2 + penalties[0]), turns)
        elif penalised:
            axes = Axes.of_factor(np.vstack([factor, np.diag(np.sqrt(penalties))]))
        condition = axes.sizes[0] / axes.sizes[-1] if len(axes.sizes) else 1.0
        half = _least_norm(axes, (axes.turns * axes.inverse_lengths).T / axes.sizes)
        if penalised:
            return cls(half, condition, rank, [], factor)
        dependent = np.flatnonzero(np.square(axes.turns).sum(axis=0) < 1 - 1e-9)
        return cls(half, condition, rank, dependent.tolist())

    @classmethod
    def by_cholesky(cls, products: np.ndarray) -> "Inverse | None":
        """The quick way, for columns that are clearly independent and have no penalty."""
        lengths = np.sqrt(products.diagonal())
        if not lengths.all():
            return None
        correlations = products / lengths / lengths[:, None]
        try:
            half = _inverted(np.linalg.cholesky(correlations)).T
        except np.linalg.LinAlgError:
            return None
        with np.errstate(all="ignore"):
            squared = _largest(correlations) * _largest(half) ** 2
        return (
            cls(half / lengths[:, None], squared**0.5, len(half))
            if squared < 0.1 / TRUSTED
            else None
        )

    def times(self, gradient: np.ndarray) -> np.ndarray:
        return self.half @ (self.half.T @ gradient)

    def root(self) -> np.ndarray:
        """K, with KKᵀ the covariance of the slopes under unit noise."""
        return self.half if self.factor is None else self.times(self.factor.T)


def _inverted(lower: np.ndarray) -> np.ndarray:
    if len(lower) <= _SMALL:
        return np.linalg.inv(lower)
    cut, out = len(lower) // 2, np.zeros_like(lower)
    out[:cut, :cut], out[cut:, cut:] = _inverted(lower[:cut, :cut]), _inverted(lower[cut:, cut:])
    out[cut:, :cut] = -out[cut:, cut:] @ (lower[cut:, :cut] @ out[:cut, :cut])
    return out


def _largest(matrix: np.ndarray) -> float:
    """About the largest singular value: a bound if it is small, or else by the power method."""
    if len(matrix) <= _SMALL:
        return float(np.linalg.norm(matrix))
    vector = np.random.default_rng(0).normal(size=len(matrix))
    for _ in range(_POWER_STEPS):
        vector = matrix.T @ (matrix @ (vector / np.linalg.norm(vector)))
    return float(np.linalg.norm(vector) ** 0.5)


def _least_norm(axes: Axes, root: np.ndarray) -> np.ndarray:
    """Take out of `root` whatever lies in directions that change no fitted value."""
    tied = np.flatnonzero((np.square(axes.turns).sum(axis=0) < 1 - 1e-9) & (axes.lengths > 0))
    if len(tied):
        _, sizes, turns = np.linalg.svd(axes.turns[:, tied], full_matrices=False)
        spanned = np.linalg.qr((turns[sizes > 0.5] * axes.lengths[tied]).T).Q
        root[tied] = spanned @ (spanned.T @ root[tied])
    return root
