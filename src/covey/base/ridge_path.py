"""Ridge regression at many penalties, with each row's leave-one-out residual, from one eigensystem.

With XᵀX = V diag(s) Vᵀ and U = XV, the fitted values are Hy for H = U diag(1 / (s + α)) Uᵀ. Without
row i, the fit would miss it by (y - Hy)ᵢ / (1 - Hᵢᵢ) (Allen 1974). No row is drawn at random, so
the error does not depend on a seed.
"""

from collections.abc import Iterable

import numpy as np

# This share of the largest eigenvalue stands in for no penalty, so that a row which alone decides
# a coefficient still has a residual.
_TRACE = 1e-12


class RidgePath:
    """For a matrix of targets. With `intercept`, both are centred first."""

    def __init__(self, X: np.ndarray, Y: np.ndarray, intercept: bool = True) -> None:
        self._X: np.ndarray = X - X.mean(axis=0) if intercept else X
        self._Y: np.ndarray = Y - Y.mean(axis=0) if intercept else Y
        self._own_leverage = intercept / len(X)
        wide = len(X) < X.shape[1]
        values, vectors = np.linalg.eigh(self._X @ self._X.T if wide else self._X.T @ self._X)
        self._values = values.clip(0)
        self._scores = vectors * np.sqrt(self._values) if wide else self._X @ vectors
        self._squares, self._products = np.square(self._scores), self._scores.T @ self._Y

    def leverages(self, alpha: float) -> np.ndarray:
        return self._own_leverage + self._squares @ self._inverses(alpha)

    def residuals(self, alpha: float) -> np.ndarray:
        return self._Y - self._scores @ (self._products * self._inverses(alpha)[:, None])

    def left_out(self, alpha: float) -> np.ndarray:
        """Each row's residuals under the fit to all the other rows."""
        return self.residuals(alpha) / np.maximum(1 - self.leverages(alpha), 1e-15)[:, None]

    def loss(self, alpha: float) -> float:
        """The mean squared leave-one-out residual."""
        return float(np.square(self.left_out(alpha)).mean())

    def best(self, alphas: Iterable[float]) -> float:
        return float(min(alphas, key=self.loss))

    def slopes(self, alpha: float) -> np.ndarray:
        """For a penalty well above 0."""
        return self._X.T @ self.residuals(alpha) / alpha

    def _inverses(self, alpha: float) -> np.ndarray:
        return 1 / (self._values + max(alpha, _TRACE * self._values[-1], 1e-100))
