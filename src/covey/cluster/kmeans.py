"""k-means: k centres that minimise the sum of squared distances from each row to its nearest."""

import warnings
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from covey.base.conversion import as_numbers, column_labels, ordered_like
from covey.base.estimator import by_rows
from covey.base.metrics import Metric
from covey.base.settings import as_seed, finite_number, one_of, whole_number
from covey.base.sparse_input import as_measured_rows
from covey.base.targets import label_counts
from covey.base.transformer import Transformer
from covey.cluster.breathing import breathe
from covey.cluster.lloyd import Descent, Stage, descend
from covey.cluster.partition import Partition
from covey.cluster.sample import stand_in
from covey.cluster.starts import kmeans_plus_plus, random_rows
from covey.cluster.steps import (
    as_centres,
    is_cosine,
    reported_loss,
)
from covey.cluster.stops import STOPS, Stop, stop_rule
from covey.engine.blocks.local import Blocks
from covey.engine.rows import SQUARED, Rows
from covey.runtime import spill
from covey.runtime.errors import ConvergenceWarning, InputError, familiar
from covey.runtime.progress import Progress, silent


class Checkpoint:
    """Where each restart's last descent has got to. A subclass keeps it safe from a kill."""

    def __init__(self) -> None:
        self.stages: dict[int, Stage] = {}

    def keep(self, seed: int, stage: Stage) -> None:
        self.stages[seed] = stage


