import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import model_selection, neighbors
from sklearn.metrics.pairwise import haversine_distances, nan_euclidean_distances

import covey
from covey.neighbors import search as searching


def assert_searches_as(model, X, queries, distances, k):
    """Against a stable sort of all `distances`, by count and then by a radius for each query."""
    order = distances.argsort(axis=1, kind="stable")
    ordered = np.take_along_axis(distances, order, 1)
    found = model.fit(X).kneighbors(queries, k)
    np.testing.assert_array_equal(found[1], order[:, :k])
    np.testing.assert_allclose(found[0], ordered[:, :k], 1e-12)
    radii = ordered[np.arange(len(order)), np.arange(len(order)) % 40] * (1 + 1e-11)
    for row, indices in enumerate(model.radius_neighbors(queries, radii)[1]):
        np.testing.assert_array_equal(indices, order[row][ordered[row] <= radii[row]])


@given(
    st.sampled_from([0.5, 1.5, 3, 7, np.inf]),
    st.sampled_from([1, 2, 3, 12]),
    st.integers(1, 4),
    st.booleans(),
)
def test_minkowski_is_the_naive_sum_for_any_power(p, width, k, grid):
    rng = np.random.default_rng(k)
    X = rng.normal(size=(1500, width))
    if grid:  # Whole powers of whole numbers are exact, so that ties are ties.
        X, p = np.rint(X), np.ceil(p) + 2
    queries = np.r_[X[:30], 9 * X[30:40]]
    distances = cdist(queries, X, "minkowski", p=p)
    assert_searches_as(covey.NearestNeighbors(p=p), X, queries, distances, k)
    np.testing.assert_allclose(covey.pairwise_distances(queries, X, "minkowski", p=p), distances)


@pytest.mark.parametrize("size", [1e-100, 1e100])
def test_high_powers_neither_overflow_nor_vanish(size):
    found = covey.pairwise_distances([[0, 0]], [[size, size]], "minkowski", p=50)
    assert found[0, 0] / size == pytest.approx(2 ** (1 / 50))


@pytest.mark.parametrize("extent", [1e-9, 1e-3, 1.5])
@pytest.mark.parametrize("repeats", [1, 300])
def test_haversine_holds_over_the_globe_and_across_the_date_line(extent, repeats):
    rng = np.random.default_rng(0)
    X = rng.uniform(-extent, extent, (3000 // repeats, 2)) * [1, 2] + [0, np.pi]
    X[:, 1] -= 2 * np.pi * (X[:, 1] > np.pi)
    X = rng.permutation(X.repeat(repeats, axis=0))
    queries = np.r_[X[:40], rng.uniform(-1.5, 1.5, (5, 2))]
    distances = covey.pairwise_distances(queries, X, "haversine")
    np.testing.assert_allclose(distances, haversine_distances(queries, X), 1e-12)
    assert_searches_as(covey.NearestNeighbors(metric="haversine"), X, queries, distances, 4)


@pytest.mark.parametrize(
    ("metric", "params"),
    [
        ("canberra", {}),
        ("hamming", {}),
        ("seuclidean", {"V": np.array([1.0, 2, 3])}),
        ("minkowski", {"p": 3, "w": np.array([1.0, 2, 3])}),
        (lambda a, b, by: abs(a - b)[by], {"by": 1}),
    ],
)
def test_other_metrics_are_scipys(metric, params):
    X = np.random.default_rng(0).integers(1, 9, (90, 3))
    distances = cdist(X[:20], X, metric, **params)
    model = covey.NearestNeighbors(metric=metric, metric_params=params)
    assert_searches_as(model, X, X[:20], distances, 3)
    np.testing.assert_allclose(covey.pairwise_distances(X[:20], X, metric, **params), distances)


def test_mahalanobis_learns_from_the_stored_rows_alone():
    X = covey.make_blobs(50).X
    wanted = cdist(X[:1] + 5, X, "mahalanobis", VI=np.linalg.inv(np.cov(X.T)))
    assert_searches_as(covey.NearestNeighbors(metric="mahalanobis"), X, X[:1] + 5, wanted, 3)
    model = covey.NearestNeighbors(metric="mahalanobis", metric_params={"V": np.eye(2)})
    assert_searches_as(model, X, X[:1], cdist(X[:1], X), 3)


def test_distances_may_be_given_whole_or_as_a_sparse_graph():
    X, y, _ = covey.make_blobs(90, spread=5)
    model, distances = covey.NearestNeighbors(metric="precomputed"), cdist(X, X)
    assert_searches_as(model, distances, distances[:20], distances[:20], 3)
    plain = covey.NearestNeighbors(4).fit(X)
    model.fit(plain.kneighbors_graph(mode="distance"))
    assert np.array_equal(model.kneighbors(None, 4)[1], plain.kneighbors()[1])
    with pytest.raises(covey.InputError, match="stores fewer"):
        model.kneighbors(None, 5)
    scores = [
        model_selection.cross_val_score(covey.KNeighborsClassifier(metric=metric), rows, y)
        for metric, rows in (("precomputed", distances), ("euclidean", X))
    ]
    assert np.array_equal(*scores)
    for wrong, said in (distances[:5], "square"), (-distances, "0 or more"):
        with pytest.raises(covey.InputError, match=said):
            model.fit(wrong)


def test_an_infinite_radius_finds_every_row():
    X = covey.make_blobs(40).X
    assert covey.NearestNeighbors(radius=np.inf).fit(X).radius_neighbors_graph().nnz == 40 * 39
    graph = covey.NearestNeighbors(metric="precomputed").fit(sparse.eye(9, k=1))
    assert graph.radius_neighbors_graph(radius=np.inf).nnz == 8


def test_several_targets_are_voted_on_as_in_scikit_learn():
    X, y, _ = covey.make_blobs(90, spread=5)
    Y = np.c_[y, X[:, 0] > 0, 0 * y]
    ours, theirs = (
        kind(weights="distance").fit(X[:60], Y[:60])
        for kind in (covey.KNeighborsClassifier, neighbors.KNeighborsClassifier)
    )
    assert np.array_equal(ours.predict(X), theirs.predict(X))
    np.testing.assert_allclose(*(np.hstack(m.predict_proba(X[60:])) for m in (ours, theirs)))
    assert ours.score(X, Y) == (theirs.predict(X) == Y).all(axis=1).mean()


@pytest.mark.parametrize("crowd", [5000, 300])
def test_too_many_pairs_are_foreseen_from_a_sample(crowd, monkeypatch):
    X = np.r_[np.zeros(crowd), 1 + np.arange(5000 - crowd)][:, None]
    model, pairs = covey.NearestNeighbors(radius=0.1).fit(X), crowd * (crowd - 1)
    assert searching.surely_more_pairs(model, None, None, pairs // 3)
    assert not searching.surely_more_pairs(model, None, None, pairs)
    monkeypatch.setattr(searching, "MOST_NEIGHBOURS", 300 * 299 - 1)
    with pytest.raises(covey.InputError, match="89,699 pairs"):
        model.radius_neighbors()


def test_rows_with_gaps_are_compared_on_the_columns_that_both_have():
    X = np.random.default_rng(0).normal(size=(60, 3))
    X[::3, 0] = X[::4, 1:] = np.nan
    wanted = nan_euclidean_distances(X[:9], X[9:])
    np.testing.assert_allclose(covey.pairwise_distances(X[:9], X[9:], "nan_euclidean"), wanted)
    found = covey.NearestNeighbors(metric="nan_euclidean").fit(X[9:]).kneighbors(X[:9])[1]
    assert np.array_equal(found, wanted.argsort(kind="stable")[:, :5])
