import csv

import polars as pl
import pytest

import covey
from covey.store.result_tables import table_writer
from covey.store.results import write_results


def text(contents):
    return lambda path: path.write_text(contents)


def listing(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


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
    with pytest.raises(covey.InputError, match="--force"):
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
