"""Exact search: by rising distance, and then by index."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from covey.base.estimator import Estimator, with_n_jobs
from covey.base.settings import one_of, whole_number
from covey.base.state import Saved
from covey.engine.blocks.local import Blocks, Searchable
from covey.engine.search.heap import NOBODY
from covey.neighbors.distances import NAMES, Distance, as_distance
from covey.neighbors.radius import Piece, RadiusSearch, as_radii
from covey.runtime import spill
from covey.runtime.devices import on_host
from covey.runtime.errors import InputError

# The distances and indices of this many neighbours take 16 GiB.
MOST_NEIGHBOURS = 2**30


class _Built(NamedTuple):
    """What the stored rows are searched with, as long as the `settings` stay."""

    settings: Any
    metric: Distance
    data: Blocks
    searchable: Searchable


class Searcher(Estimator):
    """Stores rows, and finds the nearest of them."""

    n_neighbors: Any
    metric: Any
    p: float
    device: str
    metric_params: dict[str, Any] | None
    _metrics: tuple[str, ...] = tuple(name for name in NAMES if name != "dot")
    _saved: tuple[str | Saved, ...] = ("points_", "n_samples_fit_")

    @with_n_jobs
    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> Any:
        """Distances and indices. With no X, each stored row's neighbours other than itself."""
        self._check_fitted()
        k = neighbor_count(self) if n_neighbors is None else n_neighbors
        if X is None:
            distances, indices = among_stored(self, None, k)
        else:
            self._check_k(k, self.n_samples_fit_)
            distances, indices = self._nearest(self._like_training(X), k)
        return (distances, indices) if return_distance else indices

    def kneighbors_graph(
        self, X: ArrayLike | None = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """`kneighbors` as a sparse matrix of ones, or with `mode="distance"` of distances."""
        distances, indices = self.kneighbors(X, n_neighbors)
        sizes = np.full(len(indices), indices.shape[1])
        return self._graph(mode, sizes, distances.ravel(), indices.ravel())

    @property
    def effective_metric_(self) -> Any:
        """The metric under Covey's name for it."""
        self._check_fitted()
        return self._metric.name

    @property
    def effective_metric_params_(self) -> dict[str, Any]:
        """The arguments that it is given."""
        self._check_fitted()
        return dict(self._metric.params)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.allow_nan = self.metric == "nan_euclidean"
        return tags

    def _graph(
        self, mode: str, sizes: np.ndarray, distances: np.ndarray, indices: np.ndarray
    ) -> Any:
        from scipy.sparse import csr_matrix

        if one_of(mode, "mode", ("connectivity", "distance")) == "connectivity":
            distances = np.ones_like(distances)
        ends = np.r_[0, sizes.cumsum()]
        return csr_matrix((distances, indices, ends), (len(sizes), self.n_samples_fit_))

    def __getstate__(self) -> dict[str, Any]:
        return {name: on_host(value) for name, value in vars(self).items() if name != "_built"}

    @property
    def _metric(self) -> Distance:
        if (built := vars(self).get("_built")) and built.settings == self._search_settings():
            return built.metric
        return as_distance(self.metric, self.p, self.metric_params, self._metrics)

    def _read(self, X: Any, **how: Any) -> Blocks:
        return self._metric.read(self.device, X, **how)

    def _stored(self) -> tuple[Blocks, Searchable]:
        """Made when first needed, as after loading, and again if the settings for it change."""
        built = vars(self).get("_built")
        if built is None or built.settings != self._search_settings():
            built = self._build(self._read(self.points_, name="points_"))
        return built.data, built.searchable

    def _build(self, data: Blocks) -> _Built:
        metric = self._metric
        self._built = _Built(self._search_settings(), metric, data, metric.index(data))
        return self._built

    def _search_settings(self) -> Any:
        params = self.metric_params and {
            name: item if np.isscalar(item) else id(item)
            for name, item in self.metric_params.items()
        }
        return self.metric, self.p, params or None, self.device

    def _nearest(self, queries: Blocks, k: int, selves: np.ndarray | None = None) -> Any:
        """Distances and indices, without each query's own row among the stored ones."""
        indices, distances = queries.search(self._stored()[1], k + (selves is not None))
        if selves is not None:
            distances, indices = spill.mapped(_without_selves, indices, distances, selves)
        if self.metric == "precomputed" and (lacking := indices[:, -1] == NOBODY).any():
            raise InputError(
                f"{k} neighbours were asked for, but row {lacking.argmax()} of the sparse matrix"
                " stores fewer distances. Store more, or ask for fewer."
            )
        return self._metric.finish(distances), indices

    def _store(self, X: ArrayLike, data: Blocks) -> None:
        self._build(data)
        self.points_, self.n_samples_fit_ = data.values, data.count
        self._remember_columns(X, data.width)

    @staticmethod
    def _check_k(k: int, count: int, what: str = "rows") -> None:
        if whole_number(k, "n_neighbors") > count:
            raise InputError(
                f"{k:,} neighbours were asked for, but there are only {count:,} {what} "
                f"(n_samples={count}). Ask for fewer."
            )


def _without_selves(
    indices: np.ndarray, distances: np.ndarray, selves: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    own = indices == selves[:, None]
    own[:, -1] |= ~own.any(axis=1)
    return distances[~own].reshape(len(own), -1), indices[~own].reshape(len(own), -1)


class NearestNeighbors(Searcher):
    """Finds the stored rows that are nearest to each query, exactly.

    Args:
        n_neighbors: How many `kneighbors` gives.
        radius: How far `radius_neighbors` reaches.
        metric: `"minkowski"`, `"euclidean"`, `"manhattan"`, `"chebyshev"`, `"cosine"`,
            `"haversine"`, `"precomputed"`, `"nan_euclidean"`, another of SciPy's, or a function of
            two rows. `"dot"` finds the largest inner products, at minus the product.
        p: For `"minkowski"`: any power above 0. 2 is Euclidean, and 1 Manhattan.
        metric_params: The metric's further arguments, such as `VI` for `"mahalanobis"`.
        n_jobs: Caps the threads.
        device: `"cpu"`, or `"cuda"` for a GPU, which gives the same answer.
        algorithm, leaf_size: As in scikit-learn. They change nothing, as each search is exact.

    Attributes:
        points_: The stored rows.
    """

    _metrics = NAMES

    def __init__(
        self,
        n_neighbors: int = 5,
        radius: float = 1.0,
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
        self.radius = radius
        self.metric, self.p, self.metric_params, self.n_jobs = metric, p, metric_params, n_jobs
        self.algorithm, self.leaf_size, self.device = algorithm, leaf_size, device

    @with_n_jobs
    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Store the rows. `y` is ignored."""
        if self.n_neighbors is not None:
            whole_number(self.n_neighbors, "n_neighbors")
        self._store(X, self._read(X, keep=True))
        return self

    @with_n_jobs
    def radius_neighbors(
        self,
        X: ArrayLike | None = None,
        radius: ArrayLike | None = None,
        return_distance: bool = True,
        sort_results: bool = True,
    ) -> Any:
        """For each query, the distances and the indices of all within the radius, always sorted.

        `radius` may be infinite, or have a value for each query.
        """
        radial, pieces, total = _radial(self, X, radius), [], 0
        too_many = radial.surely_more(MOST_NEIGHBOURS)
        for piece in () if too_many else radial.pieces():
            pieces.append(piece)
            if too_many := (total := total + len(piece.indices)) > MOST_NEIGHBOURS:
                break
        if too_many:
            raise InputError(
                f"More than {MOST_NEIGHBOURS:,} pairs are within the radius, which is the limit."
                " Give a smaller one, or drop repeated rows."
            )
        distances, indices = np.empty((2, radial.queries.count), object)
        for rows, sizes, near, which in pieces:
            ends = sizes.cumsum().tolist()
            for row, start, end in zip(rows.tolist(), [0, *ends], ends, strict=False):
                distances[row], indices[row] = near[start:end], which[start:end]
        return (distances, indices) if return_distance else indices

    def radius_neighbors_graph(
        self,
        X: ArrayLike | None = None,
        radius: ArrayLike | None = None,
        mode: str = "connectivity",
        sort_results: bool = True,
    ) -> Any:
        """`radius_neighbors` as a sparse matrix, like `kneighbors_graph`."""
        distances, indices = self.radius_neighbors(X, radius)
        sizes = np.fromiter(map(len, indices), int)
        return self._graph(mode, sizes, np.concatenate(distances), np.concatenate(indices))


def neighbor_count(search: Searcher) -> int:
    """The setting `n_neighbors`, or what `"auto"` chose for it."""
    return whole_number(getattr(search, "n_neighbors_", search.n_neighbors), "n_neighbors")


@with_n_jobs
def among_stored(
    search: Searcher, rows: np.ndarray | None, k: int, values: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The neighbours of some or all stored rows, each without itself. `values` are theirs."""
    data = search._stored()[0]
    search._check_k(k, data.count - 1, "other rows")
    if values is not None:
        queries = search._read(values)
    else:
        queries = data if rows is None else data.take(rows)
    return search._nearest(queries, k, spill.numbers(data.count) if rows is None else rows)


def within(
    search: NearestNeighbors, X: ArrayLike | None = None, radius: ArrayLike | None = None
) -> Iterator[Piece]:
    """`radius_neighbors` in bounded pieces, which come in no set order."""
    return _radial(search, X, radius).pieces()


def surely_more_pairs(
    search: NearestNeighbors, X: ArrayLike | None, radius: ArrayLike | None, most: int
) -> bool:
    """Whether a sample of the queries shows that `within` would find over `most` pairs."""
    return _radial(search, X, radius).surely_more(most)


def _radial(search: NearestNeighbors, X: ArrayLike | None, radius: Any) -> RadiusSearch:
    search._check_fitted()
    stored, index = search._stored()
    queries = stored if X is None else search._like_training(X)
    given = search.radius if radius is None else radius
    radii = as_radii(given, queries.count, signed=search.metric == "dot")
    return RadiusSearch(search._metric, index, stored.count, queries, radii, own=X is None)
