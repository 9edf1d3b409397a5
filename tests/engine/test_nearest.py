import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from oracles import hostile, squared_distances

from covey.base.metrics import METRICS
from covey.engine.rows import DOT, MANHATTAN, SQUARED, as_rows
from covey.engine.search.closest import Closest
from covey.engine.search.nearest import nearest
from covey.engine.search.pairs import all_distances
from covey.engine.search.scan import Scan
from covey.engine.search.tree import Tree

pytestmark = pytest.mark.usefixtures("fast_paths")


@given(hostile(), st.booleans())
def test_exact_distances_are_the_naive_sums(X, cosine):
    rows = as_rows(X, cosine)
    expected = squared_distances(X, X, cosine)
    np.testing.assert_allclose(all_distances(rows, rows), expected, 1e-13, 1e-15 * cosine)


@given(hostile(700), st.sampled_from([1, 2, 10, 70]), st.booleans())
def test_the_screen_loses_no_neighbour_and_ties_go_to_the_lowest_index(X, k, cosine):
    queries, points = as_rows(X[::3], cosine), as_rows(X[1:], cosine)
    k = min(k, len(X) - 1)
    everything = all_distances(queries, points)
    expected = everything.argsort(axis=1, kind="stable")[:, :k]
    found = nearest(queries, points, k)
    np.testing.assert_array_equal(found.indices, expected)
    np.testing.assert_array_equal(found.distances, np.take_along_axis(everything, expected, 1))


@pytest.mark.parametrize("width", [5, 64])
def test_float32_rows_far_from_the_origin_get_the_oracles_neighbours(width):
    X = (np.random.default_rng(0).normal(size=(900, width)) + 10_000).astype(np.float32)
    found = nearest(as_rows(X[:100]), as_rows(X), 5)
    np.testing.assert_array_equal(
        found.indices, squared_distances(X[:100], X).argsort(axis=1)[:, :5]
    )
    assert not found.distances[:, 0].any(), "a row is at distance exactly 0 from itself"


def test_squares_that_underflow_tie_as_in_the_naive_sum():
    X = np.random.default_rng(0).normal(size=(100, 40)) * 1e-200
    assert not nearest(as_rows(X), as_rows(X)).indices.any()


def test_a_row_of_zeros_is_at_right_angles_to_all_rows():
    rows = as_rows(np.array([[0.0, 0], [3, 4], [0, 0]]), unit=True)
    assert nearest(rows, rows, 3).distances.tolist() == [[2, 2, 2], [0, 2, 2], [2, 2, 2]]


@given(hostile(700), st.sampled_from([1, 10]), st.sampled_from([MANHATTAN, DOT]))
def test_the_other_metrics_are_the_naive_sums_and_lose_no_neighbour(X, k, metric):
    A, B, k = X[::3].astype(np.float64), X[1:].astype(np.float64), min(k, len(X) - 1)
    everything = all_distances(as_rows(X[::3]), as_rows(X[1:]), metric)
    terms = abs(A[:, None] - B) if metric == MANHATTAN else -A[:, None] * B
    assert (abs(everything - terms.sum(axis=2)) <= 1e-14 * abs(terms).sum(axis=2)).all()
    found = nearest(as_rows(X[::3]), as_rows(X[1:]), k, metric)
    np.testing.assert_array_equal(found.indices, everything.argsort(axis=1, kind="stable")[:, :k])


@given(
    hostile(900, widths=(1, 2, 3, 7, 15)),
    st.sampled_from([1, 4, 40]),
    st.sampled_from(["euclidean", "manhattan", "cosine"]),
    st.booleans(),
)
def test_the_tree_and_the_scan_give_the_same_bits(X, k, name, limited):
    metric, X = (
        METRICS[name],
        X[np.square(X.astype(np.float64)).any(axis=1)] if name == "cosine" else X,
    )
    assume(len(X))
    queries, points = as_rows(X[::3], metric.unit), as_rows(X, metric.unit)
    limit = np.median(all_distances(queries, points, metric.summed)[0]) if limited else np.inf
    found = [
        method(points, metric.summed).search(queries, min(k, len(X)), limit)
        for method in (Tree, Scan)
    ]
    np.testing.assert_array_equal(found[0].indices, found[1].indices)
    np.testing.assert_array_equal(found[0].distances, found[1].distances)


def test_threads_that_share_the_points_of_one_query_change_no_bit(use_threads):
    points = as_rows(np.random.default_rng(0).integers(3, size=(9000, 24)).astype(np.uint8))
    expected = all_distances(points.take(slice(2)), points).argsort(axis=1, kind="stable")[:, :7]
    for count in 1, 2, 7:
        use_threads(count)
        np.testing.assert_array_equal(nearest(points.take(slice(2)), points, 7).indices, expected)


@given(hostile(70), st.sampled_from([SQUARED, MANHATTAN, DOT]), st.booleans())
def test_measuring_every_pair_gives_the_bits_of_measuring_one(X, metric, unit):
    rows = as_rows(X, unit and metric == SQUARED)
    one_by_one = [all_distances(rows.take(slice(i, i + 1)), rows, metric) for i in range(len(X))]
    np.testing.assert_array_equal(all_distances(rows, rows, metric), np.concatenate(one_by_one))
    few = rows.take(slice(None, None, 3))
    found, every = Closest(few).search(rows, 1), all_distances(rows, few)
    np.testing.assert_array_equal(found.indices[:, 0], every.argmin(axis=1))
    np.testing.assert_array_equal(found.distances[:, 0], every.min(axis=1))
