import numpy as np
import pytest
from hypothesis import given
from oracles import hostile

from covey.base.validation import as_blocks
from covey.engine.blocks import local as blocks
from covey.engine.linalg.merging import Moments


@given(hostile(9000))
def test_moments_are_those_of_the_centred_float64_rows(X):
    centred = X - X[0].astype(np.float64)
    mean = X[0] + centred.mean(axis=0)
    centred -= centred.mean(axis=0)
    products = centred.T @ centred
    lengths = np.sqrt(np.diag(products))
    plain, cross = as_blocks(X).moments(), as_blocks(X).moments(cross=True)
    assert plain.count == cross.count == len(X)
    assert (abs(plain.mean - mean) <= 1e-13 * (lengths + abs(mean))).all()
    np.testing.assert_allclose(plain.squares, np.diag(products), rtol=1e-9)
    assert (abs(cross.squares - products) <= 1e-9 * np.outer(lengths, lengths)).all()


def test_a_constant_column_has_no_spread_at_all():
    found = as_blocks(np.full((100_000, 3), 0.1)).moments(cross=True)
    assert (found.mean == 0.1).all()
    assert not found.squares.any()


@pytest.mark.parametrize("cross", [False, True])
def test_threads_and_blocks_change_no_bit(cross, use_threads, monkeypatch):
    X = np.random.default_rng(0).normal(5, size=(40_000, 40))
    found = set()
    for count, values in (1, 2**27), (2, 1), (7, 500_000):
        use_threads(count)
        monkeypatch.setattr(blocks, "BLOCK_VALUES", values)
        result = as_blocks(X).moments(cross)
        found.add(result.mean.tobytes() + result.squares.tobytes())
    assert len(found) == 1


@pytest.mark.parametrize("weighted", [False, True])
def test_columns_with_gaps_merge_to_the_moments_of_the_values_that_they_have(weighted):
    rng = np.random.default_rng(0)
    X = 1e9 + rng.normal(size=(90, 5))
    X[rng.random(X.shape) < 0.3] = X[:30, 1] = X[30:, 2] = X[:, 4] = np.nan
    weights = rng.integers(4, size=90) if weighted else np.ones(90, int)
    parts = [
        Moments.with_gaps(X[at : at + 30], weights[at : at + 30] if weighted else None)
        for at in (0, 30, 60)
    ]
    found, repeated = parts[0].merge(parts[1]).merge(parts[2]), X.repeat(weights, axis=0) - 1e9
    np.testing.assert_array_equal(found.count, np.isfinite(repeated).sum(axis=0))
    np.testing.assert_allclose(found.mean[:4], 1e9 + np.nanmean(repeated[:, :4], axis=0), 1e-15)
    np.testing.assert_allclose(found.variance(1)[:4], np.nanvar(repeated[:, :4], 0, ddof=1), 1e-12)
    assert np.isnan(found.variance()[4])
