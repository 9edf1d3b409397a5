"""`Labeler`: ask about the few rows that tell most, and label the rest from the answers."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from covey.base.conversion import as_numbers
from covey.base.estimator import Estimator
from covey.base.settings import as_seed, one_of, whole_number
from covey.base.targets import as_column, encode
from covey.base.validation import as_blocks
from covey.cluster.kmeans import KMeans
from covey.labeling import asking, features
from covey.labeling.centres import centre_codes, label_by_centre
from covey.labeling.graph import Graph, closeness
from covey.labeling.propagation import settle_doubts, spread
from covey.neighbors.search import NearestNeighbors
from covey.reduce.pca import PCA
from covey.runtime.errors import InputError

# Set on 10,000 rows held out of the training sets of MNIST and Fashion-MNIST.
NEIGHBOURS = 6
# Set on the wines and the penguins: a table of few columns needs a smoother graph.
NARROW_COLUMNS, NARROW_NEIGHBOURS = 30, 20
FIRST_VECTORS, MOST_VECTORS = 24, 104


class Labeler(Estimator):
    """Labels a whole set from a few answers: `fit`, then `suggest` and `teach` in turns.

    Args:
        method: `"graph"` spreads the answers among nearest neighbours, and compares rows shaped
            (n, height, width) as pictures. `"centres"` gives each row its k-means centre's answer.
        pca: How many components to compare rows on, or None. `"auto"` is 96 for the graph.
        kmeans: For `"centres"`, a `KMeans` to copy the settings of, or a fitted one to use.
        random_state: A seed.

    Attributes:
        labels_: Each row's answer if it has one, and otherwise the label that it is given.
        confidence_: 1 for an answer, 0 for a row that no answer reaches, and between otherwise.
        answers_: The answers, by row.
    """

    _saved = (
        *("image_shape_", "seed_", "pca_", "points_", "kmeans_"),
        *("search_", "distances_", "neighbors_"),
        *("answers_", "classes_", "codes_", "labels_", "confidence_"),
    )

    def __init__(
        self,
        method: str = "graph",
        pca: int | float | str | None = "auto",
        kmeans: KMeans | None = None,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.pca = pca
        self.kmeans = kmeans
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Look at the rows, and forget any answers. `y` gives new ones, with -1 for none."""
        by_graph = one_of(self.method, "method", ("graph", "centres")) == "graph"
        if self.kmeans is not None and (by_graph or not isinstance(self.kmeans, KMeans)):
            raise InputError('kmeans takes one of Covey\'s KMeans, and goes with method="centres".')
        data, shape = (
            as_blocks(X),
            as_numbers(X, "X").shape[1:] if not hasattr(X, "shape") else X.shape[1:],
        )
        if data.count < 2:
            raise InputError("There is only one row (n_samples=1). Labelling takes two or more.")
        for stale in "_graph", "_vectors", "labels_", "classes_", "codes_":
            vars(self).pop(stale, None)
        pictures = len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3, 4))
        self.image_shape_ = shape if by_graph and pictures else None
        self.seed_, self.answers_, self.confidence_ = (
            as_seed(self.random_state),
            dict[int, Any](),
            np.zeros(data.count),
        )
        rows = self._features(data.rows.values)
        wanted: Any = self.pca
        if wanted == "auto":
            useful = by_graph and (self.image_shape_ or rows.shape[1] > features.COMPONENTS)
            wanted = min(features.COMPONENTS, *rows.shape) if useful else None
        self.pca_ = PCA(wanted).fit(rows) if wanted else None
        self.points_ = self._projected(rows)
        self.kmeans_, self.search_ = None, None
        if by_graph:
            self.search_ = NearestNeighbors(
                min(NARROW_NEIGHBOURS if self._narrow else NEIGHBOURS, data.count - 1)
            ).fit(self.points_)
            self.distances_, self.neighbors_ = self.search_.kneighbors()
            self._leading_vectors(FIRST_VECTORS)
        elif self.kmeans is not None:
            fitted = hasattr(self.kmeans, "cluster_centers_")
            self.kmeans_ = (
                copy.copy(self.kmeans)
                if fitted
                else copy.copy(self.kmeans).fit_quietly(self.points_)
            )
        self._remember_columns(X, data.width)
        if y is not None:
            labels = as_column(y, data.count)
            known = np.flatnonzero([label not in (-1, "-1") for label in labels.tolist()])
            self.teach(known, labels[known])
        return self

    def suggest(self, n: int = 1, exclude: ArrayLike = ()) -> np.ndarray:
        """The n rows most worth asking about, other than those answered and those in `exclude`."""
        self._check_fitted()
        answered = np.fromiter(self.answers_, int)
        allowed = np.ones(len(self.points_), bool)
        allowed[answered] = allowed[self._as_rows(exclude)] = False
        if whole_number(n, "n") > allowed.sum():
            raise InputError(
                f"{n:,} questions were asked for, but only {allowed.sum():,} rows are left. Ask for"
                " fewer."
            )
        if self.method == "centres":
            rows = self._central_rows(n, answered, allowed)
        else:
            vectors = self._leading_vectors(asking.vectors_for(len(answered) + n))
            if len(answered):
                return asking.later_questions(
                    vectors,
                    self.points_,
                    self.confidence_,
                    answered,
                    np.flatnonzero(allowed),
                    n,
                    self.seed_,
                )
            rows = np.flatnonzero(allowed)[
                asking.first_questions(vectors[allowed], self.points_[allowed], n, self.seed_)
            ]
        allowed[rows] = False
        rest = np.flatnonzero(allowed)
        return np.concatenate([rows, rest[self.confidence_[rest].argsort(kind="stable")]])[:n]

    def teach(self, rows: ArrayLike, labels: ArrayLike) -> Self:
        """Add or change answers, and label the rest again."""
        self._check_fitted()
        numbers = self._as_rows(rows)
        given = as_column(
            np.atleast_1d(labels) if np.isscalar(labels) else labels, len(numbers), "labels"
        )
        return self._infer(self.answers_ | dict(zip(numbers.tolist(), given.tolist(), strict=True)))

    def forget(self, rows: ArrayLike) -> Self:
        """Take answers back."""
        self._check_fitted()
        gone = set(self._as_rows(rows).tolist())
        return self._infer({row: label for row, label in self.answers_.items() if row not in gone})

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Labels for new rows."""
        return self.predict_with_confidence(X)[0]

    def predict_with_confidence(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Labels for new rows. Under the graph, a fitted row gets its own label."""
        rows = self._like_training(X).rows.values
        points = self._projected(self._features(rows))
        if not self.answers_:
            raise InputError("There are no answers to go by yet. Call teach first.")
        if self.kmeans_ is not None:
            codes, confidence = label_by_centre(self.kmeans_, self._centre_codes(), points)
            return self.classes_[codes], confidence
        assert self.search_ is not None
        distances, near = self.search_.kneighbors(points)
        votes = np.where(
            distances[:, :1] > 0,
            closeness((distances + distances[:, -1:]) / 2),
            np.arange(near.shape[1]) == 0,
        )
        agree = self.codes_[near][:, :, None] == self.codes_[near][:, None, :]
        rows, best = np.arange(len(near)), (agree * votes[:, None, :]).sum(axis=2).argmax(axis=1)
        confidence = (agree[rows, best] * votes * self.confidence_[near]).sum(axis=1) / votes.sum(
            axis=1
        )
        return self.classes_[self.codes_[near[rows, best]]], confidence

    def _infer(self, answers: dict[int, Any]) -> Self:
        self.answers_ = dict(sorted(answers.items()))
        if not answers:
            vars(self).pop("labels_", None)
            self.confidence_ = np.zeros(len(self.points_))
            return self
        rows = np.fromiter(self.answers_, int)
        self.classes_, given = encode(as_column(list(self.answers_.values())))
        if self.method == "graph":
            codes, confidence = spread(self._built_graph(), rows, given, len(self.classes_))
            if (lost := codes < 0).any():
                nearest = (
                    NearestNeighbors(1).fit(self.points_[rows]).kneighbors(self.points_[lost])[1]
                )
                codes[lost] = given[nearest[:, 0]]
            codes[rows], confidence[rows] = given, 1
            if self._narrow:
                settle_doubts(self.points_, codes, confidence)
        else:
            self.kmeans_ = self.kmeans_ or KMeans(len(rows), init=self.points_[rows]).fit_quietly(
                self.points_
            )
            codes, confidence = label_by_centre(self.kmeans_, self._centre_codes(), self.points_)
        codes[rows], confidence[rows] = given, 1
        self.codes_, self.labels_, self.confidence_ = codes, self.classes_[codes], confidence
        return self

    @property
    def _narrow(self) -> bool:
        return not self.image_shape_ and self.points_.shape[1] <= NARROW_COLUMNS

    def _centre_codes(self) -> np.ndarray:
        assert self.kmeans_ is not None
        given = encode(as_column(list(self.answers_.values())))[1]
        return centre_codes(self.kmeans_, self.points_[list(self.answers_)], given)

    def _central_rows(self, n: int, answered: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        """A row for each centre that has no answer. Unless k was given, it grows as needed."""
        if self.kmeans is None and (
            self.kmeans_ is None or self.kmeans_.n_clusters < len(answered) + n
        ):
            self.kmeans_ = KMeans(len(answered) + n, random_state=self.seed_).fit_quietly(
                self.points_
            )
        assert self.kmeans_ is not None
        groups = self.kmeans_.predict(self.points_)
        free = np.flatnonzero(allowed & ~np.isin(groups, groups[answered]))
        if not len(free):
            return free
        return free[
            asking.typical_rows(self.points_[free], groups[free], self.kmeans_.cluster_centers_)
        ]

    def _features(self, rows: np.ndarray) -> np.ndarray:
        return features.picture_features(rows, self.image_shape_) if self.image_shape_ else rows

    def _projected(self, rows: np.ndarray) -> np.ndarray:
        if self.pca_ is None:
            return rows
        scores = self.pca_._transform(rows)
        return features.sharpened(scores, self.pca_) if self.image_shape_ else scores

    def _built_graph(self) -> Graph:
        if not hasattr(self, "_graph"):
            self._graph = Graph.of(self.distances_, self.neighbors_)
        return self._graph

    def _leading_vectors(self, count: int) -> np.ndarray:
        """More are found, in a few fixed sizes, as the answers grow."""
        size = next((size for size in (FIRST_VECTORS, 56) if count <= size), MOST_VECTORS)
        if not hasattr(self, "_vectors"):
            self._vectors: dict[int, np.ndarray] = {}
        if size not in self._vectors:
            self._vectors[size] = self._built_graph().eigenvectors(
                size, np.random.default_rng(self.seed_)
            )
        return self._vectors[size][:, :count]

    def _as_rows(self, rows: ArrayLike) -> np.ndarray:
        numbers, count = as_numbers(rows, "rows").reshape(-1), len(self.points_)
        wrong = numbers[~((numbers >= 0) & (numbers < count) & (numbers == np.floor(numbers)))]
        if len(wrong) or numbers.dtype == bool:
            raise InputError(
                f"There is no row {[*wrong, *numbers][0]}. The rows count from 0 to {count - 1:,}."
            )
        return numbers.astype(int)
