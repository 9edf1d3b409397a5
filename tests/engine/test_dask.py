"""On a real cluster, with worker processes."""

import os
import signal
import socket
import subprocess
import sys

import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pytest
from large import customers, files_in, small_samples

import covey
from covey.engine.blocks import dask as dask_blocks

X = covey.make_blobs(30_000, 40, 6, spread=12).X.astype(np.float32)
CHUNKINGS = {
    "one": (30_000,),
    "even": (5000,) * 6,
    "uneven and empty": (0, 1, 12_345, 0, 0, 7, 4000, 13_647, 0),
    "tiny": (300,) * 100,
}


@pytest.fixture(scope="module")
def cluster():
    settings = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as started:
        yield started


@pytest.fixture
def client(cluster, monkeypatch):
    small_samples(monkeypatch)
    monkeypatch.setattr(dask_blocks, "LEAST_VALUES", 0)
    with distributed.Client(cluster) as connected:
        yield connected


def chunked(values, chunking="uneven and empty"):
    return da.from_array(values, (CHUNKINGS[chunking], *values.shape[1:]))


def assert_alike(found, expected):
    assert isinstance(found.labels_, da.Array)
    np.testing.assert_array_equal(found.labels_.compute(), expected.labels_)
    np.testing.assert_array_equal(found.cluster_centers_, expected.cluster_centers_)
    assert (found.inertia_, found.n_iter_) == (expected.inertia_, expected.n_iter_)


@pytest.mark.parametrize("chunking", CHUNKINGS)
@pytest.mark.parametrize("init", ["k-means++", X[:6]], ids=["defaults", "given"])
def test_k_means_is_that_of_the_run_in_memory(client, chunking, init):
    assert_alike(covey.KMeans(6, init).fit(chunked(X, chunking)), covey.KMeans(6, init).fit(X))


@pytest.mark.parametrize(
    "settings",
    [
        {"metric": "cosine"},
        {"init": "random", "n_init": 2},
        {"init": np.r_[X[:3], X[:3] + 1e4]},
        {"n_clusters": 70, "max_iter": 5},
    ],
    ids=["cosine", "restarts", "emptied clusters", "too few rows to sample"],
)
def test_other_settings_and_weights_agree_too(client, settings):
    weights, model = np.arange(len(X)) % 3 / 7, covey.KMeans(6, max_iter=15).set_params(**settings)
    expected = covey.KMeans(**model.get_params()).fit(X, sample_weight=weights)
    assert_alike(model.fit(chunked(X), sample_weight=chunked(weights, "even")), expected)
    assert model.score(chunked(X)) == expected.score(X)


def test_a_killed_worker_changes_nothing(client):
    killed = []

    def kill(stage, done, total):
        if done == 2 and not killed:
            killed.extend(client.run(os.getpid).values())
            os.kill(killed[0], signal.SIGKILL)

    found = covey.KMeans(6, X[:6]).fit(chunked(X, "even"), progress=kill)
    assert_alike(found, covey.KMeans(6, X[:6]).fit(X))
    client.wait_for_workers(2)
    assert found.n_iter_ > 4
    assert killed[0] not in client.run(os.getpid).values()


@pytest.mark.parametrize("make", [covey.StandardScaler, covey.PCA, lambda: covey.PCA(3, True)])
def test_scaling_and_pca_are_the_same_and_transform_lazily(client, make):
    found, expected = make().fit(chunked(X)), make().fit(X)
    np.testing.assert_array_equal(found.mean_, expected.mean_)
    scores = found.transform(chunked(X))
    assert isinstance(scores, da.Array)
    np.testing.assert_array_equal(scores.compute(), expected.transform(X))
    back = found.inverse_transform(scores).compute()
    np.testing.assert_array_equal(back, expected.inverse_transform(expected.transform(X)))


@pytest.mark.parametrize("weights", [None, np.arange(len(X)) % 4], ids=["plain", "weighted"])
@pytest.mark.parametrize("closeness", [1, 1e-7])
def test_least_squares_is_the_same(client, weights, closeness):
    A = X.astype(np.float64) / 3  # No longer float32's values, so 1e-7 is more than rounding.
    A[:, 1] = A[:, 0] + closeness * A[:, 1]
    y = A @ np.arange(40) + np.sin(np.arange(len(A)))
    found = covey.LinearRegression().fit(chunked(A), chunked(y, "even"), weights)
    expected = covey.LinearRegression().fit(A, y, weights)
    np.testing.assert_allclose(found.coef_, expected.coef_, rtol=1e-12)
    np.testing.assert_allclose(found.predict(chunked(A)).compute(), expected.predict(A), atol=1e-6)
    assert found.score(chunked(A), chunked(y)) == pytest.approx(expected.score(A, y))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "dot"])
