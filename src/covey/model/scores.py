"""How right a model's answers are, for rows that came with their targets."""

from typing import Any

import numpy as np
import polars as pl

from covey.base.scoring import mean_squared_errors, r_squared
from covey.model.model import Model
from covey.prepare.dataset import Dataset
from covey.prepare.targets import class_column, target_values
from covey.runtime import chunks, spill
from covey.runtime.arguments import argument
from covey.runtime.errors import InputError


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
