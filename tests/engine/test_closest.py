from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import hostile

import covey
from covey.engine.rows import as_rows
from covey.engine.search import closest
from covey.engine.search.closest import Closest
from covey.engine.search.plain import plain_nearest

MEASURED, SCREENED = 10**18, 0


@given(hostile(600), st.sampled_from([MEASURED, SCREENED]), st.integers(1, 2), st.booleans())
def test_both_ways_give_the_plain_neighbours_to_the_last_bit(X, worth, k, unit):
    rows, points = as_rows(X, unit), as_rows(X[:: max(1, len(X) // (40 if k == 1 else 9))], unit)
    with mock.patch.object(closest, "WORTH_SCREENING", worth):
        found, labels = Closest(points).search(rows, k), Closest(points).labels(rows)
    expected = plain_nearest(rows, points, k)
    np.testing.assert_array_equal(found.indices, expected.indices)
    np.testing.assert_array_equal(found.distances, expected.distances)
    np.testing.assert_array_equal(labels[labels >= 0], expected.indices[labels >= 0, 0])


@pytest.mark.parametrize("worth", [MEASURED, SCREENED])
@pytest.mark.parametrize(("width", "k"), [(3, 4), (40, 4), (40, 50)])
def test_predict_finds_a_bad_value_in_its_one_pass(monkeypatch, worth, width, k):
    monkeypatch.setattr(closest, "WORTH_SCREENING", worth)
    X = np.random.default_rng(0).normal(size=(700, width))
    model = covey.KMeans(k, max_iter=2).fit(X)
    assert (Closest(as_rows(model.cluster_centers_)).labels(as_rows(X)) == model.labels_).all()
    for row in 0, 300, 699:
        for value, words in (np.nan, "NaN"), (-np.inf, "infinity"), (1e140, "1e\\+140"):
            (bad := X.copy())[row, 2] = value
            with pytest.raises(covey.InputError, match=f"row {row}, column 2 is {words}"):
                model.predict(bad)
    X[5, 1] = 1e120
    expected = plain_nearest(as_rows(X), as_rows(model.cluster_centers_), 1).indices[:, 0]
    np.testing.assert_array_equal(model.predict(X), expected)


def test_a_value_that_is_too_large_is_refused_even_beside_a_centre_at_the_limit():
    with pytest.raises(covey.InputError, match="row 1, column 0"):
        covey.assign([[0.0], [1e130 * (1 + 1e-15)]], [[0.0], [1e130]])
