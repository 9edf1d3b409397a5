import warnings
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import hostile, lloyd, squared_distances

import covey
from covey import KMeans
from covey.cluster.stops import STOPS
from covey.engine.search import closest, tracker
from covey.engine.search.membership import Membership


@pytest.mark.filterwarnings("ignore::covey.ConvergenceWarning")
@pytest.mark.usefixtures("fast_paths")
@given(
    st.integers(0, 999), st.sampled_from([1, 3, 20, 40]), st.sampled_from([0, 1e4]), st.booleans()
)
def test_it_visits_the_labels_and_losses_of_textbook_lloyd(seed, width, offset, weighted):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(300, width)) + offset).astype(rng.choice([np.float32, np.float64]))
    start = X[:7] + 0.01 * rng.normal(size=(7, width))
    weights = rng.integers(0, 4, 300) * rng.random(300) if weighted else None
    history = []
    for count, (labels, centres, loss) in enumerate(lloyd(X, start, 12, weights), 1):
        model = KMeans(7, init=start, max_iter=count, tol=0).fit(X, sample_weight=weights)
        history.append(loss)
        np.testing.assert_array_equal(model.labels_, labels)
        np.testing.assert_allclose(model.cluster_centers_, centres, 1e-12, 1e-14)
        np.testing.assert_allclose(model.loss_history_, history[: model.n_iter_], 1e-9)


@pytest.mark.usefixtures("fast_paths")
@given(
    hostile(200),
    st.integers(1, 12),
    st.sampled_from(["euclidean", "cosine"]),
    st.sampled_from(["random", "k-means++"]),
)
def test_on_hostile_data_the_labels_belong_to_the_final_centres(X, k, metric, init):
    with warnings.catch_warnings(action="ignore", category=covey.ConvergenceWarning):
        model = KMeans(min(k, len(X)), init=init, metric=metric).fit(X)
    squared = squared_distances(X, model.cluster_centers_, metric == "cosine")
    own = squared[np.arange(len(X)), model.labels_]
    np.testing.assert_allclose(own, squared.min(axis=1), 1e-12, 1e-15 * (metric == "cosine"))
    np.testing.assert_array_equal(model.labels_, model.predict(X))
    assert model.n_iter_ < 300
    assert (np.diff(model.loss_history_) <= 0).all()


@pytest.mark.filterwarnings("ignore::covey.ConvergenceWarning")
@pytest.mark.parametrize("screened", [False, True])
@given(hostile(600), st.integers(1, 20), st.sampled_from(STOPS), st.sampled_from([0, 1e-3, 0.1]))
def test_iterating_inside_a_kernel_changes_no_bit_of_a_fit(screened, X, k, stop, tol):
    def fit():
        return KMeans(min(k, len(X)), stop=stop, tol=tol, max_iter=9).fit(X)

    with (
        mock.patch.object(closest, "WORTH_SCREENING", 0 if screened else 10**18),
        mock.patch.object(tracker, "WORTH_BOUNDING", 0),
    ):
        found = fit()
        with mock.patch.object(Membership, "iterate", return_value=None):
            expected = fit()
    for name in "cluster_centers_", "labels_", "loss_history_":
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))


def test_a_small_descent_seldom_returns_to_python():
    X, reports = np.random.default_rng(0).normal(size=(2000, 2)), []
    model = KMeans(9, init=X[:9], tol=0).fit(X, progress=lambda *report: reports.append(report))
    assert 10 * len(reports) < model.n_iter_
