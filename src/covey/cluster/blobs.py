"""Round groups of random rows, for examples and tests."""

from typing import Any, NamedTuple

import numpy as np

from covey.base.settings import as_seed, finite_number, whole_number


class Blobs(NamedTuple):
    """Rows, the blob that each was drawn from, and the blobs' centres."""

    X: np.ndarray
    labels: np.ndarray
    centres: np.ndarray


def make_blobs(
    n_samples: int = 300,
    n_features: int = 2,
    n_clusters: int = 3,
    spread: float = 1.0,
    random_state: Any = 0,
) -> Blobs:
    """Equal Gaussian blobs of deviation `spread`, shuffled, with centres 6 or more apart."""
    count, width = whole_number(n_samples, "n_samples"), whole_number(n_features, "n_features")
    k, rng = whole_number(n_clusters, "n_clusters"), np.random.default_rng(as_seed(random_state))
    # Each centre is the farthest of many random places from the centres before it.
    places = rng.uniform(-10, 10, (20 * k, width))
    gaps, chosen, closest = np.full(len(places), np.inf), [0], np.inf
    while len(chosen) < k:
        gaps = np.minimum(gaps, np.linalg.norm(places - places[chosen[-1]], axis=1))
        chosen.append(int(gaps.argmax()))
        closest = gaps.max()
    centres = places[chosen] * max(1, 6 / closest)
    labels = rng.permutation(count) % k
    noise = rng.normal(scale=finite_number(spread, "spread"), size=(count, width))
    return Blobs(centres[labels] + noise, labels, centres)
