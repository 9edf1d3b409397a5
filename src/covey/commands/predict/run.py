"""`covey predict`: a saved model's answers for new rows."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covey.base.estimator import Estimator
from covey.commands.result import Result
from covey.model.answers import answer_rows
from covey.model.model import Model, load
from covey.prepare.dataset import Dataset
from covey.prepare.matching import Schema, read_like
from covey.prepare.preparation import Preparation
from covey.prepare.reader import ReadOptions
from covey.runtime import spill
from covey.runtime.progress import Progress, silent
from covey.runtime.wording import counted, series
from covey.store.result_tables import table_writer
from covey.store.results import Writer


@dataclass(frozen=True)
class Prediction(Result):
    """`answers` has a row for each row of `data`, with nulls where one could not be answered."""

    data: Dataset
    model: Model
    answers: pl.DataFrame
    incomplete: int
    warnings: list[str]

    @property
    def inputs(self) -> tuple[Path, ...]:
        return self.data.paths

    def summary(self) -> list[str]:
        kind = type(self.model.estimator).__name__
        lines = [
            f"{self.data.name}: {counted(len(self.data), 'row')} given"
            f" {series(self.answers.columns)} by a {kind}."
        ]
        if self.incomplete:
            how = "placed by the columns that they have" if kind == "KMeans" else "left empty"
            lines.append(
                f"With missing values: {counted(self.incomplete, 'row')}, flagged and {how}."
            )
        return [*lines, *self.warnings, *self.data.notes]

    def to_dict(self) -> dict[str, Any]:
        return {
            "rows": len(self.data),
            "features": self.data.X.shape[1],
            "model": type(self.model.estimator).__name__,
            "incomplete_rows": self.incomplete,
            "warnings": self.warnings,
            "notes": self.data.notes,
        }

    def writers(self) -> dict[str, Writer]:
        return {"predictions.csv": table_writer(self.answers, self.data.table)}


def run_predict(
    model: Model | Estimator | str | os.PathLike[str],
    source: Any,
    *,
    progress: Progress = silent,
    **reading: Any,
) -> Prediction:
    """Apply a model, or a model's file, to new rows. Columns are matched by name."""
    paths = () if isinstance(model, Model | Estimator) else (Path(model),)
    found = load(paths[0]) if paths else model
    whole = found if isinstance(found, Model) else _unprepared(found)  # type: ignore[arg-type]
    progress("Reading", 0, None)
    data = read_like(source, whole.preparation.schema, ReadOptions(**reading))
    usable = whole.preparation.usable(data)
    progress("Predicting", 0, None)
    answers = answer_rows(whole, data, usable, whole.preparation.prepared(data, usable))
    return Prediction(
        replace(data, paths=data.paths + paths),
        whole,
        answers,
        len(usable) - int(np.count_nonzero(usable)),
        _unseen(whole, data) + _extrapolated(answers),
    )


def _unprepared(estimator: Estimator) -> Model:
    """An estimator that was fitted in Python takes its features as they are."""
    estimator._check_fitted()
    width, named = estimator.n_features_in_, hasattr(estimator, "feature_names_in_")
    names = list(estimator.feature_names_in_) if named else [f"column{i + 1}" for i in range(width)]
    schema = Schema(names, list(range(width)), width, named, {}, None, None)
    return Model(estimator, Preparation(schema, None, None, "as asked", None), [])


def _extrapolated(answers: pl.DataFrame) -> list[str]:
    count = int(answers.get_column("extrapolated", default=pl.Series([False])).sum())
    return [
        f"Extrapolating, outside the range that was fitted on: {counted(count, 'row')}, flagged."
    ] * bool(count)


def _is_blank(encoded: np.ndarray) -> np.ndarray:
    return np.asarray((encoded == 0).all(axis=1))


def _unseen(model: Model, data: Dataset) -> list[str]:
    schema, lines, start = model.preparation.schema, [], 0
    for name in schema.columns:
        width = len(schema.categories.get(name, "1"))
        if name in schema.categories and (
            count := int(spill.mapped(_is_blank, data.X[:, start : start + width]).sum())
        ):
            lines.append(
                f'"{name}" has a value that the model has not seen, in {counted(count, "row")}.'
            )
        start += width
    return lines
