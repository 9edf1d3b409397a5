import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import hostile
from sklearn.preprocessing import StandardScaler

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


@given(st.integers(0, 99), st.sampled_from([0, 0.3]), st.booleans())
def test_gaps_and_weights_are_treated_as_in_scikit_learn(seed, share, weighted):
    rng = np.random.default_rng(seed)
    X = rng.normal(1000, 3, (60, 4))
    X[rng.random(X.shape) < share] = np.nan
    weights = rng.integers(0, 4, 60) / 2 if weighted else None
    wanted = StandardScaler().fit(X, sample_weight=weights)
    whole, batched = covey.StandardScaler().fit(X, sample_weight=weights), covey.StandardScaler()
    for rows in slice(25), slice(25, None):
        batched.partial_fit(X[rows], sample_weight=weights[rows] if weighted else None)
    for found in whole, batched:
        np.testing.assert_allclose(found.transform(X), wanted.transform(X), atol=1e-9)
        np.testing.assert_allclose(found.inverse_transform(found.transform(X)), X)
        assert np.array_equal(found.n_samples_seen_, wanted.n_samples_seen_)


def test_an_empty_column_is_let_be_but_infinity_is_refused():
    scaler = covey.StandardScaler().fit([[np.nan, 1], [np.nan, 3]])
    assert (scaler.scale_.tolist(), scaler.n_samples_seen_.tolist()) == ([1, 1], [0, 2])
    assert scaler.partial_fit([[4, np.nan], [8, np.nan]]).mean_.tolist() == [6, 2]
    with pytest.raises(covey.InputError, match="row 1, column 0 is infinity"):
        covey.StandardScaler().fit([[np.nan], [np.inf]])


def test_the_input_is_overwritten_only_when_transform_is_told_to():
    X = np.array([[1.0], [3.0]])
    scaler = covey.StandardScaler(copy=False).fit(X)
    assert scaler.transform(X) is not X
    assert scaler.transform(X, copy=False) is X
    assert X.tolist() == [[-1], [1]]


def test_the_missing_value_of_pandas_is_a_gap():
    frame = pd.DataFrame({"a": pd.array([1, None, 3], "Int64"), "b": [1.0, 2, 3]})
    found = covey.StandardScaler().fit_transform(frame)
    np.testing.assert_array_equal(found[:, 0], [-1, np.nan, 1])
