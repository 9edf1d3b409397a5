import gzip
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from large import customers, files_in, small_samples

import covey
from covey.runtime import spill
from covey.store import checkpoint
from covey.store.results import write_file

JOBS = {
    "cluster": lambda f: covey.run_cluster(f, 3),
    "cluster, filled": lambda f: covey.run_cluster(f, k_max=4, missing="mean", pca=2),
    "cluster, cosine": lambda f: covey.run_cluster(f, 3, metric="cosine", restarts=2),
    "describe": lambda f: covey.run_describe(f),
    "neighbors": lambda f: covey.run_neighbors(f, 3),
    "within": lambda f: covey.run_neighbors(f, within=0.1),
    "reduce": lambda f: covey.run_reduce(f, 2, scale=True),
    "regress": lambda f: covey.run_regress(f, "auto", target="4"),
    "predict": lambda f: covey.run_predict(covey.run_cluster(f, 3).model, f),
}
TABLE_JOBS = JOBS | {
    "describe by": lambda f: covey.run_describe(f, "kind"),
    "lda": lambda f: covey.run_reduce(f, method="lda", target="kind"),
    "one-hot": lambda f: covey.run_cluster(f, 3, columns="kind,code,weight"),
    "regress, filled": lambda f: covey.run_regress(f, 2, target="price", missing="mean"),
    "regress by neighbours": lambda f: covey.run_regress(f, target="price", method="neighbors"),
    "classes": lambda f: covey.run_predict(covey.run_classify(f, target="kind").model, f),
}


def assert_the_same_without_room(job, source, tmp_path, no_room):
    (whole := job(source)).save(tmp_path / "whole")
    expected = str(whole), whole.to_dict()
    no_room()
    (streamed := job(source)).save(tmp_path / "streamed")
    assert (str(streamed), streamed.to_dict()) == expected
    written, wanted = files_in(tmp_path / "streamed"), files_in(tmp_path / "whole")
    assert written.keys() == wanted.keys()
    for name in wanted:
        # The order of a model's header is not fixed, but its digest is of all the rest.
        digest = (lambda data: data.split(b'"sha256":')[1][:66]) if ".covey" in name else bytes
        assert digest(written[name]) == digest(wanted[name]), name


@pytest.mark.parametrize("job", TABLE_JOBS)
def test_a_table_that_does_not_fit_gives_the_same_files(job, tmp_path, no_room):
    customers(6000).write_csv(path := tmp_path / "table.csv")
    assert_the_same_without_room(TABLE_JOBS[job], path, tmp_path, no_room)


@pytest.mark.parametrize("job", JOBS)
def test_an_array_that_does_not_fit_gives_the_same_files(job, tmp_path, no_room, monkeypatch):
    small_samples(monkeypatch)
    X = covey.make_blobs(10_000, 33, 3).X
    np.save(path := tmp_path / "rows.npy", np.asfortranarray(10 * X).astype(np.int16))
    if job == "regress":
        job = lambda f: covey.run_regress(f, target="4")  # noqa: E731
    assert_the_same_without_room(JOBS.get(job, job), path, tmp_path, no_room)


def test_pictures_that_do_not_fit_give_the_same_report(tmp_path, no_room):
    np.save(path := tmp_path / "p.npy", np.random.default_rng(0).integers(256, size=(900, 4, 4)))
    assert_the_same_without_room(JOBS["cluster"], path, tmp_path, no_room)


def nested(frame):
    vectors = pl.concat_list("height", "age")
    late = pl.when(pl.int_range(pl.len()) < pl.len() - 1).then(vectors).otherwise([1.0])
    return frame.with_columns(
        e=vectors, ragged=late, s=pl.struct("age", "kind"), day=pl.date(2020, 1, 2)
    )


