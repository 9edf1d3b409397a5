"""`LinearRegression`: the coefficients that minimise ‖Xθ - Y‖² + α‖θ‖²."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from covey.base.estimator import Estimator, by_rows, with_n_jobs
from covey.base.scoring import r_squared
from covey.base.settings import as_seed, finite_number, one_of, whole_number
from covey.base.state import Saved
from covey.base.targets import is_single, required
from covey.base.validation import as_blocks
from covey.regress.descent import descend
from covey.regress.direct import solve
from covey.regress.positive import solve_positive
from covey.regress.problem import Fit, Problem, own_columns
from covey.runtime.errors import DependenceWarning, InputError

LEAST_NORM = "The answer with the least norm is given"


class LeastSquares(Estimator, ABC):
    """What linear and polynomial fits share: the solvers, and the shapes of their results."""

    _kind = "regressor"
    _saved: tuple[str | Saved, ...] = (
        "intercept_",
        "coef_",
        "intercept_stderr_",
        "coef_stderr_",
        "n_iter_",
        "loss_history_",
    )
    solver: str
    learning_rate: float | None
    max_iter: int
    random_state: Any

    @abstractmethod
    def predict(self, X: ArrayLike) -> np.ndarray: ...

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R²."""
        return r_squared(y, self.predict(X), sample_weight)

    @classmethod
    def _upgraded(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        """Format 1 has no `n_iter_`."""
        if version > 1 or "coef_" not in state:
            return state
        return {"n_iter_": len(state.get("loss_history_", [0]))} | state

    def _solve(self, problem: Problem, penalties: np.ndarray) -> Fit:
        vars(self).pop("loss_history_", None)
        if one_of(self.solver, "solver", ("direct", "gradient_descent")) == "direct":
            self.n_iter_ = 1
            return solve(problem, penalties)
        if self.learning_rate is not None and not finite_number(
            self.learning_rate, "learning_rate"
        ):
            raise InputError("learning_rate is 0. Give one above 0, or leave it out.")
        rate = None if self.learning_rate is None else float(self.learning_rate)
        fit = descend(
            problem,
            penalties,
            rate,
            whole_number(self.max_iter, "max_iter"),
            as_seed(self.random_state),
        )
        assert fit.losses is not None
        self.loss_history_, self.n_iter_ = fit.losses, len(fit.losses)
        return fit

    def _keep(self, coefficients: np.ndarray, errors: np.ndarray, single: bool) -> None:
        """A single target has no axis of targets."""
        values, errors = (
            a[:, 0] if single else a for a in (coefficients.astype(np.float64), errors)
        )
        self.intercept_, self.coef_ = values[0], values[1:].T
        self.intercept_stderr_, self.coef_stderr_ = errors[0], errors[1:].T


class LinearRegression(LeastSquares):
    """Least squares for one target or several, right on badly scaled columns.

    Args:
        alpha: The ridge penalty. The intercept has none.
        fit_intercept: Whether there is an intercept.
        solver: `"direct"`, or `"gradient_descent"` from a seeded random start.
        learning_rate: With one, the descent takes `max_iter` plain steps. With None, it
            standardises the columns, works out a safe rate, and stops when it has converged.
        positive: Whether no coefficient may be below 0.
        n_jobs: Caps the threads.
        copy_X, tol: As in scikit-learn. They change nothing here.

    Attributes:
        coef_, intercept_: The least-norm answer, with a warning, if the columns are dependent.
        coef_stderr_, intercept_stderr_: Standard errors. NaN after a descent, or with `positive`.
        rank_: Of the centred columns.
        loss_history_: ‖Xθ - Y‖² / 2m after each step of a descent.
    """

    _saved = ("rank_",)

    def __init__(
        self,
        alpha: float = 0,
        fit_intercept: bool = True,
        solver: str = "direct",
        learning_rate: float | None = None,
        max_iter: int = 50_000,
        random_state: Any = 0,
        *,
        positive: bool = False,
        n_jobs: int | None = None,
        copy_X: bool = True,
        tol: float = 1e-6,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.random_state = random_state
        self.positive, self.n_jobs, self.copy_X, self.tol = positive, n_jobs, copy_X, tol

    @with_n_jobs
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit one target, or a row of them for each row."""
        data = as_blocks(
            X,
            weights=sample_weight,
            targets=required(y),
            late=not self.positive and self.solver == "direct",
        )
        problem = Problem(data, own_columns, data.width, bool(self.fit_intercept))
        penalties = np.full(data.width, finite_number(self.alpha, "alpha"))
        if self.positive:
            one_of(self.solver, "With positive=True, solver", ("direct",))
            vars(self).pop("loss_history_", None)
            fit, self.n_iter_ = solve_positive(problem, penalties), 1
        else:
            fit = self._solve(problem, penalties)
        self._keep(fit.coefficients, fit.standard_errors(), is_single(y))
        self.rank_ = fit.rank
        self._remember_columns(X, data.width)
        if fit.dependent:
            names = self._input_names()
            warn_of_dependence([names[j] for j in fit.dependent], LEAST_NORM)
        return self

    @by_rows
    def predict(self, X: ArrayLike) -> np.ndarray:
        """The fitted values."""
        data = self._like_training(X, late=True)
        values = data.project(np.zeros(data.width), np.atleast_2d(self.coef_), np.float64)
        values += self.intercept_
        return values if self.coef_.ndim == 2 else values[:, 0]


def warn_of_dependence(names: Sequence[str], remedy: str) -> None:
    listed = ", ".join(names[:12])
    if len(names) > 12:
        listed += f" and {len(names) - 12:,} more"
    warnings.warn(
        f"These columns are constant, or depend on others: {listed}. {remedy}.",
        DependenceWarning,
        stacklevel=3,
    )
