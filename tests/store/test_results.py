import csv
import errno
import os
import stat
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest

import covey
from covey.runtime.interrupts import tidy_up
from covey.store.result_tables import table_writer
from covey.store.results import remove_results, write_file, write_results


def text(contents):
    return lambda path: path.write_text(contents)


def listing(folder):
    return {path.name: path.read_text().partition("\n")[0] for path in folder.iterdir()}


def result(contents, *tables):
    return dict.fromkeys([*tables, "model.covey", "report.html"], text(contents))


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_formulas_stay_text_and_read_back_as_they_were(tmp_path):
    cells = ["=1+1", "@x", "-x", "+a", "\t=y", "'=quoted", "'plain", "a=b"]
    frame = pl.DataFrame({"=name": cells, "x": [-1.5] * len(cells)})
    table_writer(frame)(path := tmp_path / "out.csv")
    with path.open(newline="") as file:
        names, numbers = zip(*csv.reader(file), strict=True)
    assert names == ("'=name", "'=1+1", "'@x", "'-x", "'+a", "'\t=y", "''=quoted", "'plain", "a=b")
    assert set(numbers) == {"x", "-1.5"}
    assert covey.read(path).table.equals(frame)


def test_earlier_results_need_force_and_other_files_are_kept(tmp_path):
    (tmp_path / "mine").write_text("keep")
    write_results(tmp_path, {"a": text("first")})
    with pytest.raises(covey.InputError, match="force=True"):
        write_results(tmp_path, {"a": text("second")})
    write_results(tmp_path, {"a": text("third")}, force=True)
    assert listing(tmp_path) == {"mine": "keep", "a": "third"}


def test_an_input_is_never_replaced(tmp_path):
    (tmp_path / "a").write_text("input")
    (tmp_path / "link").symlink_to(tmp_path / "a")
    with pytest.raises(covey.InputError, match="is an input"):
        write_results(tmp_path, {"a": text("result")}, [tmp_path / "link"], force=True)


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failure_leaves_nothing_half_written(tmp_path, failure):
    def fail(path):
        path.write_text("half")
        raise failure

    write_results(tmp_path, {"a": text("old")})
    for folder in tmp_path, tmp_path / "new":
        with pytest.raises((covey.InputError, KeyboardInterrupt)):
            write_results(folder, {"a": text("new"), "b": fail}, force=True)
    assert listing(tmp_path) == {"a": "old"}


@pytest.mark.parametrize("force", [False, True])
@pytest.mark.parametrize("exists", [False, True])
def test_of_writers_that_race_one_wins_whole(tmp_path, exists, force):
    folder, ready = tmp_path / "out", threading.Barrier(3)
    if exists:
        folder.mkdir()

    def race(name):
        writers = result(name, "a.csv") | {"b": lambda path: (path.write_text(name), ready.wait(9))}
        try:
            write_results(folder, writers, force=force)
        except covey.InputError as error:
            assert "exists already" in str(error)
            return None
        return name

    with ThreadPoolExecutor(3) as pool:
        winners = set(pool.map(race, "xyz")) - {None}
    assert len(winners) == (3 if force else 1)
    assert list(listing(folder).values()) in [[name] * 4 for name in winners]
    assert list(tmp_path.iterdir()) == [folder]


def test_a_file_that_appears_meanwhile_is_not_replaced(tmp_path):
    with pytest.raises(covey.InputError, match="exists already"):
        write_file(tmp_path / "a", lambda _: (tmp_path / "a").write_text("theirs"), force=False)
    assert listing(tmp_path) == {"a": "theirs"}


def test_a_file_on_standard_input_is_an_input(tmp_path, monkeypatch):
    (tmp_path / "a").write_text("input")
    with (tmp_path / "a").open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        with pytest.raises(covey.InputError, match="is an input"):
            write_results(tmp_path, {"a": text("result")}, [Path("-")], force=True)


