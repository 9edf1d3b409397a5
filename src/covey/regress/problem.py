"""A least-squares problem as the solvers see it: rows in blocks, about their weighted mean."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from covey.engine.factors import spans, triangular

#: Gives some rows' columns in float64, and what those miss: or an empty array, if nothing.
Columns = Callable[[slice], tuple[np.ndarray, np.ndarray]]


def plain_mean(Y: np.ndarray) -> np.ndarray:
    """Each column's mean, which is exact for a constant one."""
    return Y[0] + (Y - Y[0]).mean(axis=0)


@dataclass(frozen=True)
class Problem:
    """`Y` has a column for each target. `weights` is empty when all are 1.

    `known` spares two passes: a factor of the ones, the columns, and Y less its `plain_mean`.
    """

    columns: Columns
    width: int
    Y: np.ndarray
    weights: np.ndarray
    intercept: bool
    known: np.ndarray | None = None

    def spans(self) -> Iterator[slice]:
        return spans(len(self.Y), self.width + self.Y.shape[1])

    @property
    def mass(self) -> float:
        return float(self.weights.sum()) if self.weights.size else len(self.Y)

    @cached_property
    def centre(self) -> np.ndarray:
        """The weighted mean of the columns and then the targets; or zeros, with no intercept."""
        if not self.intercept:
            return np.zeros(self.width + self.Y.shape[1])
        if self.known is not None:
            means = self.known[0, 1 : 1 + self.width] / self.known[0, 0]
            return np.r_[means, plain_mean(self.Y)]
        row = int(self.weights.argmax()) if self.weights.size else 0
        first = self._joined(slice(row, row + 1))[0]
        return (
            first
            + sum(self._roots(span) ** 2 @ (self._joined(span) - first) for span in self.spans())
            / self.mass
        )

    def factor(self) -> np.ndarray:
        """The weighted triangular factor of any ones, and the centred columns and targets."""
        if self.known is not None:
            return np.vstack([self.known[:1] * np.eye(1, self.known.shape[1]), self.known[1:]])

        def block(span: slice) -> np.ndarray:
            centred, roots = self._joined(span) - self.centre, self._roots(span)[:, None]
            return np.hstack([roots, centred * roots]) if self.intercept else centred * roots

        return triangular(map(block, self.spans()))

    def _joined(self, span: slice) -> np.ndarray:
        return np.hstack([self.columns(span)[0], self.Y[span]])

    def _roots(self, span: slice) -> np.ndarray:
        return np.sqrt(self.weights[span]) if self.weights.size else np.ones(len(self.Y[span]))


@dataclass(frozen=True)
class Fit:
    """`coefficients` has the intercept's row first, and a column for each target.

    They are Fractions where they are known to more digits than float64 holds. With `root` as K,
    their covariance for target t is `KKᵀ * variances[t]`. `dependent` lists such columns.
    """

    coefficients: np.ndarray
    root: np.ndarray
    variances: np.ndarray
    rank: int
    dependent: list[int]
    losses: np.ndarray | None = None

    def standard_errors(self, root: np.ndarray | None = None) -> np.ndarray:
        return np.outer(
            np.hypot.reduce(self.root if root is None else root, axis=1), np.sqrt(self.variances)
        )
