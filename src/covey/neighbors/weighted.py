"""Predicting by neighbours under a learnt distance. `weighting` has the method.

Classes are learnt as targets of 0 and 1, so that a row's estimates are its classes' chances.
"""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from covey.base.ownership import handed_over
from covey.base.ridge_path import RidgePath
from covey.base.settings import one_of, whole_number
from covey.base.targets import as_classes, as_values
from covey.base.validation import as_blocks
from covey.neighbors.search import Searcher, among_stored
from covey.neighbors.weighting import POWERS, STEPS, learn_scales, mean_by, shares_of
from covey.runtime import limits, spill
from covey.runtime.spans import spans

NEIGHBOURS = 32
# Noisy targets gain from more voters. A count is tried if there are this many rows for each, and
# is kept if it leaves under this share of the squared error.
MORE_NEIGHBOURS, _ROWS_A_NEIGHBOUR, _WORTH_MORE = (64, 96), 30, 0.997
MOST_FEATURES, MOST_CLASSES = 2000, 200
# The weights are learnt among this many rows at most, and the error is measured on this many.
MOST_COMPARED, MOST_LEFT_OUT = 20_000, 5000
_SAMPLED_VALUES, _FEWEST_SAMPLED = 2**20, 2000
_SLOPE_ROWS = 3200
_SLOPE_PENALTIES = 10.0 ** np.arange(0, 5.1, 0.5)
# The weights were fitted to the rows that are left out, which then look this much better for each
# weight and row. Akaike's criterion would say 2; the prior holds the weights back.
_OPTIMISM = 1.0


