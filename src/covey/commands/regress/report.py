"""The report of `covey regress`."""

import warnings

import numpy as np
import polars as pl

from covey.commands.regress import COEFFICIENTS, PREDICTIONS
from covey.commands.regress.result import Regression
from covey.commands.sections import findings_section, method_section
from covey.prepare.targets import target_values
from covey.regress.polynomial import PolynomialRegression
from covey.report.charts import Plot
from covey.report.groups import not_shown
from covey.report.page import Grid, Part, Report, Section
from covey.report.rows import RowBook, Rows
from covey.report.views import sample_note
from covey.runtime import chunks
from covey.runtime.sampling import sampled_rows
from covey.runtime.wording import number

MOST_TARGETS = 6
MOST_COEFFICIENTS = 3000
MOST_WORST = 100
MOST_DOTS = 2000


def regress_report(result: Regression) -> Report:
    predicted, places = _predictions(result)
    book, targets = (
        RowBook(result.data, PREDICTIONS, predicted),
        result.model.targets[:MOST_TARGETS],
    )
    shown = book.sample(len(result.X if places is None else places))
    shown = shown[sampled_rows(len(shown), MOST_DOTS)]
    shown = shown if places is None else places[shown]
    X, Y, dots = result.X[shown].astype(np.float64), result.Y[shown], book.at(result.rows[shown])
    fitted = chunks.rows_at(predicted, dots.numbers).to_numpy()
    note = sample_note(len(shown), len(result.X), PREDICTIONS)
    fits = [_fit(result, X, Y[:, t], fitted[:, t], t, note, dots) for t in range(len(targets))]
    residuals = [_residuals(name, Y[:, t], fitted[:, t], dots) for t, name in enumerate(targets)]
    fitting = [*result.remarks(), *_descent(result.model.estimator)]
    return Report(
        f"A fit to {result.data.name}",
        result.headline(),
        [
            Section("The equation", result.equations()),
            findings_section(result.findings(), result.drivers),
            Section("How well it fits", [*fits, *residuals]),
            Section("The worst rows", _worst(result, book, predicted)),
            Section("Choosing the degree", _degrees(result, X, Y, dots)),
            Section("Coefficients", _coefficients(result)),
            method_section("How it was fitted", fitting, result.model.preparation),
        ],
    )


def _predictions(result: Regression) -> tuple[pl.DataFrame, np.ndarray | None]:
    """For each row of the file. Where only some fitted rows have one, also their places.

    A row is its own nearest neighbour, so neighbours are judged with each row left out.
    """
    predicted = result.answers.select("^predicted.*$")
    if result.equation:
        return predicted, None
    places, answers = result.validated
    order, names = places.argsort(), [f"{name}, left out" for name in predicted.columns]
    left_out = pl.from_numpy(answers[order], names, orient="row")
    return result.fit.prepared.take(places[order]).for_each_row(left_out), places[order]


def _residuals(name: str, y: np.ndarray, fitted: np.ndarray, dots: Rows) -> Plot:
    caption = "A pattern here is something that the fit has missed."
    plot = Plot.over(caption, (f"fitted {name}", fitted), ("residual", y - fitted))
    plot.dots(fitted, y - fitted, rows=dots)
    return plot.line([fitted.min(), fitted.max()], [0, 0], 9, dashed=True)