def test_neighbours_are_the_same_wherever_the_rows_and_the_queries_are(client, metric):
    rows = (X / 20).round()  # With many ties.
    near = covey.NearestNeighbors(4, metric=metric).fit(rows)
    far = covey.NearestNeighbors(4, metric=metric).fit(chunked(rows))
    expected, queries = near.kneighbors(rows[::150]), chunked(rows)[::150]
    for found in far.kneighbors(rows[::150]), far.kneighbors(queries), near.kneighbors(queries):
        np.testing.assert_array_equal(found, expected)
    radius = expected[0][0, -1]
    for got, wanted in zip(
        *(s.radius_neighbors(rows[:3], radius)[1] for s in (far, near)), strict=True
    ):
        np.testing.assert_array_equal(got, wanted)


def test_frames_are_matched_by_name_and_may_have_empty_parts(client, tmp_path):
    frame = pd.DataFrame(X[:, :3], columns=list("abc"))
    dask_frame = dd.from_pandas(frame, 5).query("index > 7000")
    model, kept = covey.KMeans(3).fit(dask_frame), frame[frame.index > 7000]
    assert_alike(model, covey.KMeans(3).fit(kept))
    labels = model.predict(dask_frame[["c", "a", "b"]]).compute()
    covey.save(model, tmp_path / "model")
    np.testing.assert_array_equal(covey.load(tmp_path / "model").labels_, labels)
    line = covey.LinearRegression().fit(dask_frame[["a", "b"]], dask_frame["c"])
    np.testing.assert_allclose(
        line.coef_, covey.LinearRegression().fit(kept[["a", "b"]], kept["c"]).coef_
    )


def test_a_bad_value_is_named_by_its_row_in_the_whole(client):
    rows = X.copy()
    rows[20_001, 3] = np.nan
    with pytest.raises(covey.InputError, match="row 20001, column 3 is NaN"):
        covey.PCA().fit(chunked(rows))
    with pytest.raises(covey.InputError, match="for each of 30,000 rows"):
        covey.LinearRegression().fit(chunked(X), da.ones(5))


def test_without_a_client_the_rows_come_to_this_process():
    np.testing.assert_array_equal(
        covey.KMeans(6).fit(chunked(X)).labels_, covey.KMeans(6).fit(X).labels_
    )


JOBS = {
    "cluster": lambda f: covey.run_cluster(f, k_max=4, pca=3),
    "reduce": lambda f: covey.run_reduce(f, 2),
    "regress": lambda f: covey.run_regress(f, "auto", target="height"),
    "neighbors": lambda f: covey.run_neighbors(f, 2),
    "predict": lambda f: covey.run_predict(covey.run_neighbors(f, row=0).model, f),
}


@pytest.mark.parametrize("job", JOBS)
def test_a_job_on_a_cluster_writes_the_same_tables(job, cluster, client, tmp_path, monkeypatch):
    monkeypatch.setattr(covey.runtime.spill, "folder", lambda: tmp_path)
    frame = customers(40_000)
    JOBS[job](frame).save(tmp_path / "here")
    with distributed.get_task_stream(client) as tasks, covey.on_cluster(cluster.scheduler_address):
        result = JOBS[job](frame)
    result.save(tmp_path / "there")
    assert tasks.data
    here, there = files_in(tmp_path / "here"), files_in(tmp_path / "there")
    assert all(here[name] == there[name] for name in here if name.endswith(".csv"))
    assert {path.name for path in tmp_path.iterdir()} == {"here", "there"}


def run(*arguments, before="pass"):
    program = f"import sys; {before}; from covey.commands.app import main; main()"
    line = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=False)


def test_the_command_starts_workers_of_its_own(tmp_path):
    np.save(path := tmp_path / "rows.npy", X)
    done = run("cluster", path, "-k", 6, "--workers", 2)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines()[:3] == covey.run_cluster(path, 6).summary()[:3]


def test_a_scheduler_that_is_not_there_is_reported_before_the_file_is_read():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        done = run("cluster", "absent.npy", "--scheduler", address)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert f"No Dask scheduler answers at {address}" in done.stderr


def test_a_missing_extra_is_named():
    done = run("cluster", "absent.npy", "--workers", 2, before="sys.modules['distributed'] = None")
    assert done.returncode == 2
    assert "covey[dask]" in done.stderr
