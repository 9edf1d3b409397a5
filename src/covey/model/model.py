"""Saving and loading estimators, and the model that a command writes."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import covey
from covey.base.estimator import Estimator
from covey.prepare.matching import Schema
from covey.prepare.preparation import Preparation
from covey.runtime.errors import InputError
from covey.store.models import load_model, write_model
from covey.store.results import Writer, write_file

MODEL_FILE = "model.covey"


@dataclass(frozen=True)
class Model:
    """An estimator with the columns and the preparation of the file that it was fitted on.

    `rows` are the file's numbers for the rows that a search has stored.
    """

    estimator: Any
    preparation: Preparation
    targets: list[str]
    rows: np.ndarray | None = None

    def answers(self, source: Any, **options: Any) -> pl.DataFrame:
        """What `covey predict` adds to a file, a frame or an array in the fitted file's units."""
        return covey.run_predict(self, source, **options).answers

    def predict(self, source: Any, **options: Any) -> np.ndarray:
        """The clusters, classes or values alone; or else the scores, or the neighbours' rows."""
        answers = self.answers(source, **options)
        if single := {"cluster", "label", "predicted"} & set(answers.columns):
            return answers[single.pop()].to_numpy()
        return answers.select(r"^(predicted_.*|pc\d+|neighbor\d+)$").to_numpy()

    def writer(self) -> dict[str, Writer]:
        return {MODEL_FILE: lambda path: write_model(path, self, _is_known)}


_PARTS = {kind.__name__: kind for kind in (Model, Preparation, Schema)}


def save(model: Estimator | Model, path: str | os.PathLike[str]) -> None:
    """Write a model as arrays and JSON. The file appears whole, or not at all."""
    if not _is_known(type(model)):
        raise InputError(
            f"A {type(model).__name__} is not one of Covey's models, and cannot be saved."
        )
    write_file(Path(path), lambda draft: write_model(draft, model, _is_known))


def load(path: str | os.PathLike[str]) -> Any:
    """Open what `save` or a command wrote, or a command's folder. No code in the file is run."""
    file = Path(path, MODEL_FILE) if os.path.isdir(path) else Path(path)
    model = load_model(file, _find_class)
    if not isinstance(model, Estimator | Model):
        raise InputError(f"{file.name} holds no model. Save it again.")
    return model


def _is_known(kind: type) -> bool:
    if kind in _PARTS.values():
        return True
    return issubclass(kind, Estimator) and getattr(covey, kind.__name__, None) is kind


def _find_class(name: str) -> type:
    kind = _PARTS.get(name) or getattr(covey, name, None)
    if not (isinstance(kind, type) and _is_known(kind)):
        raise InputError(
            f'The model holds a "{name}", which this Covey does not know. Upgrade Covey.'
        )
    return kind
