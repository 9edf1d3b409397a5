"""The methods of `covey classify`, and the choice among them on the training rows.

Each is scored on rows that it did not learn from, by the squared error of the chances that it gives
the classes (Brier 1950). Accuracy is too coarse to tell two good methods apart.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covey.base.settings import whole_number
from covey.base.targets import encode
from covey.engine.blocks.draws import fixed_sample
from covey.neighbors.search import among_stored
from covey.neighbors.voting import MOST_TRIED, KNeighborsClassifier, vote
from covey.neighbors.weighted import MOST_COMPARED, WeightedNeighborsClassifier, as_chances
from covey.reduce.discriminant_classifiers import (
    DiscriminantClassifier,
    DiscriminantNeighborsClassifier,
)
from covey.runtime.arguments import argument
from covey.runtime.errors import InputError

PLAIN, WEIGHTED, LDA, LDA_NEIGHBOURS = "neighbors", "weighted", "lda", "lda_neighbors"
NAMES = {
    PLAIN: "plain neighbours",
    WEIGHTED: "weighted neighbours",
    LDA: "linear discriminants (LDA)",
    LDA_NEIGHBOURS: "neighbours in LDA's space",
}
# Beyond these, only plain neighbours are tried.
FEWEST_ROWS, FEWEST_ROWS_A_CLASS, MOST_CLASSES, MOST_FEATURES = 20, 3, 500, 2000
# Beyond these, learning weights takes too long to do unasked.
MOST_WEIGHED_CLASSES, MOST_WEIGHED_FEATURES = 50, 600
# Weights can be bent to suit a few rows, so they must win by this much in the summed loss.
_HANDICAP = 5
_FOLDS, _ENOUGH_VALIDATED = 5, 2000


@dataclass(frozen=True)
class Settings:
    """What the user named. None leaves it to the method."""

    method: str
    k: int | str
    metric: str | None
    weights: str | None
    device: str

    def estimator(self, groups: np.ndarray) -> Any:
        """`groups` says which features share a weight."""
        k = self.k if self.k == "auto" else whole_number(self.k, argument("k"))
        metric = self.metric or "euclidean"
        if self.method == PLAIN:
            return KNeighborsClassifier(k, self.weights or "uniform", metric, device=self.device)
        if self.method == LDA_NEIGHBOURS:
            weights = self.weights or "distance"
            return DiscriminantNeighborsClassifier(k, weights, metric, self.device)
        self._refuse(weights=self.weights)
        if self.method == WEIGHTED:
            return WeightedNeighborsClassifier(k, metric, groups, device=self.device)
        self._refuse(k=None if k == "auto" else k, metric=self.metric)
        return DiscriminantClassifier()

    def _refuse(self, **given: Any) -> None:
        for name, value in given.items():
            if value is not None:
                raise InputError(
                    f"{argument('method', self.method)} has no use for {argument(name, value)}."
                    " Leave one of them out."
                )


@dataclass(frozen=True)
class Candidate:
    """A method's scores on the training rows. Any `fitted` has learnt from all of them."""

    method: str
    accuracy: float
    loss: float
    fitted: Any = None


def candidates(
    X: np.ndarray, y: np.ndarray, groups: np.ndarray, settings: Settings
) -> list[Candidate]:
    """The methods that suit these rows, with their scores. Empty if there is no choice."""
    whole = len(X) <= MOST_COMPARED
    if not whole:
        rows = fixed_sample(len(X), MOST_COMPARED)
        X, y = X[rows], y[rows]
    codes = encode(y)[1]
    sizes, width = np.bincount(codes), X.shape[1]
    enough = len(X) >= max(FEWEST_ROWS, FEWEST_ROWS_A_CLASS * len(sizes)) and (sizes > 1).sum() > 1
    if not enough or len(sizes) > MOST_CLASSES or width > MOST_FEATURES:
        return []

    def made(method: str) -> Any:
        return replace(settings, method=method).estimator(groups)

    folds = _folds(codes)
    held = np.concatenate(folds)
    found = {PLAIN: _plain_chances(made(PLAIN), X, codes, held)}
    for method in (LDA, LDA_NEIGHBOURS) if len(sizes) > 2 else (LDA,):
        found[method] = np.concatenate([_fold_chances(made(method), X, codes, f) for f in folds])
    scored = [Candidate(method, *_scores(found[method], codes[held])) for method in found]
    if groups.max() and len(sizes) <= MOST_WEIGHED_CLASSES and width <= MOST_WEIGHED_FEATURES:
        fitted = made(WEIGHTED).fit(X, y)
        estimates = fitted.left_out(X[held], np.eye(len(sizes))[codes[held]], held)
        accuracy, loss = _scores(as_chances(estimates), codes[held])
        accuracy = max(0, 1 - (1 - accuracy) * fitted.optimism_)
        loss = loss * fitted.optimism_ + _HANDICAP / len(X)
        scored.insert(1, Candidate(WEIGHTED, accuracy, loss, fitted if whole else None))
    return scored


def _folds(codes: np.ndarray) -> list[np.ndarray]:
    """Stratified fifths of the rows: all five, or as many as it takes to have enough."""
    order = np.random.default_rng(0).permutation(len(codes))
    order = order[codes[order].argsort(kind="stable")]
    count = min(_FOLDS, -(-_ENOUGH_VALIDATED * _FOLDS // len(codes)))
    return [order[fold::_FOLDS] for fold in range(count)]


def _plain_chances(
    knn: KNeighborsClassifier, X: np.ndarray, codes: np.ndarray, held: np.ndarray
) -> np.ndarray:
    """The shares of the vote at the best k, with each of the `held` rows left out in turn."""
    knn.set_params(n_neighbors=1).fit(X, codes)
    distances, indices = among_stored(knn, held, min(MOST_TRIED, len(X) - 1))
    winners = vote(knn, distances, indices)[0]
    k = 1 + int((winners == codes[held, None]).sum(axis=0).argmax())
    chances, rows = np.zeros((len(held), len(knn.classes_))), np.arange(len(held))
    np.add.at(chances, (rows[:, None], codes[indices[:, :k]]), 1 / k)
    chances[rows, winners[:, k - 1]] += 1e-9
    return chances


def _fold_chances(estimator: Any, X: np.ndarray, codes: np.ndarray, held: np.ndarray) -> np.ndarray:
    estimator.fit(np.delete(X, held, axis=0), np.delete(codes, held))
    chances = np.zeros((len(held), codes.max() + 1))
    chances[:, estimator.classes_] = estimator.predict_proba(X[held])
    return chances


def _scores(chances: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """The accuracy, and the Brier score."""
    accuracy = float(np.mean(chances.argmax(axis=1) == truth))
    brier = (np.square(chances).sum(axis=1) - 2 * chances[np.arange(len(truth)), truth] + 1).mean()
    return accuracy, float(brier)
