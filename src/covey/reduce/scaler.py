"""Standardising: each column less its mean, over its standard deviation."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from covey.engine import spill
from covey.engine.affine import rescale
from covey.engine.moments import Moments
from covey.errors import InputError
from covey.estimator import Estimator, by_rows, float_type
from covey.validation import as_blocks, whole_number


class StandardScaler(Estimator):
    """Gives each column the mean 0 and the deviation 1. A constant column becomes zeros.

    Args:
        ddof: The variance divides by the number of rows less this.

    Attributes:
        mean_, var_: Of each column.
        scale_: Each column's deviation, or 1 where that is 0.
    """

    def __init__(self, ddof: int = 0) -> None:
        self.ddof = ddof

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        data = as_blocks(X)
        self._learn(data.moments())
        self._remember_columns(X, data.width)
        return self

    @by_rows
    def transform(self, X: ArrayLike) -> np.ndarray:
        data = self._like_training(X)
        out = spill.empty((data.count, data.width), float_type(X))
        rescale(data.rows, self.mean_, 1 / self.scale_, out)
        return out

    def fit_transform(self, X: ArrayLike, y: object = None) -> np.ndarray:
        return self.fit(X).transform(X)

    @by_rows
    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        values = self._like_training(X).rows.values
        return spill.mapped(
            lambda some: np.asarray(some * self.scale_ + self.mean_, float_type(X)), values
        )

    def _learn(self, found: Moments) -> None:
        if found.count <= whole_number(self.ddof, "ddof", least=0):
            raise InputError(
                f"With ddof={self.ddof}, a deviation takes {self.ddof + 1} rows or more, "
                f"and there are {found.count}."
            )
        self.n_samples_seen_, self.mean_, self.var_ = (
            found.count,
            found.mean,
            found.variance(self.ddof),
        )
        self.scale_ = np.sqrt(np.where(self.var_ > 0, self.var_, 1))
