"""How many clusters the data has, and whether it has any.

k-means is fitted for each k. The silhouette points to the k with the best separated clusters,
but will merge near neighbours when others are far away. So among the k that come close to the
best silhouette, a larger one wins if it has the highest variance ratio (Caliński and Harabasz
1974), (T - W) / (k - 1) over W / (n - k), for the loss W and the loss T of one cluster.

Any cloud can be cut into cells with a fair silhouette. The groups count as clear only if they
beat smooth clouds of the same size and covariance, and the rows thin out around one of them.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from covey.base.device_input import as_blocks_on
from covey.base.settings import as_seed, whole_number
from covey.cluster.kmeans import KMeans
from covey.cluster.sample import stand_in
from covey.cluster.silhouette import Silhouettes
from covey.cluster.steps import is_cosine
from covey.engine.blocks.draws import some_rows
from covey.runtime.errors import InputError
from covey.runtime.progress import Progress, silent

FITTED_ROWS = 8000
SCORED_ROWS = 2000
NEAR_BEST = 0.8


@dataclass(frozen=True)
class KChoice:
    """The best k, and the evidence for it. Each curve has a value for each of `ks`.

    Attributes:
        best: The k to use.
        clear: Whether the data shows clear groups. If not, `best` only cuts it most neatly.
        losses: The mean squared distance to the nearest centre.
        baseline: The highest silhouette of smooth clouds like the data, cut into `best` clusters.
    """

    best: int
    clear: bool
    ks: np.ndarray
    losses: np.ndarray
    silhouettes: np.ndarray
    variance_ratios: np.ndarray
    baseline: float

    def __str__(self) -> str:
        score = self.silhouettes[self.best - self.ks[0]]
        evidence = (
            f"silhouette {score:.2f}, against {self.baseline:.2f} for data without groups; "
            f"k from {self.ks[0]} to {self.ks[-1]} tried"
        )
        if not self.clear:
            return (
                f"The data shows no clear groups. k = {self.best} cuts it most neatly ({evidence})."
            )
        at_end = self.best == self.ks[-1] and self.losses[-1] > 0
        edge = " A larger k may fit better still." if at_end else ""
        return f"The data shows {self.best} groups ({evidence}).{edge}"


def choose_k(
    X: ArrayLike,
    k_max: int | None = None,
    *,
    metric: str = "euclidean",
    random_state: Any = 0,
    device: str = "cpu",
    progress: Progress = silent,
) -> KChoice:
    """Try each k from 2 to `k_max`. Without one, the range grows while the best is near its end."""
    data, seed = as_blocks_on(device, X, unit=is_cosine(metric)), as_seed(random_state)
    if data.count < 3:
        raise InputError(f"Choosing k takes 3 rows or more, and there are {data.count}. Give k.")
    rng = np.random.default_rng(seed)
    most = min(
        data.count - 1,
        whole_number(k_max, "k_max", 2) if k_max is not None else max(10, math.isqrt(data.count)),
    )
    last = most if k_max else min(most, 60 if data.width <= 16 else 20)
    sample = stand_in(data, last, rng, size=max(FITTED_ROWS, 40 * last))
    rows = sample.rows.to_float64() if data.unit else sample.rows.values
    weights = sample.whole.weigh(np.ones(sample.count))
    scored = data.take(some_rows(data.count, SCORED_ROWS, rng)).rows.to_float64()
    silhouettes = Silhouettes(scored)

    whole = _fit(rows, 1, seed, weights).inertia_
    models: list[KMeans] = []
    scores, ratios = [], []
    while (k := len(models) + 2) <= last:
        progress("Choosing k", k - 2, last - 1)
        model = _fit(rows, k, seed, weights)
        models.append(model)
        scores.append(silhouettes.mean(model.predict(scored)))
        between = (whole - model.inertia_) * (data.count - k) / (k - 1)
        ratios.append(between / model.inertia_ if model.inertia_ else math.inf)
        best = _best(np.array(scores), np.array(ratios))
        last = max(last, min(most, (best + 2) * 5 // 4)) if model.inertia_ else k

    baseline = _baseline(scored, best + 2, rng)
    margin = 0.02 + 0.3 / math.sqrt(len(scored))
    clear = scores[best] > baseline + margin and _has_valley(scored, models[best])
    if not clear and best != np.argmax(scores):
        best = int(np.argmax(scores))
        baseline = _baseline(scored, best + 2, rng)
    return KChoice(
        best=best + 2,
        clear=clear,
        ks=np.arange(2, last + 1),
        losses=np.array([model.inertia_ for model in models]) / weights.sum(),
        silhouettes=np.array(scores),
        variance_ratios=np.array(ratios),
        baseline=baseline,
    )


def _fit(rows: np.ndarray, k: int, seed: Any, weights: np.ndarray | None = None) -> KMeans:
    uneven = weights is not None and (weights != 1).any()
    return KMeans(k, random_state=seed).fit_quietly(rows, weights if uneven else None)


def _best(scores: np.ndarray, ratios: np.ndarray) -> int:
    close = scores >= NEAR_BEST * scores.max()
    return int(max(scores.argmax(), np.where(close, ratios, -np.inf).argmax()))


def _baseline(rows: np.ndarray, k: int, rng: np.random.Generator) -> float:
    """The best silhouette of Gaussian and uniform clouds with these rows' covariance."""
    spreads = np.linalg.svd(rows - rows.mean(axis=0), compute_uv=False) / math.sqrt(len(rows))
    shape, scores = (len(rows), len(spreads)), []
    for _ in range(1 if len(rows) > 500 else 4):
        for cloud in rng.normal(size=shape), rng.uniform(0, math.sqrt(12), shape):
            labels = _fit(cloud * spreads, min(k, len(rows)), rng).labels_
            scores.append(Silhouettes(cloud * spreads).mean(labels))
    return max(scores)


def _has_valley(rows: np.ndarray, model: KMeans) -> bool:
    """Whether some cluster is parted by thin ground from each of its two nearest neighbours."""
    labels, centres = model.predict(rows), model.cluster_centers_
    return any(
        all(
            _thins_out(rows[(labels == one) | (labels == other)], centres[one], centres[other])
            for other in np.argsort(gaps)[1:3]
        )
        for one, gaps in enumerate(model._transform(centres))
    )


def _thins_out(rows: np.ndarray, start: np.ndarray, end: np.ndarray) -> bool:
    """Whether, along a line, clearly fewer rows lie somewhere midway than at either end."""
    along = (rows - start) @ (end - start) / (np.square(end - start).sum() or 1)
    places = 0, 1 / 3, 1 / 2, 2 / 3, 1
    first, *middle, last = (np.count_nonzero(abs(along - place) < 1 / 6) for place in places)
    peak, valley = min(first, last), min(middle)
    return bool(valley < 0.6 * peak and peak - valley >= 2 * math.sqrt(peak + valley))
