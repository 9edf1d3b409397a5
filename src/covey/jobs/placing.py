"""Giving a file's rows to clusters. A row with gaps is placed by the columns that it has."""

import numpy as np
import polars as pl

from covey.cluster.steps import as_centres, is_cosine, reported_distances
from covey.files.dataset import Dataset
from covey.jobs.model import Model
from covey.validation import as_blocks


def place_rows(
    model: Model, data: Dataset, usable: np.ndarray, Z: np.ndarray, labels: np.ndarray | None = None
) -> pl.DataFrame:
    """`cluster` and `distance` for each row. `Z` is the usable rows, prepared."""
    kmeans, scaler = model.estimator, model.preparation.scaler
    clusters, distances = np.full(len(data), -1, np.int32), np.full(len(data), np.nan)

    def place(
        rows: np.ndarray | slice,
        X: np.ndarray,
        centres: np.ndarray,
        known: np.ndarray | None = None,
    ) -> None:
        blocks = as_blocks(X, unit=is_cosine(kmeans.metric))
        points = as_centres(centres, blocks)
        clusters[rows] = chosen = (
            blocks.nearest(points).indices[:, 0].astype(np.int32) if known is None else known
        )
        distances[rows] = reported_distances(blocks.distances(points, chosen), blocks)

    if len(Z):
        place(slice(None) if usable.all() else usable, Z, kmeans.cluster_centers_, labels)
    gappy = np.flatnonzero(~usable)
    if len(gappy):
        X = data.X[gappy]
        X = (X - scaler.mean_) / scaler.scale_ if scaler else X
        pca = model.preparation.pca
        centres = pca.inverse_transform(kmeans.cluster_centers_) if pca else kmeans.cluster_centers_
        for rows in _by_pattern(np.isnan(X)):
            present = ~np.isnan(X[rows[0]])
            if present.any():
                place(gappy[rows], X[rows][:, present], centres[:, present])
    frame = pl.DataFrame({"cluster": clusters, "distance": distances})
    if len(gappy):
        frame = frame.with_columns(
            pl.col("cluster").replace(-1, None), pl.col("distance").fill_nan(None)
        )
    return with_gaps(frame, data)


def with_gaps(results: pl.DataFrame, data: Dataset) -> pl.DataFrame:
    """Add each row's count of missing features, if any row has one."""
    if data.X.dtype.kind != "f" or not np.isnan(data.X.sum()):
        return results
    return results.with_columns(missing_values=np.isnan(data.X).sum(axis=1))


def _by_pattern(gaps: np.ndarray) -> list[np.ndarray]:
    packed = np.ascontiguousarray(np.packbits(gaps, axis=1))
    patterns = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_inverse=True)[1]
    order = np.argsort(patterns, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(patterns[order])) + 1)
