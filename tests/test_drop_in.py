"""Changing the import is enough for a user of scikit-learn."""

import multiprocessing
import pickle
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from unittest import SkipTest

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import sklearn
from sklearn import (
    cluster,
    compose,
    decomposition,
    discriminant_analysis,
    exceptions,
    linear_model,
    metrics,
    model_selection,
    neighbors,
    pipeline,
    preprocessing,
)
from sklearn.base import clone
from sklearn.utils import estimator_checks as checks

import covey
from covey.runtime import threads

KINDS = [kind for name in covey.__all__ if hasattr(kind := getattr(covey, name), "get_params")]
TRANSFORMERS = [kind for kind in KINDS if hasattr(kind, "transform")]
X, y, _ = covey.make_blobs(240, 4, 3, spread=5)
FRAME = pd.DataFrame(X, columns=list("abcd"), index=np.arange(len(X))[::-1])

_DRAWN = "Starts are drawn by row, so repeating a row changes the draw. scikit-learn fails it too."
EXPECTED_FAILURES = {
    "KMeans": {
        "check_sample_weight_equivalence_on_dense_data": _DRAWN,
        "check_sample_weight_equivalence_on_sparse_data": _DRAWN,
    },
    "PolynomialRegression": {
        "check_fit1d": "One input may be given as a plain list, as in polyfit."
    },
}
# The checks' data has dependent columns and too few distinct rows, on purpose.
quiet = pytest.mark.filterwarnings(
    "ignore::covey.DependenceWarning", "ignore::covey.ConvergenceWarning"
)

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", ".*does not inherit from")
    common_checks = checks.parametrize_with_checks(
        [kind() for kind in KINDS],
        expected_failed_checks=lambda model: EXPECTED_FAILURES.get(type(model).__name__, {}),
        xfail_strict=True,
    )


@quiet
@common_checks
def test_the_common_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    if check.func.__name__.endswith("format_decision_function") and not hasattr(
        estimator, "decision_function"
    ):
        with pytest.raises(SkipTest, match="does not have a decision_function"):
            check(estimator)
    else:
        check(estimator)


@quiet
@pytest.mark.parametrize(
    "check",
    [
        checks.check_clustering,
        checks.check_clusterer_compute_labels_predict,
        checks.check_estimators_partial_fit_n_features,
    ],
)
def test_the_clustering_checks(check):
    check("KMeans", covey.KMeans())


@pytest.mark.parametrize("kind", TRANSFORMERS)
@pytest.mark.parametrize(
    "check",
    [
        checks.check_set_output_transform,
        checks.check_set_output_transform_pandas,
        checks.check_set_output_transform_polars,
        checks.check_global_output_transform_pandas,
        checks.check_global_set_output_transform_polars,
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_get_feature_names_out_error,
    ],
)
def test_the_checks_of_output(kind, check):
    check(kind.__name__, kind())


@pytest.mark.parametrize("kind", KINDS)
def test_the_check_of_column_names_but_for_their_order(kind, monkeypatch):
    """It wants another order refused, where Covey matches by name. The next test covers that."""
    matching = covey.base.estimator.in_order

    def refusing(given, wanted):
        if list(given.columns) == wanted[::-1]:
            raise ValueError(
                "The feature names should match those that were passed during fit.\n"
                "Feature names must be in the same order as they were in fit."
            )
        return matching(given, wanted)

    monkeypatch.setattr(covey.base.estimator, "in_order", refusing)
    checks.check_dataframe_column_names_consistency(kind.__name__, kind())


def answer(model, rows):
    method = next(m for m in ("transform", "predict", "kneighbors") if hasattr(model, m))
    return getattr(model, method)(rows)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("frame", [FRAME, pd.DataFrame(X), pl.from_numpy(X, list("abcd"))])
def test_columns_in_another_order_are_matched(kind, frame):
    model = pickle.loads(pickle.dumps(kind().fit(frame, y)))
    turned = frame[list(frame.columns)[::-1]]
    np.testing.assert_array_equal(answer(model, turned), answer(model, X))


def test_a_second_frame_is_matched_too():
    turned = FRAME[list("dcba")]
    assert not covey.pairwise_distances(FRAME, turned).diagonal().any()
    assert not covey.pairwise_distances(FRAME, FRAME.add_prefix("other ")).diagonal().any()
    assert covey.assign(FRAME[:3], turned[:3]).tolist() == [0, 1, 2]
    started = covey.KMeans(3, turned[:3], max_iter=1).fit(FRAME)
    assert started.inertia_ == covey.KMeans(3, X[:3], max_iter=1).fit(X).inertia_
    with pytest.raises(covey.InputError, match="share a name"):
        covey.PCA().fit(FRAME.set_axis(list("aabc"), axis=1)).transform(
            FRAME.set_axis(list("baac"), axis=1)
        )


