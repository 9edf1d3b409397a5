import numpy as np
import pytest
from oracles import squared_distances

import covey

SETS = ["s1", "s2", "s3", "s4", "a1", "a2", "a3", "unbalance", "birch1", "birch2"]


@pytest.mark.parametrize("name", SETS)
def test_the_default_fit_finds_every_true_cluster(data, name):
    X = np.loadtxt(data / f"clusters/{name}.data.gz")
    truth = np.loadtxt(data / f"clusters/{name}.labels0.gz")
    centres = np.array([X[truth == label].mean(axis=0) for label in np.unique(truth)])
    for seed in range(10):
        found = covey.KMeans(len(centres), random_state=seed).fit(X).cluster_centers_
        squared = squared_distances(found, centres)
        assert len(set(squared.argmin(axis=0))) == len(set(squared.argmin(axis=1))) == len(centres)


def test_refining_escapes_a_bad_start_and_is_off_for_one_by_default():
    X, truth, centres = covey.make_blobs(2000, 2, 12, spread=0.3)
    start = X[truth == 0][:12]
    best = 2000 * covey.mean_squared_distance(X, centres)
    assert covey.KMeans(12, init=start).fit(X).inertia_ > 2 * best
    assert covey.KMeans(12, init=start, refine=True).fit(X).inertia_ <= best


@pytest.mark.parametrize("seed", range(5))
def test_refining_never_raises_the_loss(seed):
    X = np.random.default_rng(seed).normal(size=(800, 6))
    plain, refined = (covey.KMeans(15, refine=on, random_state=seed).fit(X) for on in (False, True))
    assert refined.inertia_ <= plain.inertia_
