"""Principal components (Pearson 1901): the axes along which the rows vary most."""

import copy
import numbers
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from covey.base.conversion import ordered_like
from covey.base.estimator import by_rows, float_type, row_by_row
from covey.base.rounding import Rounding, Survey
from covey.base.settings import whole_number
from covey.base.state import Saved
from covey.base.transformer import Transformer
from covey.base.validation import as_blocks
from covey.engine.linalg.factors import triangular
from covey.engine.linalg.merging import Moments
from covey.reduce.evidence import likeliest_count
from covey.reduce.spectrum import (
    Spectrum,
    Wanted,
    centred_factor,
    count_for,
    from_factor,
    principal_axes,
    with_fixed_signs,
)
from covey.runtime import spill
from covey.runtime.errors import InputError


class PCA(Transformer):
    """Each variance is within 1e-6 of its own true value, or 1e-4 for float32 rows.

    Args:
        n_components: A count, a share of the variance to exceed such as 0.95, `"mle"` for the
            likeliest count (Minka 2000), or None for all.
        whiten: Whether `transform` gives each component the variance 1. One that is empty, or
            holds only the columns' rounding, stays 0.
        ddof: Variances divide by the number of rows less this.
        copy, svd_solver, tol, iterated_power, n_oversamples, power_iteration_normalizer,
            random_state: As in scikit-learn. They change nothing, as the answer is exact.

    Attributes:
        components_: The axes as unit rows. The largest entry of each is positive.
        explained_variance_, explained_variance_ratio_, singular_values_: Along each axis.
        mean_, n_components_, n_samples_: What was fitted.
    """

    _saved = (
        "mean_",
        "n_samples_",
        "n_components_",
        "components_",
        "singular_values_",
        "explained_variance_",
        "explained_variance_ratio_",
        "running_",
        Saved("survey", None, "_survey"),
        Saved("total_variance", attribute="_total_variance"),
        Saved("only_rounding", [], "_only_rounding"),
    )
    _only_rounding: list[int]
    _survey: np.ndarray | None

    def __init__(
        self,
        n_components: int | float | str | None = None,
        whiten: bool = False,
        ddof: int = 1,
        *,
        copy: bool = True,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.whiten = whiten
        self.ddof = ddof
        self.copy, self.svd_solver, self.tol, self.random_state = (
            copy,
            svd_solver,
            tol,
            random_state,
        )
        self.iterated_power, self.n_oversamples = iterated_power, n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Find the components. `y` is ignored."""
        data = as_blocks(X, late=True)
        self._check_rows(data.count)
        wanted = self._wanted(data.count, data.width)
        about, found = principal_axes(data, wanted)
        squares = about.squares if about.squares.ndim == 1 else np.diag(about.squares)
        rounding = Rounding(data, about.mean, squares / about.count)
        if _disturbed(found, about, rounding):
            found = from_factor(centred_factor(data, about) * ~rounding.constant, wanted)
        self._learn(about, found, rounding)
        vars(self).pop("running_", None)
        self._survey = None
        self._remember_columns(X, data.width)
        return self

    def partial_fit(self, X: ArrayLike, y: object = None) -> Self:
        """Add a batch. The result is that of `fit` on all batches so far, whatever their sizes."""
        started = hasattr(self, "components_")
        if started and not hasattr(self, "running_"):
            if self.n_components_ < min(self.n_samples_, self.n_features_in_):
                raise InputError(
                    "fit kept too few components to add to. Use partial_fit from the first batch."
                )
            axes = self.singular_values_[:, None] * self.components_
            self.running_: np.ndarray = np.vstack([self.mean_, 0 * self.mean_, axes])
        data = self._like_training(X) if started else as_blocks(X)
        wanted = self._wanted(data.width, data.width)
        about = data.moments()
        factor, seen = centred_factor(data, about), None
        if started:
            origin, shift, *earlier = self.running_
            before = Moments(self.n_samples_, origin, shift, about.squares)
            weight = np.sqrt(before.count * about.count / (before.count + about.count))
            factor = triangular([np.vstack([*earlier, weight * before.gap_to(about), factor])])
            about = before.merge(about)
            if self._survey is None:
                seen = Survey.unseen(self.mean_, np.square(earlier).sum(axis=0))
            else:
                seen = Survey(self._survey)
        wanted, variance = min(wanted, about.count), np.square(factor).sum(axis=0) / about.count
        rounding = Rounding(data, about.mean, variance, seen)
        self._learn(about, from_factor(factor * ~rounding.constant, wanted), rounding)
        self._survey = rounding.survey(np.ones(data.width, bool)).facts
        self.running_ = np.vstack([about.origin, about.shift, factor])
        if not started:
            self._remember_columns(X, data.width)
        return self

    @by_rows
    def _transform(self, X: ArrayLike) -> np.ndarray:
        data, directions = self._like_training(X, late=True), self.components_
        if not len(directions):
            return np.empty((data.count, 0), float_type(X))
        if self.whiten:
            stds = np.sqrt(self.explained_variance_)
            stds[[i for i in self._only_rounding if i < len(stds)]] = 0
            directions = directions / np.where(stds > 0, stds, np.inf)[:, None]
        return data.project(self.mean_, directions, float_type(X))

    def _names_out(self, names: list[str]) -> list[str]:
        return self._numbered(self.n_components_)

    @property
    def noise_variance_(self) -> float:
        """The mean variance of the components that were not kept."""
        self._check_fitted()
        left = min(self.n_samples_, self.n_features_in_) - self.n_components_
        if not self.n_components_:
            return self._total_variance / left
        share = self.explained_variance_ratio_.sum()
        return (
            float(max(0, 1 / share - 1) * self.explained_variance_.sum() / left)
            if left and share
            else 0.0
        )

    def get_covariance(self) -> np.ndarray:
        """That of probabilistic PCA (Tipping and Bishop 1999): the components, and even noise."""
        noise = self.noise_variance_
        above = np.maximum(self.explained_variance_ - noise, 0)
        return self.components_.T * above @ self.components_ + noise * np.eye(self.n_features_in_)

    def get_precision(self) -> np.ndarray:
        """The inverse of `get_covariance`."""
        return np.linalg.inv(self.get_covariance())

    @by_rows
    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Each row's log-likelihood, under a Gaussian with that covariance."""
        data, noise = self._like_training(X), self.noise_variance_
        variances, rest = (
            np.maximum(self.explained_variance_, noise),
            data.width - self.n_components_,
        )
        if not variances.all() or (rest and not noise):
            return np.full(data.count, -np.inf)

        def score(rows: np.ndarray) -> np.ndarray:
            along = (centred := rows - self.mean_) @ self.components_.T
            total = np.square(along) @ (1 / variances) + np.log(2 * np.pi * variances).sum()
            if rest:
                apart = np.square(centred - along @ self.components_).sum(axis=1)
                total += apart / noise + rest * np.log(2 * np.pi * noise)
            return -total / 2

        return spill.mapped(score, data.rows.values)

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """The rows that have these scores, and nothing along the other components."""
        self._check_fitted()
        X = ordered_like(X, self._numbered(self.n_components_))
        return row_by_row(self._portable()._with_scores, X)

    def _with_scores(self, X: ArrayLike) -> np.ndarray:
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

    def truncated(self, n_components: int | float | None, *, whiten: bool | None = None) -> Self:
        """A copy that keeps only the leading components. `whiten` changes that setting in it."""
        self._check_fitted()
        fewer = copy.copy(self).set_params(n_components=n_components)
        fewer.whiten = self.whiten if whiten is None else whiten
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
        if asked == "mle" and count < width:
            raise InputError(
                f'n_components="mle" needs as many rows as columns, and X has {count} and {width}.'
                " Give a count, or a share of the variance."
            )
        if asked is None or asked == "mle":
            return most
        if isinstance(asked, numbers.Real) and not isinstance(asked, numbers.Integral):
            if not 0 < float(asked) < 1:
                raise InputError(
                    f"The share of the variance is {asked}. Give one between 0 and 1, or a whole"
                    " number of components."
                )
            return float(asked)
        if whole_number(asked, "n_components", least=0) > most:
            raise InputError(
                f"{asked} components were asked for, but the data has only {most}: the lesser of "
                f"its rows and its {width} columns. Ask for {most} or fewer."
            )
        return max(1, int(asked))  # `_learn` drops this one, if none was asked for.

    def _learn(self, about: Moments, found: Spectrum, rounding: Rounding) -> None:
        if self.n_components == "mle":
            count = likeliest_count(found.squares, about.count)
            found = Spectrum(found.squares[:count], found.axes[:count], found.total)
        if self.n_components == 0:
            found = Spectrum(found.squares[:0], found.axes[:0], found.total)
        self._total_variance = found.total / max(1, about.count - self.ddof)
        self.mean_, self.n_samples_, self.n_components_ = about.mean, about.count, len(found.axes)
        self.components_ = with_fixed_signs(found.axes)
        self.singular_values_ = np.sqrt(found.squares)
        self.explained_variance_ = found.squares / max(1, about.count - self.ddof)
        self.explained_variance_ratio_ = found.squares / (found.total or 1)
        variances = np.where(found.squares > 0, found.squares / about.count, np.inf)
        noise = rounding.variance_along(found.axes, variances)
        self._only_rounding = np.flatnonzero(noise > variances).tolist()


def _disturbed(found: Spectrum, about: Moments, rounding: Rounding) -> bool:
    """Whether columns that are constant but for rounding have had any say in the components."""
    noise = rounding.variance[rounding.constant].sum() * about.count
    return bool(noise > 1e-9 * found.squares.min())