class KMeans(Transformer):
    """Exact k-means: from a given start, it visits the labels of textbook Lloyd in float64.

    Args:
        n_clusters: How many centres.
        init: `"k-means++"`, `"random"`, an array of centres, or a function
            `init(X, n_clusters, random_state)` that gives one.
        n_init: Restarts. Restart i uses the seed plus i, and the first with the lowest loss wins.
        max_iter: The most iterations of one descent.
        tol: The threshold of `stop`. A descent also ends when no label changes.
        stop: `"relative"`: the centres' squared moves add up to at most `tol` times the columns'
            mean variance. `"max_shift"`: every centre moved less than `tol`. `"sum_l1"`: the
            centres' L1 moves add up to less than `tol`.
        metric: `"euclidean"`, or `"cosine"` to cluster directions around unit-length centres.
        refine: Whether to breathe out of local minima. `"auto"` does after k-means++ alone.
        random_state: A seed, a NumPy generator, or None for a fresh seed.
        device: `"cpu"`, or `"cuda"` for a GPU, which gives the same answer.
        algorithm, copy_x, verbose: As in scikit-learn. They change nothing here.

    Attributes:
        cluster_centers_: The centres, in float64.
        labels_: Each row's nearest final centre.
        inertia_: The weighted sum of squared distances, or of cosine distances.
        n_iter_: The iterations of the last descent.
        loss_history_: The loss after each of those, and `start_loss_` before the first.
    """

    _kind = "clusterer"
    _saved = ("cluster_centers_", "labels_", "loss_history_", "start_loss_", "inertia_", "n_iter_")
    cluster_centers_: np.ndarray
    labels_: np.ndarray
    loss_history_: np.ndarray
    start_loss_: float
    inertia_: float
    n_iter_: int

    def __init__(
        self,
        n_clusters: int = 8,
        init: Any = "k-means++",
        n_init: int | str = 1,
        max_iter: int = 300,
        tol: float = 1e-4,
        stop: str = "relative",
        metric: str = "euclidean",
        refine: bool | str = "auto",
        random_state: Any = 0,
        *,
        algorithm: str = "lloyd",
        copy_x: bool = True,
        verbose: int = 0,
        device: str = "cpu",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.stop = stop
        self.metric = metric
        self.refine = refine
        self.random_state = random_state
        self.algorithm, self.copy_x, self.verbose = algorithm, copy_x, verbose
        self.device = device

    def fit(
        self,
        X: ArrayLike,
        y: object = None,
        sample_weight: ArrayLike | None = None,
        *,
        progress: Progress = silent,
    ) -> Self:
        """Find the centres. `y` is ignored."""
        fit_quietly(self, X, sample_weight, progress)
        if message := _shortfall(self):
            warnings.warn(familiar(ConvergenceWarning, message), stacklevel=2)
        return self

    def fit_predict(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> np.ndarray:
        """`fit`, and return `labels_`."""
        return self.fit(X, y, sample_weight).labels_

    def fit_transform(  # type: ignore[override]
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Any:
        """`fit`, and return the distance from each row to each centre."""
        return self.fit(X, y, sample_weight).transform(X)

    @by_rows
    def predict(self, X: ArrayLike) -> np.ndarray:
        """Each row's nearest centre. A tie goes to the lowest index."""
        data, centres = self._with_centres(X, late=True)
        return data.labels(centres)

    @by_rows
    def _transform(self, X: ArrayLike) -> np.ndarray:
        """The distance from each row to each centre."""
        data, centres = self._with_centres(X)
        return Metric(SQUARED, data.unit).all_distances(data, centres)

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Minus the loss on these rows, so that higher is better."""
        data, centres = self._with_centres(X, weights=sample_weight)
        loss = data.total(lambda block: block.nearest(centres).distances[:, 0])
        return -float(reported_loss(loss, data))

    def _names_out(self, names: list[str]) -> list[str]:
        return self._numbered(len(self.cluster_centers_))

    def _portable(self) -> Self:
        model = super()._portable()
        vars(model).pop("labels_", None)
        return model

    def _read(self, X: Any, **how: Any) -> Blocks:
        return as_measured_rows(self.device, X, unit=is_cosine(self.metric), **how)

    def _with_centres(self, X: ArrayLike, **how: Any) -> tuple[Blocks, Rows]:
        data = self._like_training(X, **how)
        return data, as_centres(self.cluster_centers_, data, "cluster_centers_")

    def _best_descent(
        self, partition: Partition, init: Any, progress: Progress, checkpoint: Checkpoint
    ) -> Descent:
        data, k = partition.data, whole_number(self.n_clusters, "n_clusters")
        count = data.counted
        if k > count:
            which = "rows of weight above zero" if count < data.count else "rows"
            raise InputError(
                f"{k:,} clusters were asked for, but there are only {count:,} {which} "
                f"(n_samples={count}). Ask for {count:,} or fewer."
            )
        whole_number(self.max_iter, "max_iter")
        one_of(self.algorithm, "algorithm", ("lloyd", "elkan"))
        method = one_of(init, "init", ("k-means++", "random")) if isinstance(init, str) else None
        drawn = method is not None or callable(init)
        if not isinstance(self.refine, bool | np.bool_) and self.refine != "auto":
            raise InputError(f'refine is {self.refine!r}. Choose from True, False, "auto".')
        refine = method == "k-means++" if self.refine == "auto" else bool(self.refine)
        restarts = (
            (10 if drawn and method != "k-means++" else 1) if self.n_init == "auto" else self.n_init
        )
        seed = as_seed(self.random_state)
        seeds = range(seed, seed + whole_number(restarts, "n_init"))
        stop = stop_rule(one_of(self.stop, "stop", STOPS), finite_number(self.tol, "tol"), data)
        runs = (
            self._run(partition, init, refine, stop, seed, progress, checkpoint)
            for seed in (seeds if drawn or refine else seeds[:1])
        )
        return min(runs, key=lambda run: run.loss)

    def _run(
        self,
        partition: Partition,
        init: Any,
        refine: bool,
        stop: Stop,
        seed: int,
        progress: Progress,
        checkpoint: Checkpoint,
    ) -> Descent:
        """Start and refine, on a sample if the data is large, and then descend on all of it."""
        data, k, rng = partition.data, self.n_clusters, np.random.default_rng(seed)
        settle = partial(descend, max_iter=self.max_iter, stop=stop, progress=progress)
        finish = partial(settle, partition, keep=partial(checkpoint.keep, seed))
        if seed in checkpoint.stages:
            return finish(checkpoint.stages[seed])
        if isinstance(init, str) and init == "k-means++":
            sample = stand_in(data, k, rng)
            centres = kmeans_plus_plus(sample, k, rng, progress)
        else:
            centres = (
                random_rows(data, k, rng)
                if isinstance(init, str)
                else self._given_centres(init, data, seed)
            )
            sample = stand_in(data, k, rng) if refine else data
        if refine:
            part = partition if sample is data else Partition(sample)
            first = settle(part, Stage(centres))
            refined = breathe(part, first, self.max_iter, stop, rng, progress)
            if sample.count == data.count and not refined.cut_short:
                return refined
            centres, part = refined.centres, partition
        del sample
        checkpoint.keep(seed, Stage(centres))
        return finish(Stage(centres))

    def _given_centres(self, init: Any, data: Blocks, seed: int) -> np.ndarray:
        if callable(init):
            init = init(data.values, self.n_clusters, random_state=np.random.RandomState(seed))
        centres = as_centres(init, data, "init").to_float64()
        if len(centres) != self.n_clusters:
            raise InputError(
                f"init has {len(centres)} centres, but n_clusters is {self.n_clusters}. "
                "Make them agree."
            )
        return centres


def fit_quietly(
    kmeans: KMeans,
    X: ArrayLike,
    sample_weight: ArrayLike | None = None,
    progress: Progress = silent,
    checkpoint: Checkpoint | None = None,
) -> KMeans:
    """`KMeans.fit` without its warning, for callers that expect empty clusters."""
    data = kmeans._read(X, weights=sample_weight)
    partition, init = Partition(data), ordered_like(kmeans.init, column_labels(X))
    best = kmeans._best_descent(partition, init, progress, checkpoint or Checkpoint())
    kmeans.cluster_centers_, kmeans.labels_ = best.centres, partition.labels(best.centres)
    kmeans.loss_history_ = reported_loss(np.array(best.losses), data)
    kmeans.start_loss_ = reported_loss(best.start_loss, data)
    kmeans.inertia_, kmeans.n_iter_ = float(kmeans.loss_history_[-1]), len(best.losses)
    kmeans._remember_columns(X, data.width)
    return kmeans


def fit_dropping_empty(
    kmeans: KMeans, X: ArrayLike, progress: Progress = silent, checkpoint: Checkpoint | None = None
) -> str | None:
    """Fit, keep only the clusters that have rows, and bring `labels_` into this process.

    Returns the reason why some clusters were empty, if any were.
    """
    fit_quietly(kmeans, X, None, progress, checkpoint)
    kmeans.labels_ = as_numbers(kmeans.labels_, "labels")
    if message := _shortfall(kmeans):
        kept = label_counts(kmeans.labels_, kmeans.n_clusters) > 0
        kmeans.cluster_centers_ = kmeans.cluster_centers_[kept]
        kmeans.labels_ = spill.taken(kept.cumsum(dtype=np.int32) - 1, kmeans.labels_)
    return message


def _shortfall(kmeans: KMeans) -> str | None:
    found = np.count_nonzero(label_counts(kmeans.labels_, kmeans.n_clusters))
    if found == kmeans.n_clusters:
        return None
    cause = "max_iter ran out" if kmeans.n_iter_ == kmeans.max_iter else "too few rows differ"
    return f"Found {found} distinct clusters, not {kmeans.n_clusters}: {cause}."
