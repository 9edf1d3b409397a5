"""Every metric that a search takes: how it reads rows, and what searches among them.

The engine sums Euclidean, Manhattan, cosine and dot itself, on any back end. It reaches the rest of
Minkowski's family and haversine through its Euclidean search. For SciPy's other metrics and for a
function, SciPy measures every pair, a block at a time.
"""

import math
import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from covey.base.conversion import is_sparse
from covey.base.metrics import METRICS
from covey.base.settings import one_of
from covey.base.sparse_input import as_measured_rows, as_sparse_blocks
from covey.base.validation import as_blocks
from covey.engine.blocks.local import Blocks, Searchable
from covey.engine.blocks.sparse import SparseBlocks
from covey.engine.linalg.sparse import SparseRows
from covey.engine.rows import Rows
from covey.engine.search.heap import NOBODY, Neighbours
from covey.engine.search.remeasure import HAVERSINE, RemeasuredIndex
from covey.engine.search.selection import least_of
from covey.engine.search.sparse import as_sparse_rows
from covey.runtime import spill
from covey.runtime.errors import InputError
from covey.runtime.spans import spans
from covey.runtime.threads import map_ranges

_OTHER_NAMES = {
    "l1": "manhattan",
    "cityblock": "manhattan",
    "l2": "euclidean",
    "infinity": "chebyshev",
    "p": "minkowski",
}
_POWERS = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}
_BOOLEAN = "dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule"
_SCIPY = (
    *("braycurtis", "canberra", "correlation", "hamming", "jensenshannon", "mahalanobis"),
    *("seuclidean", "sqeuclidean", *_BOOLEAN),
)
NAMES = *METRICS, "minkowski", "chebyshev", "haversine", "precomputed", "nan_euclidean", *_SCIPY
# The distances from one block of queries take about this much.
_BLOCK_BYTES = 2**24


@dataclass(frozen=True)
class Distance(ABC):
    """`name` is Covey's for the metric, or a function. `params` are its further arguments."""

    name: Any
    params: dict[str, Any] = field(default_factory=dict)

    def read(self, device: Any, X: Any, name: str = "X", keep: bool = False) -> Blocks:
        if str(device) != "cpu":
            raise InputError(
                f'A GPU takes only the metrics {", ".join(METRICS)}. Use device="cpu" for this one.'
            )
        return self._read(X, name, keep)

    def _read(self, X: Any, name: str, keep: bool) -> Blocks:
        return as_blocks(X, name, keep=keep)

    @abstractmethod
    def index(self, points: Blocks) -> Any: ...

    def all_distances(self, rows: Blocks, points: Blocks) -> np.ndarray:
        return self.index(points).all_distances(rows.rows)

    def finish(self, found: np.ndarray) -> np.ndarray:
        """Turn what a search gives into distances, in place."""
        return found

    def limit(self, distance: float) -> float:
        """A limit for a search, which no pair within `distance` exceeds."""
        return distance


class _Summed(Distance):
    def read(self, device: Any, X: Any, name: str = "X", keep: bool = False) -> Blocks:
        return as_measured_rows(device, X, name, unit=METRICS[self.name].unit, keep=keep)

    def index(self, points: Blocks) -> Searchable:
        return points.index(METRICS[self.name].summed)

    def all_distances(self, rows: Blocks, points: Blocks) -> np.ndarray:
        summed = METRICS[self.name].summed
        if not isinstance(points, SparseBlocks):
            return METRICS[self.name].all_distances(rows, points.rows)
        queries = (
            rows.whole.sparse_rows if isinstance(rows, SparseBlocks) else as_sparse_rows(rows.rows)
        )
        return self.finish(points.index(summed).all_distances(queries))

    def finish(self, found: np.ndarray) -> np.ndarray:
        return METRICS[self.name].finish(found)

    def limit(self, distance: float) -> float:
        return METRICS[self.name].largest_sum(distance)


class _Remeasured(Distance):
    def _read(self, X: Any, name: str, keep: bool) -> Blocks:
        data = as_blocks(X, name, keep=keep)
        if self.name == "haversine" and data.width != 2:
            raise InputError(
                f"{name} has {data.width} columns. Haversine takes 2: the latitude and the"
                " longitude, in radians."
            )
        return data

    def index(self, points: Blocks) -> Searchable:
        p = {"haversine": HAVERSINE, "chebyshev": math.inf}.get(self.name)
        return RemeasuredIndex(points.rows.values, self.params["p"] if p is None else p)


class _External(Distance):
    def index(self, points: Blocks) -> Searchable:
        """What SciPy would estimate from each block is estimated once, from the points."""
        values, params = points.rows.values, dict(self.params)
        if self.name == "seuclidean" and "V" not in params:
            params["V"] = points.moments().variance(1)
        if self.name == "mahalanobis" and "VI" not in params:
            given = params.pop("V", None)
            covariance = points.moments(cross=True).variance(1) if given is None else given
            params["VI"] = np.linalg.pinv(covariance, hermitian=True)
        return _SciPyIndex(values, self.name, params)


class _WithGaps(Distance):
    def _read(self, X: Any, name: str, keep: bool) -> Blocks:
        return as_blocks(X, name, keep=keep, gaps=True)

    def index(self, points: Blocks) -> Searchable:
        return _GappyIndex(points.rows.values, self.name, {})