SPELLINGS = {
    "parquet": lambda frame, path: nested(frame).write_parquet(path, row_group_size=2500),
    "gzip": lambda frame, path: path.write_bytes(gzip.compress(frame.write_csv().encode())),
    "windows": lambda frame, path: frame.write_csv(
        path, line_terminator="\r\n", separator=";", decimal_comma=True
    ),
    "title and gaps": lambda frame, path: path.write_text(
        "Export\n\n" + frame.write_csv().replace("7\n", "7\n\n") + "\n" * 40_000
    ),
    "late NA": lambda frame, path: path.write_text(frame.write_csv() + "1,x,a,NA,1,1,1 €,1\n"),
    "spaced": lambda frame, path: path.write_text(
        frame["height", "age"].write_csv().replace(",", "   ") * 1 + "1.5 3\n" * 30_000
    ),
    "stray quote": lambda frame, path: path.write_text(
        frame.write_csv().replace("customer 5000", '5" disk')
    ),
    "total": lambda frame, path: path.write_text(frame.write_csv() + ",Total,,1,1,1,1 €,\n"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_is_read_alike_in_pieces(spelling, tmp_path, no_room):
    SPELLINGS[spelling](customers(6000), path := tmp_path / "file")
    whole = covey.read(path)
    no_room()
    pieces = covey.read(path)
    assert pieces.table.n_chunks() > 1
    assert pieces.table.equals(whole.table)
    assert (pieces.left_out, pieces.notes) == (whole.left_out, whole.notes)
    np.testing.assert_array_equal(pieces.X, whole.X)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1,x,a,tall,1,1,1 €,1", 'line 6063, column "height"'),
        ("1,x", "line 6063"),
        ("1,x,a,1e200,1,1,1 €,1", "line 6063"),
    ],
)
def test_a_mistake_in_a_late_piece_names_its_line(line, message, write, no_room):
    no_room()
    with pytest.raises(covey.InputError, match=message):
        covey.read(write(f"{customers(6000).write_csv()}{line}\n"))


def test_a_folder_of_parquet_is_its_parts_in_order_with_their_keys(tmp_path):
    frame = customers(120).drop("kind")
    for number, part in enumerate(frame.iter_slices(10)):
        (folder := tmp_path / f"shop=a%2F{number // 11}").mkdir(exist_ok=True)
        part.write_parquet(folder / f"part.{number}.parquet")
    (tmp_path / "_SUCCESS").touch()
    data = covey.read(tmp_path)
    np.testing.assert_array_equal(data.X, covey.read(frame).X)
    assert data.table["shop"].to_list() == ["a/0"] * 110 + ["a/1"] * 10
    frame.cast({"age": pl.String}).write_parquet(folder / "part.12.parquet")
    with pytest.raises(covey.InputError, match=r'part\.12\.parquet differs .* "age"'):
        covey.read(tmp_path)


def test_results_as_parquet_hold_the_text_as_it_was(tmp_path, no_room):
    no_room()
    result = covey.run_cluster(frame := customers(), 3)
    names = [path.name for path in result.save(tmp_path, format="parquet")]
    assert names == ["labels.parquet", "centres.parquet", "model.covey", "report.html"]
    labels = pl.read_parquet(tmp_path / "labels.parquet")
    assert labels["kind"].equals(frame["kind"])
    assert labels["cluster"].equals(result.answers["cluster"])


def test_a_model_that_does_not_fit_is_loaded_whole(tmp_path, no_room):
    X = covey.make_blobs(9000, 5).X
    covey.save(covey.NearestNeighbors().fit(X), tmp_path / "model")
    no_room()
    np.testing.assert_array_equal(covey.load(tmp_path / "model").points_, X)


def test_a_temporary_file_never_has_a_name(tmp_path, monkeypatch, no_room):
    no_room()
    monkeypatch.setattr(spill, "folder", lambda: tmp_path)
    monkeypatch.setattr(spill, "_SEGMENT_BYTES", 2**20)
    monkeypatch.setattr(spill, "_filling", threading.local())  # Not an earlier test's file.
    before = len(os.listdir("/dev/fd"))
    arrays = [spill.full(10_000, i) for i in range(40)]
    assert [array.mean() for array in arrays] == list(range(40))
    assert not list(tmp_path.iterdir())
    assert 0 < len(os.listdir("/dev/fd")) - before <= 8
    del arrays
    assert len(os.listdir("/dev/fd")) <= before


@pytest.mark.parametrize("size", ["lots", "1", "-1GB", "100MB"])
def test_a_limit_that_cannot_be_kept_is_refused(size):
    with pytest.raises(covey.InputError, match="memory limit"), covey.memory_limit(size):
        pass


def command(program, *arguments, **settings):
    program += "; from covey.commands.app import main; main()"
    line = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.Popen(
        line, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **settings
    )


@pytest.mark.parametrize(
    ("setting", "options", "message"),
    [
        ("pass", [], "The results could not be written"),
        ("pass", ["--format", "parquet"], "The results could not be written"),
        ("covey.runtime.memory.fits = lambda size: False", [], "set TMPDIR"),
    ],
)
def test_a_full_disk_is_named_and_leaves_earlier_results_whole(setting, options, message, tmp_path):
    customers(9000).write_csv(table := tmp_path / "table.csv")
    covey.run_cluster(table, 2).save(out := tmp_path / "out")
    earlier = files_in(out)
    limit = "resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))"
    program = f"import resource, covey.runtime.memory; {limit}; {setting}"
    run = command(program, "cluster", table, "-k", 3, "-o", out, "--force", *options)
    said = run.communicate()[0]
    assert (run.returncode, said.count("\n")) == (2, 1), said
    assert message in said
    assert files_in(out) == earlier


