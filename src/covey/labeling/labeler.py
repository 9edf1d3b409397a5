"""`Labeler`: ask about the few rows that tell most, and label the rest from the answers."""

import copy
import functools
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from covey.base.conversion import as_numbers, is_picture_shape
from covey.base.estimator import Estimator
from covey.base.ownership import handed_over
from covey.base.settings import as_seed, one_of, whole_number
from covey.base.state import Saved
from covey.base.targets import as_column, encode
from covey.base.transformer import transformed
from covey.base.validation import as_blocks
from covey.cluster.kmeans import KMeans, fit_quietly
from covey.labeling import asking, features
from covey.labeling.centres import centre_codes, label_by_centre
from covey.labeling.graph import Graph, closeness
from covey.labeling.places import Places
from covey.labeling.propagation import propagate, settle_doubts
from covey.neighbors.search import NearestNeighbors
from covey.reduce.pca import PCA
from covey.runtime.arguments import argument
from covey.runtime.devices import check_device
from covey.runtime.errors import InputError

# Set on rows held out of the training sets of MNIST, Fashion-MNIST and Banking77, and on flowers.
PICTURE_NEIGHBOURS, NEIGHBOURS = 6, 10
VOTING_STEPS = 3
# Pictures are placed by eigenvectors for up to this many answers.
FEW_ANSWERS = 12
# Set on the wines and the penguins: a table of few columns needs a smoother graph.
NARROW_COLUMNS, NARROW_NEIGHBOURS = 30, 20


