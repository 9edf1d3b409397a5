"""`covey regress`: an equation in a file's own names and units, and its error on unseen rows.

The error is measured with a fifth of the rows held out of both choosing and fitting. The equation
is then fitted again on all rows, at the degree and penalty that were chosen.
"""

import warnings
from typing import Any

import numpy as np

from covey.base.scoring import mean_squared_errors, r_squared
from covey.commands.regress.report import regress_report
from covey.commands.regress.result import Regression, Score
from covey.model.answers import answers_for
from covey.model.model import Model
from covey.prepare.columns import Columns
from covey.prepare.encoder import Purpose
from covey.prepare.examples import Examples
from covey.prepare.options import Choosing, Preparing
from covey.prepare.plan import Plan
from covey.prepare.preparation import Preparation, usable_rows
from covey.prepare.prepared import Prepared
from covey.prepare.reader import read_dataset
from covey.prepare.workers import shared
from covey.reading.options import ReadOptions
from covey.regress.polynomial import PolynomialRegression
from covey.runtime.arguments import with_groups
from covey.runtime.errors import ConvergenceWarning, InputError, ResourceError
from covey.runtime.progress import Progress, silent
from covey.runtime.wording import counted, series

HELD_OUT = 0.2
FEWEST_TO_HOLD_OUT = 10


@with_groups
def run_regress(
    source: Any,
    degree: int | str = 1,
    *,
    target: Any = None,
    alpha: float | str = 0,
    solver: str = "direct",
    validate: Any = None,
    seed: int = 0,
    progress: Progress = silent,
    preparing: Preparing,
    choosing: Choosing,
    reading: ReadOptions,
) -> Regression:
    """Fit one `target` or several. `validate` makes any choice, or else is the test."""
    data = read_dataset(source, target, choosing, reading, preparing, progress)
    plan = Plan.of(data, Purpose.EQUATION, preparing)
    examples, other = Examples.with_values(usable_rows(plan, Columns(data))), None
    preparation = Preparation.fit(plan, examples.columns)
    if validate is not None:
        wanted = data.targets.columns if data.headed else target
        found = preparation.read(validate, wanted, reading.for_another_file(), data.work)
        other = Examples.with_values(preparation.usable(Columns(found)))

    progress("Fitting", 0, None)
    trial = PolynomialRegression(degree, alpha, solver=solver, random_state=seed)
    with warnings.catch_warnings(record=True, action="always") as caught:
        scores, tested_on = _try_out(trial, plan, examples, other, seed)
        del caught[:]
        final = PolynomialRegression(trial.degree_, trial.alpha_, solver=solver, random_state=seed)
        fitted = Prepared.of(preparation, examples.columns)
        final.fit(fitted.X, shared(examples.y))
    said = [str(w.message) for w in caught if issubclass(w.category, ConvergenceWarning)]
    names = preparation.feature_names
    if dropped := [names[j] for j in final.dropped_ if names[j] in preparation.sources]:
        said.append(f"Left out, as they are constant or depend on others: {series(dropped)}.")

    every = fitted if len(fitted) == len(data) else Prepared.of(preparation, Columns(data))
    return Regression(
        data,
        Model(final, preparation, data.targets.columns),
        trial,
        fitted.matrix,
        examples.y,
        examples.rows,
        answers_for(final, every, data.targets.columns),
        scores,
        tested_on,
        said,
        inputs=data.paths + (other.data.paths if other else ()),
        draw=regress_report,
    )


def _try_out(
    trial: PolynomialRegression, plan: Plan, examples: Examples, other: Examples | None, seed: int
) -> tuple[list[Score], str]:
    """Fit `trial`, if possible without some rows. Returns its scores on those, and their name."""

    def fit(train: Examples, validation: Examples | None) -> Preparation:
        preparation = Preparation.fit(plan, train.columns)
        held = (preparation.matrix(validation.columns), validation.y) if validation else None
        trial.fit(shared(preparation.matrix(train.columns)), shared(train.y), held)
        return preparation

    def scores(test: Examples, preparation: Preparation) -> list[Score]:
        answers = trial.predict(preparation.matrix(test.columns))
        found = zip(examples.data.targets.columns, test.y.T, answers.T, strict=True)
        return [
            Score(name, float(np.sqrt(mean_squared_errors(y, given)[0])), r_squared(y, given))
            for name, y, given in found
        ]

    if other and "auto" not in (trial.degree, trial.alpha):
        name = f"the {counted(len(other), 'row')} of {other.data.name}"
        return scores(other, fit(examples, None)), name
    if len(examples) >= FEWEST_TO_HOLD_OUT:
        train, test = examples.split(HELD_OUT, seed)
        # Without the held-out rows, there may be too few distinct values for the degree.
        try:
            return scores(test, fit(train, other)), counted(len(test), "held-out row")
        except InputError as error:
            if isinstance(error, ResourceError):
                raise
    fit(examples, other)
    return [], ""
