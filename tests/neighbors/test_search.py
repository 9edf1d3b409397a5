import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import covey
from covey.base.ownership import handed_over

X = np.random.default_rng(0).normal(size=(400, 6))
NAIVE = {
    "euclidean": cdist,
    "manhattan": lambda A, B: cdist(A, B, "cityblock"),
    "cosine": lambda A, B: cdist(A, B, "cosine"),
    "dot": lambda A, B: -A @ B.T,
}


@pytest.mark.parametrize("metric", NAIVE)
def test_each_metric_gives_the_naive_distances_in_order(metric):
    expected = NAIVE[metric](X[:50], X[50:])
    np.testing.assert_allclose(
        covey.pairwise_distances(X[:50], X[50:], metric), expected, atol=1e-13
    )
    distances, indices = covey.NearestNeighbors(7, metric=metric).fit(X[50:]).kneighbors(X[:50])
    np.testing.assert_array_equal(indices, expected.argsort(axis=1)[:, :7])
    np.testing.assert_allclose(distances, np.sort(expected)[:, :7], atol=1e-13)


@pytest.mark.parametrize("metric", NAIVE)
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 1])
def test_a_radius_search_finds_all_that_are_that_close_and_no_more(metric, share):
    grid = X.round()
    everything = covey.pairwise_distances(grid, metric=metric)
    radius = np.quantile(everything, share, method="lower")
    distances, indices = (
        covey.NearestNeighbors(metric=metric).fit(grid).radius_neighbors(radius=radius)
    )
    for i, row in enumerate(everything):
        expected = [j for j in row.argsort(kind="stable") if row[j] <= radius and j != i]
        assert (indices[i].tolist(), distances[i].tolist()) == (expected, row[expected].tolist())


def test_without_a_query_a_row_is_not_its_own_neighbour_even_among_its_copies():
    indices = covey.NearestNeighbors(2).fit(np.zeros((5, 2))).kneighbors(return_distance=False)
    assert indices.tolist() == [[1, 2], [0, 2], [0, 1], [0, 1], [0, 1]]


def test_a_row_of_zeros_is_at_cosine_distance_1():
    assert covey.pairwise_distances([[0, 0], [1, 2]], metric="cosine").tolist() == [[1, 1], [1, 0]]


def test_the_iris_distances(data, worked):
    distances = covey.pairwise_distances(covey.read(data / "tables/iris.data").X)
    for case in worked["iris"]["euclidean"]:
        assert distances[tuple(case["rows"])] == pytest.approx(case["expect"], rel=1e-15)


def test_it_follows_a_new_metric_and_survives_pickling():
    search = covey.NearestNeighbors(3).fit(X)
    search.kneighbors()
    search = pickle.loads(pickle.dumps(search.set_params(metric="manhattan")))
    np.testing.assert_array_equal(
        search.kneighbors(X[:9])[1], NAIVE["manhattan"](X[:9], X).argsort()[:, :3]
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: s.kneighbors(X, 401), "401 neighbours.*only 400 rows"),
        (lambda s: s.kneighbors(None, 400), "only 399 other rows"),
        (lambda s: s.kneighbors(X[:, :2]), "2 features"),
        (lambda s: s.kneighbors(X * np.nan), "NaN"),
        (lambda s: s.radius_neighbors(X, -1), "radius is -1"),
        (lambda s: s.set_params(metric="taxicab").fit(X), "metric is 'taxicab'"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(covey.InputError, match=message):
        call(covey.NearestNeighbors().fit(X))


@pytest.mark.parametrize("kind", [covey.NearestNeighbors, covey.KNeighborsRegressor])
@pytest.mark.parametrize("holder", ["array", "read-only view", "frame", "writable map"])
def test_a_search_answers_for_the_rows_as_they_were_fitted(kind, holder, tmp_path):
    rows = np.random.default_rng(0).normal(size=(200, 3))
    X = np.memmap(tmp_path / "rows", float, "w+", shape=rows.shape) if "map" in holder else 0 * rows
    X[:] = rows
    view = X.view()
    view.setflags(write=False)
    given = {"read-only view": view, "frame": pd.DataFrame(X, copy=False)}.get(holder, X)
    search = kind(1).fit(given, rows[:, 0])
    X[:] = rows[::-1]
    assert np.array_equal(search.kneighbors(rows)[1][:, 0], np.arange(200))


def test_rows_that_cannot_change_are_not_copied(tmp_path):
    np.save(tmp_path / "rows.npy", rows := np.eye(9))
    for X in np.load(tmp_path / "rows.npy", "r")[1:], handed_over(rows):
        assert np.shares_memory(covey.NearestNeighbors().fit(X).points_, X)


@pytest.mark.parametrize("width", [2, 24])
def test_a_radius_search_of_many_queries_finds_crowds_that_its_trial_missed(width):
    rng = np.random.default_rng(0)
    X = rng.integers(40, size=(1500, width)).astype(float)
    X[rng.permutation(1500)[:700]] = X[1]
    queries, radii = np.vstack([X[1:2] + 1, X[1:2], 0.5 + X[:400]]), rng.uniform(0, 30, 402)
    everything = covey.pairwise_distances(queries, X)
    distances, indices = covey.NearestNeighbors().fit(X).radius_neighbors(queries, radii)
    for row, radius, near, which in zip(everything, radii, distances, indices, strict=True):
        expected = row.argsort(kind="stable")[: np.count_nonzero(row <= radius)]
        np.testing.assert_array_equal(which, expected)
        np.testing.assert_array_equal(near, row[expected])
