"""A fitted estimator's answers for a file's rows, as columns to put beside the file's own."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from covey.base.estimator import portable
from covey.base.transformer import output_names, transformed
from covey.cluster.kmeans import KMeans
from covey.labeling.labeler import Labeler
from covey.model.placing import clusters_of
from covey.neighbors.search import NearestNeighbors, Searcher, neighbor_count
from covey.neighbors.voting import KNeighborsClassifier, vote
from covey.neighbors.weighted import WeightedNeighborsClassifier
from covey.prepare.preparation import no_usable_row
from covey.prepare.prepared import Prepared
from covey.reduce.discriminant_classifiers import (
    DiscriminantClassifier,
    DiscriminantNeighborsClassifier,
)
from covey.reduce.lda import LinearDiscriminantAnalysis
from covey.reduce.pca import PCA
from covey.regress.features import PolynomialFeatures
from covey.regress.polynomial import PolynomialRegression, extrapolates


def answers_for(
    estimator: Any, prepared: Prepared, targets: list[str], stored: np.ndarray | None = None
) -> pl.DataFrame:
    """A row for each row of the file. `stored` are the file's numbers for a search's rows."""
    if isinstance(estimator, KMeans):
        return prepared.flagged(clusters_of(estimator, prepared))
    return prepared.flagged(
        prepared.for_each_row(matrix_answers(estimator, prepared, targets, stored))
    )


def matrix_answers(
    estimator: Any, prepared: Prepared, targets: list[str], stored: np.ndarray | None = None
) -> pl.DataFrame:
    """A row for each row of the matrix."""
    if not len(prepared):
        raise no_usable_row(prepared.data, prepared.preparation.missing)
    names = prepared.preparation.feature_names
    answer = partial(_answers, portable(estimator), names, targets, stored)
    return prepared.mapped(answer, _width(estimator))


def _width(estimator: Any) -> int:
    """About how many values an answer takes."""
    if isinstance(estimator, Searcher):
        return 2 * neighbor_count(estimator)
    if isinstance(estimator, PolynomialFeatures):
        return len(estimator.powers_)
    return max(estimator.n_features_in_, len(getattr(estimator, "classes_", ())))


def _answers(
    estimator: Any, names: list[str], targets: list[str], stored: np.ndarray | None, Z: np.ndarray
) -> pl.DataFrame:
    match estimator:
        case KNeighborsClassifier():
            classes, shares = vote(estimator, *estimator.kneighbors(Z))
            return pl.DataFrame(
                {
                    "predicted": label_column(classes[:, -1], estimator.classes_),
                    "confidence": shares,
                }
            )
        case (
            WeightedNeighborsClassifier()
            | DiscriminantClassifier()
            | DiscriminantNeighborsClassifier()
        ):
            chances, classes = estimator.predict_proba(Z), estimator.classes_
            predicted = label_column(classes[chances.argmax(axis=1)], classes)
            return pl.DataFrame({"predicted": predicted, "confidence": chances.max(axis=1)})
        case NearestNeighbors():
            distances, indices = estimator.kneighbors(Z)
            rows = indices if stored is None else stored[indices]
            return _numbered("neighbor", rows).hstack(_numbered("distance", distances))
        case Labeler():
            labels, confidence = estimator.predict_with_confidence(Z)
            return pl.DataFrame(
                {"label": label_column(labels, estimator.classes_), "confidence": confidence}
            )
        case PCA():
            return _numbered("pc", transformed(estimator, Z))
        case LinearDiscriminantAnalysis():
            return _numbered("ld", transformed(estimator, Z)).with_columns(
                predicted=label_column(estimator.predict(Z), estimator.classes_)
            )
    if hasattr(estimator, "predict"):
        values = estimator.predict(Z).reshape(len(Z), -1)
        targets = targets or [str(i + 1) for i in range(values.shape[1])]
        answers = pl.from_numpy(
            values,
            [f"predicted_{name}" for name in targets] if len(targets) > 1 else ["predicted"],
            orient="row",
        )
        if isinstance(estimator, PolynomialRegression):
            return answers.with_columns(extrapolated=extrapolates(estimator, Z))
        return answers
    if isinstance(estimator, PolynomialFeatures):
        return pl.from_numpy(
            transformed(estimator, Z),
            output_names(estimator, names),
            orient="row",
        )
    return pl.from_numpy(
        transformed(estimator, Z), [f"scaled_{name}" for name in names], orient="row"
    )


def label_column(labels: np.ndarray, classes: np.ndarray | None = None) -> pl.Series:
    """Of the type that holds all of `classes`, whichever of them are among the labels."""
    if labels.dtype.kind != "O":
        return pl.Series(labels)
    first = [] if classes is None else classes.tolist()
    return pl.Series(first + labels.tolist(), strict=False)[len(first) :]


def _numbered(stem: str, values: np.ndarray) -> pl.DataFrame:
    return pl.from_numpy(values, [f"{stem}{i + 1}" for i in range(values.shape[1])], orient="row")