class _SciPyIndex:
    def __init__(self, points: np.ndarray, metric: Any, params: dict[str, Any]) -> None:
        self._kind = bool if metric in _BOOLEAN else np.float64
        self._points, self._metric, self._params = np.asarray(points, self._kind), metric, params

    def all_distances(self, queries: Rows) -> np.ndarray:
        out = spill.empty((len(queries.values), len(self._points)))

        def task(start: int, stop: int) -> None:
            self._measure(queries.values[start:stop], out[start:stop])

        # A function need not be safe to call from several threads.
        map_ranges(task, len(out), 0 if callable(self._metric) else self._points.size)
        return out

    def search(self, queries: Rows, k: int, limit: float = math.inf) -> Neighbours:
        return _by_blocks(self.all_distances, queries, len(self._points), k, limit)

    def _measure(self, queries: np.ndarray, out: np.ndarray) -> None:
        from scipy.spatial.distance import cdist

        try:
            out[:] = cdist(queries.astype(self._kind), self._points, self._metric, **self._params)
        except (TypeError, ValueError) as error:
            if callable(self._metric):
                raise
            reason = str(error).splitlines()[0]
            raise InputError(f"SciPy's {self._metric} refuses its arguments: {reason}") from error


class _GappyIndex(_SciPyIndex):
    """Euclidean over the columns that both rows have, scaled up to all. NaN if they share none."""

    def _measure(self, queries: np.ndarray, out: np.ndarray) -> None:
        for query, distances in zip(queries, out, strict=True):
            squares = np.square(self._points - query)
            shared = (squares == squares).mean(axis=1)
            distances[:] = np.sqrt(np.nansum(squares, axis=1) / np.where(shared, shared, np.nan))


def _by_blocks(
    measure: Callable[[Rows], np.ndarray], queries: Rows, points: int, k: int, limit: float
) -> Neighbours:
    blocks = spans(count := len(queries.values), 8 * points, _BLOCK_BYTES, least=4)
    parts = (least_of(measure(queries.take(span)), k, limit) for span in blocks)
    return Neighbours(*spill.joined(parts, count))


class _Precomputed(Distance):
    """A row holds its distances to the stored rows. In a sparse one, only those that are stored."""

    def _read(self, X: Any, name: str, keep: bool) -> Blocks:
        data = (as_sparse_blocks if is_sparse(X) else as_blocks)(X, name, keep=keep)
        values = data.values.data if is_sparse(X) else data.values
        if values.size and values.min() < 0:
            raise InputError(f"Negative values in data: {name} must hold distances, 0 or more.")
        return data

    def index(self, points: Blocks) -> Searchable:
        if points.count != points.width:
            raise InputError(
                f"X has shape {points.count, points.width}, but a precomputed matrix must be"
                " square. Give the distance from each row to each."
            )
        return _GivenDistances()

    def all_distances(self, rows: Blocks, points: Blocks) -> np.ndarray:
        return rows.values.astype(np.float64)


class _GivenDistances:
    def search(self, queries: Rows, k: int, limit: float = math.inf) -> Neighbours:
        return _by_blocks(Rows.to_float64, queries, queries.values.shape[1], k, limit)

    def search_sparse(self, queries: SparseRows, k: int, limit: float) -> Neighbours:
        starts = queries.starts.view(np.int64)
        places = np.arange(np.diff(starts).max())

        def search(span: slice) -> Neighbours:
            first, end = starts[:-1][span, None], starts[1:][span, None]
            distances = np.full((len(first), len(places)), np.inf)
            distances[places < end - first] = queries.values[first[0, 0] : end[-1, 0]]
            found = least_of(distances, k, limit)
            stored = found.indices < end - first
            found.indices[stored] = queries.columns[(first + found.indices * stored)[stored]]
            found.indices[~stored] = NOBODY
            return found

        parts = map(search, spans(queries.height, 8 * len(places), _BLOCK_BYTES))
        return Neighbours(*spill.joined(parts, queries.height))


def as_distance(
    metric: Any, p: Any, params: dict[str, Any] | None, names: tuple[str, ...] = NAMES
) -> Distance:
    """From scikit-learn's three settings. A `p` among the `params` counts before the other."""
    params = dict(params or {})
    if callable(metric):
        return _External(metric, params)
    name = _OTHER_NAMES.get(metric, metric) if isinstance(metric, str) else metric
    p = params.pop("p", p)
    if one_of(name, "metric", names) == "minkowski":
        if not isinstance(p, numbers.Real) or not float(p) > 0:
            raise InputError(f"p is {p!r}. It must be a number above 0.")
        if params.get("w") is not None:
            return _External(name, params | {"p": p})
        params.pop("w", None)
        name = _POWERS.get(float(p), name)
    if name in _SCIPY:
        return _External(name, params)
    if params:
        raise InputError(f'The metric "{name}" takes no "{min(params)}". Leave it out.')
    if name in METRICS:
        return _Summed(name)
    kind = {"precomputed": _Precomputed, "nan_euclidean": _WithGaps}.get(name, _Remeasured)
    return kind(name, {"p": p} if name == "minkowski" else {})
