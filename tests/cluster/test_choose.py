import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, calinski_harabasz_score, silhouette_score

import covey
from covey.cluster.evidence import Stability, adjusted_rand_index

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


def test_a_ceiling_is_not_a_finding():
    X = covey.make_blobs(600, 2, 9).X
    assert covey.choose_k(X, 9).capped is False
    choice = covey.choose_k(X, 8)
    assert (choice.best, choice.capped) == (8, True)
    assert "not known" in str(choice)


def test_the_range_grows_past_the_root_of_the_count_for_many_small_groups():
    choice = covey.choose_k(covey.make_blobs(300, 3, 25, spread=0.3).X)
    assert (choice.best, choice.clear, choice.capped) == (25, True, False)


@pytest.mark.parametrize(("levels", "width"), [(2, 6), (5, 2), (3, 4)])
def test_the_points_of_a_grid_are_not_groups(levels, width):
    X = np.random.default_rng(0).integers(levels, size=(1500, width)).astype(float)
    choice = covey.choose_k(X)
    assert not choice.clear and choice.best <= 5


def test_groups_of_ratings_are_found_through_the_grid():
    rng = np.random.default_rng(0)
    typical = np.array([[1, 1, 5, 5, 3, 1], [5, 5, 1, 1, 3, 1], [5, 1, 5, 1, 5, 5]])
    X = (typical.repeat(200, axis=0) + rng.normal(0, 0.7, (600, 6))).round().clip(1, 5)
    choice = covey.choose_k(X)
    assert (choice.best, choice.clear) == (3, True)


def test_the_adjusted_rand_index_is_scikit_learns():
    first, noise = np.random.default_rng(0).integers(5, size=(2, 300))
    second = np.where(noise > 1, first, noise)
    assert adjusted_rand_index(first, second) == pytest.approx(adjusted_rand_score(first, second))


def test_a_stability_that_is_cut_short_gives_the_verdict_of_the_whole():
    X = np.random.default_rng(0).normal(size=(200, 5))
    model = covey.KMeans(5).fit(X)

    def stability():
        return Stability(X, np.ones(200), model, np.random.default_rng(1))

    whole, cut = stability().mean(), stability()
    assert [stability().reaches(whole + more) for more in (-0.2, 0, 1e-9)] == [True, True, False]
    assert not cut.reaches(whole + 0.4)
    assert cut.mean() == whole
