"""Classifying by linear discriminants, or by the nearest rows in the space that they span."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from covey.base.estimator import Estimator
from covey.base.ownership import handed_over
from covey.base.transformer import transformed
from covey.neighbors.search import neighbor_count
from covey.neighbors.voting import KNeighborsClassifier
from covey.reduce.lda import LinearDiscriminantAnalysis

NEIGHBOURS = 15


class DiscriminantClassifier(LinearDiscriminantAnalysis):
    """In a model, it answers with a class and its chance, and not with the rows' projections."""


class DiscriminantNeighborsClassifier(Estimator):
    """The projection drops what does not part the classes. The vote needs no straight borders.

    Attributes:
        lda_, neighbors_: The projection, and the classifier of the projected rows.
    """

    _kind = "classifier"
    _saved = ("lda_", "neighbors_")

    def __init__(
        self,
        n_neighbors: int | str = "auto",
        weights: str = "distance",
        metric: str = "euclidean",
        device: str = "cpu",
    ) -> None:
        self.n_neighbors, self.weights = n_neighbors, weights
        self.metric, self.device = metric, device

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self.lda_ = LinearDiscriminantAnalysis().fit(X, y)
        points = transformed(self.lda_, X)
        k = min(NEIGHBOURS, len(points)) if self.n_neighbors == "auto" else self.n_neighbors
        voter = KNeighborsClassifier(k, self.weights, self.metric, device=self.device)
        self.neighbors_ = voter.fit(handed_over(points), y)
        self._remember_columns(X, self.lda_.n_features_in_)
        return self

    @property
    def classes_(self) -> np.ndarray:
        return self.lda_.classes_

    @property
    def n_neighbors_(self) -> int:
        return neighbor_count(self.neighbors_)

    def kneighbors(self, X: ArrayLike, n_neighbors: int | None = None) -> Any:
        return self._voter.kneighbors(transformed(self.lda_, X), n_neighbors)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        return np.asarray(self._voter.predict_proba(transformed(self.lda_, X)))

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self._voter.predict(transformed(self.lda_, X))

    @property
    def _voter(self) -> KNeighborsClassifier:
        if self.neighbors_.device != self.device:
            self.neighbors_ = copy.copy(self.neighbors_).set_params(device=self.device)
        return self.neighbors_
