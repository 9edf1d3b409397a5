"""An equation in a file's own names and units, and its error."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from covey.base.validation import as_blocks
from covey.commands.regress import COEFFICIENTS, PREDICTIONS
from covey.commands.regress.equation import equation
from covey.commands.result import Reported
from covey.commands.tables import rows_writer
from covey.model.model import Model
from covey.model.saving import model_writer
from covey.prepare.dataset import Dataset
from covey.regress.polynomial import PolynomialRegression
from covey.runtime.wording import counted, number
from covey.store.earlier import MODEL_FILE
from covey.store.result_tables import table_writer
from covey.store.results import Writer


@dataclass(frozen=True)
class Score:
    """A target's error on rows that played no part in fitting or choosing."""

    target: str
    rmse: float
    r2: float


@dataclass(frozen=True)
class Regression(Reported):
    """`X` and `Y` are the rows that were fitted on. `trial` chose any degree or penalty."""

    data: Dataset
    model: Model
    trial: PolynomialRegression
    X: np.ndarray
    Y: np.ndarray
    rows: np.ndarray
    answers: pl.DataFrame
    scores: list[Score]
    tested_on: str
    warnings: list[str]

    def coefficients(self) -> pl.DataFrame:
        fit = self.model.estimator
        terms = ["1", *fit.term_names(self.model.preparation.feature_names)]
        values, errors = (
            np.c_[fit.intercept_, fit.coef_],
            np.c_[fit.intercept_stderr_, fit.coef_stderr_],
        )
        columns = {"target": np.repeat(self.model.targets, len(terms)), "term": terms * len(values)}
        return pl.DataFrame(
            columns | {"coefficient": values.ravel(), "std_error": errors.ravel()}
        ).fill_nan(None)

    def equations(self) -> list[str]:
        fit, names = self.model.estimator, self.model.preparation.feature_names
        spreads = np.sqrt(as_blocks(self.Y).moments().variance())
        return [
            f"{target} = {equation(fit, t, names, spreads[t])}"
            for t, target in enumerate(self.model.targets)
        ]

    def headline(self) -> str:
        degree = self.model.estimator.degree_
        shape = (
            "A straight line"
            if degree == 1 and self.X.shape[1] == 1
            else "A linear fit"
            if degree == 1
            else f"A polynomial of degree {degree}"
        )
        if not self.scores:
            return (
                f"{shape} was fitted. There are too few rows to hold any out and measure its error."
            )
        errors = "; ".join(
            f"{s.target} by about {number(s.rmse, 3)} (R² {s.r2:.3f})" for s in self.scores
        )
        return f"{shape} misses {errors}, on {self.tested_on}."

    def remarks(self) -> list[str]:
        fit, trial = self.model.estimator, self.trial
        lines = [f"The equation is fitted on all {counted(len(self.X), 'row')}."]
        if trial.degree == "auto":
            lines.append(
                f"Degree {fit.degree_} is the simplest from 1 to {trial.degrees_[-1]} that"
                " validates as well as the best."
            )
        if trial.alpha:
            lines.append(f"The ridge penalty on the standardised terms is {fit.alpha_:g}.")
        if gappy := len(self.data) - len(self.X):
            lines.append(f"Not fitted on, for a missing value or target: {counted(gappy, 'row')}.")
        return [*lines, *self.warnings, *self.model.preparation.describe(self.data)]

    def summary(self) -> list[str]:
        return [*self.equations(), self.headline(), *self.remarks()]

    def to_dict(self) -> dict[str, Any]:
        fit = self.model.estimator
        return self.model.preparation.to_dict(self.data) | {
            "degree": fit.degree_,
            "alpha": fit.alpha_,
            "equations": self.equations(),
            "coefficients": self.coefficients().to_dicts(),
            "scores": [asdict(score) for score in self.scores],
            "incomplete_rows": len(self.data) - len(self.X),
            "warnings": self.warnings,
        }

    def writers(self) -> dict[str, Writer]:
        return {
            COEFFICIENTS: table_writer(self.coefficients()),
            PREDICTIONS: rows_writer(self.data, self.answers),
            MODEL_FILE: model_writer(self.model),
            **super().writers(),
        }
