"""Standardising: each column less its mean, over its standard deviation."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from covey.base.conversion import is_sparse
from covey.base.estimator import by_rows, float_type
from covey.base.rounding import Rounding, Survey
from covey.base.settings import whole_number
from covey.base.sparse_input import as_sparse_blocks, sparse_like
from covey.base.state import Saved
from covey.base.transformer import Transformer
from covey.base.validation import as_blocks
from covey.engine.blocks.local import Blocks
from covey.engine.linalg.affine import rescale
from covey.engine.linalg.merging import Moments
from covey.runtime import spill
from covey.runtime.errors import InputError
from covey.runtime.spans import cached_spans


class StandardScaler(Transformer):
    """Gives each column the mean 0 and the deviation 1. A constant column becomes zeros.

    So does one that is constant but for rounding. NaN is passed over in fitting, and stays NaN.

    Args:
        ddof: The variance divides by the number of rows less this.
        with_mean, with_std: Whether to take the mean away, and to divide by the deviation.
            Without the first, a sparse matrix stays sparse.
        copy: As in scikit-learn. Only `transform(X, copy=False)` changes its input.

    Attributes:
        mean_, var_: Of each column. NaN for one with no values.
        scale_: Each column's deviation, or 1 where it has none.
        n_samples_seen_: The number of rows, or their weight. With gaps, one for each column.
    """

    _saved = ("n_samples_seen_", "mean_", "var_", "scale_", Saved("survey", None, "_survey"))
    _survey: np.ndarray | None

    def __init__(
        self, ddof: int = 0, *, with_mean: bool = True, with_std: bool = True, copy: bool = True
    ) -> None:
        self.ddof, self.with_mean, self.with_std, self.copy = ddof, with_mean, with_std, copy

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Measure the columns. `y` is ignored."""
        data = self._read(X, weights=sample_weight, late=True)
        self._learn(data, _moments(data))
        self._remember_columns(X, data.width)
        return self

    def partial_fit(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add a batch to the rows that were fitted on."""
        if not hasattr(self, "mean_"):
            return self.fit(X, y, sample_weight)
        data = self._like_training(X, weights=sample_weight)
        count, mean = self.n_samples_seen_, np.nan_to_num(self.mean_)
        before = Moments(count, mean, 0 * mean, np.nan_to_num(self.var_) * (count - self.ddof))
        seen = (
            Survey.unseen(self.mean_, self.var_) if self._survey is None else Survey(self._survey)
        )
        self._learn(data, before.merge(_moments(data)), seen)
        return self

    def transform(self, X: ArrayLike, copy: bool | None = None) -> Any:
        """The standardised rows. With `copy=False`, a writable array of floats is overwritten."""
        return self._as_output(_written_back(self._transform(X), X, copy), X)

    def inverse_transform(self, X: ArrayLike, copy: bool | None = None) -> Any:
        """Standardised rows in their own units again."""
        return _written_back(self._inverse(X), X, copy)

    @by_rows
    def _inverse(self, X: ArrayLike) -> np.ndarray:
        values, (centre, scale) = self._like_training(X).values, self._terms()
        if is_sparse(values):
            return _columns_scaled(values, scale, X)
        return spill.mapped(lambda some: np.asarray(some * scale + centre, float_type(X)), values)

    @by_rows
    def _transform(self, X: ArrayLike) -> np.ndarray:
        data, (centre, scale) = self._like_training(X), self._terms()
        if is_sparse(data.values):
            return _columns_scaled(data.values, 1 / scale, X)
        out = spill.empty((data.count, data.width), float_type(X))
        rescale(data.rows, centre, 1 / scale, out)
        if self._survey is not None and self.with_mean:
            survey = Survey(self._survey)
            columns = np.flatnonzero(survey.constant & (survey.range > 0))
            tolerance = survey.tolerance[columns]
            for span in cached_spans(len(out), len(columns)) if len(columns) else ():
                out[span, columns] *= abs(out[span, columns]) > tolerance
        return out

    def _read(self, X: Any, *, late: bool = False, **how: Any) -> Blocks:
        if is_sparse(X) and not self.with_mean:
            return as_sparse_blocks(X, gaps=True, **how)
        return as_blocks(X, late=late, gaps=True, **how)

    def _terms(self) -> tuple[np.ndarray, np.ndarray]:
        self._check_fitted()
        return (
            self.mean_ if self.with_mean else np.zeros_like(self.mean_),
            self.scale_ if self.with_std else np.ones_like(self.scale_),
        )

    def _names_out(self, names: list[str]) -> list[str]:
        return names

    def _learn(self, data: Blocks, found: Moments, earlier: Survey | None = None) -> None:
        ddof, count = whole_number(self.ddof, "ddof", least=0), found.count
        if ddof and np.max(count) <= ddof:
            raise InputError(
                f"With ddof={ddof}, a deviation takes {ddof + 1} rows or more, "
                f"and there are {np.max(count):g}."
            )
        mean, variance = np.where(count > 0, found.mean, np.nan), found.variance(ddof)
        survey = Rounding(data, mean, variance, earlier).steady
        if survey:
            variance[survey.constant & (variance > 0)] = 0
        if np.ndim(count):
            whole = not data.weighted and (count == np.rint(count)).all()
            count = count.astype(np.int64) if whole else count
            count = count if np.ptp(count) else count[0]
        self.n_samples_seen_: Any = count
        self.mean_: np.ndarray = mean
        self.var_: np.ndarray = variance
        self.scale_ = np.sqrt(np.where(variance > 0, variance, 1))
        self._survey = survey.facts if survey else None


def _moments(data: Blocks) -> Moments:
    """The quick sums serve, unless there are weights or they come upon a gap."""
    if not data.weighted and np.isfinite((found := data.moments()).squares).all():
        return found
    data.checked()
    return data.fold(lambda part: part.moments_with_gaps(), Moments.merge, 10 * data.width)


def _columns_scaled(matrix: Any, factors: np.ndarray, like: Any) -> Any:
    scaled = matrix.copy()
    scaled.data *= factors[scaled.indices]
    return sparse_like(scaled.astype(float_type(like), copy=False), like)


def _written_back(result: Any, X: Any, copy: bool | None) -> Any:
    if copy is None or copy or not isinstance(X, np.ndarray):
        return result
    if not X.flags.writeable or (X.shape, X.dtype) != (result.shape, result.dtype):
        return result
    X[...] = result
    return X
