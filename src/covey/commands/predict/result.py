"""A model's answers for new rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from covey.commands.predict import PREDICTIONS
from covey.commands.result import Result
from covey.commands.tables import rows_writer
from covey.model.model import Model
from covey.prepare.dataset import Dataset
from covey.prepare.prepared import Prepared
from covey.prepare.unusual import Unusual
from covey.runtime.wording import counted, number, percent, series
from covey.store.results import Writer


@dataclass(frozen=True)
class Prediction(Result):
    """`answers` has a row for each row of `data`, with nulls where one could not be answered.

    `scores` has `accuracy`, or `rmse` and `r2`, if the rows came with their targets.
    """

    prepared: Prepared
    model: Model
    answers: pl.DataFrame
    unusual: Unusual
    scores: dict[str, Any]

    @property
    def data(self) -> Dataset:
        return self.prepared.data

    @cached_property
    def warnings(self) -> list[str]:
        lines = self.unusual.alarms() + self.unusual.remarks()
        if "extrapolated" in self.answers and (count := int(self.answers["extrapolated"].sum())):
            lines.append(
                "Extrapolating, outside the range that was fitted on:"
                f" {counted(count, 'row')}, flagged."
            )
        return lines

    def summary(self) -> list[str]:
        alarms, scores = self.unusual.alarms(), self.scores
        lines = [
            *alarms,
            f"{self.data.name}: {counted(len(self.data), 'row')} given"
            f" {series(self.answers.columns)} by a {self._kind}.",
        ]
        if "accuracy" in scores:
            rows = counted(scores["scored_rows"], "row")
            lines.append(f"{percent(scores['accuracy'], 2)} of {rows} get the right class.")
        for score in scores.get("scores", ()):
            lines.append(
                f"The answers miss {score['target']} by about {number(score['rmse'], 3)}"
                f" (R² {score['r2']:.3f})."
            )
        if gappy := self.prepared.incomplete:
            empty = self.answers[:, 0].null_count()
            how = f"{empty:,} of them left empty" if empty else "answered from what they have"
            lines.append(f"With missing values: {counted(gappy, 'row')}, flagged and {how}.")
        return [*lines, *self.warnings[len(alarms) :], *self.data.notes]

    def to_dict(self) -> dict[str, Any]:
        return {
            "rows": len(self.data),
            "features": len(self.model.preparation.feature_names),
            "model": self._kind,
            "incomplete_rows": self.prepared.incomplete,
            "unusual": self.unusual.counts,
            "mostly_unusual": self.unusual.mostly,
            **self.scores,
            "warnings": self.warnings,
            "notes": self.data.notes,
        }

    def writers(self) -> dict[str, Writer]:
        return {PREDICTIONS: rows_writer(self.data, self.answers)}

    @property
    def _kind(self) -> str:
        return type(self.model.estimator).__name__
