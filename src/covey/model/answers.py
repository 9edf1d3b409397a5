"""A fitted model's answers for a file's rows, as columns to put beside the file's own."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from covey.base.validation import as_blocks
from covey.cluster.kmeans import KMeans
from covey.labeling.labeler import Labeler
from covey.model.model import Model
from covey.model.placing import place_gappy, place_rows
from covey.neighbors.search import NearestNeighbors, Searcher
from covey.neighbors.voting import KNeighborsClassifier
from covey.prepare.dataset import Dataset
from covey.prepare.preparation import gap_counts
from covey.prepare.workers import shared
from covey.reduce.lda import LinearDiscriminantAnalysis
from covey.reduce.pca import PCA
from covey.regress.features import PolynomialFeatures
from covey.regress.polynomial import PolynomialRegression
from covey.runtime import chunks, spill
from covey.runtime.errors import InputError


def answer_rows(
    model: Model, data: Dataset, usable: np.ndarray, Z: np.ndarray, labels: np.ndarray | None = None
) -> pl.DataFrame:
    """The model's answers for each row. `Z` holds the usable ones, prepared.

    `labels` are their clusters, if those are known.
    """
    estimator = model.estimator
    if not len(Z) and not isinstance(estimator, KMeans):
        raise InputError(
            f"Every row of {data.name} has a missing value. Fill them in, or fit with --missing"
            " mean."
        )
    spans = chunks.spans(len(Z), max(Z.shape[1] // 4, _width(estimator)))
    answer = partial(
        _complete_answers, replace(model, estimator=estimator._portable()), data.feature_names
    )
    parts: Iterable[pl.DataFrame]
    if not len(Z):
        parts = [pl.DataFrame(schema={"cluster": pl.Int32, "distance": pl.Float64})]
    elif labels is not None:
        centres = estimator.cluster_centers_
        parts = (place_rows(estimator.metric, centres, Z[span], labels[span]) for span in spans)
    elif (spread := shared(Z)) is not Z:
        parts = as_blocks(spread).stream(lambda block: answer(block.rows.values))
    else:
        parts = (answer(Z[span]) for span in spans)
    answers = spread_out(chunks.stacked(parts), usable)
    if isinstance(estimator, KMeans) and len(Z) < len(data):
        spans = chunks.spans(len(data), data.X.shape[1])
        answers = chunks.stacked(
            place_gappy(model, data.X[s], usable[s], answers[s]) for s in spans
        )
    return (
        answers
        if len(Z) == len(data) and model.preparation.fill is None
        else with_gaps(answers, data)
    )


def _width(estimator: Any) -> int:
    """About how many values an answer takes."""
    if isinstance(estimator, Searcher):
        return 2 * getattr(estimator, "n_neighbors_", estimator.n_neighbors)
    if isinstance(estimator, PolynomialFeatures):
        return len(estimator.powers_)
    return 2 if isinstance(estimator, KMeans) else estimator.n_features_in_


def _complete_answers(model: Model, names: list[str], Z: np.ndarray) -> pl.DataFrame:
    estimator = model.estimator
    match estimator:
        case KMeans():
            return place_rows(estimator.metric, estimator.cluster_centers_, Z)
        case KNeighborsClassifier():
            classes, shares = estimator.vote(*estimator.kneighbors(Z))
            return pl.DataFrame(
                {
                    "predicted": label_column(classes[:, -1], estimator.classes_),
                    "confidence": shares,
                }
            )
        case NearestNeighbors():
            distances, indices = estimator.kneighbors(Z)
            rows = indices if model.rows is None else model.rows[indices]
            return _numbered("neighbor", rows).hstack(_numbered("distance", distances))
        case Labeler():
            labels, confidence = estimator.predict_with_confidence(Z)
            return pl.DataFrame(
                {"label": label_column(labels, estimator.classes_), "confidence": confidence}
            )
        case PCA():
            return _numbered("pc", estimator._transform(Z))
        case LinearDiscriminantAnalysis():
            return _numbered("ld", estimator._transform(Z)).with_columns(
                predicted=label_column(estimator.predict(Z), estimator.classes_)
            )
    if hasattr(estimator, "predict"):
        values = estimator.predict(Z).reshape(len(Z), -1)
        targets = model.targets or [str(i + 1) for i in range(values.shape[1])]
        answers = pl.from_numpy(
            values,
            [f"predicted_{name}" for name in targets] if len(targets) > 1 else ["predicted"],
            orient="row",
        )
        if isinstance(estimator, PolynomialRegression):
            return answers.with_columns(extrapolated=estimator.extrapolates(Z))
        return answers
    if isinstance(estimator, PolynomialFeatures):
        return pl.from_numpy(
            estimator._transform(Z),
            estimator._names_out(names),
            orient="row",
        )
    return pl.from_numpy(
        estimator._transform(Z), [f"scaled_{name}" for name in names], orient="row"
    )


def label_column(labels: np.ndarray, classes: np.ndarray | None = None) -> pl.Series:
    """Of the type that holds all of `classes`, whichever of them are among the labels."""
    if labels.dtype.kind != "O":
        return pl.Series(labels)
    first = [] if classes is None else classes.tolist()
    return pl.Series(first + labels.tolist(), strict=False)[len(first) :]


def spread_out(answers: pl.DataFrame, usable: np.ndarray) -> pl.DataFrame:
    """Put the usable rows' answers in their places, with nulls between."""
    if usable.all():
        return answers

    def parts() -> Iterable[pl.DataFrame]:
        start = 0
        for span in chunks.spans(len(usable), answers.width):
            places = pl.Series(np.cumsum(usable[span]) - 1).set(pl.Series(~usable[span]), None)
            own = answers[start : (start := start + int(usable[span].sum()))]
            yield own.select(pl.all().gather(places))

    return chunks.stacked(parts())


def with_gaps(results: pl.DataFrame, data: Dataset) -> pl.DataFrame:
    """Add each row's count of missing features, if any row has one."""
    if data.X.dtype.kind != "f" or not (gaps := spill.mapped(gap_counts, data.X)).any():
        return results
    spans = chunks.spans(len(results), results.width)
    return chunks.stacked(results[span].with_columns(missing_values=gaps[span]) for span in spans)


def _numbered(stem: str, values: np.ndarray) -> pl.DataFrame:
    return pl.from_numpy(values, [f"{stem}{i + 1}" for i in range(values.shape[1])], orient="row")
