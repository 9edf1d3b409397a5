"""`covey regress`: an equation in a file's own names and units, or neighbours, and the error.

The model is fitted on all rows. Its error is that of each row when that row is left out.
"""

from dataclasses import replace
from typing import Any

from covey.base.settings import one_of
from covey.commands.regress.methods import (
    EQUATION,
    NEIGHBOURS,
    Fit,
    Settings,
    fit_equation,
    fit_neighbours,
)
from covey.commands.regress.report import regress_report
from covey.commands.regress.result import Regression, Rival
from covey.model.answers import answers_for
from covey.model.model import Model
from covey.model.scores import Errors, Score
from covey.prepare.columns import Columns
from covey.prepare.encoder import Purpose
from covey.prepare.examples import Examples
from covey.prepare.options import Choosing, Preparing
from covey.prepare.plan import Plan
from covey.prepare.preparation import Preparation, usable_rows
from covey.prepare.prepared import Prepared
from covey.prepare.reader import read_dataset
from covey.prepare.roles import is_plain_matrix
from covey.reading.options import ReadOptions
from covey.runtime.arguments import argument, with_groups
from covey.runtime.errors import InputError
from covey.runtime.progress import Progress, silent
from covey.runtime.wording import counted

FEWEST_TO_VALIDATE = 10
# Unless they are named, neighbours are tried on tables within these sizes.
FEWEST_FOR_NEIGHBOURS, MOST_FEATURES = 50, 600
# Beside an equation they get a quick trial on this many rows and values, but only with up to this
# many features, and with room to do better.
_QUICK_ROWS, _QUICK_VALUES, _QUICK_FEATURES, _QUICK_R2 = 2000, 60_000, 100, 0.99


@with_groups
def run_regress(
    source: Any,
    degree: int | str = 1,
    *,
    target: Any = None,
    method: str = EQUATION,
    alpha: float | str | None = None,
    solver: str = "direct",
    validate: Any = None,
    seed: int = 0,
    progress: Progress = silent,
    preparing: Preparing,
    choosing: Choosing,
    reading: ReadOptions,
) -> Regression:
    """Fit one `target` or several. `validate` makes any choice of "auto", or else is the test.

    `method` is "equation", "neighbors", or "auto" for the one that predicts better. Without an
    `alpha`, an equation has a ridge if it has many terms and gains by one.
    """
    settings = Settings(degree, alpha, solver, seed)
    _check(method, settings, preparing)
    data = read_dataset(source, target, choosing, reading, preparing, progress)
    plan = Plan.of(
        data, Purpose.PREDICTING if method == NEIGHBOURS else Purpose.EQUATION, preparing
    )
    examples, other = Examples.with_values(usable_rows(plan, Columns(data))), None
    preparation = Preparation.fit(plan, examples.columns)
    if validate is not None:
        wanted = data.targets.columns if data.headed else target
        found = preparation.read(validate, wanted, reading.for_another_file(), data.work)
        other = Examples.with_values(preparation.usable(Columns(found)))

    progress("Fitting", 0, None)
    rival = None
    if method == NEIGHBOURS:
        fit = fit_neighbours(preparation, examples, preparing.device)
    else:
        fit = fit_equation(preparation, examples, settings, other)
        fit, rival = _against_neighbours(fit, examples, preparing, quick=method == EQUATION)

    prepared, targets = fit.prepared, data.targets.columns
    if len(prepared) < len(data):
        prepared = Prepared.of(prepared.preparation, Columns(data))
    return Regression(
        Model(fit.estimator, prepared.preparation, targets),
        examples,
        fit,
        rival,
        answers_for(fit.estimator, prepared, targets),
        *_scores(fit, examples, None if settings.searches else other),
        inputs=data.paths + (other.data.paths if other else ()),
        draw=regress_report,
    )


def _check(method: str, settings: Settings, preparing: Preparing) -> None:
    one_of(method, argument("method"), (EQUATION, NEIGHBOURS, "auto"))
    if method == NEIGHBOURS and settings != Settings(1, None, "direct", settings.seed):
        raise InputError(
            f"{argument('degree')}, {argument('alpha')} and {argument('solver')} are for an"
            f" equation. Leave them out, or {argument('method', method)}."
        )
    if method == EQUATION and preparing.device != "cpu" and not preparing.embeds:
        raise InputError(
            f"An equation is fitted on the processor, so nothing would run on"
            f" {argument('device', preparing.device)}. Leave it out, or use"
            f" {argument('method', NEIGHBOURS)}."
        )


def _against_neighbours(
    equation: Fit, examples: Examples, preparing: Preparing, quick: bool
) -> tuple[Fit, Rival | None]:
    """The fit to keep, and how the other did. After a `quick` trial, the equation is kept."""
    data, width = examples.data, equation.prepared.matrix.shape[1]
    if len(examples) < FEWEST_FOR_NEIGHBOURS or width > MOST_FEATURES:
        return equation, None
    if quick and (
        width > _QUICK_FEATURES
        or min(equation.errors.r2) > _QUICK_R2
        or is_plain_matrix(equation.prepared.preparation, data)
    ):
        return equation, None
    plan = Plan.of(data, Purpose.PREDICTING, preparing)
    if quick:
        places = examples.sampled(min(_QUICK_ROWS, _QUICK_VALUES // width))
        some = examples.take(places)
        tried = fit_neighbours(Preparation.fit(plan, some.columns), some, "cpu", quick)
        errors = replace(tried.errors, places=places)
    else:
        tried = fit_neighbours(Preparation.fit(plan, examples.columns), examples, preparing.device)
        errors = tried.errors
    ratio = errors.ratio_to(equation.errors)
    if ratio < 1 and not quick:
        return tried, Rival(EQUATION, 1 / max(ratio, 1e-12), quick)
    return equation, Rival(NEIGHBOURS, ratio, quick)


def _scores(fit: Fit, examples: Examples, test: Examples | None) -> tuple[list[Score], str]:
    """The scores, and the rows that they are of."""
    targets, errors = examples.data.targets.columns, fit.errors
    if test:
        answers = fit.estimator.predict(fit.prepared.preparation.matrix(test.columns))
        rows = f"the {counted(len(test), 'row')} of {test.data.name}"
        return Errors.of(test.y, answers).scores(targets), rows
    if len(examples) < FEWEST_TO_VALIDATE:
        return [], ""
    return errors.scores(targets), f"{counted(len(errors.misses), 'row')}, each left out in turn"