class _Weighted(Searcher):
    """`groups` numbers the features from 0, and those with one number share a weight.

    Rows are stored in a scattered order. A tie goes to the first stored, and the first rows of a
    sorted file are not a fair sample of those that tie.

    Attributes:
        scales_: What each feature is multiplied by.
        slopes_: The adjustment of each target for a difference in each feature, once scaled.
        residuals_: The stored rows' targets, less what the slopes give them.
        optimism_: The squared error to expect on new rows, over that of training rows left out.
    """

    _saved: tuple[str, ...] = (
        "n_neighbors_",
        "centre_",
        "scales_",
        "slopes_",
        "residuals_",
        "optimism_",
    )
    p, metric_params, n_jobs = 2, None, None

    def __init__(
        self,
        n_neighbors: int | str = "auto",
        metric: str = "euclidean",
        groups: np.ndarray | None = None,
        steps: int = STEPS,
        device: str = "cpu",
    ) -> None:
        self.n_neighbors, self.metric, self.device = n_neighbors, metric, device
        self.groups, self.steps = groups, steps

    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> Any:
        """By the learnt distance. The indices are those of the rows that `fit` was given."""
        distances, places = super().kneighbors(self._scaled(X), n_neighbors)
        indices = _scattered(places, self.n_samples_fit_)
        return (distances, indices) if return_distance else indices

    def estimates(self, X: ArrayLike, selves: np.ndarray | None = None) -> np.ndarray:
        """A column for each target. `selves` names a training row for each row to do without."""
        scaled = self._scaled(X)
        if selves is None:
            distances, places = super().kneighbors(scaled)
        else:
            own = _places_of(selves, self.n_samples_fit_)
            distances, places = among_stored(self, own, self.n_neighbors_, scaled)
        return self._trend(scaled) + _means(distances, places, self.residuals_)

    def left_out(self, X: np.ndarray, Y: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Just after `fit`: the estimates for some of its `rows`, which X and Y hold.

        Each row is left out of its own neighbours, and of the fit of the slopes.
        """
        places = _places_of(rows, self.n_samples_fit_)
        leverages = np.r_[self._leverages, 0].take(places, mode="clip")
        return Y - (Y - self.estimates(X, rows)) / (1 - leverages)[:, None]

    def _fit(self, given: ArrayLike, Y: np.ndarray, spreads: np.ndarray | float) -> Self:
        """The targets count as they would if they were divided by `spreads`."""
        X = as_blocks(given).rows.values
        count, width = X.shape
        limits.refuse_above(width, MOST_FEATURES, "X", "features to weigh", "Use fewer columns.")
        one_of(self.metric, "With learnt weights, metric", tuple(POWERS))
        k = min(NEIGHBOURS, max(1, count - 1)) if self.n_neighbors == "auto" else self.n_neighbors
        self.n_neighbors_ = whole_number(k, "n_neighbors")
        self._check_k(self.n_neighbors_, count - 1, "other rows")
        groups = np.arange(width) if self.groups is None else self.groups
        most = max(_FEWEST_SAMPLED, _SAMPLED_VALUES // (width + Y.shape[1]))

        rows = _scattered(np.arange(min(count, most, MOST_COMPARED)), count)
        self.centre_ = X[rows].mean(axis=0, dtype=np.float64)
        sample = X[rows] - self.centre_
        unit = np.sqrt(np.square(sample).mean(axis=0).sum() / (groups.max() + 1)) or 1
        k = min(self.n_neighbors_, NEIGHBOURS, len(rows) - 1)
        targets = (Y[rows] - Y[rows].mean(axis=0)) / spreads
        scales = learn_scales(sample / unit, targets, groups, k, self.metric, self.steps)
        self.scales_, self.n_features_in_ = scales / unit, width

        order = spill.mapped(lambda some: _scattered(some, count), spill.numbers(count))
        points, Y = self._scaled(spill.taken(X, order)), spill.taken(Y, order)
        self._store(given, self._read(handed_over(points), keep=True))
        places, k = np.arange(min(count, max(_SLOPE_ROWS, 5 * width))), self.n_neighbors_
        more = [n for n in MORE_NEIGHBOURS if n * _ROWS_A_NEIGHBOUR <= count]
        more = more if self.n_neighbors == "auto" else []
        distances, nearest = among_stored(self, places, max([k, *more]))
        found = distances[:, :k], nearest[:, :k]
        dx, dy = (values[places] - _means(*found, values) for values in (points, Y))
        path = RidgePath(dx / scales, dy / spreads, intercept=False)
        alpha = path.best(_SLOPE_PENALTIES)
        self.slopes_ = path.slopes(alpha) * spreads / scales[:, None]
        self.residuals_ = spill.mapped(lambda y, x: y - self._trend(x), Y, points)
        if more:
            self.n_neighbors_ = self._best_count(more, distances, nearest, spreads)
        self._leverages = path.leverages(alpha)
        self.optimism_ = float(1 + _OPTIMISM * (groups.max() + 1) / len(rows))
        return self

    def _best_count(
        self, more: list[int], distances: np.ndarray, nearest: np.ndarray, spreads: Any
    ) -> int:
        """How many of their neighbours answer the first stored rows best."""

        def loss(k: int) -> float:
            means = _means(distances[:, :k], nearest[:, :k], self.residuals_)
            return float(np.square((self.residuals_[: len(means)] - means) / spreads).sum())

        best = min(more, key=loss)
        return best if loss(best) < _WORTH_MORE * loss(self.n_neighbors_) else self.n_neighbors_

    def _scaled(self, X: Any) -> np.ndarray:
        values = self._like_training(X).local().rows.values
        return spill.mapped(lambda some: (some - self.centre_) * self.scales_, values)

    def _trend(self, scaled: np.ndarray) -> np.ndarray:
        """`einsum` sums a row in one order wherever it lies, which BLAS does not."""
        return np.einsum("ij,jk->ik", scaled, self.slopes_)


class WeightedNeighborsClassifier(_Weighted):
    _kind = "classifier"
    _saved = ("classes_",)

    def fit(self, X: Any, y: ArrayLike) -> Self:
        self.classes_, codes = as_classes(y, len(X))
        advice = "Use plain neighbours."
        limits.refuse_above(len(self.classes_), MOST_CLASSES, "y", "classes to weigh by", advice)
        return self._fit(X, np.eye(len(self.classes_))[codes], 1.0)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        return as_chances(self.estimates(X))

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class WeightedNeighborsRegressor(_Weighted):
    _kind = "regressor"

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Each target counts alike, whatever its unit."""
        Y = as_values(y, len(X)).reshape(len(X), -1)
        spreads = np.sqrt(as_blocks(Y).moments().variance())
        return self._fit(X, Y, np.where(spreads > 0, spreads, 1))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """A column for each target."""
        return self.estimates(X)


def as_chances(estimates: np.ndarray) -> np.ndarray:
    """The classes' estimates add up to 1, but an adjustment can take one below 0."""
    chances = estimates.clip(0)
    return chances / chances.sum(axis=1, keepdims=True)


def _means(distances: np.ndarray, places: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row, the mean of its neighbours' values by their shares of the vote."""
    parts = (
        mean_by(shares_of(distances[span]), values.take(places[span], axis=0))
        for span in spans(len(places), 8 * places.shape[1] * (values.shape[1] + 3), 2**21)
    )
    return spill.joined(parts, len(places))


def _scattered(places: np.ndarray, count: int) -> np.ndarray:
    """A permutation of `count` rows, of which any first part is spread evenly over them."""
    return places.astype(np.int64) * _stride(count) % count


def _places_of(rows: np.ndarray, count: int) -> np.ndarray:
    """The inverse of `_scattered`."""
    return rows * pow(_stride(count), -1, count) % count


def _stride(count: int) -> int:
    golden = int(count * 0.6180339887)
    return next(step for step in range(golden, 2 * count) if math.gcd(step, count) == 1)
