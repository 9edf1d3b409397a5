from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import hostile

from covey.base.validation import as_blocks
from covey.engine.linalg.sums import GroupSums
from covey.engine.rows import as_rows


def means_after(X, weights, labellings):
    data, points = as_blocks(X, weights=weights), as_rows(np.zeros((3, X.shape[1])))
    sums, held = GroupSums(3, X.shape[1], data.splitters), np.full(len(X), -1, np.int32)
    for labels in labellings:
        sums.move(data.rows, data.weights, held, labels.astype(np.int32), points)
    return sums.means(points)


@given(hostile(60, widths=(1, 3, 16, 17)))
def test_means_are_the_exact_means_rounded_once(X):
    labels = np.arange(len(X)) % 2
    found = means_after(X, None, [labels])
    for group in 0, 1:
        exact = [float(sum(map(Fraction, c)) / len(c)) for c in X[labels == group].T.tolist()]
        np.testing.assert_allclose(found[group], exact, rtol=2.3e-16)


@pytest.mark.usefixtures("fast_paths")
@given(hostile(), st.booleans())
def test_no_history_of_moves_changes_a_bit(X, weighted):
    rng = np.random.default_rng(0)
    weights = rng.lognormal(0, 3, len(X)) if weighted else None
    history = rng.integers(3, size=(6, len(X)))
    np.testing.assert_array_equal(
        means_after(X, weights, history), means_after(X, weights, history[-1:])
    )


def test_the_mean_of_equal_rows_is_that_row():
    row = np.random.default_rng(0).normal(size=200)
    np.testing.assert_array_equal(means_after(np.tile(row, (49, 1)), None, [np.zeros(49)])[0], row)
