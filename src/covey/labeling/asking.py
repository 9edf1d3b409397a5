"""Which rows are most worth asking about.

The first questions are the most typical rows of a k-means on the rows' places in the graph. Each
later one is typical of the place where an answer would bring the most doubt closer to one.
"""

import numpy as np

from covey.base.validation import as_blocks
from covey.cluster.kmeans import KMeans, fit_quietly
from covey.cluster.steps import update
from covey.engine.rows import as_rows
from covey.neighbors.pairwise import pairwise_distances

_CLUSTERED = 20_000
_WEIGHED, _CANDIDATES = 3000, 600


def first_questions(places: np.ndarray, points: np.ndarray, count: int, seed: int) -> np.ndarray:
    """At most `count` rows, those of the largest clusters first."""
    some = np.random.default_rng(seed).permutation(len(places))[: max(_CLUSTERED, count)]
    kmeans = fit_quietly(KMeans(count, random_state=seed), places[some])
    return typical_rows(points, np.unique(kmeans.predict(places), return_inverse=True)[1])


def typical_rows(
    points: np.ndarray, groups: np.ndarray, centres: np.ndarray | None = None
) -> np.ndarray:
    """Each group's row that is nearest to its centre, or its mean. Larger groups come first."""
    centres = update(points, groups) if centres is None else centres
    distances = as_blocks(points).distances(as_rows(centres), groups.astype(np.int32))
    order = np.lexsort((distances, groups, -np.bincount(groups)[groups]))
    return order[np.diff(groups[order], prepend=-1) != 0]


def later_questions(
    places: np.ndarray,
    points: np.ndarray,
    confidence: np.ndarray,
    answered: np.ndarray,
    allowed: np.ndarray,
    count: int,
    seed: int,
) -> np.ndarray:
    """`count` of the `allowed` rows. Those that no answer reaches come before all others."""
    rng = np.random.default_rng([seed, len(answered)])
    order = rng.permutation(allowed)
    lost, reached = order[confidence[order] == 0], order[confidence[order] > 0]
    # Taking unreached rows first shows even a few of them to the sample.
    size = max(_WEIGHED, 2 * count)
    rows = np.concatenate([lost[: size // 2], reached, lost[size // 2 :]])[:size]
    candidates = rng.permutation(len(rows))[: max(count, _CANDIDATES)]
    doubt, urgent = 1.05 - confidence[rows], confidence[rows] == 0
    candidates = np.union1d(candidates, np.flatnonzero(urgent)[:_CANDIDATES])
    costs = doubt * pairwise_distances(places[rows[candidates]], places[rows]) ** 2
    least = doubt * pairwise_distances(places[rows], places[answered]).min(axis=1) ** 2
    free, chosen = np.ones(len(rows), bool), []
    for _ in range(count):
        wanted = free & urgent if (free & urgent)[candidates].any() else free
        best = np.where(wanted[candidates], np.maximum(least - costs, 0).sum(axis=1), -1).argmax()
        won = np.union1d(np.flatnonzero(wanted & (costs[best] < least)), candidates[best])
        typical = won[typical_rows(points[rows[won]], np.zeros(len(won), int))[0]]
        chosen.append(rows[typical])
        free[typical], urgent[won], least = False, False, np.minimum(least, costs[best])
    return np.array(chosen)
