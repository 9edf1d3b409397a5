import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracles import lloyd, unit
from sklearn import cluster, model_selection, pipeline

import covey
from covey import KMeans
from covey.cluster import sample
from covey.engine.blocks import local as blocks


def cloud(rows=600, width=5, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, width))


def test_the_worked_descents(worked):
    for case in worked["lloyd"]:
        model = KMeans(
            len(case["init"]), init=case["init"], stop="max_shift", tol=case["threshold"]
        )
        assert model.fit(case["X"]).labels_.tolist() == case["labels"]


def test_the_first_restart_with_the_lowest_loss_wins(worked):
    case = worked["restarts"]
    settings = {"n_init": case["restarts"], "tol": case["threshold"], "random_state": case["seed"]}
    model = KMeans(case["k"], init="random", stop="max_shift", **settings).fit(case["X"])
    assert model.labels_.tolist() == case["labels"]
    np.testing.assert_allclose(model.cluster_centers_, case["centres"], atol=1e-6)


@pytest.mark.parametrize("tol", [0, 1e-4, 1e-2])
def test_the_relative_stop_is_scikit_learns(tol):
    X = cloud(3000)
    ours, theirs = (
        kind(8, init=X[:8], n_init=1, tol=tol).fit(X) for kind in (KMeans, cluster.KMeans)
    )
    assert ours.n_iter_ == theirs.n_iter_
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.transform(X[:50]), theirs.transform(X[:50]))
    assert ours.score(X[:50]) == pytest.approx(theirs.score(X[:50]))


@pytest.mark.parametrize(
    ("stop", "size"),
    [
        ("max_shift", lambda move: np.linalg.norm(move, axis=1).max()),
        ("sum_l1", lambda move: abs(move).sum()),
    ],
)
def test_a_descent_ends_at_the_first_move_below_tol(stop, size):
    X = cloud(3000)
    path = np.array([X[:8], *(centres for _, centres, _ in lloyd(X, X[:8], 60))])
    expected = 1 + next(i for i, move in enumerate(np.diff(path, axis=0)) if size(move) < 0.1)
    assert KMeans(8, init=X[:8], stop=stop, tol=0.1).fit(X).n_iter_ == expected


@pytest.mark.parametrize(("width", "metric"), [(4, "euclidean"), (48, "euclidean"), (48, "cosine")])
def test_threads_and_blocks_change_no_bit(width, metric, use_threads, monkeypatch):
    monkeypatch.setattr(sample, "LEAST_ROWS", 2000)
    monkeypatch.setattr(sample, "ROWS_PER_CLUSTER", (256, 256))
    X, found = cloud(40_000, width).astype(np.float32), set()
    for count, values in (1, 2**27), (2, 1), (7, 500_000):
        use_threads(count)
        monkeypatch.setattr(blocks, "BLOCK_VALUES", values)
        model = KMeans(12, metric=metric, max_iter=25).fit(X)
        found.add(
            b"".join(
                a.tobytes() for a in (model.cluster_centers_, model.labels_, model.loss_history_)
            )
        )
    assert len(found) == 1


def test_an_emptied_cluster_takes_the_row_farthest_from_its_centre():
    X = [[0], [1], [2], [10], [11], [19]]
    model = KMeans(3, init=[[1], [1000], [11]], max_iter=1).fit(X)
    assert model.cluster_centers_.ravel().tolist() == [1, 19, 10.5]


@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize("weights", [None, np.linspace(0.1, 3, 30)])
def test_three_distinct_rows_give_three_clusters_and_a_warning(init, weights):
    X = np.tile([[0.1, 0.7], [5.3, 0.2], [9.9, 3.3]], (10, 1))
    with pytest.warns(covey.ConvergenceWarning, match="3 distinct clusters, not 5"):
        model = KMeans(5, init=init).fit(X, sample_weight=weights)
    assert len(set(model.labels_)) == 3
    assert np.isfinite(model.cluster_centers_).all()
    assert model.n_iter_ < 10


def test_a_weight_is_the_same_as_repeating_the_row():
    X, counts = cloud().round(2), np.random.default_rng(1).integers(0, 4, 600)
    weighted = KMeans(6, init=X[:6], tol=0).fit(X, sample_weight=counts)
    repeated = KMeans(6, init=X[:6], tol=0).fit(np.repeat(X, counts, axis=0))
    np.testing.assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_, atol=1e-14)
    assert weighted.inertia_ == pytest.approx(repeated.inertia_)


