import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import hostile

from covey.engine.linalg.applying import times_products
from covey.engine.rows import as_rows
from covey.engine.search.by_products import LEAST_POINTS, TOLERANCE, close_distances
from covey.engine.search.plain import plain_distances

pytestmark = pytest.mark.usefixtures("fast_paths")
WIDE = hostile(200, widths=(32, 33, 70, 130)).filter(lambda X: len(X) >= LEAST_POINTS)


@given(WIDE, st.booleans())
def test_distances_from_products_are_within_the_tolerance_and_symmetric(X, cosine):
    rows = as_rows(X, cosine)
    found = close_distances(rows, rows)
    np.testing.assert_allclose(found, plain_distances(rows, rows), TOLERANCE, atol=0)
    np.testing.assert_array_equal(found, found.T)


@given(WIDE)
def test_a_rows_distances_have_the_same_bits_alone_as_among_others(X):
    together = close_distances(as_rows(X), as_rows(X))
    np.testing.assert_array_equal(close_distances(as_rows(X[5:7]), as_rows(X)), together[5:7])


@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_whole_numbers_give_exact_squared_distances(dtype):
    X = np.random.default_rng(0).choice([0, 3, 255], size=(50, 45))
    expected = np.square(X[:, None] - X).sum(axis=2)
    rows = as_rows(X.astype(dtype))
    np.testing.assert_array_equal(close_distances(rows, rows), expected)


@pytest.mark.parametrize("count", [3, 700])
@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-5), (np.float64, 1e-13)])
def test_vectors_times_the_cross_products_are_as_if_those_were_formed(count, dtype, error):
    rng = np.random.default_rng(0)
    X, centre, vectors = rng.normal(size=(count, 53)), rng.normal(size=53), rng.random((16, 53))
    expected = vectors @ (X - centre).T @ (X - centre)
    found = times_products(as_rows(X), centre, vectors, dtype)
    np.testing.assert_allclose(found, expected, rtol=0, atol=error * abs(expected).max())
