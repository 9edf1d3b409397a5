"""Giving a file's rows to clusters. A row with gaps is placed by the columns that it has."""

import numpy as np
import polars as pl

from covey.base.validation import as_blocks
from covey.cluster.kmeans import KMeans
from covey.cluster.steps import as_centres, is_cosine, reported_distances
from covey.prepare.columns import Columns
from covey.prepare.gaps import by_pattern
from covey.prepare.preparation import Preparation
from covey.prepare.prepared import Prepared
from covey.runtime import chunks

_SCHEMA = {"cluster": pl.Int32, "distance": pl.Float64}


def clusters_of(kmeans: KMeans, prepared: Prepared, fitted: bool = False) -> pl.DataFrame:
    """`cluster` and `distance` for each row of the file. `fitted` says that these are its rows."""
    metric, centres, matrix = kmeans.metric, kmeans.cluster_centers_, prepared.matrix
    if not len(prepared):
        placed = pl.DataFrame(schema=_SCHEMA)
    elif fitted:
        spans = chunks.spans(len(matrix), max(2, matrix.shape[1] // 4))
        placed = chunks.stacked(
            _placed(metric, centres, matrix[s], kmeans.labels_[s]) for s in spans
        )
    else:
        placed = prepared.mapped(lambda rows: _placed(metric, centres, rows), 2)
    placed, preparation = prepared.for_each_row(placed), prepared.preparation
    if (gaps := prepared.gaps) is None or preparation.missing == "mean":
        return placed

    def with_gappy(span: slice) -> pl.DataFrame:
        gappy = np.flatnonzero((gaps[span] > 0) & (gaps[span] < len(preparation.columns.columns)))
        if not len(gappy):
            return placed[span]
        found = _gappy(kmeans, preparation, Columns(prepared.data, gappy + span.start))
        return pl.DataFrame([c.clone().scatter(gappy, found[c.name]) for c in placed[span]])

    return chunks.stacked(map(with_gappy, chunks.spans(len(gaps), len(preparation.feature_names))))


def _placed(
    metric: str, centres: np.ndarray, matrix: np.ndarray, labels: np.ndarray | None = None
) -> pl.DataFrame:
    rows = as_blocks(matrix, unit=is_cosine(metric))
    points = as_centres(centres, rows)
    labels = rows.labels(points) if labels is None else labels
    distances = reported_distances(rows.distances(points, labels), rows)
    return pl.DataFrame({"cluster": labels, "distance": distances}, _SCHEMA)


def _gappy(kmeans: KMeans, preparation: Preparation, rows: Columns) -> pl.DataFrame:
    """A projection mixes the columns, so there the gaps get their expected values first."""
    metric, centres = kmeans.metric, kmeans.cluster_centers_
    if preparation.pca:
        return _placed(metric, centres, preparation.matrix(rows))
    encoded = preparation.encoded(rows)
    gaps = np.isnan(encoded)
    groups = [
        group for group in (np.flatnonzero(~gaps.any(axis=1)), *by_pattern(gaps)) if len(group)
    ]
    found = [
        _placed(metric, centres[:, ~gaps[group[0]]], encoded[group][:, ~gaps[group[0]]])
        for group in groups
    ]
    return pl.concat(found)[np.concatenate(groups).argsort()]