def _worst(result: Regression, book: RowBook, predicted: pl.DataFrame) -> list[Part]:
    """For each target, the rows that the fit misses by most."""
    actual, among = target_values(result.data), ""
    if not result.equation:
        among = f", among {predicted[:, 0].count():,} that were each left out"
    most, parts = min(MOST_WORST, 1 + book.capacity // 20), list[Part]()
    for t, name in enumerate(result.model.targets[:MOST_TARGETS]):
        errors = chunks.stacked(
            (predicted[span, t] - pl.Series(actual[span, t])).fill_nan(None).to_frame("error")
            for span in chunks.spans(len(predicted), 2)
        )
        _, rows = chunks.extreme_rows(errors, pl.col("error").abs(), most)
        head, cells = book.table(rows)
        at = head.index(predicted.columns[0])
        lines = [
            [*own[:at], number(errors[row, 0]), number(actual[row, t], 6), *own[at:]]
            for row, own in zip(rows, cells, strict=True)
        ]
        parts += [
            f"The {len(rows):,} rows whose {name} is missed by most{among}. A positive error is a"
            f" prediction that is too high. {PREDICTIONS} has every row.",
            Grid([*head[:at], "error", f"actual {name}", *head[at:]], lines, sortable=True),
        ]
    return parts


def _fit(
    result: Regression,
    X: np.ndarray,
    y: np.ndarray,
    fitted: np.ndarray,
    t: int,
    note: str,
    dots: Rows,
) -> Plot:
    name = result.model.targets[t]
    if X.shape[1] == 1 and result.equation:
        caption = f"The data and the fitted curve.{note}"
        return _curve(result, result.model.estimator, X, y, t, caption, dots)
    ends = [min(y.min(), fitted.min()), max(y.max(), fitted.max())]
    plot = Plot.over(
        f"A perfect fit would lie on the line.{note}", (f"fitted {name}", ends), (name, ends)
    )
    return plot.dots(fitted, y, rows=dots).line(ends, ends, 5, dashed=True)


def _curve(
    result: Regression,
    fit: PolynomialRegression,
    X: np.ndarray,
    y: np.ndarray,
    t: int,
    caption: str,
    dots: Rows,
) -> Plot:
    across, up = result.model.preparation.feature_names[0], result.model.targets[t]
    grid = np.linspace(X.min(), X.max(), 200)
    return (
        Plot.over(caption, (across, X[:, 0]), (up, y))
        .dots(X[:, 0], y, rows=dots)
        .line(grid, fit.predict(grid)[:, t], 5)
    )


def _degrees(result: Regression, X: np.ndarray, Y: np.ndarray, dots: Rows) -> list[Part]:
    trial = result.equation.search if result.equation else None
    if not trial or trial.degree != "auto":
        return []
    curves = {"training": trial.training_losses_, "validation": trial.validation_losses_}
    losses = np.concatenate(list(curves.values()))
    plot = Plot.over(
        "The ring marks the choice.",
        ("degree", trial.degrees_),
        ("mean squared error", losses),
        log=bool(losses.max() > 100 * losses.min() > 0),
    )
    for group, (name, curve) in enumerate(curves.items()):
        plot.line(trial.degrees_, curve, group, name)
    parts: list[Part] = [
        plot.pin(
            trial.degree_,
            curves["validation"][trial.degrees_ == trial.degree_][0],
            str(trial.degree_),
            5,
        )
    ]
    for degree in trial.degrees_.tolist() if X.shape[1] == 1 else ():
        with warnings.catch_warnings(action="ignore"):
            fit = (
                PolynomialRegression(min(degree, len(np.unique(X)) - 1), trial.alpha_).fit(X, Y)
                if np.ptp(X)
                else trial
            )
        caption = f"Degree {degree}{', the choice' if degree == trial.degree_ else ''}."
        parts.append(_curve(result, fit, X, Y[:, 0], 0, caption, dots))
    return parts


def _coefficients(result: Regression) -> list[Part]:
    if not len(table := result.coefficients()):
        return []
    rows = [
        [target, term, number(value, 6), number(error, 3)]
        for target, term, value, error in table.head(MOST_COEFFICIENTS).rows()
    ]
    note = f"{COEFFICIENTS} has every digit." + not_shown(len(rows), len(table), "terms", "it")
    head = ["target", "term", "coefficient", "standard error"]
    if len(result.model.targets) == 1:
        return [note, Grid(head[1:], [row[1:] for row in rows], sortable=True)]
    return [note, Grid(head, rows, 2, sortable=True)]


def _descent(fit: PolynomialRegression) -> list[Part]:
    if not hasattr(fit, "loss_history_"):
        return []
    steps = np.arange(1, fit.n_iter_ + 1)
    plot = Plot.over(
        "The loss after each step of the descent.",
        ("step", steps),
        ("loss", fit.loss_history_),
        log=bool(fit.loss_history_[0] > 100 * fit.loss_history_[-1] > 0),
    )
    return [plot.line(steps, fit.loss_history_)]
