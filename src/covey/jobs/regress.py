"""`covey regress`: an equation in a file's own names and units, and its error on unseen rows.

The error is measured with a fifth of the rows held out of both choosing and fitting. The equation
is then fitted again on all rows, at the degree and penalty that were chosen.
"""

import contextlib
import copy
import re
import warnings
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covey.errors import ConvergenceWarning, InputError
from covey.files.dataset import Dataset
from covey.files.matching import read_like
from covey.files.options import ReadOptions
from covey.files.reader import read, with_text_columns
from covey.files.result_tables import beside, csv_writer
from covey.files.results import Writer
from covey.files.spelling import quoted
from covey.files.table import unique_names
from covey.jobs.answers import answer_rows
from covey.jobs.model import Model
from covey.jobs.preparation import Preparation, subset
from covey.jobs.result import Reported
from covey.progress import Progress, silent
from covey.regress.polynomial import PolynomialRegression
from covey.regress.terms import term_names
from covey.report.page import Report
from covey.report.wording import counted, number, series
from covey.scoring import r_squared

HELD_OUT = 0.2
FEWEST_TO_HOLD_OUT = 10
# A text column with at most this many values, each of which repeats, is a feature by default.
FEW_VALUES = 12
PRINTED_TERMS = 15
MOST_DIGITS = 14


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
    paths: tuple[Path, ...]
    model: Model
    trial: PolynomialRegression
    X: np.ndarray
    Y: np.ndarray
    answers: pl.DataFrame
    scores: list[Score]
    tested_on: str
    warnings: list[str]

    @property
    def inputs(self) -> tuple[Path, ...]:
        return self.paths

    def coefficients(self) -> pl.DataFrame:
        fit = self.model.estimator
        terms = ["1", *fit.term_names(self.data.feature_names)]
        values, errors = (
            np.c_[fit.intercept_, fit.coef_],
            np.c_[fit.intercept_stderr_, fit.coef_stderr_],
        )
        columns = {"target": np.repeat(self.model.targets, len(terms)), "term": terms * len(values)}
        return pl.DataFrame(
            columns | {"coefficient": values.ravel(), "std_error": errors.ravel()}
        ).fill_nan(None)

    def equations(self) -> list[str]:
        """With enough digits to give the fitted values; about the middle, if that is too many."""
        fit, names = self.model.estimator, self.data.feature_names
        powers, reach = (
            np.pad(fit.powers_, ((1, 0), (0, 0))),
            np.maximum(abs(fit.low_), abs(fit.high_)),
        )
        lines = []
        for t, values in enumerate(np.c_[fit.intercept_, fit.coef_]):
            with np.errstate(all="ignore"):
                cancelling = (
                    abs(values) @ np.prod(reach**powers, axis=1) / (self.Y[:, t].std() or 1)
                )
            digits, terms = (
                int(np.fmin(99, 4 + np.log10(max(10, cancelling)))),
                term_names(powers, names),
            )
            if digits > MOST_DIGITS:
                centre, scale = fit.frame()
                values, digits = fit.basis_coef_[:, t] * np.prod(scale**powers, axis=1), 8
                terms = term_names(
                    powers,
                    [
                        f"({name} {'+' if c < 0 else '-'} {abs(c):.17g})"
                        for name, c in zip(names, centre, strict=True)
                    ],
                )
            parts = [
                f"{'-' if value < 0 else '+'} {abs(value):.{digits}g}"
                + f" × {term}" * (term != "1")
                for term, value in zip(terms, values, strict=True)
                if value
            ]
            text = re.sub(r"^\+ |(?<=^-) ", "", " ".join(parts[:PRINTED_TERMS])) or "0"
            more = f" … and {len(parts) - PRINTED_TERMS} more terms" * (len(parts) > PRINTED_TERMS)
            lines.append(f"{self.model.targets[t]} = {text}{more}")
        return lines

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
        lines = [f"The equation is fitted on all {counted(len(self.X), 'complete row')}."]
        if trial.degree == "auto":
            lines.append(
                f"Degree {fit.degree_} is the simplest from 1 to {trial.degrees_[-1]} that"
                " validates as well as the best."
            )
        if trial.alpha:
            lines.append(f"The ridge penalty on the standardised terms is {fit.alpha_:g}.")
        if gappy := len(self.data) - len(self.X):
            lines.append(f"Not fitted on, for a missing value or target: {counted(gappy, 'row')}.")
        return [*lines, *self.warnings, *self.model.preparation.describe(self.data)[:-1]]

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
            "coefficients.csv": csv_writer(self.coefficients()),
            "predictions.csv": csv_writer(beside(self.data.table, self.answers)),
            **self.model.writer(),
            **super().writers(),
        }

    def report(self) -> Report:
        from covey.jobs.regress_report import regress_report

        return regress_report(self)


