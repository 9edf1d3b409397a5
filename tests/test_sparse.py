"""Sparse rows give what the same rows give when they are dense."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.preprocessing import StandardScaler, normalize

import covey
from covey.base import sparse_input
from covey.engine.linalg.sparse import GroupMeans, SparseRows


@pytest.fixture(autouse=True)
def small_matrices_stay_sparse(monkeypatch):
    monkeypatch.setattr(sparse_input, "LEAST_CELLS", 0)
    monkeypatch.setattr(sparse_input, "MOST_DENSITY", 1)


def documents(seed, count=120, offset=0):
    """With repeated rows, near repeats, and a column that all have."""
    rng = np.random.default_rng(seed)
    X = rng.random((count, 70)) * (rng.random((count, 70)) < 0.1)
    X[:, 0] = offset + rng.random(count)
    X[10:15], X[15:20] = X[0], X[1] * (1 + 1e-6 * rng.random((5, 70)))
    return X


@given(
    st.integers(0, 99),
    st.sampled_from(["euclidean", "manhattan", "cosine", "dot"]),
    st.sampled_from([0, 1e4]),
)
def test_neighbours(seed, metric, offset):
    X = documents(seed, offset=offset * (metric != "cosine"))
    X[7], S = 0, sparse.csr_array(X * (np.arange(120) != 7)[:, None])
    wanted = covey.pairwise_distances(X, metric=metric)
    close = {"rtol": 1e-8 if metric == "cosine" else 1e-10, "atol": 0}
    search = covey.NearestNeighbors(4, metric=metric)
    nearest = search.fit(X).kneighbors(X)
    for stored, queries in (S, S.tocoo()), (S, X), (X, S):
        np.testing.assert_allclose(
            covey.pairwise_distances(queries, stored, metric), wanted, **close
        )
        assert np.array_equal(search.fit(stored).kneighbors(queries), nearest)


@given(
    st.integers(0, 99),
    st.sampled_from([("euclidean", 0), ("euclidean", 1e6), ("cosine", 0)]),
    st.sampled_from([2, 5, 19]),
    st.booleans(),
)
def test_k_means(seed, kind, k, weighted):
    X, weights = documents(seed, offset=kind[1]), np.arange(120) % 3 / 2 if weighted else None
    # Two equal starts leave a cluster empty.
    start = X[np.r_[20 : 19 + k, 20]]
    found, wanted = (
        covey.KMeans(k, start, metric=kind[0]).fit(rows, sample_weight=weights)
        for rows in (sparse.csr_matrix(X), X)
    )
    assert np.array_equal(found.labels_, wanted.labels_)
    np.testing.assert_allclose(found.cluster_centers_, wanted.cluster_centers_, 1e-13)
    np.testing.assert_allclose(found.loss_history_, wanted.loss_history_, 1e-9)
    assert np.array_equal(found.predict(sparse.csc_matrix(X)), wanted.labels_)
    np.testing.assert_allclose(
        found.transform(sparse.csr_matrix(X)), found.transform(X), 1e-9, 1e-9
    )


@pytest.mark.parametrize("count", [120, 9000])
def test_k_means_draws_and_refines_as_on_dense_rows_on_any_number_of_threads(count, use_threads):
    X = documents(0, count)
    wanted, centres = covey.KMeans(4).fit(X), []
    for threads in 1, 3:
        use_threads(threads)
        found = covey.KMeans(4).fit(sparse.csr_matrix(X))
        assert np.array_equal(found.labels_, wanted.labels_)
        centres.append(found.cluster_centers_)
    assert np.array_equal(*centres)


def test_too_few_distinct_rows_end_at_once_with_no_loss():
    X = sparse.csr_matrix(documents(0)[:3].repeat(999, axis=0))
    with pytest.warns(covey.ConvergenceWarning, match="too few rows differ"):
        assert covey.KMeans(5).fit(X).inertia_ == 0


def test_a_matrix_too_large_to_be_dense_is_searched_clustered_and_saved(tmp_path):
    rows = np.arange(40_000)
    X = sparse.csr_matrix(
        (np.tile([1.0, 3], 40_000), (rows.repeat(2), np.c_[2 + rows // 2, rows % 2].ravel())),
        (40_000, 40_000),
    )
    labels = covey.KMeans(2).fit(X).labels_
    assert np.array_equal(labels, (rows + labels[0]) % 2)
    covey.save(covey.KNeighborsClassifier().fit(X, rows % 2), tmp_path / "model.covey")
    assert covey.load(tmp_path / "model.covey").predict(X[:4]).tolist() == [0, 1, 0, 1]


def test_the_input_is_checked_and_left_alone():
    X = sparse.csr_matrix(([1.0, 2, 3, 4], [2, 0, 2, 1], [0, 3, 4]), (2, 9))
    search = covey.NearestNeighbors(1).fit(X)
    assert X.indices.tolist() == [2, 0, 2, 1]
    X.data[3] = np.nan
    assert search.kneighbors()[0][0, 0] == 6
    with pytest.raises(covey.InputError, match="row 1, column 1 is NaN"):
        search.fit(X)


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array])
@pytest.mark.parametrize("weights", [None, np.arange(120) % 3 / 10])
def test_the_scaler_keeps_rows_sparse_when_it_keeps_their_mean(kind, weights):
    X = documents(0)
    X[3, 5], X[:, 6], X[:, 7] = np.nan, 0.1, 1 + np.arange(120) % 2 * 2e-16
    ours, theirs = (
        scaler(with_mean=False).fit(kind(X), sample_weight=weights)
        for scaler in (covey.StandardScaler, StandardScaler)
    )
    found = ours.transform(kind(X))
    assert type(found) is kind
    np.testing.assert_allclose(found.toarray(), theirs.transform(X))
    np.testing.assert_allclose(ours.inverse_transform(found).toarray(), X)


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize("degree", [0, 3, (2, 3)])
def test_polynomial_terms_stay_sparse(kind, degree):
    X = documents(0)[:, :9]
    found = covey.PolynomialFeatures(degree).fit_transform(kind(X))
    assert type(found) is kind
    np.testing.assert_allclose(found.toarray(), covey.PolynomialFeatures(degree).fit_transform(X))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_rows_that_share_no_word_tie_as_dense_rows_do(metric):
    S = normalize(sparse.random(600, 900, 0.004, "csr", random_state=0))
    found, wanted = (covey.KMeans(6, metric=metric).fit(X) for X in (S, S.toarray()))
    assert np.array_equal(found.labels_, wanted.labels_)
    found, wanted = (covey.NearestNeighbors(20, 1.2, metric).fit(X) for X in (S, S.toarray()))
    assert np.array_equal(found.kneighbors(), wanted.kneighbors())
    assert not (found.radius_neighbors_graph() != wanted.radius_neighbors_graph()).nnz


@pytest.mark.parametrize("size", [1, 1e40])
def test_a_row_leaves_no_trace_in_the_mean_of_a_group_that_it_has_left(size):
    X = documents(0)
    X[:9] *= size
    means, out = GroupMeans(SparseRows.of(sparse.csr_array(X)), np.empty(0), (2, 70)), 0 * X[:2]
    for first in 0, 5, 119:
        means.update((np.arange(120) >= first).astype(np.int32), out)
    assert np.array_equal(out[1], X[119])