def test_cosine_clusters_directions_and_ignores_lengths():
    X = cloud() * np.random.default_rng(1).lognormal(0, 3, (600, 1))
    model = KMeans(5, metric="cosine", tol=0).fit(X)
    means = np.array([unit(X)[model.labels_ == j].mean(axis=0) for j in range(5)])
    np.testing.assert_allclose(model.cluster_centers_, unit(means), atol=1e-14)
    distances = 1 - unit(X) @ unit(means).T
    np.testing.assert_allclose(model.transform(X), distances, atol=1e-14)
    assert model.inertia_ == pytest.approx(distances.min(axis=1).sum())
    early = KMeans(5, init=X[:5], metric="cosine", tol=0, max_iter=2).fit(X)
    assert KMeans(5, init=X[:5], metric="cosine", tol=0).fit(X).loss_history_[1] == pytest.approx(
        early.inertia_
    )


def test_any_type_and_layout_gives_the_same_answer_and_is_left_unchanged(tmp_path):
    X = np.random.default_rng(0).integers(0, 100, (2000, 6))
    expected = KMeans(4).fit(X.astype(np.float64)).cluster_centers_
    np.save(tmp_path / "rows.npy", X.astype(np.float32))
    spaced = np.repeat(np.repeat(X * 1.0, 2, axis=0), 3, axis=1)[::2, ::3]
    kinds = [X.astype(kind) for kind in ("u1", "i1", "i8", "f2", ">f4", np.longdouble, object)]
    others = [np.asfortranarray(X * 1.0), spaced, np.load(tmp_path / "rows.npy", mmap_mode="r")]
    for same in [
        *kinds,
        *others,
        X.tolist(),
        X.reshape(-1, 2, 3),
        pd.DataFrame(X),
        pl.DataFrame(X),
    ]:
        np.testing.assert_array_equal(KMeans(4).fit(same).cluster_centers_, expected)
        np.testing.assert_array_equal(np.asarray(same).reshape(X.shape), X)
    assert all(array.flags.writeable for array in kinds)


def test_a_frames_columns_are_matched_by_name():
    frame = pd.DataFrame(cloud(100, 3) * [1, 5, 9], columns=["a", "b", "c"])
    model = KMeans(4).fit(frame)
    for other in (
        frame[["c", "a", "b"]],
        pl.DataFrame({name: frame[name].to_numpy() for name in "bca"}),
    ):
        np.testing.assert_array_equal(model.predict(other), model.labels_)
    with pytest.raises(covey.InputError, match=r"missing:\n- b"):
        model.predict(frame[["a", "c"]])


def test_it_works_in_a_pipeline_under_a_grid_search():
    steps = pipeline.make_pipeline(covey.StandardScaler(), KMeans())
    search = model_selection.GridSearchCV(steps, {"kmeans__n_clusters": [2, 5]}, cv=2)
    assert search.fit(cloud()).best_params_ == {"kmeans__n_clusters": 5}


def with_value(value):
    X = cloud(40, 3)
    X[17, 2] = value
    return X


@pytest.mark.parametrize(
    ("X", "settings", "message"),
    [
        (with_value(np.nan), {}, "row 17, column 2 is NaN"),
        (with_value(-np.inf).astype(np.float32), {}, "row 17, column 2 is infinity"),
        (with_value(1e200), {}, "row 17, column 2 is 1e.200.*overflow"),
        (
            pd.DataFrame({"a": [1, 2], "b": [3, "x"]}),
            {},
            "row 1, column \"b\": 'x' is not a number",
        ),
        (np.empty((0, 3)), {}, "no rows"),
        (np.empty((3, 0)), {}, "0 feature"),
        (np.arange(9.0), {}, "Reshape"),
        ([[1, 2], [3]], {}, "unequal"),
        (cloud(4), {"n_clusters": 5}, "5 clusters.*only 4 rows"),
        (cloud(), {"n_clusters": 0}, "n_clusters is 0"),
        (cloud(), {"n_clusters": 2.5}, "whole number"),
        (cloud(), {"init": "best"}, "init is 'best'"),
        (cloud(), {"init": cloud(3)}, "init has 3 centres"),
        (cloud(), {"init": cloud(8, 2)}, "init has 2 columns"),
        (cloud(), {"stop": "soon"}, "max_shift"),
        (cloud(), {"tol": -1}, "tol is -1"),
        (cloud(), {"metric": "taxi"}, "cosine"),
        (cloud(), {"refine": "yes"}, "refine is 'yes'"),
    ],
)
def test_bad_input_is_named(X, settings, message):
    with pytest.raises(covey.InputError, match=message):
        KMeans(**settings).fit(X)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1, 1], r"\[1\] is -1"),
        ([0, 0, 0], "all zero"),
        ([1, 0, 0], "only 1 rows of weight"),
        ([1], "each of 3"),
    ],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(covey.InputError, match=message):
        KMeans(2).fit(np.eye(3), sample_weight=weights)


def test_predict_needs_a_fit_and_the_same_width():
    with pytest.raises(covey.NotFittedError):
        KMeans().predict(cloud())
    with pytest.raises(covey.InputError, match=r"4 features.*expecting 5"):
        KMeans().fit(cloud()).predict(cloud(9, 4))