@pytest.mark.parametrize("kind", KINDS)
def test_a_sparse_matrix_is_its_dense_self(kind):
    sparse = scipy.sparse.coo_array(X * (X > -5))
    dense = sparse.toarray()
    found = answer(kind().fit(sparse, y), sparse)
    found = found.toarray() if kind is covey.PolynomialFeatures else found
    np.testing.assert_array_equal(found, answer(kind().fit(dense, y), dense))


def test_a_huge_sparse_matrix_is_refused_with_the_way_out():
    with pytest.raises(covey.InputError, match="TruncatedSVD"):
        covey.PCA().fit(scipy.sparse.eye(100_000, format="csr"))


def first_rows(X, n_clusters, random_state):
    return X[:n_clusters].copy()


ALIKE = [
    (
        cluster,
        "KMeans",
        {"n_clusters": 3, "init": first_rows, "n_init": "auto", "algorithm": "elkan"},
        "transform predict score",
    ),
    (
        neighbors,
        "NearestNeighbors",
        {"p": 1, "n_jobs": -1, "algorithm": "ball_tree", "radius": 9.0},
        "kneighbors kneighbors_graph radius_neighbors_graph",
    ),
    (
        neighbors,
        "KNeighborsClassifier",
        {"metric": "l1", "weights": "distance", "leaf_size": 5},
        "predict predict_proba",
    ),
    (neighbors, "KNeighborsRegressor", {"weights": lambda d: np.exp(-d), "n_jobs": 1}, "predict"),
    (
        decomposition,
        "PCA",
        {"n_components": 2, "svd_solver": "full", "random_state": 1},
        "transform score_samples score",
    ),
    (decomposition, "PCA", {}, "score_samples"),
    (preprocessing, "StandardScaler", {"with_mean": False}, "transform inverse_transform"),
    (preprocessing, "StandardScaler", {"with_std": False}, "transform inverse_transform"),
    (preprocessing, "PolynomialFeatures", {"degree": 3, "interaction_only": True}, "transform"),
    (preprocessing, "PolynomialFeatures", {"degree": (3, 4), "include_bias": False}, "transform"),
    (preprocessing, "PolynomialFeatures", {"degree": (2, 2), "order": "F"}, "transform"),
    (preprocessing, "PolynomialFeatures", {"degree": 0}, "transform"),
    (linear_model, "LinearRegression", {"positive": True, "n_jobs": 2}, "predict"),
    (linear_model, "LinearRegression", {"positive": True, "fit_intercept": False}, "predict"),
    (
        discriminant_analysis,
        "LinearDiscriminantAnalysis",
        {"priors": [0.1, 0.3, 0.6], "solver": "svd"},
        "predict",
    ),
]


@pytest.mark.parametrize(("module", "name", "settings", "methods"), ALIKE)
def test_scikit_learns_arguments_do_what_they_do_there(module, name, settings, methods):
    ours, theirs = (getattr(side, name)(**settings).fit(X, y) for side in (covey, module))
    for method in methods.split():
        found, wanted = (getattr(model, method)(X[::7] + 0.5) for model in (ours, theirs))
        if scipy.sparse.issparse(wanted):
            found, wanted = found.toarray(), wanted.toarray()
        np.testing.assert_allclose(found, wanted, rtol=1e-7, atol=1e-9)
    if hasattr(ours, "transform"):
        assert list(ours.get_feature_names_out()) == list(theirs.get_feature_names_out())


@pytest.mark.parametrize("labels", [y, y > 0], ids=["three classes", "two"])
def test_the_discriminants_scores_are_scikit_learns(labels):
    settings = {"solver": "eigen", "store_covariance": True}
    ours = covey.LinearDiscriminantAnalysis(**settings).fit(X, labels)
    theirs = discriminant_analysis.LinearDiscriminantAnalysis(**settings).fit(X, labels)
    np.testing.assert_allclose(ours.covariance_, theirs.covariance_)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-7)
    scores = ours.decision_function(X)
    np.testing.assert_allclose((X @ ours.coef_.T + ours.intercept_).reshape(scores.shape), scores)


@pytest.mark.parametrize("kind", [covey.StandardScaler, covey.PCA])
def test_batches_may_follow_fit(kind):
    np.testing.assert_allclose(
        kind().fit(X[:50]).partial_fit(X[50:]).transform(X), kind().fit(X).transform(X), atol=1e-9
    )


