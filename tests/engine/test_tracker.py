import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import hostile

from covey.engine.rows import as_rows
from covey.engine.search.pairs import all_distances
from covey.engine.search.precision import choose_precision
from covey.engine.search.tracker import Tracker


@pytest.mark.usefixtures("fast_paths")
@given(hostile(900), st.integers(1, 40), st.booleans())
def test_labels_are_the_nearest_points_after_any_moves(X, k, cosine):
    rng, rows = np.random.default_rng(k), as_rows(X, cosine)
    tracker = Tracker(rows, choose_precision(rows, fine=k % 3 > 0))
    points = X[rng.integers(len(X), size=k)].astype(np.float64)
    for _ in range(40):
        steps = rng.choice([0, 1e-9, 1e-3, 0.03, 1], (k, 1), p=[0.5, 0.1, 0.2, 0.19, 0.01])
        points = points + steps * (X[rng.integers(len(X), size=k)] - points)
        tracker.follow(as_rows(points, cosine))
        expected = all_distances(rows, as_rows(points, cosine)).argmin(axis=1)
        np.testing.assert_array_equal(tracker.labels, expected)
