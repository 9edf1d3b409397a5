"""The two methods of `covey regress`, each fitted and with its errors on rows left out in turn."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from covey.base.settings import finite_number, whole_number
from covey.commands.regress.equation import Equation
from covey.model.drivers import Driver, by_swapping
from covey.model.scores import Errors
from covey.neighbors.weighted import MOST_LEFT_OUT, WeightedNeighborsRegressor
from covey.neighbors.weighting import STEPS
from covey.prepare.examples import Examples
from covey.prepare.preparation import Preparation
from covey.prepare.prepared import Prepared
from covey.prepare.roles import least_stds, weight_groups
from covey.regress.penalty import Penalties, sample_powers, sample_size
from covey.regress.polynomial import PolynomialRegression
from covey.runtime.errors import ConvergenceWarning

EQUATION, NEIGHBOURS = "equation", "neighbors"
NAMES = {EQUATION: "an equation", NEIGHBOURS: "weighted neighbours"}
_QUICK_NEIGHBOURS, _QUICK_STEPS = 24, 10


@dataclass(frozen=True)
class Settings:
    """Those of an equation. Without an `alpha`, there is a ridge only if one is needed."""

    degree: int | str
    alpha: float | str | None
    solver: str
    seed: int

    @property
    def searches(self) -> bool:
        return "auto" in (self.degree, self.alpha)


@dataclass(frozen=True)
class Fit:
    """`prepared` has the rows that `estimator` was fitted on."""

    method: str
    estimator: Any
    prepared: Prepared
    errors: Errors
    equation: Equation | None = None

    def drivers(self) -> list[Driver]:
        if self.equation:
            return self.equation.drivers()
        estimator, X = self.estimator, self.prepared.matrix
        spreads = np.where(self.errors.stds > 0, self.errors.stds, 1)
        return by_swapping(
            lambda rows, places: estimator.estimates(rows, places) / spreads,
            X,
            X,
            self.prepared.preparation.sources,
        )


def fit_equation(
    preparation: Preparation, examples: Examples, settings: Settings, validation: Examples | None
) -> Fit:
    """`validation` takes the place of cross-validation in choosing what is `"auto"`."""
    prepared, degree, alpha = (
        Prepared.of(preparation, examples.columns),
        settings.degree,
        settings.alpha,
    )
    X, targets, search = prepared.matrix, examples.Y, None
    sample = X[examples.sampled(sample_size(X.shape[1]))]
    least_std = least_stds(preparation, sample)

    def made(degree: Any, alpha: Any) -> PolynomialRegression:
        return PolynomialRegression(
            degree, alpha, solver=settings.solver, random_state=settings.seed
        )

    with warnings.catch_warnings(record=True, action="always") as caught:
        if degree == "auto" or (alpha == "auto" and validation):
            held = (preparation.matrix(validation.columns), validation.y) if validation else None
            search = made(degree, alpha or 0).fit(prepared.X, targets, held, least_std=least_std)
            # A curve that validates best without a ridge needs none.
            degree = search.degree_
            alpha = None if alpha is None and degree == 1 else search.alpha_
        powers = sample_powers(sample, whole_number(degree, "degree"), least_std)
        places = examples.sampled(sample_size(len(powers)))
        penalties = Penalties.of(X[places], examples.y[places], powers, least_std, len(X))
        if alpha is None or alpha == "auto":
            alpha = penalties.best() if alpha else penalties.needed()
        alpha = finite_number(alpha, "alpha")
        del caught[:]
        fit = made(degree, alpha).fit(prepared.X, targets, least_std=least_std)
    said = [str(w.message) for w in caught if issubclass(w.category, ConvergenceWarning)]
    errors = Errors.of(
        examples.y, fit.predict(X), lambda residuals: penalties.left_out(residuals, alpha)
    )
    equation = Equation.of(fit, search, preparation, X[places], errors.stds, said)
    return Fit(EQUATION, fit, prepared, errors, equation)


def fit_neighbours(
    preparation: Preparation, examples: Examples, device: str, quick: bool = False
) -> Fit:
    prepared = Prepared.of(preparation, examples.columns)
    groups = weight_groups(preparation)
    k, steps = (_QUICK_NEIGHBOURS, _QUICK_STEPS) if quick else ("auto", STEPS)
    fit = WeightedNeighborsRegressor(k, "manhattan", groups, steps, device)
    fit.fit(prepared.matrix, examples.y)
    places = examples.sampled(MOST_LEFT_OUT)
    answers = fit.left_out(prepared.matrix[places], examples.y[places], places)
    errors = Errors.of(
        examples.y, answers, lambda residuals: residuals * np.sqrt(fit.optimism_), places
    )
    return Fit(NEIGHBOURS, fit, prepared, errors)