def test_a_search_over_a_pipeline_in_two_processes_chooses_as_scikit_learn_does():
    def searched(scaler, pca, knn):
        columns = compose.make_column_transformer((scaler(), list("abc")), remainder="passthrough")
        steps = pipeline.make_pipeline(columns, pca(), knn(weights="distance")).set_output(
            transform="pandas"
        )
        grid = {"pca__n_components": [1, 3], "kneighborsclassifier__p": [1, 2]}
        return model_selection.GridSearchCV(steps, grid, n_jobs=2).fit(FRAME, y)

    ours = searched(covey.StandardScaler, covey.PCA, covey.KNeighborsClassifier)
    theirs = searched(
        preprocessing.StandardScaler, decomposition.PCA, neighbors.KNeighborsClassifier
    )
    assert list(ours.cv_results_["mean_test_score"]) == list(theirs.cv_results_["mean_test_score"])
    found, wanted = (search.best_estimator_[:-1].transform(FRAME) for search in (ours, theirs))
    pd.testing.assert_frame_equal(found, wanted)


def test_a_labeler_takes_some_answers_as_label_spreading_does():
    some = np.where(np.arange(len(y)) < 30, y, -1)
    labeler = covey.Labeler("centres", kmeans=covey.KMeans()).set_params(kmeans__n_clusters=9)
    labeler = clone(labeler).fit(X, some)
    assert (len(labeler.answers_), labeler.kmeans_.n_clusters) == (30, 9)
    assert metrics.accuracy_score(y, labeler.predict(X)) > 0.8


def test_frames_as_output_everywhere_do_not_reach_coveys_own_steps():
    expected = covey.run_cluster(FRAME, pca=2).report().html
    with sklearn.config_context(transform_output="pandas"):
        assert covey.run_cluster(FRAME, pca=2).report().html == expected


def test_errors_and_warnings_are_scikit_learns_too():
    with pytest.raises(exceptions.NotFittedError) as caught:
        covey.PCA().transform(X)
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), covey.NotFittedError)
    with pytest.warns(exceptions.ConvergenceWarning):
        covey.KMeans(2, random_state=np.random.RandomState(0)).fit(np.ones((5, 2)))


def test_n_jobs_and_joblib_cap_the_threads(use_threads, monkeypatch):
    use_threads(8)
    seen = []
    monkeypatch.setattr(
        covey.base.metrics.Metric, "finish", lambda _, sums: seen.append(threads.thread_count())
    )
    for n_jobs in None, 3, -2:
        covey.NearestNeighbors(n_jobs=n_jobs).fit(X).kneighbors(X)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert [*seen, threads.thread_count()] == [8, 3, 7, 8]
    assert joblib.Parallel(2)([joblib.delayed(threads.thread_count)()]) == [1]


LARGE, GROUPS, _ = covey.make_blobs(9000, 24, 5, spread=9)


def fitted(place):
    return np.asarray(answer(KINDS[place % len(KINDS)]().fit(LARGE, GROUPS), LARGE[:50]))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fits_in_threads_at_once_and_after_a_fork_are_those_made_alone():
    alone = [fitted(place) for place in range(len(KINDS))]
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(fitted, range(2 * len(KINDS))))
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(
        target=lambda: results.put([fitted(i) for i in range(len(KINDS))]), daemon=True
    )
    child.start()
    for found, wanted in zip(together + results.get(timeout=120), 3 * alone, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-6, atol=1e-9)


def test_covey_neither_needs_nor_imports_scikit_learn():
    program = """
import sys, covey
X, y, _ = covey.make_blobs()
for name in covey.__all__:
    if hasattr(kind := getattr(covey, name), "set_output"):
        kind().set_output(transform="polars").fit_transform(X, y)
    elif hasattr(kind, "get_params"):
        kind().fit(X, y)
print(sorted({"sklearn", "pandas", "dask", "pyarrow"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


@pytest.mark.parametrize(
    ("kind", "bad"),
    [
        (kind, bad)
        for kind in KINDS
        for bad in (np.nan, np.inf, -1e200)
        if not (kind is covey.StandardScaler and np.isnan(bad))
    ],
)
@pytest.mark.parametrize("place", [(0, 0), (8999, 23)])
def test_a_bad_value_is_found_wherever_it_is_and_whenever_it_is_looked_for(kind, bad, place):
    rows = LARGE.copy()
    rows[place] = bad
    with pytest.raises(covey.InputError, match="row {}, column {} is".format(*place)):
        kind().fit(rows, GROUPS)
    with pytest.raises(covey.InputError, match="row {}, column {} is".format(*place)):
        answer(kind().fit(LARGE[:99], GROUPS[:99]), rows)
