"""Classifying and predicting by the nearest stored rows (Cover and Hart 1967)."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from covey.base.estimator import with_n_jobs
from covey.base.scoring import accuracy, r_squared
from covey.base.settings import one_of, whole_number
from covey.base.targets import as_classes, as_values, target_columns
from covey.engine.blocks.draws import fixed_sample
from covey.neighbors.search import Searcher, among_stored
from covey.neighbors.tally import running_winners
from covey.runtime.errors import InputError

WEIGHTS = ("uniform", "distance")
# `n_neighbors="auto"` tries up to this many, leaving out each of at most this many rows.
MOST_TRIED = 30
MOST_LEFT_OUT = 10_000


class _Voter(Searcher, ABC):
    _saved: tuple[str, ...] = ("n_neighbors_", "leave_one_out_")

    def __init__(
        self,
        n_neighbors: int | str = 5,
        weights: Any = "uniform",
        metric: Any = "minkowski",
        *,
        p: float = 2,
        n_jobs: int | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric_params: dict[str, Any] | None = None,
        device: str = "cpu",
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric, self.p, self.metric_params, self.n_jobs = metric, p, metric_params, n_jobs
        self.algorithm, self.leaf_size, self.device = algorithm, leaf_size, device

    @with_n_jobs
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Store the rows and their targets."""
        if not callable(self.weights):
            one_of(self.weights or "uniform", "weights", WEIGHTS)
        data = self._read(X, keep=True)
        if self.n_neighbors != "auto":
            whole_number(self.n_neighbors, "n_neighbors")
        self._learn_targets(y, data.count)
        self._store(X, data)
        for chosen in "n_neighbors_", "leave_one_out_":
            vars(self).pop(chosen, None)
        if self.n_neighbors == "auto":
            self.leave_one_out_ = leave_one_out(self, max(1, min(MOST_TRIED, data.count - 1)))
            self.n_neighbors_ = 1 + int(self.leave_one_out_.argmax())
        return self

    def _votes(self, distances: np.ndarray) -> np.ndarray:
        """Each neighbour's weight. Rows at distance 0 leave none to the others."""
        if callable(self.weights):
            votes = np.array(self.weights(distances), np.float64, order="C")
            if votes.shape != distances.shape or not (np.isfinite(votes) & (votes >= 0)).all():
                raise InputError("weights must give a finite number, 0 or more, for each distance.")
            if not votes.any(axis=1).all():
                raise InputError("weights gave all of a row's neighbours 0. Let it fall slower.")
            return votes
        if one_of(self.weights or "uniform", "weights", WEIGHTS) == "uniform":
            return np.ones_like(distances)
        nearest = distances[:, :1]
        return np.divide(nearest, distances, out=np.ones_like(distances), where=distances > nearest)

    @abstractmethod
    def _learn_targets(self, y: ArrayLike, count: int) -> None: ...

    @abstractmethod
    def _scores_by_k(
        self, rows: np.ndarray, distances: np.ndarray, indices: np.ndarray
    ) -> np.ndarray: ...


