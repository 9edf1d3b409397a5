import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import squared_distances

import covey
from covey.base.validation import as_blocks
from covey.cluster.starts import kmeans_plus_plus


def greedy(X, weights, k, rng):
    def draw(shares, count):
        return np.cumsum(shares).searchsorted(rng.random(count) * shares.sum(), "right")

    chosen = list(draw(weights, 1))
    while len(chosen) < k:
        closest = squared_distances(X[chosen], X).min(axis=0)
        trials = draw(weights * closest, 2 + int(np.log(k)))
        chosen.append(
            trials[(np.minimum(squared_distances(X[trials], X), closest) @ weights).argmin()]
        )
    return X[chosen]


@pytest.mark.usefixtures("fast_paths")
@given(st.integers(0, 999), st.sampled_from([2, 9, 40]), st.integers(1, 15))
def test_kmeans_plus_plus_picks_the_rows_of_the_naive_greedy_method(seed, width, k):
    rng = np.random.default_rng(seed)
    X, weights = (
        rng.normal(1e4, size=(1300, width)).astype(np.float32),
        rng.integers(0, 3, 1300) * 1.0,
    )
    found = kmeans_plus_plus(as_blocks(X, weights=weights), k, np.random.default_rng(seed))
    np.testing.assert_array_equal(found, greedy(X, weights, k, np.random.default_rng(seed)))


def test_a_few_far_rows_in_large_data_get_their_own_centre():
    X = np.random.default_rng(0).normal(size=(800_000, 2))
    X[400_000:400_003] += 5000
    assert np.bincount(covey.KMeans(3, max_iter=5).fit(X).labels_).min() == 3
