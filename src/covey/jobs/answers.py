"""A fitted model's answers for a file's rows, as columns to put beside the file's own."""

import numpy as np
import polars as pl

from covey.cluster.kmeans import KMeans
from covey.errors import InputError
from covey.files.dataset import Dataset
from covey.jobs.model import Model
from covey.jobs.placing import place_rows, with_gaps
from covey.labeling.labeler import Labeler
from covey.neighbors.search import NearestNeighbors
from covey.neighbors.voting import KNeighborsClassifier
from covey.reduce.lda import LinearDiscriminantAnalysis
from covey.reduce.pca import PCA
from covey.regress.features import PolynomialFeatures
from covey.regress.polynomial import PolynomialRegression


def answer_rows(model: Model, data: Dataset, usable: np.ndarray, Z: np.ndarray) -> pl.DataFrame:
    """The model's answers for each row. `Z` holds the usable ones, prepared."""
    if isinstance(model.estimator, KMeans):
        return place_rows(model, data, usable, Z)
    if not len(Z):
        raise InputError(
            f"Every row of {data.name} has a missing value. Fill them in, or fit with --missing"
            " mean."
        )
    return with_gaps(spread_out(_complete_answers(model, data, Z), usable), data)


def _complete_answers(model: Model, data: Dataset, Z: np.ndarray) -> pl.DataFrame:
    estimator = model.estimator
    match estimator:
        case KNeighborsClassifier():
            classes, shares = estimator.vote(*estimator.kneighbors(Z))
            return pl.DataFrame({"predicted": label_column(classes[:, -1]), "confidence": shares})
        case NearestNeighbors():
            distances, indices = estimator.kneighbors(Z)
            rows = indices if model.rows is None else model.rows[indices]
            return _numbered("neighbor", rows).hstack(_numbered("distance", distances))
        case Labeler():
            labels, confidence = estimator.predict_with_confidence(Z)
            return pl.DataFrame({"label": label_column(labels), "confidence": confidence})
        case PCA():
            return _numbered("pc", estimator.transform(Z))
        case LinearDiscriminantAnalysis():
            return _numbered("ld", estimator.transform(Z)).with_columns(
                predicted=label_column(estimator.predict(Z))
            )
    if hasattr(estimator, "predict"):
        values = estimator.predict(Z).reshape(len(Z), -1)
        names = model.targets or [str(i + 1) for i in range(values.shape[1])]
        answers = pl.from_numpy(
            values,
            [f"predicted_{name}" for name in names] if len(names) > 1 else ["predicted"],
            orient="row",
        )
        if isinstance(estimator, PolynomialRegression):
            return answers.with_columns(extrapolated=estimator.extrapolates(Z))
        return answers
    if isinstance(estimator, PolynomialFeatures):
        return pl.from_numpy(
            estimator.transform(Z),
            list(estimator.get_feature_names_out(data.feature_names)),
            orient="row",
        )
    return pl.from_numpy(
        estimator.transform(Z), [f"scaled_{name}" for name in data.feature_names], orient="row"
    )


def label_column(labels: np.ndarray) -> pl.Series:
    return (
        pl.Series(labels.tolist(), strict=False) if labels.dtype.kind == "O" else pl.Series(labels)
    )


def spread_out(answers: pl.DataFrame, usable: np.ndarray) -> pl.DataFrame:
    """Put the usable rows' answers in their places, with nulls between."""
    if usable.all():
        return answers
    places = pl.Series(np.cumsum(usable) - 1).set(pl.Series(~usable), None)
    return answers.select(pl.all().gather(places))


def _numbered(stem: str, values: np.ndarray) -> pl.DataFrame:
    return pl.from_numpy(values, [f"{stem}{i + 1}" for i in range(values.shape[1])], orient="row")