class Labeler(Estimator):
    """Labels a whole set from a few answers: `fit`, then `suggest` and `teach` in turns.

    Args:
        method: `"graph"` passes the answers on to nearest neighbours, and compares rows shaped
            (n, height, width) as pictures. `"centres"` gives each row its k-means centre's answer.
        pca: How many components to compare rows on, or None. For the graph, `"auto"` is 128 for
            pictures, 256 for embeddings, and 96 for any other table that is wider.
        kmeans: For `"centres"`, a `KMeans` to copy the settings of, or a fitted one to use.
        random_state: A seed.
        device: `"cuda"` finds the neighbours or the centres on a GPU.

    Attributes:
        labels_: Each row's answer if it has one, and otherwise the label that it is given.
        confidence_: 1 for an answer, 0 for a row that no answer reaches, and between otherwise.
        answers_: The answers, by row.
    """

    _saved = (
        *("image_shape_", "seed_", "pca_", "points_", "kmeans_"),
        *("search_", "distances_", "neighbors_"),
        *("answers_", "classes_", "codes_", "labels_", "confidence_"),
        Saved("embeddings_", default=False),
    )

    def __init__(
        self,
        method: str = "graph",
        pca: int | float | str | None = "auto",
        kmeans: KMeans | None = None,
        random_state: Any = 0,
        *,
        device: str = "cpu",
    ) -> None:
        self.method = method
        self.pca = pca
        self.kmeans = kmeans
        self.random_state = random_state
        self.device = device

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Look at the rows, and forget any answers. `y` gives new ones, with -1 for none."""
        check_device(self.device)
        by_graph = one_of(self.method, "method", ("graph", "centres")) == "graph"
        if self.kmeans is not None and (by_graph or not isinstance(self.kmeans, KMeans)):
            raise InputError(
                f"kmeans takes Covey's own KMeans, and goes with {argument('method', 'centres')}."
            )
        data = as_blocks(X)
        if data.count < 2:
            raise InputError("There is only one row (n_samples=1). Labelling takes two or more.")
        for stale in "_places", "labels_", "classes_", "codes_":
            vars(self).pop(stale, None)
        self.seed_ = as_seed(self.random_state)
        self.answers_: dict[int, Any] = {}
        self.confidence_ = np.zeros(data.count)
        self._learn_points(X, data.rows.values, by_graph)
        self.kmeans_: KMeans | None = copy.deepcopy(self.kmeans)
        if self.kmeans_ is not None and self.device != "cpu":
            self.kmeans_.set_params(device=self.device)
        self.search_: NearestNeighbors | None = None
        if by_graph:
            wanted = NARROW_NEIGHBOURS if self._narrow else NEIGHBOURS
            count = min(PICTURE_NEIGHBOURS if self.image_shape_ else wanted, data.count - 1)
            search = NearestNeighbors(count, device=self.device)
            self.search_ = search.fit(handed_over(self.points_))
            self.distances_, self.neighbors_ = search.kneighbors()
        elif self.kmeans_ is not None and not hasattr(self.kmeans_, "cluster_centers_"):
            fit_quietly(self.kmeans_, self.points_)
        self._remember_columns(X, data.width)
        if y is not None:
            labels = as_column(y, data.count)
            known = np.flatnonzero([label not in (-1, "-1") for label in labels.tolist()])
            self.teach(known, labels[known])
        return self

    def set_params(self, **settings: Any) -> Self:
        """Change settings. `device` takes effect at once, and the others at the next `fit`."""
        super().set_params(**settings)
        for name in "search_", "kmeans_":
            if "device" in settings and (part := getattr(self, name, None)) is not None:
                setattr(self, name, copy.copy(part).set_params(device=self.device))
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
        if self.search_ is None:
            rows = self._central_rows(n, answered, allowed)
        else:
            places, free = self._places_for(len(answered) + n), np.flatnonzero(allowed)
            if len(answered):
                return asking.later_questions(
                    places, self.points_, self.confidence_, answered, free, n, self.seed_
                )
            points = self._places.with_surroundings() if self._by_direction else self.points_
            rows = free[asking.first_questions(places[free], points[free], n, self.seed_)]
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
        if self.search_ is not None:
            steps = 0 if self._narrow else VOTING_STEPS
            codes, confidence = propagate(
                self._places.graph, rows, given, len(self.classes_), steps
            )
            if (lost := codes < 0).any():
                nearest = (
                    NearestNeighbors(1).fit(self.points_[rows]).kneighbors(self.points_[lost])[1]
                )
                codes[lost] = given[nearest[:, 0]]
            codes[rows], confidence[rows] = given, 1
            if self._narrow:
                settle_doubts(self.points_, codes, confidence)
        else:
            self.kmeans_ = self.kmeans_ or self._centres(len(rows), init=self.points_[rows])
            codes, confidence = label_by_centre(self.kmeans_, self._centre_codes(), self.points_)
        codes[rows], confidence[rows] = given, 1
        self.codes_, self.labels_, self.confidence_ = codes, self.classes_[codes], confidence
        return self

    @property
    def _narrow(self) -> bool:
        return not self.image_shape_ and self.points_.shape[1] <= NARROW_COLUMNS

    @property
    def _by_direction(self) -> bool:
        """Whether `points_` are principal components, scaled to unit length."""
        return self.pca_ is not None and bool(self.image_shape_ or self.embeddings_)

    def _centre_codes(self) -> np.ndarray:
        assert self.kmeans_ is not None
        given = encode(as_column(list(self.answers_.values())))[1]
        return centre_codes(self.kmeans_, self.points_[list(self.answers_)], given)

    def _central_rows(self, n: int, answered: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        """A row for each centre that has no answer. Unless k was given, it grows as needed."""
        if self.kmeans is None and (
            self.kmeans_ is None or self.kmeans_.n_clusters < len(answered) + n
        ):
            self.kmeans_ = self._centres(len(answered) + n)
        assert self.kmeans_ is not None
        groups = self.kmeans_.predict(self.points_)
        free = np.flatnonzero(allowed & ~np.isin(groups, groups[answered]))
        if not len(free):
            return free
        return free[
            asking.typical_rows(self.points_[free], groups[free], self.kmeans_.cluster_centers_)
        ]

    def _centres(self, count: int, **settings: Any) -> KMeans:
        kmeans = KMeans(count, random_state=self.seed_, device=self.device, **settings)
        return fit_quietly(kmeans, self.points_)

    def _learn_points(self, X: Any, given: np.ndarray, by_graph: bool) -> None:
        """Choose the space that rows are compared in, and put them there."""
        shape = X.shape[1:] if hasattr(X, "shape") else as_numbers(X, "X").shape[1:]
        pictures = is_picture_shape(shape)
        self.image_shape_ = shape if by_graph and pictures else None
        self.embeddings_ = by_graph and not pictures and features.are_embeddings(given)
        rows = self._features(given)
        wanted: Any = self.pca
        if wanted == "auto":
            most = features.EMBEDDING_COMPONENTS if self.embeddings_ else features.COMPONENTS
            most = features.PICTURE_COMPONENTS if pictures else most
            useful = by_graph and (pictures or rows.shape[1] > features.COMPONENTS)
            wanted = min(most, *rows.shape) if useful else None
        self.pca_ = PCA(wanted).fit(rows) if wanted else None
        points = self._projected(rows)
        self.points_ = as_blocks(X, keep=True).rows.values if points is given else points

    def _features(self, rows: np.ndarray) -> np.ndarray:
        return features.picture_features(rows, self.image_shape_) if self.image_shape_ else rows

    def _projected(self, rows: np.ndarray) -> np.ndarray:
        if self.pca_ is None:
            return rows
        scores = transformed(self.pca_, rows)
        if self.image_shape_:
            return features.sharpened(scores, self.pca_)
        return features.unit_rows(scores) if self.embeddings_ else scores

    @functools.cached_property
    def _places(self) -> Places:
        return Places(Graph.of(self.distances_, self.neighbors_), self.points_, self.seed_)

    def _places_for(self, answers: int) -> np.ndarray:
        if self._narrow or (self.image_shape_ and answers <= FEW_ANSWERS):
            return self._places.by_eigenvectors(answers)
        return self._places.by_smoothing(answers, self._by_direction)

    def _as_rows(self, rows: ArrayLike) -> np.ndarray:
        numbers, count = as_numbers(rows, "rows").reshape(-1), len(self.points_)
        wrong = numbers[~((numbers >= 0) & (numbers < count) & (numbers == np.floor(numbers)))]
        if len(wrong) or numbers.dtype == bool:
            raise InputError(
                f"There is no row {[*wrong, *numbers][0]}. The rows count from 0 to {count - 1:,}."
            )
        return numbers.astype(int)
