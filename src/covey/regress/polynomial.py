"""`PolynomialRegression`: fitted on inputs brought to about -1 to 1, and reported in raw powers."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from covey.base.conversion import as_one_column, is_sparse
from covey.base.estimator import by_rows
from covey.base.rounding import Rounding
from covey.base.settings import as_seed, finite_number, whole_number
from covey.base.state import Saved
from covey.base.targets import is_single, required
from covey.base.validation import as_blocks
from covey.engine.blocks.local import Block, Blocks
from covey.engine.linalg.factors import triangular
from covey.regress import search
from covey.regress.features import checked_exponents
from covey.regress.linear import LEAST_NORM, LeastSquares, warn_of_dependence
from covey.regress.problem import Problem, own_columns, target_moments
from covey.regress.terms import Basis, exponents, term_names
from covey.runtime import limits, spill
from covey.runtime.errors import InputError
from covey.runtime.spans import cached_spans, strided

ALPHAS = 0.0, *(10.0**power for power in range(-6, 4))
# `degree="auto"` tries no degree with more terms than this, or than half the training rows.
MOST_TRIED_TERMS = 700


class PolynomialRegression(LeastSquares):
    """A polynomial in one input or several, which may be years or timestamps.

    Args:
        degree: A number, or `"auto"` for the simplest up to `max_degree` that validates as well
            as the best.
        alpha: The ridge penalty on the standardised terms, or `"auto"`.
        solver, learning_rate, max_iter, random_state: As for `LinearRegression`.

    Attributes:
        degree_, alpha_: What was used.
        intercept_, coef_: In rising powers of the raw input, with their standard errors in
            `intercept_stderr_` and `coef_stderr_`.
        powers_: For each of `coef_`, the power of each input.
        supported_: For each of `coef_`, whether the rows could support its term. If not, it is 0.
        dropped_: The inputs that are constant or depend on earlier ones, and so have no term.
        dependent_: The inputs of a linear fit that agree but for rounding. Each has its own
            rounding, so all are kept, and they share the coefficients with the least norm.
        degrees_, training_losses_, validation_losses_: After a search, the mean squared errors.
    """

    _saved = (
        "low_",
        "high_",
        "degree_",
        "alpha_",
        "degrees_",
        "training_losses_",
        "validation_losses_",
        "powers_",
        "basis_coef_",
        "dropped_",
        "supported_",
        Saved("dependent_", []),
    )

    def __init__(
        self,
        degree: int | str = "auto",
        alpha: float | str = 0,
        max_degree: int = 9,
        solver: str = "direct",
        learning_rate: float | None = None,
        max_iter: int = 50_000,
        random_state: Any = 0,
    ) -> None:
        self.degree = degree
        self.alpha = alpha
        self.max_degree = max_degree
        self.solver = solver
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        validation: tuple[ArrayLike, ArrayLike] | None = None,
        *,
        least_std: ArrayLike | None = None,
    ) -> Self:
        """`"auto"` goes by the rows and targets in `validation`, or else by cross-validation.

        `least_std` is for one-hot columns. The ridge then takes each input to have at least this
        deviation, and keeps terms that depend on others, so that no category's value is special.
        An input with under half that deviation is in no product.
        """
        data = as_blocks(_as_matrix(X), targets=required(y))
        for stale in "degrees_", "training_losses_", "validation_losses_":
            vars(self).pop(stale, None)
        lows, highs = zip(*data.map(_range), strict=True)
        self.low_, self.high_ = np.min(lows, axis=0), np.max(highs, axis=0)
        self._remember_columns(X, data.width)
        about = data.moments()
        rounding = Rounding(data, about.mean, about.variance())
        least = np.zeros(data.width) + (0 if least_std is None else np.asarray(least_std))
        powers, offset = self._candidates(data, rounding, least), target_moments(data).mean
        factors = search.penalty_factors(powers, about.variance(), least)
        if "auto" in (self.degree, self.alpha):
            whole = self._search(powers, data, rounding, offset, validation, factors)
        else:
            whole = search.whole_factor(self._basis(powers), data, offset)
            self.degree_, self.alpha_ = int(self.degree), finite_number(self.alpha, "alpha")
        powers, single = powers[powers.sum(axis=1) <= self.degree_], is_single(y)
        terms, rounded = search.supported(whole, powers, rounding, input_scaling(self)[1])
        if self.alpha_ and least_std is not None:
            terms = search.varying(whole, powers, rounding)
        shared = (
            [term for term in rounded if not rounding.constant[term - 1]] if self._plain else []
        )
        self.dropped_ = [j for j in range(data.width) if 1 + j not in (*terms, *shared)]
        self.powers_, self.dependent_ = powers[1:], list[int]()
        self.supported_ = np.isin(np.arange(1, len(powers)), [*terms, *shared])
        if shared:
            self._fit_least_norm(data, single)
        else:
            self._fit_terms(powers, terms, data, whole, single, factors)
        for inputs, remedy in (self.dropped_, "They were left out"), (self.dependent_, LEAST_NORM):
            if inputs:
                names = self._input_names()
                warn_of_dependence([names[j] for j in inputs], remedy)
        return self

    @by_rows
    def predict(self, X: ArrayLike) -> np.ndarray:
        """The polynomial's values, which raw powers would give less well."""
        rows = self._rows(X)
        basis = self._basis(np.pad(self.powers_, ((1, 0), (0, 0))))
        # `einsum` sums a row in one order wherever it lies, which BLAS does not.
        parts = (
            np.einsum("ij,j...->i...", basis.values(rows[span])[0], self.basis_coef_)
            for span in cached_spans(len(rows), 64)
        )
        return spill.joined(parts, len(rows))

    def term_names(self, input_features: Sequence[str] | None = None) -> list[str]:
        """A name for each of `coef_`, such as `weight^2 year`."""
        return term_names(self.powers_, self._input_names(input_features))

    @classmethod
    def _upgraded(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        """Formats 1 and 2 show a term that was left out only by its coefficients of 0."""
        state = super()._upgraded(state, version)
        if "basis_coef_" not in state:
            return state
        slopes = state["basis_coef_"][1:]
        return {"supported_": slopes.reshape(len(slopes), -1).any(axis=1)} | state

    @property
    def _plain(self) -> bool:
        return self.degree_ == 1 and not self.alpha_ and self.solver == "direct"

    def _rows(self, X: Any) -> np.ndarray:
        self._check_fitted()
        return self._like_training(_as_matrix(X) if self.n_features_in_ == 1 else X).rows.values

    def _basis(self, powers: np.ndarray) -> Basis:
        return Basis(powers, *input_scaling(self))

    def _candidates(self, data: Blocks, rounding: Rounding, least_std: np.ndarray) -> np.ndarray:
        """An input with n distinct values has no powers above n - 1."""
        auto = self.degree == "auto"
        degree = (
            whole_number(self.max_degree, "max_degree")
            if auto
            else whole_number(self.degree, "degree")
        )
        seen = zip(*data.map(partial(_distinct, degree + 1)), strict=True)
        caps = [min(degree, len(np.unique(np.concatenate(values))) - 1) for values in seen]
        for j in np.flatnonzero(rounding.constant & (rounding.variance > 0)):
            caps[j] = 0
        if sum(caps) < (needed := 1 if auto else degree):
            raise InputError(
                f"Degree {needed} needs {needed + 1} distinct values of x, and there are only "
                f"{sum(caps) + 1} (n_samples={data.count}). Lower the degree, or give more rows."
            )
        caps = [max(1, cap) for cap in caps]
        most = MOST_TRIED_TERMS if auto else None
        return candidate_powers(caps, degree, rounding.variance, least_std, most)

    def _search(
        self,
        powers: np.ndarray,
        data: Blocks,
        rounding: Rounding,
        offset: np.ndarray,
        validation: Any,
        factors: np.ndarray,
    ) -> np.ndarray:
        """Set the degree, the penalty and their curves. Returns the factor of all the rows."""
        basis, rng = self._basis(powers), np.random.default_rng(as_seed(self.random_state))
        others = data
        if validation is not None:
            others = self._like_training(_as_matrix(validation[0]), targets=required(validation[1]))
            if others.target_count != data.target_count:
                raise InputError(
                    f"The validation rows have {others.target_count} targets, and y has"
                    f" {data.target_count}. Make them agree."
                )
        held, sizes = search.fold_factors(basis, others, offset, rng)
        if validation is None:
            whole, trained_on = triangular(held), data.count - sizes[0]
            trained = [triangular(held[:fold] + held[fold + 1 :]) for fold in range(len(held))]
        else:
            whole, trained_on = search.whole_factor(basis, data, offset), data.count
            trained = [whole] * len(held)
        terms = search.supported(whole, powers, rounding, input_scaling(self)[1])[0]
        columns, term_degrees = (
            np.r_[terms, len(powers) : whole.shape[1]],
            powers[terms].sum(axis=1),
        )
        degrees = (
            [int(self.degree)]
            if self.degree != "auto"
            else [
                degree
                for degree in np.unique(term_degrees)[1:].tolist()
                if degree == 1 or (term_degrees <= degree).sum() <= trained_on / 2
            ]
        )
        alphas = ALPHAS if self.alpha == "auto" else [finite_number(self.alpha, "alpha")]
        folds = [
            (a[:, columns], b[:, columns], size)
            for a, b, size in zip(trained, held, sizes, strict=True)
        ]
        choice = search.choose(
            term_degrees, degrees, alphas, whole[:, columns], data.count, folds, factors[terms]
        )
        self.degree_, self.alpha_, self.degrees_ = choice.degree, choice.alpha, choice.degrees
        self.training_losses_, self.validation_losses_ = choice.training, choice.validation
        return whole

    def _fit_terms(
        self,
        powers: np.ndarray,
        terms: np.ndarray,
        data: Blocks,
        whole: np.ndarray,
        single: bool,
        factors: np.ndarray,
    ) -> None:
        basis = self._basis(powers)

        def columns(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            high, low = basis.values(values)
            return high.take(terms[1:], axis=1), low.take(terms[1:], axis=1)

        penalties = self.alpha_ * search.term_variances(whole, data.count)[terms[1:]]
        penalties *= factors[terms[1:]]
        known = np.hstack([whole[:, terms], whole[:, -data.target_count :]])
        fit = self._solve(Problem(data, columns, len(terms) - 1, True, known), penalties)
        coefficients = np.zeros((len(powers), data.target_count), fit.coefficients.dtype)
        root = np.zeros((len(powers), fit.root.shape[1]))
        coefficients[terms], root[terms] = fit.coefficients, fit.root
        try:
            with np.errstate(over="raise"):
                raw, root = basis.in_raw_powers(coefficients), basis.in_raw_powers(root)
                self._keep(raw, fit.standard_errors(root), single)
        except (OverflowError, FloatingPointError):
            raise InputError(
                f"The coefficients of powers up to {self.degree_} of these values overflow. Rescale"
                " the columns, so that their values are nearer to 1."
            ) from None
        self.basis_coef_ = coefficients.astype(np.float64)[:, 0 if single else slice(None)]

    def _fit_least_norm(self, data: Blocks, single: bool) -> None:
        """As `LinearRegression` would, without the inputs that were dropped."""
        used = ~np.isin(np.arange(data.width), self.dropped_)
        problem = Problem(data, lambda values: own_columns(values * used), data.width, True)
        fit = self._solve(problem, np.zeros(data.width))
        self._keep(fit.coefficients, fit.standard_errors(), single)
        centre, scale = input_scaling(self)
        self.basis_coef_ = np.concatenate(
            [[self.intercept_ + self.coef_ @ centre], (self.coef_ / scale).T]
        )
        self.dependent_ = [j for j in fit.dependent if used[j]]


def extrapolates(fit: PolynomialRegression, X: ArrayLike) -> np.ndarray:
    """Which rows have an input outside the range that was fitted on."""
    return spill.mapped(lambda some: ((some < fit.low_) | (some > fit.high_)).any(1), fit._rows(X))


def input_scaling(fit: PolynomialRegression) -> tuple[np.ndarray, np.ndarray]:
    """`basis_coef_` is in powers of `(x - centre) * scale`, for these two."""
    return range_scaling(fit.low_, fit.high_)


def candidate_powers(
    caps: list[int],
    degree: int,
    variances: np.ndarray,
    least_std: np.ndarray,
    most: int | None = None,
) -> np.ndarray:
    """The constant, the inputs, and their products, up to the last degree within `most` terms.

    An input with under half its `least_std`, such as a rare value's flag, is in no product.
    """
    linear = checked_exponents(caps, 1, limits.MOST_TERMS)
    multiplied = np.flatnonzero(variances >= np.square(least_std / 2))
    if degree == 1 or not len(multiplied):
        return linear
    own, alone = [caps[j] for j in multiplied], len(caps) - len(multiplied)
    if most is None:
        found = checked_exponents(own, degree, limits.MOST_TERMS)
    else:
        found = exponents(own, min(degree, limits.MOST_DEGREE), most - alone)
    products = np.zeros((max(0, len(found) - 1 - len(own)), len(caps)), linear.dtype)
    products[:, multiplied] = found[len(found) - len(products) :]
    return np.vstack([linear, products])


def range_scaling(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A centre, and a power of two, that bring each input to about -1 to 1."""
    exponent = np.frexp((high - low) / 2)[1].clip(min=-1023)
    return (low + high) / 2, np.ldexp(1.0, -exponent)


def _as_matrix(X: Any) -> Any:
    """A single input may come as a plain list of numbers."""
    if hasattr(X, "columns") or is_sparse(X) or not is_single(X):
        return X
    return as_one_column(X)


def _range(block: Block) -> np.ndarray:
    columns = block.rows.values.T
    return np.array([[of(column) for column in columns] for of in (np.min, np.max)], np.float64)


def _distinct(enough: int, block: Block) -> list[np.ndarray]:
    """Up to `enough` different values of each column."""
    found = [np.unique(column[strided(len(block), 1000)]) for column in block.rows.values.T]
    return [
        (some if len(some) >= enough else np.unique(column))[:enough]
        for some, column in zip(found, block.rows.values.T, strict=True)
    ]
