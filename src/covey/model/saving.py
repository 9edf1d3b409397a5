"""Saving and loading estimators and models."""

import importlib
import os
from pathlib import Path
from typing import Any

import covey
from covey.base.estimator import Estimator
from covey.model.model import Model
from covey.prepare.embedding import EmbeddingModel
from covey.prepare.gaps import Imputer
from covey.prepare.matching import FittedColumns
from covey.prepare.plan import KINDS
from covey.prepare.preparation import Preparation
from covey.runtime.errors import InputError
from covey.store.earlier import MODEL_FILE
from covey.store.models import load_model, write_model
from covey.store.results import Writer, write_file
from covey.text.space import TextSpace

# The estimators that commands fit and that are not public. Each is imported when it is loaded.
_PREDICTORS = {
    "WeightedNeighborsClassifier": "covey.neighbors.weighted",
    "WeightedNeighborsRegressor": "covey.neighbors.weighted",
    "DiscriminantClassifier": "covey.reduce.discriminant_classifiers",
    "DiscriminantNeighborsClassifier": "covey.reduce.discriminant_classifiers",
}
_PARTS = {
    kind.__name__: kind
    for kind in (Model, Preparation, FittedColumns, Imputer, TextSpace, EmbeddingModel, *KINDS)
}
# Formats 1 and 2 hold this class, whose state the upgrade of `Preparation` reads.
_RETIRED = {"Schema": dict}


def save(model: Estimator | Model, path: str | os.PathLike[str]) -> None:
    """Write a model as arrays and JSON. The file appears whole, or not at all."""
    if not _is_known(type(model)):
        raise InputError(
            f"A {type(model).__name__} is not one of Covey's models, and cannot be saved."
        )
    write_file(Path(path), model_writer(model))


def model_writer(model: Estimator | Model) -> Writer:
    return lambda path: write_model(path, model, _is_known)


def load(path: str | os.PathLike[str]) -> Any:
    """Open what `save` or a command wrote, or a command's folder. No code in the file is run."""
    file = model_file(path)
    model = load_model(file, _find_class)
    if not isinstance(model, Estimator | Model):
        raise InputError(f"{file.name} holds no model. Save it again.")
    return model


def model_file(path: str | os.PathLike[str]) -> Path:
    return Path(path, MODEL_FILE) if os.path.isdir(path) else Path(path)


def _is_known(kind: type) -> bool:
    if kind in _PARTS.values() or _PREDICTORS.get(kind.__name__) == kind.__module__:
        return True
    return issubclass(kind, Estimator) and getattr(covey, kind.__name__, None) is kind


def _find_class(name: str) -> type:
    module = importlib.import_module(_PREDICTORS.get(name, "covey"))
    kind = _PARTS.get(name) or getattr(module, name, None)
    if isinstance(kind, type) and _is_known(kind):
        return kind
    if name in _RETIRED:
        return _RETIRED[name]
    raise InputError(f'The model holds a "{name}", which this Covey does not know. Upgrade Covey.')