class KNeighborsClassifier(_Voter):
    """Gives a row the class that its nearest stored rows vote for.

    A tied vote goes to the class of the nearest of the tied neighbours.

    Args:
        n_neighbors: How many vote. `"auto"` takes the k up to 30 with the best leave-one-out
            accuracy, and keeps it in `n_neighbors_`, with all of those in `leave_one_out_`.
        weights: `"uniform"`, `"distance"` for votes of one over the distance, or a function that
            gives the votes for an array of distances.
        metric: Any that `NearestNeighbors` takes, except `"dot"`.
        p, metric_params, n_jobs, device, algorithm, leaf_size: As for `NearestNeighbors`.

    Attributes:
        classes_: The labels, sorted. With several targets, a list of those of each.
    """

    _kind = "classifier"
    _saved = ("classes_", "codes_")
    classes_: Any
    codes_: np.ndarray

    def predict(self, X: ArrayLike | None) -> np.ndarray:
        """Each row's class. With no X, each stored row's, by the others."""
        distances, indices = self.kneighbors(X)
        votes = self._votes(distances)
        found = [
            classes[running_winners(codes[indices], votes, len(classes))[:, -1]]
            for classes, codes in self._targets()
        ]
        return found[0] if self.codes_.ndim == 1 else np.column_stack(found)

    def predict_proba(self, X: ArrayLike | None) -> Any:
        """Each class's share of the vote. A tie's winner is ahead by one unit in the last place.

        With several targets, it is a list with those of each.
        """
        distances, indices = self.kneighbors(X)
        votes = self._votes(distances)
        found = [_shares(codes[indices], votes, len(classes)) for classes, codes in self._targets()]
        return found[0] if self.codes_.ndim == 1 else found

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy. A row with several targets is right if all of them are."""
        return accuracy(y, self.predict(X), sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.classifier_tags.multi_label = True
        return tags

    def _learn_targets(self, y: ArrayLike, count: int) -> None:
        if len(targets := target_columns(y)) == 1:
            self.classes_, self.codes_ = as_classes(y, count)
            return
        found = [as_classes(target, count, least=1) for target in targets]
        self.classes_ = [classes for classes, _ in found]
        self.codes_ = np.column_stack([codes for _, codes in found])

    def _targets(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The classes of each target, and each stored row's place among them."""
        if self.codes_.ndim == 1:
            return [(self.classes_, self.codes_)]
        return list(zip(self.classes_, self.codes_.T, strict=True))

    def _scores_by_k(
        self, rows: np.ndarray, distances: np.ndarray, indices: np.ndarray
    ) -> np.ndarray:
        votes = self._votes(distances)
        right = [
            running_winners(codes[indices], votes, len(classes)) == codes[rows, None]
            for classes, codes in self._targets()
        ]
        return np.all(right, axis=0).mean(axis=0)


def _shares(codes: np.ndarray, votes: np.ndarray, classes: int) -> np.ndarray:
    count, rows = len(codes), np.arange(len(codes))
    cells = (rows[:, None] * classes + codes).ravel()
    shares = np.bincount(cells, votes.ravel(), count * classes).reshape(count, classes)
    shares = shares / shares.sum(axis=1, keepdims=True)
    winners, top = running_winners(codes, votes, classes)[:, -1], shares.max(axis=1)
    tied = (shares == top[:, None]).sum(axis=1) > 1
    shares[rows[tied], winners[tied]] = np.nextafter(top[tied], 2)
    return shares


class KNeighborsRegressor(_Voter):
    """Gives a row the mean target of its nearest stored rows.

    The arguments are those of `KNeighborsClassifier`. `leave_one_out_` holds minus the mean
    squared error.
    """

    _kind = "regressor"
    _saved = ("values_",)

    def predict(self, X: ArrayLike | None) -> np.ndarray:
        """Each row's target. With no X, each stored row's, by the others."""
        distances, indices = self.kneighbors(X)
        votes = self._votes(distances)
        return np.einsum(
            "ik,ik...->i...", votes / votes.sum(axis=1, keepdims=True), self.values_[indices]
        )

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R²."""
        return r_squared(y, self.predict(X), sample_weight)

    def _learn_targets(self, y: ArrayLike, count: int) -> None:
        self.values_ = as_values(y, count)

    def _scores_by_k(
        self, rows: np.ndarray, distances: np.ndarray, indices: np.ndarray
    ) -> np.ndarray:
        values, votes = (
            self.values_.reshape(len(self.values_), -1),
            self._votes(distances)[..., None],
        )
        means = (votes * values[indices]).cumsum(axis=1) / votes.cumsum(axis=1)
        return -np.square(means - values[rows, None]).mean(axis=(0, 2))


def leave_one_out(knn: _Voter, most: int) -> np.ndarray:
    """The score for each k up to `most`, when stored rows are answered by the others."""
    rows = fixed_sample(knn.n_samples_fit_, MOST_LEFT_OUT)
    return knn._scores_by_k(rows, *among_stored(knn, rows, most))


def vote(
    knn: KNeighborsClassifier, distances: np.ndarray, indices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """From what `kneighbors` gave: each k's class, and the last one's share of the vote."""
    if knn.codes_.ndim > 1:
        raise InputError("This classifier has several targets. Call its own predict, in Python.")
    codes, votes = knn.codes_[indices], knn._votes(distances)
    winners = running_winners(codes, votes, len(knn.classes_))
    shares = (votes * (codes == winners[:, -1:])).sum(axis=1) / votes.sum(axis=1)
    return knn.classes_[winners], shares
