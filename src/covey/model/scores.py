"""How right a model's answers are, for rows that came with their targets."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from covey.base.scoring import mean_squared_errors, r_squared
from covey.base.validation import as_blocks
from covey.model.model import Model
from covey.prepare.dataset import Dataset
from covey.prepare.targets import class_column, target_values
from covey.runtime import chunks, spill
from covey.runtime.arguments import argument
from covey.runtime.errors import InputError


@dataclass(frozen=True)
class Score:
    """A target's error on rows that were not learnt from, and how uncertain that figure is."""

    target: str
    rmse: float
    r2: float
    rmse_std_error: float


@dataclass(frozen=True)
class Errors:
    """`misses` are the targets less the answers, for all the rows or for those at `places`.

    `stds` are the deviations of the targets in the same rows.
    """

    misses: np.ndarray
    stds: np.ndarray
    places: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        truth: np.ndarray,
        answers: np.ndarray,
        corrected: Callable[[np.ndarray], np.ndarray] = np.asarray,
        places: np.ndarray | None = None,
    ) -> "Errors":
        """`corrected` makes up for what the answers gained by being fitted to these rows."""
        truth = truth if places is None else truth[places]
        misses = corrected(spill.mapped(np.subtract, truth, answers))
        return cls(misses, np.sqrt(as_blocks(truth).moments().variance()), places)

    @cached_property
    def rmse(self) -> np.ndarray:
        return np.sqrt(mean_squared_errors(self.misses, np.broadcast_to(0.0, self.misses.shape)))

    @property
    def r2(self) -> np.ndarray:
        share = np.divide(self.rmse, self.stds, out=np.sign(self.rmse), where=self.stds > 0)
        return 1 - share**2

    def scores(self, targets: list[str]) -> list[Score]:
        """The relative error of a root is half that of the mean under it."""
        count, scale = len(self.misses), np.where(self.rmse > 0, self.rmse, 1)
        squares = spill.mapped(lambda some: np.square(some / scale), self.misses)
        errors = self.rmse * np.sqrt(as_blocks(squares).moments().variance() / count) / 2
        found = zip(targets, self.rmse.tolist(), self.r2.tolist(), errors.tolist(), strict=True)
        return [Score(*each) for each in found]

    def ratio_to(self, whole: "Errors") -> float:
        """These errors over those that `whole` has in the same rows, as a mean over targets."""
        theirs = np.square(whole.misses[self.places]).mean(axis=0)
        ratios = np.divide(self.rmse**2, theirs, out=np.ones(len(theirs)), where=theirs > 0)
        return float(np.sqrt(ratios.mean()))


def scores_of(model: Model, data: Dataset, answers: pl.DataFrame) -> dict[str, Any]:
    """Nothing, if the model predicts no target or no row has both an answer and a target."""
    given = answers.select(r"^(label|predicted|predicted_.*)$")
    if not (given.width and data.targets.width):
        return {}
    if hasattr(model.estimator, "classes_"):
        return _accuracy(class_column(data), given[:, 0])
    if data.targets.width != given.width:
        raise InputError(
            f"The model predicts {given.width} targets, and {argument('target')} names"
            f" {data.targets.width}. Name as many, in the order that they were fitted in."
        )
    scores = []
    for name, truth, column in zip(data.targets.columns, target_values(data).T, given, strict=True):
        values = chunks.to_array(column)
        both = spill.mapped(lambda a, b: ~np.isnan(a + b), truth, values)
        if both.any():
            truth, values = spill.subset(truth, both), spill.subset(values, both)
            rmse = float(np.sqrt(mean_squared_errors(truth, values)[0]))
            scores.append({"target": name, "rmse": rmse, "r2": r_squared(truth, values)})
    if len(scores) != 1:
        return {"scores": scores} if scores else {}
    return {"rmse": scores[0]["rmse"], "r2": scores[0]["r2"], "scores": scores}


def _accuracy(truth: pl.Series, given: pl.Series) -> dict[str, Any]:
    kind = pl.Float64 if truth.dtype.is_numeric() and given.dtype.is_numeric() else pl.String
    both = pl.DataFrame({"truth": truth, "given": given})
    right = chunks.mapped(lambda part: part["truth"].cast(kind) == part["given"].cast(kind), both)
    if not right.count():
        return {}
    return {"accuracy": right.sum() / right.count(), "scored_rows": right.count()}
