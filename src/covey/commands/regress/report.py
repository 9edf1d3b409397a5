"""The report of `covey regress`."""

import warnings

import numpy as np

from covey.commands.regress.result import Regression
from covey.regress.polynomial import PolynomialRegression
from covey.report.charts import Plot
from covey.report.page import Grid, Part, Report, Section
from covey.report.views import sample_note, shown_rows
from covey.runtime.wording import number

MOST_TARGETS = 6
MOST_COEFFICIENTS = 60


def regress_report(result: Regression) -> Report:
    shown = shown_rows(len(result.X), 2000)
    X, Y = result.X[shown].astype(np.float64), result.Y[shown]
    fitted, targets = result.model.estimator.predict(X), result.model.targets[:MOST_TARGETS]
    note = sample_note(len(shown), len(result.X))
    residuals = [
        Plot.over(
            "A pattern here is something that the fit has missed.",
            (f"fitted {name}", fitted[:, t]),
            ("residual", Y[:, t] - fitted[:, t]),
        )
        .dots(fitted[:, t], Y[:, t] - fitted[:, t])
        .line([fitted[:, t].min(), fitted[:, t].max()], [0, 0], 9, dashed=True)
        for t, name in enumerate(targets)
    ]
    return Report(
        f"A fit to {result.data.name}",
        result.headline(),
        [
            Section(
                "The equation",
                [
                    *result.equations(),
                    *(_fit(result, X, Y[:, t], fitted[:, t], t, note) for t in range(len(targets))),
                ],
            ),
            Section("Choosing the degree", _degrees(result, X, Y)),
            Section("Residuals", residuals),
            Section("Coefficients", _coefficients(result)),
            Section("How it was fitted", [*result.remarks(), *_descent(result.model.estimator)]),
        ],
    )


def _fit(
    result: Regression, X: np.ndarray, y: np.ndarray, fitted: np.ndarray, t: int, note: str
) -> Plot:
    name = result.model.targets[t]
    if X.shape[1] == 1:
        return _curve(
            result.model.estimator,
            X,
            y,
            t,
            f"The data and the fitted curve.{note}",
            result.model.preparation.feature_names[0],
            name,
        )
    ends = [min(y.min(), fitted.min()), max(y.max(), fitted.max())]
    plot = Plot.over(
        f"A perfect fit would lie on the line.{note}", (f"fitted {name}", ends), (name, ends)
    )
    return plot.dots(fitted, y).line(ends, ends, 5, dashed=True)


def _curve(
    fit: PolynomialRegression,
    X: np.ndarray,
    y: np.ndarray,
    t: int,
    caption: str,
    across: str,
    up: str,
) -> Plot:
    grid = np.linspace(X.min(), X.max(), 200)
    return (
        Plot.over(caption, (across, X[:, 0]), (up, y))
        .dots(X[:, 0], y)
        .line(grid, fit.predict(grid)[:, t], 5)
    )


def _degrees(result: Regression, X: np.ndarray, Y: np.ndarray) -> list[Part]:
    trial = result.trial
    if trial.degree != "auto":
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
    for degree in trial.degrees_.tolist() * (X.shape[1] == 1):
        with warnings.catch_warnings(action="ignore"):
            fit = (
                PolynomialRegression(min(degree, len(np.unique(X)) - 1), trial.alpha_).fit(X, Y)
                if np.ptp(X)
                else trial
            )
        caption = f"Degree {degree}" + ", the choice" * (degree == trial.degree_) + "."
        parts.append(
            _curve(
                fit,
                X,
                Y[:, 0],
                0,
                caption,
                result.model.preparation.feature_names[0],
                result.model.targets[0],
            )
        )
    return parts


def _coefficients(result: Regression) -> list[Part]:
    table = result.coefficients()
    rows = [
        [target, term, number(value, 6), number(error, 3)]
        for target, term, value, error in table.head(MOST_COEFFICIENTS).rows()
    ]
    cut = [f"The first {MOST_COEFFICIENTS} are shown. The results have all, to every digit."] * (
        len(table) > len(rows)
    )
    return [*cut, Grid(["target", "term", "coefficient", "standard error"], rows, 2)]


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
