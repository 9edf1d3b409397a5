import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import hostile

import covey


@given(hostile())
def test_it_is_the_naive_standardisation_and_can_be_undone(X):
    centred = X - X[0].astype(np.float64)
    centred -= centred.mean(axis=0)
    spread = centred.std(axis=0)
    scaler = covey.StandardScaler()
    Z = scaler.fit_transform(X)
    np.testing.assert_allclose(Z, centred / np.where(spread > 0, spread, 1), 1e-5, 1e-5)
    assert (abs(scaler.inverse_transform(Z) - X) <= 1e-5 * (spread + abs(X))).all()


def test_a_constant_column_becomes_zeros():
    assert not covey.StandardScaler().fit_transform(np.full((1001, 2), 0.1)).any()


def test_ddof_gives_the_sample_deviation():
    assert covey.StandardScaler(ddof=1).fit([[1], [3]]).scale_ == pytest.approx(2**0.5)
    with pytest.raises(covey.InputError, match="2 rows or more"):
        covey.StandardScaler(ddof=1).fit([[1]])


@given(st.integers(1, 9), st.integers(1000, 1100), st.sampled_from(["u1", "f4", "f8"]))
def test_short_rows_are_scaled_as_numpy_scales_them(width, count, kind):
    X = np.random.default_rng(count).uniform(0, 200, (count, width)).astype(kind)
    wanted = (X - X.mean(axis=0, dtype=float)) / X.std(axis=0, dtype=float)
    np.testing.assert_allclose(covey.StandardScaler().fit_transform(X), wanted, atol=1e-6)