def test_many_files_in_one_folder_list_it_once(tmp_path, monkeypatch):
    listed, glob = [], Path.glob
    monkeypatch.setattr(Path, "glob", lambda *given: listed.append(given[0]) or glob(*given))
    for name in "abc":
        write_file(tmp_path / name, Path.touch)
    assert listed == [tmp_path]


def test_a_failure_while_computing_a_dask_array_keeps_its_message():
    def fail(block):
        raise ValueError("the source is gone")

    rows = pytest.importorskip("dask.array").ones((4, 2)).map_blocks(fail, meta=np.ones((0, 2)))
    with pytest.raises(ValueError, match="the source is gone"):
        covey.KMeans(2).fit(rows)


def test_the_draft_of_a_killed_run_is_removed_by_the_next(tmp_path):
    program = "import os, sys, pathlib, covey.store.results as r;"
    program += "r.write_results(pathlib.Path(sys.argv[1]), {'a': lambda p: os._exit(9)})"
    subprocess.run([sys.executable, "-c", program, tmp_path], check=False)
    assert len(list(tmp_path.iterdir())) == 1
    written = covey.run_describe(np.eye(3)).save(tmp_path)
    assert set(tmp_path.iterdir()) == set(written)


@pytest.fixture
def noise(tmp_path, monkeypatch):
    """A file that takes many iterations, and a checkpoint after each."""
    small_samples(monkeypatch)
    monkeypatch.setattr(checkpoint, "EVERY_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "cache_root", lambda: tmp_path)
    np.save(tmp_path / "noise.npy", np.random.default_rng(0).normal(size=(20_000, 4)))
    return tmp_path / "noise.npy"


def cut_short(path, calls, **settings):
    def progress(*_):
        if next(left, None) is None:
            raise KeyboardInterrupt

    left = iter(range(calls))
    with pytest.raises(KeyboardInterrupt):
        covey.run_cluster(path, 5, progress=progress, **settings)


def test_a_run_goes_on_to_the_same_answer_wherever_it_was_cut(noise):
    steps = []
    whole = covey.run_cluster(noise, 5, restarts=2, progress=lambda *step: steps.append(step))
    for calls in len(steps) - 2, len(steps) * 3 // 4:
        cut_short(noise, calls, restarts=2)
        rest = []
        resumed = covey.run_cluster(noise, 5, restarts=2, progress=lambda *s, r=rest: r.append(s))
        assert resumed.resumed and len(rest) < len(steps) * 0.7
        assert resumed.answers.equals(whole.answers)
        np.testing.assert_array_equal(resumed.kmeans.loss_history_, whole.kmeans.loss_history_)
        assert not list((noise.parent / "checkpoints").iterdir())


def test_a_checkpoint_serves_no_other_file_or_settings(noise):
    steps = []
    covey.run_cluster(noise, 5, progress=lambda *step: steps.append(step))
    cut_short(noise, len(steps) - 1)
    assert not covey.run_cluster(noise, 5, seed=1).resumed
    assert not covey.run_cluster(noise, 5, scale=True).resumed
    np.load(noise, mmap_mode="r+")[1, 1] += 1
    assert list((noise.parent / "checkpoints").iterdir())
    assert not covey.run_cluster(noise, 5).resumed


def test_the_command_goes_on_after_a_kill(noise):
    program = (
        "import pathlib, time, covey.store.checkpoint as c, covey.cluster.sample as s;"
        "s.LEAST_ROWS, s.ROWS_PER_CLUSTER, c.EVERY_SECONDS = 2000, (256, 256), 0;"
        f"c.cache_root = lambda: pathlib.Path({str(noise.parent)!r})"
    )
    stall = (
        "; keep = c.StoredCheckpoint.keep; c.StoredCheckpoint.keep = lambda *a: (keep(*a),"
        " time.sleep(60))"
    )
    arguments = "cluster", noise, "-k", 5, "-o", noise.parent / "out"
    with command(program + stall, *arguments) as run:
        while run.poll() is None and not list(noise.parent.glob("checkpoints/[!.]*")):
            time.sleep(0.02)
        run.kill()
    assert "Went on from the checkpoint" in command(program, *arguments).communicate()[0]
    labels = pl.read_csv(noise.parent / "out/labels.csv")["cluster"]
    assert labels.to_list() == covey.run_cluster(noise, 5).answers["cluster"].to_list()
