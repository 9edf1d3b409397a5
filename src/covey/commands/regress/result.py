"""An equation in a file's own names and units, or weighted neighbours, and the error."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from covey.commands.regress import COEFFICIENTS, PREDICTIONS
from covey.commands.regress.equation import COEFFICIENT_COLUMNS, Equation
from covey.commands.regress.methods import NAMES, NEIGHBOURS, Fit
from covey.commands.result import Reported
from covey.commands.tables import rows_writer
from covey.model.drivers import Driver, drivers_in_words
from covey.model.model import Model
from covey.model.saving import model_writer
from covey.model.scores import Score
from covey.neighbors.weighted import MOST_LEFT_OUT
from covey.prepare.dataset import Dataset
from covey.prepare.examples import Examples
from covey.runtime.arguments import argument
from covey.runtime.wording import counted, number, percent
from covey.store.earlier import MODEL_FILE
from covey.store.result_tables import table_writer
from covey.store.results import Writer

# Neighbours are worth a word if their error is under this share of the equation's.
MUCH_BETTER = 0.9


@dataclass(frozen=True)
class Rival:
    """The method that was not kept. `ratio` is its error over the kept one's, on the same rows.

    It had only a `quick` trial on a sample, unless the better method was asked for.
    """

    method: str
    ratio: float
    quick: bool


@dataclass(frozen=True)
class Regression(Reported):
    """`examples` are the rows that were fitted on. `scores` are of the rows `tested_on`."""

    model: Model
    examples: Examples
    fit: Fit
    rival: Rival | None
    answers: pl.DataFrame
    scores: list[Score]
    tested_on: str

    @property
    def data(self) -> Dataset:
        return self.examples.data

    @property
    def method(self) -> str:
        return self.fit.method

    @property
    def equation(self) -> Equation | None:
        return self.fit.equation

    @property
    def X(self) -> np.ndarray:
        """The fitted rows. For an equation, they are in the file's units."""
        return self.fit.prepared.matrix

    @property
    def Y(self) -> np.ndarray:
        return self.examples.y

    @property
    def rows(self) -> np.ndarray:
        return self.examples.rows

    @cached_property
    def drivers(self) -> list[Driver]:
        return self.fit.drivers()

    @cached_property
    def validated(self) -> tuple[np.ndarray, np.ndarray]:
        """The places in `X` of a sample of rows, and the answers that each gets when left out."""
        errors = self.fit.errors
        if errors.places is not None:
            return errors.places, self.Y[errors.places] - errors.misses
        places = self.examples.sampled(MOST_LEFT_OUT)
        return places, self.Y[places] - errors.misses[places]

    @property
    def warnings(self) -> list[str]:
        return self.equation.warnings() if self.equation else []

    def coefficients(self) -> pl.DataFrame:
        if not self.equation:
            return pl.DataFrame(schema=COEFFICIENT_COLUMNS)
        return self.equation.coefficients(self.model.targets)

    def equations(self) -> list[str]:
        if not (equation := self.equation):
            return []
        return [f"{name} = {equation.written(t)}" for t, name in enumerate(self.model.targets)]

    def headline(self) -> str:
        if not self.scores:
            return f"{self._subject} was made, from too few rows to measure its error."
        errors = "; ".join(
            f"{s.target} by about {number(s.rmse, 3)} ± {number(s.rmse_std_error, 2)}"
            f" (R² {s.r2:.3f})"
            for s in self.scores
        )
        return f"{self._subject} misses {errors}, on {self.tested_on}."

    def findings(self) -> list[str]:
        """The columns that count, and how the other method did if that is worth a word."""
        lines, rival = drivers_in_words(self.drivers), self.rival
        if rival and not rival.quick:
            lines.append(
                f"Chose {NAMES[self.method]}. The error of {NAMES[rival.method]} is"
                f" {number(rival.ratio, 3)} times as large."
            )
        elif rival and rival.ratio < MUCH_BETTER:
            lines.append(
                f"Neighbours predict much better: their error was {percent(1 - rival.ratio)} lower"
                f" in a quick trial. {argument('method', NEIGHBOURS)} uses them."
            )
        return lines

    def remarks(self) -> list[str]:
        rows = counted(len(self.examples), "row")
        if self.equation:
            lines = [f"The equation is fitted on all {rows}.", *self.equation.remarks()]
        else:
            lines = [
                f"An answer comes from the {self.model.estimator.n_neighbors_} nearest of {rows},"
                " with a learnt weight for each column. Nearer rows count more, and each is"
                " adjusted for how it differs."
            ]
        if gappy := len(self.data) - len(self.examples):
            lines.append(f"Not fitted on, for a missing value or target: {counted(gappy, 'row')}.")
        return [*lines, *self.warnings, *self.model.preparation.describe(self.data)]

    def summary(self) -> list[str]:
        return [*self.equations(), self.headline(), *self.findings(), *self.remarks()]

    def to_dict(self) -> dict[str, Any]:
        equation, rival = self.equation, self.rival
        return self.model.preparation.to_dict(self.data) | {
            "method": self.method,
            "degree": equation.fit.degree_ if equation else None,
            "alpha": equation.fit.alpha_ if equation else None,
            "equations": self.equations(),
            "coefficients": self.coefficients().to_dicts(),
            "references": equation.references if equation else {},
            "scores": [asdict(score) for score in self.scores],
            "drivers": [asdict(driver) for driver in self.drivers],
            "other_method": {"method": rival.method, "error_ratio": rival.ratio} if rival else None,
            "incomplete_rows": len(self.data) - len(self.examples),
            "warnings": self.warnings,
        }

    def writers(self) -> dict[str, Writer]:
        return {
            COEFFICIENTS: table_writer(self.coefficients()),
            PREDICTIONS: rows_writer(self.data, self.answers),
            MODEL_FILE: model_writer(self.model),
            **super().writers(),
        }

    @property
    def _subject(self) -> str:
        if not self.equation:
            return "A fit by weighted neighbours"
        if (degree := self.equation.fit.degree_) > 1:
            return f"A polynomial of degree {degree}"
        return "A straight line" if self.X.shape[1] == 1 else "A linear fit"
