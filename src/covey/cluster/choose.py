"""How many clusters the data has, and whether it has any.

k-means is fitted for each k. The silhouette points to the k with the best separated clusters,
but will merge near neighbours when others are far away. So among the k that come close to the
best silhouette, a larger one wins if it has the highest variance ratio (Caliński and Harabasz
1974), (T - W) / (k - 1) over W / (n - k), for the loss W and the loss T of one cluster.

Any cloud can be cut into cells with a fair silhouette, so a k must also pass the tests in
`evidence`. If none does, the answer is a few segments that are stable under resampling.

The seed starts the fits. The samples and the clouds that judge them are the same for every seed.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from covey.base.device_input import as_blocks_on
from covey.base.settings import as_seed, whole_number
from covey.cluster import evidence
from covey.cluster.dither import dithered
from covey.cluster.kmeans import KMeans
from covey.cluster.sample import stand_in
from covey.cluster.silhouette import Silhouettes
from covey.cluster.steps import is_cosine
from covey.engine.blocks.draws import some_rows
from covey.engine.blocks.local import Blocks
from covey.runtime.errors import InputError
from covey.runtime.progress import Progress, silent

FITTED_ROWS = 8000
SCORED_ROWS = 2000
NEAR_BEST = 0.8
MOST_CANDIDATES = 3
MOST_SEGMENTS = 5
# Adjusted Rand indices: what groups must reach, and what segments must to be called stable.
STABLE_GROUPS, STABLE_SEGMENTS = 0.8, 0.85


@dataclass(frozen=True)
class KChoice:
    """The best k, and the evidence for it. Each curve has a value for each of `ks`.

    Attributes:
        best: The k to use.
        clear: Whether the data shows separate groups. If not, `best` only cuts it into segments.
        losses: The mean squared distance to the nearest centre.
        baseline: The highest silhouette of smooth clouds like the data, cut into `best` clusters.
        stability: How well `best` clusters are found again in resampled rows. 1 is perfectly.
        capped: Whether there are more groups than the most that could be tried.
    """

    best: int
    clear: bool
    ks: np.ndarray
    losses: np.ndarray
    silhouettes: np.ndarray
    variance_ratios: np.ndarray
    baseline: float
    stability: float
    capped: bool

    def __str__(self) -> str:
        score = self.silhouettes[self.best - self.ks[0]]
        found = (
            f"silhouette {score:.2f}, against {self.baseline:.2f} for data without groups; "
            f"stability {self.stability:.2f}; k from {self.ks[0]} to {self.ks[-1]} tried"
        )
        if self.capped:
            return (
                f"How many groups there are is not known: k = {self.best} is only the most that"
                f" could be tried, and more fit better still ({found})."
            )
        if self.clear:
            return f"The data shows {self.best} groups ({found})."
        holds = "come out much the same" if self.stability >= STABLE_GROUPS else "shift"
        return (
            f"The data shows no clear groups. These {self.best} segments are a cut through it, and"
            f" they {holds} on resampling ({found})."
        )


def choose_k(
    X: ArrayLike,
    k_max: int | None = None,
    *,
    segments: int | None = None,
    metric: str = "euclidean",
    random_state: Any = 0,
    device: str = "cpu",
    progress: Progress = silent,
) -> KChoice:
    """Try each k from 2 to `k_max`. Without one, the range grows while the best is near its end.

    `segments` is how many to cut data without groups into. The default is a few that are stable.
    """
    data = as_blocks_on(device, X, unit=is_cosine(metric))
    if data.count < 3:
        raise InputError(f"Choosing k takes 3 rows or more, and there are {data.count}. Give k.")
    if k_max is None:
        root = max(10, math.isqrt(data.count))
        last, most = min(root, 60 if data.width <= 16 else 20), max(root, min(100, data.count // 4))
    else:
        last = most = whole_number(k_max, "k_max", 2)
    if segments is not None:
        whole_number(segments, "segments", 2)
    last, most = min(last, data.count - 1), min(most, data.count - 1)
    trials = _Trials(data, last, as_seed(random_state))
    while (k := len(trials.models) + 2) <= last:
        progress("Choosing k", k - 2, last - 1)
        exact = not trials.add().inertia_
        last = k if exact else max(last, min(most, trials.candidates()[0] * 5 // 4 + 1))

    progress("Testing the groups", 0, None)
    clear = next((k for k in trials.candidates() if trials.shows_groups(k)), None)
    best = clear or (min(last, segments) if segments else trials.segments())
    tried, capped = slice(0, last - 1), False
    if clear == last < data.count - 1 and trials.models[-1].inertia_:
        trials.add()  # One more tells a peak at the ceiling from a curve that is still rising.
        capped = trials.candidates()[0] > last
    return KChoice(
        best=best,
        clear=clear is not None,
        ks=np.arange(2, last + 1),
        losses=np.array([model.inertia_ for model in trials.models[tried]]) / trials.weights.sum(),
        silhouettes=np.array(trials.scores[tried]),
        variance_ratios=np.array(trials.ratios[tried]),
        baseline=trials.baseline(best),
        stability=trials.stability(best),
        capped=capped,
    )


class _Trials:
    """k-means for k = 2, 3 and so on, fitted on a sample of the data and scored on another."""

    def __init__(self, data: Blocks, last: int, seed: int) -> None:
        rng = np.random.default_rng(0)
        sample = stand_in(data, last, rng, size=max(FITTED_ROWS, 40 * last))
        rows = sample.rows.to_float64() if data.unit else sample.rows.values
        scored = some_rows(data.count, SCORED_ROWS, rng)
        if sample.count == data.count:
            self._rows = dithered(rows, rng)
            self._scored = self._rows[scored].astype(np.float64)
        else:
            both = np.vstack([rows, data.take(scored).rows.to_float64().astype(rows.dtype)])
            self._rows, rest = np.split(dithered(both, rng), [len(rows)])
            self._scored = rest.astype(np.float64)
        self.weights = sample.whole.weigh(np.ones(sample.count))
        self._seed, self._count = seed, data.count
        self._silhouettes = Silhouettes(self._scored)
        self._whole = evidence.fit(self._rows, 1, seed, self.weights).inertia_
        self.models: list[KMeans] = []
        self.scores: list[float] = []
        self.ratios: list[float] = []
        self._baselines: dict[int, float] = {}
        self._stabilities: dict[int, evidence.Stability] = {}

    def add(self) -> KMeans:
        k = len(self.models) + 2
        model = evidence.fit(self._rows, k, self._seed, self.weights)
        between = (self._whole - model.inertia_) * (self._count - k) / (k - 1)
        self.models.append(model)
        self.scores.append(self._silhouettes.mean(model.predict(self._scored)))
        self.ratios.append(between / model.inertia_ if model.inertia_ else math.inf)
        return model

    def candidates(self) -> list[int]:
        """The k that could be the number of groups, the likeliest first."""
        scores = np.array(self.scores)
        close = scores >= min(NEAR_BEST * scores.max(), scores.max())
        first = max(scores.argmax(), np.where(close, self.ratios, -np.inf).argmax())
        others = [i for i in np.argsort(-scores, kind="stable") if scores[i] >= 0.9 * scores.max()]
        return [int(i) + 2 for i in dict.fromkeys([first, *others])][:MOST_CANDIDATES]

    def shows_groups(self, k: int) -> bool:
        margin = 0.02 + 0.3 / math.sqrt(len(self._scored))
        return (
            evidence.has_valley(self._scored, self.models[k - 2])
            and self.scores[k - 2] > self.baseline(k) + margin
            and self._resampled(k).reaches(STABLE_GROUPS)
        )

    def segments(self) -> int:
        """The neatest and steadiest of a few. Three tell more than two, if they hold as well."""
        best, top, ks = 2, -math.inf, range(2, min(MOST_SEGMENTS, len(self.models) + 1) + 1)
        for k in ks:
            needed = top - self.scores[k - 2]
            if needed < 1 and self._resampled(k).reaches(needed) and self.stability(k) > needed:
                best, top = k, self.scores[k - 2] + self.stability(k)
        return 3 if best == 2 and 3 in ks and self._resampled(3).reaches(STABLE_SEGMENTS) else best

    def baseline(self, k: int) -> float:
        if k not in self._baselines:
            self._baselines[k] = evidence.baseline(self._scored, k, np.random.default_rng(k))
        return self._baselines[k]

    def stability(self, k: int) -> float:
        return self._resampled(k).mean()

    def _resampled(self, k: int) -> evidence.Stability:
        if k not in self._stabilities:
            model, rng = self.models[k - 2], np.random.default_rng(k)
            self._stabilities[k] = evidence.Stability(self._rows, self.weights, model, rng)
        return self._stabilities[k]
