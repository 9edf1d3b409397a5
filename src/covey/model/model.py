"""The model that a command writes: an estimator with the preparation of its file."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from covey.base.estimator import Estimator, check_fitted
from covey.prepare.columns import Columns
from covey.prepare.dataset import Work
from covey.prepare.matching import FittedColumns
from covey.prepare.numbers import Numbers
from covey.prepare.preparation import Preparation
from covey.prepare.prepared import Prepared
from covey.prepare.unusual import Unusual
from covey.reading.options import ReadOptions
from covey.runtime.arguments import with_groups


@dataclass(frozen=True)
class Model:
    """An estimator with the columns and the preparation of the file that it was fitted on.

    `rows` are the file's numbers for the rows that a search has stored.
    """

    estimator: Any
    preparation: Preparation
    targets: list[str]
    rows: np.ndarray | None = None

    @with_groups
    def answers(self, source: Any, *, target: Any = None, reading: ReadOptions) -> pl.DataFrame:
        """What `covey predict` adds to a file, a frame or an array in the fitted file's units."""
        return applied(self, source, target, reading, Work()).answers

    @with_groups
    def predict(self, source: Any, *, target: Any = None, reading: ReadOptions) -> np.ndarray:
        """The clusters, classes or values alone; or else the scores, or the neighbours' rows."""
        answers = applied(self, source, target, reading, Work()).answers
        if single := {"cluster", "label", "predicted"} & set(answers.columns):
            return answers[single.pop()].to_numpy()
        return answers.select(r"^(predicted_.*|pc\d+|neighbor\d+)$").to_numpy()


@dataclass(frozen=True)
class Applied:
    """New rows as a model saw them, its answers for each, and what is new in them."""

    prepared: Prepared
    answers: pl.DataFrame
    unusual: Unusual


def applied(model: Model, source: Any, target: Any, reading: ReadOptions, work: Work) -> Applied:
    from covey.model.answers import answers_for  # It loads every estimator, which a fit need not.

    preparation = model.preparation
    rows = Columns(preparation.read(source, target, reading, work))
    # A search still has the rows that it was fitted on, so they can lend their values to gaps.
    searches = model.rows is not None and not preparation.pca
    prepared = Prepared.of(preparation, rows, model.estimator.points_ if searches else False)
    estimator = model.estimator
    if work.device != "cpu" and "device" in estimator.get_params():
        estimator = copy.copy(estimator).set_params(device=work.device)
    answers = answers_for(estimator, prepared, model.targets, model.rows)
    unusual = Unusual.of(preparation, rows)
    return Applied(prepared, unusual.added_to(answers), unusual)


def as_model(fitted: Model | Estimator) -> Model:
    """An estimator that was fitted in Python takes its features as they are."""
    if isinstance(fitted, Model):
        return fitted
    check_fitted(fitted)
    width, named = fitted.n_features_in_, hasattr(fitted, "feature_names_in_")
    names = list(fitted.feature_names_in_) if named else [f"column{i + 1}" for i in range(width)]
    columns = FittedColumns(names, list(range(width)), width, named)
    return Model(fitted, Preparation(columns, [Numbers(names)]), [])
