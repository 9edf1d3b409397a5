import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

import covey
from covey.prepare.gaps import Imputer

NAMES = ["height", "weight", "speed", "reach", "pulse", "depth"]


def with_gaps(X, share, seed=0):
    gone = np.random.default_rng(seed).random(X.shape) < share
    return pl.DataFrame(np.where(gone, np.nan, X), NAMES[: X.shape[1]]).fill_nan(None), gone


@given(st.integers(0, 999), st.integers(2, 6))
def test_a_gap_gets_its_conditional_mean(seed, width):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, width)) @ (rng.normal(size=(width, width)) + 3 * np.eye(width)) + 50
    row, gap = X[0].copy(), np.arange(width) < rng.integers(1, width)
    mean, covariance = X.mean(axis=0), np.cov(X.T)
    slopes = np.linalg.solve(covariance[~gap][:, ~gap], covariance[~gap][:, gap])
    row[gap] = mean[gap] + (row - mean)[~gap] @ slopes
    filled = Imputer.fit(X).filled(np.where(gap, np.nan, row)[None])
    np.testing.assert_allclose(filled[0], row, 1e-5)


def test_groups_are_found_when_most_rows_have_a_gap():
    X, groups, _ = covey.make_blobs(1200, 6, 4)
    table, gone = with_gaps(X, 0.25)
    found = covey.run_cluster(table)
    placed = ~gone.all(axis=1)
    assert gone.any(axis=1).mean() > 0.75
    assert (found.choice.best, found.choice.clear, len(found.prepared)) == (4, True, placed.sum())
    assert adjusted_rand_score(groups[placed], found.answers["cluster"].drop_nulls()) > 0.95
    assert found.model.answers(table).drop("unusual").equals(found.answers)


@pytest.mark.parametrize("missing", ["auto", "skip"])
def test_a_gap_in_a_redundant_column_changes_no_whitened_cluster(missing):
    X = covey.make_blobs(600, 3, 4).X * [1, 30, 0.1]
    X = np.c_[X, X[:, 0] - X[:, 1] / 20]
    fitted = covey.run_cluster(pl.DataFrame(X, NAMES[:4]), 4, whiten=True, missing=missing)
    for name in NAMES[0], NAMES[3]:
        blank = pl.DataFrame(X, NAMES[:4]).with_columns(pl.lit(None, pl.Float64).alias(name))
        assert fitted.model.answers(blank)["cluster"].equals(fitted.answers["cluster"])


def test_a_copy_with_a_gap_is_nearest_to_its_original_and_is_no_exact_match():
    X = np.random.default_rng(0).normal(size=(300, 5))
    copies = X[:20].copy()
    copies[np.arange(20), np.arange(20) % 5] = np.nan
    whole, gappy = (pl.DataFrame(rows, NAMES[:5]).fill_nan(None) for rows in (X, copies))
    together = covey.run_neighbors(pl.concat([whole, gappy]), 1)
    assert together.pairs["neighbor"][300:].to_list() == list(range(20))
    assert not together.pairs["exact"].any()
    apart = covey.run_neighbors(whole, 1, query=gappy)
    assert apart.pairs["neighbor"].to_list() == list(range(20))
    assert apart.model.answers(gappy)["neighbor1"].to_list() == list(range(20))


def test_a_low_row_with_few_values_stays_low():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 7, (200, 1)) + rng.normal(0, 0.1, (200, 30))
    X[0] = [1.2] * 3 + [np.nan] * 27
    table = pl.DataFrame(X, [str(year) for year in range(1990, 2020)]).fill_nan(None)
    clusters = covey.run_cluster(table, 3)
    assert clusters.answers[0, "cluster"] == clusters.centres.mean(axis=1).argmin()
    assert X[covey.run_neighbors(table, row=0).pairs["neighbor"]].mean() < 1.6
    scores = covey.run_reduce(table, 1).answers["pc1"]
    assert scores[0] < scores.quantile(0.15)


def test_a_masked_array_has_gaps():
    X = np.ma.masked_greater([[0, 0], [1, 1], [9, 9], [10, 10], [9.5, 1e6]], 100)
    clusters = covey.run_cluster(X, 2).answers
    assert clusters[4, "cluster"] == clusters[3, "cluster"] != clusters[0, "cluster"]
    assert clusters["missing_values"].to_list() == [0, 0, 0, 0, 1]
