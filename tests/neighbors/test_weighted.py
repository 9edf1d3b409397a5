import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from covey.base.ridge_path import RidgePath
from covey.neighbors.weighted import WeightedNeighborsClassifier, WeightedNeighborsRegressor
from covey.neighbors.weighting import POWERS, Batch

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(60, 4)), RNG.normal(size=(60, 2))


def naive_estimates(queries, points, targets, k, metric, leave_out=False):
    distances = cdist(queries, points, "minkowski", p=POWERS[metric])
    if leave_out:
        np.fill_diagonal(distances, np.inf)
    votes = np.exp(-np.hypot(distances, 0.1)) * (distances.argsort().argsort() < k)
    return votes @ targets / votes.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("metric", POWERS)
def test_the_gradient_is_that_of_the_leave_one_out_loss(metric):
    def loss(logs):
        Z = X * np.exp(logs)
        return np.log(np.square(Y - naive_estimates(Z, Z, Y, 10, metric, True)).sum()) / 2

    logs = np.array([0.5, -1, 0, 1])
    batch = Batch.of(X, np.arange(60), np.exp(logs), 10, metric)
    expected = [(loss(logs + step) - loss(logs - step)) / 2e-6 for step in 1e-6 * np.eye(4)]
    np.testing.assert_allclose(batch.gradient(Y, np.exp(logs), POWERS[metric]), expected, 1e-5)


@pytest.mark.parametrize("metric", POWERS)
def test_an_estimate_is_the_neighbours_mean_adjusted_by_the_slopes(metric):
    fit = WeightedNeighborsRegressor(7, metric).fit(X, Y + X[:, :2])
    Z = (X - fit.centre_) * fit.scales_
    trend = Z @ fit.slopes_
    for selves in None, np.arange(60):
        near = naive_estimates(Z, Z, Y + X[:, :2] - trend, 7, metric, selves is not None)
        np.testing.assert_allclose(fit.estimates(X, selves), trend + near)
    assert fit.kneighbors(X, 1)[1][:, 0].tolist() == list(range(60))


def test_rows_left_out_do_not_profit_by_slopes_that_were_fitted_to_them():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1100, 90))
    targets = rows.sum(axis=1, keepdims=True) + rng.normal(size=(1100, 1))
    fit = WeightedNeighborsRegressor(groups=np.zeros(90, int)).fit(rows[:100], targets[:100])
    own = np.std(fit.left_out(rows[:100], targets[:100], np.arange(100)) - targets[:100])
    assert own == pytest.approx(np.std(fit.predict(rows[100:]) - targets[100:]), rel=0.3)


def test_noisy_targets_get_more_voters_than_sharp_ones():
    rows = RNG.normal(size=(3000, 2))
    noisy, sharp = RNG.normal(size=3000), np.sin(5 * rows[:, 0]) * rows[:, 1]
    counts = [WeightedNeighborsRegressor().fit(rows, y).n_neighbors_ for y in (noisy, sharp)]
    assert counts[0] > counts[1] == 32


def test_ties_in_a_file_sorted_by_class_are_shared_fairly():
    flags = np.tile([[0.0, 0.0], [1.0, 0.0]], (500, 1))
    fit = WeightedNeighborsClassifier().fit(flags, np.arange(1000) >= 200)
    np.testing.assert_allclose(fit.predict_proba(flags[:2]), [[0.2, 0.8]] * 2, atol=0.1)


@pytest.mark.parametrize("rows", [3, 60])
def test_the_ridge_path_is_that_of_refitting_without_each_row(rows):
    path, peer = RidgePath(X[:rows], Y[:rows]), Ridge(2.0).fit(X[:rows], Y[:rows])
    answers = cross_val_predict(peer, X[:rows], Y[:rows], cv=LeaveOneOut())
    np.testing.assert_allclose(path.left_out(2.0), Y[:rows] - answers)
    np.testing.assert_allclose(path.slopes(2.0), peer.coef_.T)
