"""Three tests that tell separate groups from a cloud that k-means has merely cut into cells.

Groups have a higher silhouette than smooth clouds of the same size and covariance. The rows
thin out between them. And they are found again when the rows are resampled (Hennig 2007).
"""

import math
from typing import Any

import numpy as np

from covey.base.transformer import transformed
from covey.cluster.kmeans import KMeans, fit_quietly
from covey.cluster.silhouette import Silhouettes

RESAMPLED_ROWS = 2000
# Resamples of more values than this are slow and agree well, so fewer are drawn.
_MANY_VALUES = 100_000
_RESAMPLES, _FEW_RESAMPLES = 12, 5
_BEYOND_DOUBT = 0.99


def fit(rows: np.ndarray, k: int, seed: Any, weights: np.ndarray | None = None) -> KMeans:
    uneven = weights is not None and (weights != 1).any()
    return fit_quietly(KMeans(k, random_state=seed), rows, weights if uneven else None)


def baseline(rows: np.ndarray, k: int, rng: np.random.Generator) -> float:
    """The best silhouette of Gaussian and uniform clouds with these rows' covariance."""
    stds = np.linalg.svd(rows - rows.mean(axis=0), compute_uv=False) / math.sqrt(len(rows))
    shape, scores = (len(rows), len(stds)), []
    for _ in range(1 if len(rows) > 500 else 4):
        for cloud in rng.normal(size=shape), rng.uniform(0, math.sqrt(12), shape):
            labels = fit(cloud * stds, min(k, len(rows)), rng).labels_
            scores.append(Silhouettes(cloud * stds).mean(labels))
    return max(scores)


def has_valley(rows: np.ndarray, model: KMeans) -> bool:
    """Whether some cluster is parted by thin ground from each of its two nearest neighbours."""
    labels, centres = model.predict(rows), model.cluster_centers_
    return any(
        all(
            _thins_out(rows[(labels == one) | (labels == other)], centres[one], centres[other])
            for other in np.argsort(gaps)[1:3]
        )
        for one, gaps in enumerate(transformed(model, centres))
    )


def _thins_out(rows: np.ndarray, start: np.ndarray, end: np.ndarray) -> bool:
    """Whether, along a line, clearly fewer rows lie somewhere midway than at either end."""
    along = (rows - start) @ (end - start) / (np.square(end - start).sum() or 1)
    places = 0, 1 / 3, 1 / 2, 2 / 3, 1
    first, *middle, last = (np.count_nonzero(abs(along - place) < 1 / 6) for place in places)
    peak, valley = min(first, last), min(middle)
    return bool(valley < 0.6 * peak and peak - valley >= 2 * math.sqrt(peak + valley))


class Stability:
    """How well fits to bootstrap samples agree with this one, as a mean adjusted Rand index."""

    def __init__(
        self, rows: np.ndarray, weights: np.ndarray, model: KMeans, rng: np.random.Generator
    ) -> None:
        self._rows, self._weights, self._k, self._rng = rows, weights, model.n_clusters, rng
        self._size = min(len(rows), max(RESAMPLED_ROWS, 40 * self._k))
        self._judged = rows[rng.permutation(len(rows))[: self._size]]
        self._labels, self._scores = model.predict(self._judged), list[float]()
        cheap = self._judged.size <= _MANY_VALUES and self._k <= 10
        self._left = _RESAMPLES if cheap else _FEW_RESAMPLES

    def mean(self) -> float:
        while self._left:
            self._resample()
        return float(np.mean(self._scores))

    def reaches(self, least: float) -> bool:
        """Whether the mean is at least this. No more is fitted once perfect scores would not do."""
        while self._left:
            if sum(self._scores) + self._left < least * (len(self._scores) + self._left):
                return False
            self._resample()
        return self.mean() >= least

    def _resample(self) -> None:
        rows, rng, size = self._rows, self._rng, self._size
        # With few rows a resample would lack whole groups, so the rows get random weights instead.
        drawn = rng.permutation(len(rows))[:size]
        chances = rng.exponential(size=size) if 2 * size > len(rows) else 1
        other = fit(rows[drawn], self._k, rng, self._weights[drawn] * chances)
        self._scores.append(adjusted_rand_index(self._labels, other.predict(self._judged)))
        sure = len(self._scores) >= 2 and min(self._scores) >= _BEYOND_DOUBT
        self._left = 0 if sure else self._left - 1


def adjusted_rand_index(first: np.ndarray, second: np.ndarray) -> float:
    """1 for the same grouping, and about 0 for unrelated ones (Hubert and Arabie 1985)."""

    def pairs(labels: np.ndarray) -> float:
        counts = np.bincount(labels).astype(np.float64)
        return float(counts @ (counts - 1))

    both, one, other = pairs(first * (second.max() + 1) + second), pairs(first), pairs(second)
    chance = one * other / (len(first) * (len(first) - 1))
    most = (one + other) / 2
    return (both - chance) / (most - chance) if most > chance else 1.0
