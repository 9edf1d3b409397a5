import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import hostile, squared_distances

from covey.engine.nearest import nearest
from covey.engine.rows import all_distances, as_rows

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
    np.testing.assert_array_equal(found.squared, np.take_along_axis(everything, expected, 1))


@pytest.mark.parametrize("width", [5, 64])
def test_float32_rows_far_from_the_origin_get_the_oracles_neighbours(width):
    X = (np.random.default_rng(0).normal(size=(900, width)) + 10_000).astype(np.float32)
    found = nearest(as_rows(X[:100]), as_rows(X), 5)
    np.testing.assert_array_equal(
        found.indices, squared_distances(X[:100], X).argsort(axis=1)[:, :5]
    )
    assert not found.squared[:, 0].any(), "a row is at distance exactly 0 from itself"


def test_squares_that_underflow_tie_as_in_the_naive_sum():
    X = np.random.default_rng(0).normal(size=(100, 40)) * 1e-200
    assert not nearest(as_rows(X), as_rows(X)).indices.any()


def test_a_row_of_zeros_is_at_right_angles_to_all_rows():
    rows = as_rows(np.array([[0.0, 0], [3, 4], [0, 0]]), unit=True)
    assert nearest(rows, rows, 3).squared.tolist() == [[2, 2, 2], [0, 2, 2], [2, 2, 2]]
