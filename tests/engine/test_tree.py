import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import KINDS

from covey.engine.rows import MANHATTAN, SQUARED, as_rows
from covey.engine.search.halving import halved
from covey.engine.search.heap import NOBODY
from covey.engine.search.plain import plain_nearest
from covey.engine.search.tree import Tree

pytestmark = pytest.mark.usefixtures("fast_paths")


@given(
    st.integers(0, 2**32),
    st.sampled_from(list(KINDS)),
    st.sampled_from([1, 2, 5]),
    st.sampled_from([SQUARED, MANHATTAN]),
)
def test_a_tree_of_any_depth_gives_the_plain_neighbours(seed, kind, width, metric):
    rng = np.random.default_rng(seed)
    X = KINDS[kind](rng.normal(size=(int(2 ** rng.uniform(0, 15.5)), width)), rng)
    queries, points = as_rows(X[rng.integers(len(X), size=9)] * 1.01), as_rows(X)
    k = min(len(X), int(2 ** rng.uniform(0, 8)))
    expected = plain_nearest(queries, points, k, metric)
    limit = rng.choice([np.inf, np.median(expected.distances)])
    found, within = Tree(points, metric).search(queries, k, limit), expected.distances <= limit
    np.testing.assert_array_equal(found.indices, np.where(within, expected.indices, NOBODY))
    np.testing.assert_array_equal(found.distances, np.where(within, expected.distances, limit))


@pytest.mark.parametrize("order", ["rising", "falling", "shuffled"])
@pytest.mark.parametrize("kind", ["plain", "mixed rows", "ties", "sparse"])
def test_a_cut_is_close_to_the_median_and_keeps_each_half_in_order(kind, order):
    rng = np.random.default_rng(0)
    X = KINDS[kind](rng.normal(size=(3200, 1)), rng)
    X = {"rising": np.sort(X, 0), "falling": -np.sort(-X, 0), "shuffled": X}[order]
    left, right = np.split(halved(as_rows(X), 1).ids, 2)
    assert sorted([*left, *right]) == list(range(3200))
    assert (np.diff([left, right]) > 0).all()
    assert np.count_nonzero(X[left] > X[right].min()) <= 3200 / 32
