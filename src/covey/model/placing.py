"""Giving a file's rows to clusters. A row with gaps is placed by the columns that it has."""

import numpy as np
import polars as pl

from covey.base.validation import as_blocks
from covey.cluster.steps import as_centres, is_cosine, nearest_centres, reported_distances
from covey.model.model import Model


def place_rows(
    metric: str, centres: np.ndarray, Z: np.ndarray, labels: np.ndarray | None = None
) -> pl.DataFrame:
    """`cluster` and `distance` for each of the prepared rows `Z`."""
    rows = as_blocks(Z, unit=is_cosine(metric))
    points = as_centres(centres, rows)
    labels = nearest_centres(rows, points) if labels is None else labels
    distances = reported_distances(rows.distances(points, labels), rows)
    return pl.DataFrame({"cluster": labels, "distance": distances})


def place_gappy(
    model: Model, X: np.ndarray, usable: np.ndarray, placed: pl.DataFrame
) -> pl.DataFrame:
    """Fill in `placed` for the rows of `X` that are not usable, but have some value."""
    kmeans, scaler, pca = model.estimator, model.preparation.scaler, model.preparation.pca
    gappy = np.flatnonzero(~usable)
    X = (X[gappy] - scaler.mean_) / scaler.scale_ if scaler else X[gappy]
    centres = pca.inverse_transform(kmeans.cluster_centers_) if pca else kmeans.cluster_centers_
    found, places = [], []
    for rows in _by_pattern(np.isnan(X)):
        if (present := ~np.isnan(X[rows[0]])).any():
            found.append(place_rows(kmeans.metric, centres[:, present], X[rows][:, present]))
            places.append(gappy[rows])
    if not found:
        return placed
    where, added = np.concatenate(places), pl.concat(found)
    return pl.DataFrame([column.clone().scatter(where, added[column.name]) for column in placed])


def _by_pattern(gaps: np.ndarray) -> list[np.ndarray]:
    packed = np.ascontiguousarray(np.packbits(gaps, axis=1))
    patterns = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_inverse=True)[1]
    order = np.argsort(patterns, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(patterns[order])) + 1)
