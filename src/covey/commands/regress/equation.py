"""A fitted polynomial, written out for people."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from covey.model.drivers import Driver, ranked
from covey.prepare.preparation import Preparation
from covey.regress.polynomial import PolynomialRegression, input_scaling
from covey.regress.terms import Basis, term_names
from covey.runtime.arguments import argument
from covey.runtime.spans import strided
from covey.runtime.wording import counted, series

MOST_TERMS = 15
MOST_DIGITS = 14
COEFFICIENT_COLUMNS = {
    "target": pl.String,
    "term": pl.String,
    "coefficient": pl.Float64,
    "std_error": pl.Float64,
}
# The terms' sizes are measured on this many rows.
_MEASURED_ROWS = 4000


@dataclass(frozen=True)
class Equation:
    """A polynomial with the names of its inputs.

    Attributes:
        search: The fit that chose the degree or the penalty, if one did.
        terms: The centred values of the terms, in some of the rows.
        stds: The deviation of each target.
    """

    fit: PolynomialRegression
    search: PolynomialRegression | None
    preparation: Preparation
    terms: np.ndarray
    stds: np.ndarray
    unconverged: list[str]

    @classmethod
    def of(
        cls,
        fit: PolynomialRegression,
        search: PolynomialRegression | None,
        preparation: Preparation,
        sample: np.ndarray,
        stds: np.ndarray,
        unconverged: list[str],
    ) -> "Equation":
        basis = Basis(np.pad(fit.powers_, ((1, 0), (0, 0))), *input_scaling(fit))
        terms = basis.values(sample[strided(len(sample), _MEASURED_ROWS)])[0][:, 1:]
        return cls(fit, search, preparation, terms - terms.mean(axis=0), stds, unconverged)

    @cached_property
    def references(self) -> dict[str, str]:
        """The value of each category that has no term. Its last one is implied by the others."""
        names, dropped = self.preparation.feature_names, set(self.fit.dropped_)
        return {
            source: names[last].removeprefix(f"{source}=")
            for source, last in self._last_values.items()
            if last in dropped
        }

    def coefficients(self, targets: list[str]) -> pl.DataFrame:
        """Without the terms that were left out."""
        fit = self.fit
        kept = fit.supported_ | fit.coef_.any(axis=0)
        terms = ["intercept", *term_names(fit.powers_[kept], self.preparation.feature_names)]
        columns = (
            [target for target in targets for _ in terms],
            terms * len(targets),
            np.c_[fit.intercept_, fit.coef_[:, kept]].ravel(),
            np.c_[fit.intercept_stderr_, fit.coef_stderr_[:, kept]].ravel(),
        )
        return pl.DataFrame(columns, COEFFICIENT_COLUMNS, orient="col").fill_nan(None)

    def written(self, target: int) -> str:
        """A long equation is cut to its largest terms."""
        sizes = abs(self.fit.basis_coef_[1:, target]) * self.terms.std(axis=0)
        names = self.preparation.feature_names
        return _written(self.fit, target, names, self.stds[target], sizes)

    def drivers(self) -> list[Driver]:
        """By the variance of the sum of the terms that each column has a part in."""
        slopes = self.fit.basis_coef_[1:] / np.where(self.stds > 0, self.stds, 1)
        sources, effects = np.array(self.preparation.sources), {}
        for name in dict.fromkeys(self.preparation.sources):
            own = self.fit.powers_[:, sources == name].any(axis=1)
            effects[name] = float(np.square(self.terms[:, own] @ slopes[own]).sum())
        return ranked(effects)

    def remarks(self) -> list[str]:
        fit, search, lines = self.fit, self.search, []
        if search and search.degree == "auto":
            lines.append(
                f"Degree {fit.degree_} is the simplest from 1 to {search.degrees_[-1]} that"
                " validates as well as the best."
            )
        if fit.alpha_:
            lines.append(
                f"A ridge penalty of {fit.alpha_:.3g} on the standardised terms draws the"
                f" coefficients towards 0 ({argument('alpha', 0)} overrules)."
            )
            if self._last_values:
                lines.append("Each value of a category is measured from the mean of its values.")
        if references := [f"{source}={value}" for source, value in self.references.items()]:
            lines.append(
                "The other values of a category are measured from its reference, which has no"
                f" term: {series(references)}."
            )
        return lines

    def warnings(self) -> list[str]:
        fit, names, lines = self.fit, self.preparation.feature_names, list(self.unconverged)
        references = set(self._last_values.values())
        if dropped := [names[j] for j in fit.dropped_ if j not in references]:
            lines.append(f"Left out, as they are constant or depend on others: {series(dropped)}.")
        if tied := [names[j] for j in fit.dependent_]:
            lines.append(
                f"These depend on one another, and share one effect between them: {series(tied)}."
            )
        return lines

    @cached_property
    def _last_values(self) -> dict[str, int]:
        """The last feature of each column that is one-hot encoded."""
        pairs = zip(self.preparation.sources, self.preparation.feature_names, strict=True)
        return {
            source: j for j, (source, name) in enumerate(pairs) if name.startswith(f"{source}=")
        }


def _written(
    fit: PolynomialRegression, target: int, names: list[str], std: float, sizes: np.ndarray
) -> str:
    """With enough digits to give the fitted values, against the target's deviation.

    If raw powers cancel too much for that, it is written about the middle of each input.
    """
    values, powers = (
        np.r_[fit.intercept_[target], fit.coef_[target]],
        np.pad(fit.powers_, ((1, 0), (0, 0))),
    )
    with np.errstate(all="ignore"):
        largest = np.prod(np.maximum(abs(fit.low_), abs(fit.high_)) ** powers, axis=1)
        digits = int(np.fmin(99, 4 + np.log10(np.maximum(10, abs(values) @ largest / (std or 1)))))
    if digits > MOST_DIGITS:
        centre, scale = input_scaling(fit)
        values, digits = fit.basis_coef_[:, target] * np.prod(scale**powers, axis=1), 8
        names = [
            f"({name} {_signed(-middle, 17)})" for name, middle in zip(names, centre, strict=True)
        ]
    terms = ["", *(f" × {term}" for term in term_names(fit.powers_, names))]
    present = np.flatnonzero(values)
    largest_first = present[np.argsort(-np.r_[np.inf, sizes][present], kind="stable")]
    parts = [_signed(values[j], digits) + terms[j] for j in np.sort(largest_first[:MOST_TERMS])]
    if rest := len(present) - len(parts):
        parts.append(f"… and {counted(rest, 'smaller term')}")
    return re.sub(r"^\+ |(?<=^-) ", "", " ".join(parts)) or "0"


def _signed(value: float, digits: int) -> str:
    return f"{'-' if value < 0 else '+'} {abs(value):.{digits}g}"
