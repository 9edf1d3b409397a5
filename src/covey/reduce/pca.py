"""Principal components (Pearson 1901): the axes along which the rows vary most."""

import copy
import numbers
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from covey import dask_input
from covey.engine.factors import triangular
from covey.engine.moments import Moments
from covey.errors import InputError
from covey.estimator import Estimator, by_rows, float_type
from covey.reduce.spectrum import (
    Spectrum,
    Wanted,
    centred_factor,
    count_for,
    from_factor,
    principal_axes,
    with_fixed_signs,
)
from covey.validation import as_blocks, whole_number


class PCA(Estimator):
    """Each variance is within 1e-6 of its own true value, or 1e-4 for float32 rows.

    Args:
        n_components: A count, a share of the variance to exceed such as 0.95, or None for all.
        whiten: Whether `transform` gives each component the variance 1. An empty one stays 0.
        ddof: Variances divide by the number of rows less this.

    Attributes:
        components_: The axes as unit rows. The largest entry of each is positive.
        explained_variance_, explained_variance_ratio_, singular_values_: Along each axis.
        mean_, n_components_, n_samples_: What was fitted.
    """

    def __init__(
        self, n_components: int | float | None = None, whiten: bool = False, ddof: int = 1
    ) -> None:
        self.n_components = n_components
        self.whiten = whiten
        self.ddof = ddof

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        data = as_blocks(X)
        self._check_rows(data.count)
        self._learn(*principal_axes(data, self._wanted(data.count, data.width)))
        vars(self).pop("running_", None)
        self._remember_columns(X, data.width)
        return self

    def partial_fit(self, X: ArrayLike, y: object = None) -> Self:
        """Add a batch. The result is that of `fit` on all batches so far, whatever their sizes."""
        started = hasattr(self, "running_")
        if hasattr(self, "components_") and not started:
            raise InputError(
                "fit keeps nothing to add to. Use partial_fit from the first batch on."
            )
        data = self._like_training(X) if started else as_blocks(X)
        wanted = self._wanted(data.width, data.width)
        about = data.moments()
        factor = centred_factor(data, about)
        if started:
            origin, shift, *earlier = self.running_
            before = Moments(self.n_samples_, origin, shift, about.squares)
            weight = np.sqrt(before.count * about.count / (before.count + about.count))
            factor = triangular([np.vstack([*earlier, weight * before.gap_to(about), factor])])
            about = before.merge(about)
        self._learn(about, from_factor(factor, min(wanted, about.count)))
        self.running_: np.ndarray = np.vstack([about.origin, about.shift, factor])
        if not started:
            self._remember_columns(X, data.width)
        return self

    @by_rows
    def transform(self, X: ArrayLike) -> np.ndarray:
        data, directions = self._like_training(X), self.components_
        if self.whiten:
            spreads = np.sqrt(self.explained_variance_)
            directions = directions / np.where(spreads > 0, spreads, np.inf)[:, None]
        return data.project(self.mean_, directions, float_type(X))

    def fit_transform(self, X: ArrayLike, y: object = None) -> np.ndarray:
        return self.fit(X).transform(X)

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        self._check_fitted()
        if dask_input.is_dask(X):
            return dask_input.lazily(self._portable().inverse_transform, X)
        scores = as_blocks(X)
        if scores.width != self.n_components_:
            raise InputError(
                f"X has {scores.width} columns. Give one for each of {self.n_components_}"
                " components."
            )
        axes = (
            self.components_ * np.sqrt(self.explained_variance_)[:, None]
            if self.whiten
            else self.components_
        )
        rows = scores.project(np.zeros(scores.width), axes.T, float_type(X))
        rows += self.mean_
        return rows

    def truncated(self, n_components: int | float | None) -> Self:
        """A copy that keeps only the leading components."""
        self._check_fitted()
        fewer = copy.copy(self).set_params(n_components=n_components)
        wanted = fewer._wanted(self.n_samples_, self.n_features_in_)
        fewer.n_components_ = min(
            self.n_components_, count_for(wanted, self.explained_variance_ratio_, 1)
        )
        for name in (
            "components_",
            "explained_variance_",
            "explained_variance_ratio_",
            "singular_values_",
        ):
            setattr(fewer, name, getattr(self, name)[: fewer.n_components_])
        return fewer

    def _check_rows(self, count: int) -> None:
        least = max(2, 1 + whole_number(self.ddof, "ddof", least=0))
        if count < least:
            raise InputError(
                f"PCA needs {least} rows or more, and X has {count} (n_samples={count})."
            )

    def _wanted(self, count: int, width: int) -> Wanted:
        asked, most = self.n_components, min(count, width)
        if asked is None:
            return most
        if isinstance(asked, numbers.Real) and not isinstance(asked, numbers.Integral):
            if not 0 < float(asked) < 1:
                raise InputError(
                    f"The share of the variance is {asked}. Give one between 0 and 1, or a whole"
                    " number of components."
                )
            return float(asked)
        if whole_number(asked, "n_components") > most:
            raise InputError(
                f"{asked} components were asked for, but the data has only {most}: the lesser of "
                f"its rows and its {width} columns. Ask for {most} or fewer."
            )
        return int(asked)

    def _learn(self, about: Moments, found: Spectrum) -> None:
        self.mean_, self.n_samples_, self.n_components_ = about.mean, about.count, len(found.axes)
        self.components_ = with_fixed_signs(found.axes)
        self.singular_values_ = np.sqrt(found.squares)
        self.explained_variance_ = found.squares / max(1, about.count - self.ddof)
        self.explained_variance_ratio_ = found.squares / (found.total or 1)