def run_regress(
    source: Any,
    degree: int | str = 1,
    *,
    alpha: float | str = 0,
    solver: str = "direct",
    validate: Any = None,
    missing: str = "skip",
    seed: int = 0,
    progress: Progress = silent,
    **reading: Any,
) -> Regression:
    """Fit one `target` or several. `validate` makes any choice, or else is the test."""
    progress("Reading", 0, None)
    data = read(source, **reading)
    data = data if reading.get("columns") else with_text_columns(data, FEW_VALUES)
    preparation = Preparation.fit(data, scale=False, missing=missing)
    rows, Y = _with_targets(data, preparation)
    names, paths, other = data.feature_names, data.paths, None
    if validate is not None:
        target = data.targets.columns if data.headed else reading.get("target")
        held = read_like(
            validate, preparation.schema, ReadOptions(**reading).for_another_file(target)
        )
        other, paths = (held, *_with_targets(held, preparation)), paths + held.paths

    def fitted(
        estimator: PolynomialRegression, prepared: Preparation, places: Any, validation: Any = None
    ) -> PolynomialRegression:
        X = pl.from_numpy(
            prepared.transform(data.X[rows[places]]), unique_names(names), orient="row"
        )
        return estimator.fit(
            X,
            Y[places],
            validation and (prepared.transform(validation[0].X[validation[1]]), validation[2]),
        )

    trial, scores, tested_on = (
        PolynomialRegression(degree, alpha, solver=solver, random_state=seed),
        [],
        "",
    )
    choosing, test = "auto" in (degree, alpha), None
    progress("Fitting", 0, None)
    with warnings.catch_warnings(record=True, action="always") as caught:
        if other and not choosing:
            trial, test = (
                fitted(trial, preparation, slice(None)),
                (preparation.transform(other[0].X[other[1]]), other[2]),
            )
            tested_on = f"the {counted(len(other[1]), 'row')} of {other[0].name}"
        elif len(rows) >= FEWEST_TO_HOLD_OUT:
            out, kept = np.split(
                np.random.default_rng(seed).permutation(len(rows)), [round(HELD_OUT * len(rows))]
            )
            learnt = Preparation.fit(data, scale=False, missing=missing, rows=rows[kept])
            # Without the held-out rows, there may be too few distinct values for the degree.
            with contextlib.suppress(InputError):
                trial, test = (
                    fitted(trial, learnt, np.sort(kept), other),
                    (learnt.transform(data.X[rows[out]]), Y[out]),
                )
                tested_on = counted(len(out), "held-out row")
        if test is None:
            trial = fitted(trial, preparation, slice(None), other)
        else:
            given = trial.predict(test[0])
            scores = [
                Score(name, float(np.sqrt(np.mean((a - b) ** 2))), r_squared(a, b))
                for name, a, b in zip(data.targets.columns, test[1].T, given.T, strict=True)
            ]
        del caught[:]
        final = fitted(
            copy.copy(trial).set_params(degree=trial.degree_, alpha=trial.alpha_),
            preparation,
            slice(None),
        )
    said = [str(w.message) for w in caught if w.category is ConvergenceWarning]
    references = {f"{name}={values[-1]}" for name, values in data.categories.items()}
    if dropped := [names[j] for j in final.dropped_ if names[j] not in references]:
        said.append(f"Left out, as they are constant or depend on others: {series(dropped)}.")
    model, usable = Model(final, preparation, data.targets.columns), preparation.usable(data)
    answers = answer_rows(model, data, usable, preparation.transform(subset(data.X, usable)))
    return Regression(
        data,
        paths,
        model,
        trial,
        preparation.transform(data.X[rows]),
        Y,
        answers,
        scores,
        tested_on,
        said,
    )


def _with_targets(data: Dataset, preparation: Preparation) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have all their values and targets, and those targets."""
    if not data.targets.width:
        raise InputError(f"Name the column of {data.name} to predict with --target.")
    for column in data.targets:
        if column.dtype == pl.String:
            row = int(
                (column.is_not_null() & column.cast(pl.Float64, strict=False).is_null()).arg_max()
                or 0
            )
            raise InputError(
                f'{data.name}, {data.place(row)}, column "{column.name}": the target must be'
                f" numbers, and this is {quoted(str(column[row]))}. Fix the cell, or use covey"
                " classify for classes."
            )
    Y = data.targets.cast(pl.Float64).to_numpy()
    rows = np.flatnonzero(preparation.usable(data) & ~np.isnan(Y).any(axis=1))
    if not len(rows):
        raise InputError(
            f"No row of {data.name} has both its target and all its values. Add --missing mean."
        )
    return rows, Y[rows]
