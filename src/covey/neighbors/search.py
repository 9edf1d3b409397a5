"""Exact search: by rising distance, and then by index."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from covey.base.device_input import as_blocks_on
from covey.base.estimator import Estimator, with_n_jobs
from covey.base.metrics import METRICS, Metric, metric_name
from covey.base.settings import finite_number, one_of, whole_number
from covey.base.state import Saved
from covey.engine.blocks.local import Blocks, Searchable
from covey.engine.search.heap import NOBODY
from covey.runtime import spill
from covey.runtime.devices import on_host
from covey.runtime.errors import InputError
from covey.runtime.spans import spans

# A radius search asks for this many neighbours, and eight times more wherever all were inside.
_FIRST_GUESS = 8


class Searcher(Estimator):
    """Stores rows, and finds the nearest of them."""

    n_neighbors: Any
    metric: str
    p: float
    device: str
    metric_params: dict[str, Any] | None
    _metrics: tuple[str, ...] = ("euclidean", "manhattan", "cosine")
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
            found = self._like_training(X).search(self._index, k)
            distances, indices = self._metric.finish(found.distances), found.indices
        return (distances, indices) if return_distance else indices

    def kneighbors_graph(
        self, X: ArrayLike | None = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """`kneighbors` as a sparse matrix of ones, or with `mode="distance"` of distances."""
        distances, indices = self.kneighbors(X, n_neighbors)
        sizes = np.full(len(indices), indices.shape[1])
        return self._graph(mode, sizes, distances.ravel(), indices.ravel())

    @property
    def effective_metric_(self) -> str:
        """The metric under Covey's name for it."""
        self._check_fitted()
        return self._metric_name()

    def _metric_name(self) -> str:
        given = self.metric_params or {}
        if set(given) - {"p"}:
            raise InputError(f'metric_params is {given!r}. It may hold only "p".')
        return metric_name(self.metric, given.get("p", self.p), self._metrics)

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
    def _metric(self) -> Metric:
        return METRICS[self._metric_name()]

    @property
    def _index(self) -> Searchable:
        """Made when first needed, as after loading, and again if the metric is set anew."""
        return self._stored()[1]

    def _read(self, X: Any, **how: Any) -> Blocks:
        return as_blocks_on(self.device, X, unit=self._metric.unit, **how)

    def _stored(self) -> tuple[Blocks, Searchable]:
        built = vars(self).get("_built")
        if built is None or built[0] != (self._metric, self.device):
            built = self._build(self._read(self.points_, name="points_"))
        return built[1], built[2]

    def _build(self, data: Blocks) -> tuple[Any, Blocks, Searchable]:
        self._built = (self._metric, self.device), data, data.index(self._metric.summed)
        return self._built

    def _store(self, X: ArrayLike, data: Blocks) -> None:
        self.points_, self.n_samples_fit_ = data.values, data.count
        self._build(data)
        self._remember_columns(X, data.width)

    def among_stored(self, *arguments: Any) -> tuple[np.ndarray, np.ndarray]:
        return among_stored(self, *arguments)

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
        metric: `"euclidean"`, `"manhattan"`, `"cosine"`, or `"dot"` for the largest inner
            products. Its distance is minus the product.
        p: For `"minkowski"`: 2 is Euclidean, and 1 Manhattan. `metric_params` may hold it too.
        n_jobs: Caps the threads.
        device: `"cpu"`, or `"cuda"` for a GPU, which gives the same answer.
        algorithm, leaf_size: As in scikit-learn. They change nothing, as each search is exact.

    Attributes:
        points_: The stored rows.
    """

    _metrics = tuple(METRICS)

    def __init__(
        self,
        n_neighbors: int = 5,
        radius: float = 1.0,
        metric: str = "minkowski",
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
        whole_number(self.n_neighbors, "n_neighbors")
        self._store(X, self._read(X, keep=True))
        return self

    @with_n_jobs
    def radius_neighbors(
        self,
        X: ArrayLike | None = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = True,
    ) -> Any:
        """For each query, the distances and the indices of all within the radius, always sorted."""
        self._check_fitted()
        pieces = list(within(self, X, radius))
        distances, indices = np.empty((2, sum(len(piece[0]) for piece in pieces)), object)
        for rows, sizes, near, which in pieces:
            ends = sizes.cumsum().tolist()
            for row, start, end in zip(rows.tolist(), [0, *ends], ends, strict=False):
                distances[row], indices[row] = near[start:end], which[start:end]
        return (distances, indices) if return_distance else indices

    def radius_neighbors_graph(
        self,
        X: ArrayLike | None = None,
        radius: float | None = None,
        mode: str = "connectivity",
        sort_results: bool = True,
    ) -> Any:
        """`radius_neighbors` as a sparse matrix, like `kneighbors_graph`."""
        distances, indices = self.radius_neighbors(X, radius)
        sizes = np.fromiter(map(len, indices), int)
        return self._graph(mode, sizes, np.concatenate(distances), np.concatenate(indices))

    def within(self, *arguments: Any) -> Any:
        return within(self, *arguments)


def neighbor_count(search: Searcher) -> int:
    """The setting `n_neighbors`, or what `"auto"` chose for it."""
    return whole_number(getattr(search, "n_neighbors_", search.n_neighbors), "n_neighbors")


@with_n_jobs
def among_stored(
    search: Searcher, rows: np.ndarray | None, k: int, values: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The neighbours of some or all stored rows, each without itsearch. `values` are theirs."""
    data, index = search._stored()
    search._check_k(k, data.count - 1, "other rows")
    if values is not None:
        queries = search._read(values)
    else:
        queries = data if rows is None else data.take(rows)
    found = queries.search(index, k + 1)
    selves = spill.numbers(data.count) if rows is None else rows
    distances, indices = spill.mapped(_without_selves, *found, selves)
    return search._metric.finish(distances), indices


def within(
    search: NearestNeighbors, X: ArrayLike | None = None, radius: float | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
    """`radius_neighbors` in bounded pieces, which come in no set order.

    A piece has some queries' rows, how many each found, and their distances and indices.
    """
    search._check_fitted()
    reach = finite_number(
        search.radius if radius is None else radius,
        "radius",
        least=-np.inf if search.metric == "dot" else 0,
    )
    stored, index = search._stored()
    queries = stored if X is None else search._like_training(X)
    for span in spans(queries.count, 64):
        pending, k = np.arange(span.start, span.stop), _FIRST_GUESS
        while len(pending):
            k, again = min(k, stored.count), []
            for some in spans(len(pending), 32 * max(k, stored.width)):
                rows = pending[some]
                found = queries.take(rows).search(index, k, search._metric.largest_sum(reach))
                full = (found.indices[:, -1] != NOBODY) & (k < stored.count)
                again.append(rows[full])
                rows, which, near = rows[~full], found.indices[~full], found.distances[~full]
                kept = (which != NOBODY) & (search._metric.finish(near) <= reach)
                if X is None:
                    kept &= which != rows[:, None]
                yield rows, kept.sum(axis=1), near[kept], which[kept]
            pending, k = np.concatenate(again), 8 * k
