"""`covey regress`: an equation in a file's own names and units, and its error on unseen rows.

The error is measured with a fifth of the rows held out of both choosing and fitting. The equation
is then fitted again on all rows, at the degree and penalty that were chosen.
"""

import copy
import warnings
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covey.base.scoring import mean_squared_errors, r_squared
from covey.base.validation import as_blocks
from covey.commands.regress.equation import equation
from covey.commands.result import Reported
from covey.engine.blocks.draws import repeated, shuffled_window
from covey.model.answers import answer_rows
from covey.model.model import Model
from covey.prepare.dataset import Dataset
from covey.prepare.matching import read_like
from covey.prepare.preparation import Preparation, gap_counts
from covey.prepare.reader import ReadOptions, read, with_text_columns
from covey.prepare.workers import shared
from covey.reading.text.spelling import quoted
from covey.regress.polynomial import PolynomialRegression
from covey.report.page import Report
from covey.runtime import chunks, memory, spill
from covey.runtime.errors import ConvergenceWarning, InputError, ResourceError
from covey.runtime.progress import Progress, silent
from covey.runtime.wording import counted, number, series
from covey.store.result_tables import table_writer
from covey.store.results import Writer

HELD_OUT = 0.2
FEWEST_TO_HOLD_OUT = 10
# A text column with at most this many values, each of which repeats, is a feature by default.
FEW_VALUES = 12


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
        fit, names = self.model.estimator, self.data.feature_names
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
            "coefficients.csv": table_writer(self.coefficients()),
            "predictions.csv": table_writer(self.answers, self.data.table),
            **self.model.writer(),
            **super().writers(),
        }

    def report(self) -> Report:
        from covey.commands.regress.report import regress_report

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
    examples, other = _with_targets(data, preparation), None
    if validate is not None:
        target = data.targets.columns if data.headed else reading.get("target")
        settings = ReadOptions(**reading).for_another_file(target)
        other = _with_targets(read_like(validate, preparation.schema, settings), preparation)

    progress("Fitting", 0, None)
    trial = PolynomialRegression(degree, alpha, solver=solver, random_state=seed)
    with warnings.catch_warnings(record=True, action="always") as caught:
        scores, tested_on = _try_out(trial, examples, other, missing, seed)
        del caught[:]
        final = copy.copy(trial).set_params(degree=trial.degree_, alpha=trial.alpha_)
        X, Y = examples.prepared(preparation)
        final.fit(shared(X), shared(Y))
    said = [str(w.message) for w in caught if issubclass(w.category, ConvergenceWarning)]
    references = {f"{name}={values[-1]}" for name, values in data.categories.items()}
    if dropped := [
        name for j in final.dropped_ if (name := data.feature_names[j]) not in references
    ]:
        said.append(f"Left out, as they are constant or depend on others: {series(dropped)}.")

    model, usable = Model(final, preparation, data.targets.columns), preparation.usable(data)
    Z = X if len(X) == np.count_nonzero(usable) else preparation.prepared(data, usable)
    answers = answer_rows(model, data, usable, Z)
    paths = data.paths + (other.data.paths if other else ())
    return Regression(data, paths, model, trial, X, Y, answers, scores, tested_on, said)


@dataclass(frozen=True)
class _Examples:
    """Some rows of a data set, with their targets."""

    data: Dataset
    rows: np.ndarray
    Y: np.ndarray

    def take(self, kept: np.ndarray) -> "_Examples":
        return _Examples(self.data, spill.subset(self.rows, kept), spill.subset(self.Y, kept))

    def prepared(self, preparation: Preparation) -> tuple[np.ndarray, np.ndarray]:
        X = self.data.X if len(self.rows) == len(self.data) else spill.taken(self.data.X, self.rows)
        return preparation.transform(X), self.Y


def _try_out(
    trial: PolynomialRegression,
    examples: _Examples,
    other: _Examples | None,
    missing: str,
    seed: int,
) -> tuple[list[Score], str]:
    """Fit `trial`, if possible without some rows. Returns its scores on those, and their name."""

    def fit(train: _Examples, validation: _Examples | None) -> Preparation:
        preparation = Preparation.fit(train.data, scale=False, missing=missing, rows=train.rows)
        X, Y = map(shared, train.prepared(preparation))
        trial.fit(X, Y, validation.prepared(preparation) if validation else None)
        return preparation

    def scores(test: _Examples, preparation: Preparation) -> list[Score]:
        X, Y = test.prepared(preparation)
        found = zip(examples.data.targets.columns, Y.T, trial.predict(X).T, strict=True)
        return [
            Score(name, float(np.sqrt(mean_squared_errors(y, given)[0])), r_squared(y, given))
            for name, y, given in found
        ]

    count = len(examples.rows)
    if other and "auto" not in (trial.degree, trial.alpha):
        return scores(
            other, fit(examples, None)
        ), f"the {counted(len(other.rows), 'row')} of {other.data.name}"
    if count >= FEWEST_TO_HOLD_OUT:
        window = shuffled_window(count, np.random.default_rng(seed))
        pattern = np.zeros(len(window), bool)
        pattern[window[: round(HELD_OUT * len(window))]] = True
        out = spill.joined((repeated(pattern, span) for span in memory.pieces(count, 24)), count)
        test, train = examples.take(out), examples.take(spill.mapped(np.logical_not, out))
        # Without the held-out rows, there may be too few distinct values for the degree.
        try:
            return scores(test, fit(train, other)), counted(len(test.rows), "held-out row")
        except InputError as error:
            if isinstance(error, ResourceError):
                raise
    fit(examples, other)
    return [], ""


def _with_targets(data: Dataset, preparation: Preparation) -> _Examples:
    """The rows that have all their values and targets."""
    if not data.targets.width:
        raise InputError(f"Name the column of {data.name} to predict with --target.")
    for column in data.targets:
        if column.dtype == pl.String:
            words = chunks.mapped(
                lambda c: c.is_not_null() & c.cast(pl.Float64, strict=False).is_null(), column
            )
            row = int(words.arg_max() or 0)
            raise InputError(
                f'{data.name}, {data.place(row)}, column "{column.name}": the target must be'
                f" numbers, and this is {quoted(str(column[row]))}. Fix the cell, or use covey"
                " classify for classes."
            )
    Y = chunks.to_array(chunks.mapped(lambda part: part.cast(pl.Float64), data.targets))
    kept = spill.mapped(
        lambda usable, y: usable & (gap_counts(y) == 0), preparation.usable(data), Y
    )
    rows = spill.where(kept)
    if not len(rows):
        raise InputError(
            f"No row of {data.name} has both its target and all its values. Add --missing mean."
        )
    return _Examples(data, rows, spill.subset(Y, kept))