@pytest.mark.parametrize("others", [{}, result("x")])
def test_a_table_takes_the_place_of_its_other_format(tmp_path, others):
    write_results(tmp_path, {"labels.csv": text("old")} | others)
    (tmp_path / "labels.csv").chmod(0o600)
    new = {"labels.parquet": text("new")} | others
    with pytest.raises(covey.InputError, match="exists already"):
        write_results(tmp_path, new)
    write_results(tmp_path, new, force=True)
    assert (listing(tmp_path).keys(), mode(tmp_path / "labels.parquet")) == (new.keys(), 0o600)


def test_another_commands_tables_go_with_its_model_but_nothing_of_the_users(tmp_path):
    write_results(tmp_path, result("old", "stale.csv", "edited.csv", "input.csv", "labels.csv"))
    own = dict.fromkeys(["edited.csv", "labels.parquet", "centres.csv", "answers.jsonl"], "own")
    for name, contents in own.items():
        (tmp_path / name).write_text(contents)
    new = result("new", "labels.csv")
    write_results(tmp_path, new, [tmp_path / "input.csv"], force=True)
    assert listing(tmp_path) == own | {"input.csv": "old"} | dict.fromkeys(new, "new")


def test_a_result_without_a_model_leaves_the_model_its_tables(tmp_path):
    write_results(tmp_path, result("old", "labels.csv"))
    write_results(tmp_path, {"report.html": text("new")}, force=True)
    assert listing(tmp_path) == {"labels.csv": "old", "model.covey": "old", "report.html": "new"}


@pytest.mark.parametrize("interrupted", [False, True])
@pytest.mark.parametrize("step", range(7))
def test_a_failure_at_any_rename_restores_the_earlier_result(
    tmp_path, monkeypatch, step, interrupted
):
    write_results(tmp_path, result("old", "a.csv", "stale.csv"))
    before, moved, at_exit = listing(tmp_path), [], []

    def move(source, target, real=os.replace):
        if not Path(source).name.startswith("."):
            moved.append(Path(source).name)
            if len(moved) == step + 1:
                if interrupted:
                    tidy_up()
                    at_exit.append(listing(tmp_path))
                raise PermissionError(errno.EACCES, "In use")
        real(source, target)

    monkeypatch.setattr(os, "rename", move)
    monkeypatch.setattr(os, "replace", move)
    with pytest.raises(covey.InputError) as caught:
        write_results(tmp_path, result("new", "a.csv"), force=True)
    if interrupted:
        assert at_exit == [before]
    else:
        assert f"{tmp_path / moved[step]} could not be replaced" in str(caught.value)
        assert listing(tmp_path) == before


def test_a_private_file_stays_private_throughout(tmp_path):
    def write(draft):
        draft.write_text("secret")
        places = [draft, *(folder for folder in draft.parents if tmp_path in folder.parents)]
        assert any(not mode(place) & 0o077 for place in places)

    (tmp_path / "usual").touch()
    (tmp_path / "a").touch(0o600)
    write_results(tmp_path, {"a": write, "b": write}, force=True)
    write_file(tmp_path / "a", write)
    assert (mode(tmp_path / "a"), mode(tmp_path / "b")) == (0o600, mode(tmp_path / "usual"))


def test_a_result_can_be_removed(tmp_path):
    (tmp_path / "answers.jsonl").write_text("own")
    write_results(tmp_path, writers := result("old", "labels.csv"))
    remove_results(tmp_path, writers)
    assert listing(tmp_path) == {"answers.jsonl": "own"}


def test_a_full_disk_is_a_resource_error(tmp_path):
    def fill(path):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(covey.ResourceError, match="a could not be written: No space"):
        write_file(tmp_path / "a", fill)
    with pytest.raises(covey.ResourceError, match=r"results could not be written.*No space"):
        write_results(tmp_path, {"a": fill})
    assert not listing(tmp_path)
