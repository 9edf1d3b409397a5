import numpy as np
import pytest
from sklearn.metrics import calinski_harabasz_score, silhouette_score

import covey

TRUE_K = {"s1": 15, "s2": 15, "s3": 15, "s4": 15, "a1": 20, "a2": 35, "a3": 50, "unbalance": 8}


@pytest.mark.parametrize("name", TRUE_K)
def test_it_finds_the_true_k(data, name):
    choice = covey.choose_k(np.loadtxt(data / f"clusters/{name}.data.gz"), 60)
    assert (choice.best, choice.clear) == (TRUE_K[name], True)


@pytest.mark.parametrize("shape", [(60, 2), (1500, 1), (1500, 2), (1500, 3), (800, 10)])
@pytest.mark.parametrize("kind", ["normal", "uniform", "lognormal"])
def test_it_says_so_when_there_are_no_groups(kind, shape):
    choice = covey.choose_k(getattr(np.random.default_rng(0), kind)(size=shape), 12)
    assert not choice.clear
    assert "no clear groups" in str(choice)


def test_the_curves_are_scikit_learns_scores():
    X = covey.make_blobs(300, 4, 5).X
    choice = covey.choose_k(X, 7)
    models = [covey.KMeans(k).fit(X) for k in range(2, 8)]
    assert (choice.best, choice.ks.tolist()) == (5, list(range(2, 8)))
    np.testing.assert_allclose(choice.silhouettes, [silhouette_score(X, m.labels_) for m in models])
    np.testing.assert_allclose(choice.losses, [m.inertia_ / 300 for m in models])
    ratios = [calinski_harabasz_score(X, m.labels_) for m in models]
    np.testing.assert_allclose(choice.variance_ratios, ratios, 1e-3)


def test_it_stops_at_the_number_of_distinct_rows():
    choice = covey.choose_k(np.repeat(np.eye(3), 9, axis=0))
    assert (choice.best, choice.ks[-1], choice.clear) == (3, 3, True)
