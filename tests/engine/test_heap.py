import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from covey.engine.search.heap import NOBODY
from covey.engine.search.plain import least_in_rows
from covey.engine.search.selection import least_of


@given(st.integers(0, 2**32), st.sampled_from([2, 30, 10**9]), st.sampled_from([0.02, 0.5, np.inf]))
def test_a_heap_gives_a_stable_sort_of_what_is_within_the_limit(seed, levels, limit):
    rng = np.random.default_rng(seed)
    distances = rng.integers(levels, size=(3, int(2 ** rng.uniform(0, 11)))) / levels
    distances[0], distances[1] = np.sort(distances[0]), -np.sort(-distances[1])
    k = int(rng.integers(1, 1 + distances.shape[1]))
    order = distances.argsort(axis=1, kind="stable")[:, :k]
    least, found = np.take_along_axis(distances, order, 1), least_of(distances, k, limit)
    np.testing.assert_array_equal(found.indices, np.where(least <= limit, order, NOBODY))
    np.testing.assert_array_equal(found.distances, np.minimum(least, limit))


@given(st.integers(0, 2**32), st.sampled_from([1, 3, 8, 9, 30]), st.sampled_from([2, 200]))
def test_ranking_in_numpy_is_a_stable_sort(seed, k, rows):
    distances = np.random.default_rng(seed).integers(9, size=(rows, 30)) / 9
    found = least_in_rows(distances.copy(), k)
    np.testing.assert_array_equal(found.indices, distances.argsort(axis=1, kind="stable")[:, :k])
    np.testing.assert_array_equal(found.distances, np.sort(distances)[:, :k])
