"""Standardising: each column less its mean, over its standard deviation."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from covey.base.estimator import by_rows, float_type
from covey.base.settings import whole_number
from covey.base.transformer import Transformer
from covey.base.validation import as_blocks
from covey.engine.linalg.affine import rescale
from covey.engine.linalg.moments import Moments
from covey.runtime import spill
from covey.runtime.errors import InputError


class StandardScaler(Transformer):
    """Gives each column the mean 0 and the deviation 1. A constant column becomes zeros.

    Args:
        ddof: The variance divides by the number of rows less this.
        with_mean, with_std: Whether to take the mean away, and to divide by the deviation.
        copy: As in scikit-learn. The input is never changed.

    Attributes:
        mean_, var_: Of each column.
        scale_: Each column's deviation, or 1 where that is 0.
    """

    _saved = ("n_samples_seen_", "mean_", "var_", "scale_")

    def __init__(
        self, ddof: int = 0, *, with_mean: bool = True, with_std: bool = True, copy: bool = True
    ) -> None:
        self.ddof, self.with_mean, self.with_std, self.copy = ddof, with_mean, with_std, copy

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Measure the columns. `y` is ignored."""
        data = as_blocks(X, late=True)
        self._learn(data.moments())
        self._remember_columns(X, data.width)
        return self

    def partial_fit(self, X: ArrayLike, y: object = None) -> Self:
        """Add a batch to the rows that were fitted on."""
        if not hasattr(self, "mean_"):
            return self.fit(X)
        count = self.n_samples_seen_
        before = Moments(count, self.mean_, 0 * self.mean_, self.var_ * (count - self.ddof))
        self._learn(before.merge(self._like_training(X).moments()))
        return self

    @by_rows
    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """Standardised rows in their own units again."""
        values, (centre, scale) = self._like_training(X).rows.values, self._terms()
        return spill.mapped(lambda some: np.asarray(some * scale + centre, float_type(X)), values)

    @by_rows
    def _transform(self, X: ArrayLike) -> np.ndarray:
        data, (centre, scale) = self._like_training(X), self._terms()
        rescale(
            data.rows,
            centre,
            1 / scale,
            out := spill.empty((data.count, data.width), float_type(X)),
        )
        return out

    def _terms(self) -> tuple[np.ndarray, np.ndarray]:
        self._check_fitted()
        return self.mean_ * bool(self.with_mean), self.scale_ ** bool(self.with_std)

    def _names_out(self, names: list[str]) -> list[str]:
        return names

    def _learn(self, found: Moments) -> None:
        if found.count <= whole_number(self.ddof, "ddof", least=0):
            raise InputError(
                f"With ddof={self.ddof}, a deviation takes {self.ddof + 1} rows or more, "
                f"and there are {found.count}."
            )
        self.n_samples_seen_: int = found.count
        self.mean_: np.ndarray = found.mean
        self.var_: np.ndarray = found.variance(self.ddof)
        self.scale_ = np.sqrt(np.where(self.var_ > 0, self.var_, 1))
