import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import covey
from covey.store.row_identity import RowIdentity

STORED = Path(__file__).parents[1] / "stored/answers-format-1"
PEOPLE = pl.DataFrame({"name": list("abcdef"), "x": [0, 1, 2, 50, 51, 52], "y": [5, 3, 4, 9, 7, 8]})


@pytest.fixture
def run(tmp_path):
    """One run on `source`: it gives these answers, and returns the run when it is over."""

    def run(source, answers=None, save=False, **options):
        with covey.open_labelling(source, tmp_path / "out", **options) as labelling:
            labelling.answer(answers or {})
            if save:
                labelling.save(tmp_path / "out", force=True)
            return labelling

    return run


def test_renames_merges_undo_and_redo_outlast_the_run(run, tmp_path):
    with covey.open_labelling(PEOPLE, tmp_path / "out") as labelling:
        labelling.answer({0: "Cat", 1: " cAT", 3: "dog", 4: "hound", 5: None})
        assert labelling.journal.answers == {0: "Cat", 1: "Cat", 3: "dog", 4: "hound"}
        labelling.rename("Cat", "cat")
        labelling.rename("hound", "DOG")
        assert labelling.sizes() == {"cat": 3, "dog": 3}
        labelling.journal.undo()
    with covey.open_labelling(PEOPLE, tmp_path / "out") as labelling:
        assert labelling.journal.answers[4] == "hound"
        change = labelling.journal.redo()
        assert (change.before, change.after) == ({4: "hound"}, {4: "dog"})
    assert run(PEOPLE).journal.latest == {0: "cat", 1: "cat", 3: "dog", 4: "dog", 5: None}


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        (PEOPLE.reverse(), {4: "low", 1: "high"}),
        (pl.concat([PEOPLE[:1].with_columns(name=pl.lit("z")), PEOPLE]), {2: "low", 5: "high"}),
        (PEOPLE.reverse().with_columns(z=pl.col("x") * 3), {4: "low", 1: "high"}),
        (PEOPLE.reverse().drop("y").cast({"x": float}), {4: "low", 1: "high"}),
        (PEOPLE.reverse().rename({"x": "width"}), {4: "low", 1: "high"}),
        (PEOPLE.filter(pl.col("name") != "b"), {3: "high"}),
        (PEOPLE.with_columns(pl.col("x").replace(1, 51)), {4: "high"}),
    ],
)
def test_answers_follow_their_rows_or_wait_for_them(run, changed, expected):
    run(PEOPLE, {1: "low", 4: "high"})
    later = run(changed, save=True)
    assert later.journal.answers == expected
    assert ("Set aside" in str(later)) == (len(expected) == 1)
    assert run(PEOPLE).journal.answers == {1: "low", 4: "high"}


def test_a_counter_that_is_numbered_afresh_does_not_name_a_row(run):
    run(PEOPLE.with_row_index("id"), {1: "low"})
    assert run(PEOPLE.reverse().with_row_index("id")).journal.answers == {4: "low"}


def test_an_edited_rows_answer_does_not_go_to_its_twin_under_another_id(run):
    twins = pl.concat([PEOPLE, PEOPLE[1]]).drop("name").with_row_index("id")
    run(twins, {1: "low", 4: "high"})
    twins[1, "x"] = 30
    assert run(twins).journal.answers == {4: "high"}


def test_a_wide_tables_rows_are_known_by_one_digest(run, tmp_path):
    wide = pl.DataFrame(np.random.default_rng(0).integers(99, size=(6, 250)))
    run(wide, {1: "low"}, save=True)
    assert (tmp_path / "out/answers.jsonl").stat().st_size < 1000
    assert run(wide.reverse().cast(pl.Float64)).journal.answers == {4: "low"}


def test_other_data_is_refused_and_its_answers_are_kept(run):
    run(PEOPLE, {1: "low", 4: "high"})
    other = PEOPLE.with_columns(pl.col("x") + 1)
    with pytest.raises(covey.InputError, match=r"data has changed.* 0 of the 2"):
        run(other)
    assert run(other, {1: "new"}, force=True).journal.answers == {1: "new"}
    assert run(PEOPLE).journal.answers == {1: "low", 4: "high"}


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=12),
    st.randoms(use_true_random=False),
    st.booleans(),
)
def test_a_row_is_only_ever_found_as_an_equal_row(rows, random, as_table):
    def identity(rows):
        values = np.array(rows) * 2 + 2
        return RowIdentity(
            covey.read(pl.DataFrame(values, ["p", "q"], orient="row") if as_table else values)
        )

    later = random.sample([*rows, (9, 9), (0, 9)], random.randint(2, len(rows) + 2))
    found = identity(later).find(dict(enumerate(identity(rows).describe(range(len(rows))))))
    assert [later[new] for new in found.values()] == [rows[old] for old in found]
    assert len(set(found.values())) == sum(min(rows.count(r), later.count(r)) for r in set(rows))


def test_answers_follow_photos_that_are_added_renamed_and_replaced(run, tmp_path):
    photos = tmp_path / "photos"
    photos.mkdir()

    def take(name, shade, side=8):
        Image.new("L", (side, 8), shade).save(photos / f"{name}.png")

    for shade, name in enumerate("bcde"):
        take(name, 60 * shade)
    run(photos, {0: "b", 1: "c", 2: "d"})
    take("a", 7, side=20)
    (photos / "c.png").rename(photos / "z.png")
    take("d", 99)
    later = run(photos)
    files = later.pile.data.table["file"]
    assert {files[row]: label for row, label in later.journal.answers.items()} == {
        "b.png": "b",
        "z.png": "c",
    }


@pytest.mark.parametrize("source", [PEOPLE, PEOPLE.drop("name").to_numpy()])
def test_a_sheet_that_was_written_before_the_data_was_sorted(tmp_path, source):
    with covey.open_labelling(source, tmp_path) as labelling:
        sheet = labelling.write_sheet(2)[0]
    asked = pl.read_csv(sheet).with_columns(label=pl.Series(["Größe", "NA"]))
    sheet.write_bytes(asked.write_csv().encode("cp1252"))
    with covey.open_labelling(source[::-1], tmp_path) as labelling:
        labelling.read_sheet(sheet)
        assert labelling.journal.answers == {5 - row: text for row, text in asked[:, :2].rows()}


def test_a_sheet_from_elsewhere_goes_by_the_columns_that_it_repeats(tmp_path, write):
    with covey.open_labelling(PEOPLE.reverse(), tmp_path / "out") as labelling:
        labelling.read_sheet(write("row,label,name\n0,1.10,a\n1,1.1,b\n2,-999,gone\n"))
        assert labelling.journal.answers == {5: "1.10", 4: "1.1"}
        assert "no longer in the data: 1 answer" in str(labelling)


def test_labels_edited_by_hand_become_answers_once(run, tmp_path):
    run(PEOPLE, {1: "007", 4: "=up"}, save=True)
    path = tmp_path / "out/labels.csv"
    edited = pl.read_csv(path).with_columns(label=pl.Series(["7", "7", "odd", *["'=up"] * 3]))
    edited.reverse().with_columns(note=pl.lit("mine")).write_csv(path, separator=";")
    assert run(PEOPLE).journal.answers == {1: "007", 4: "=up", 2: "odd"}
    run(PEOPLE, {2: "even"})
    assert run(PEOPLE, save=True).journal.answers[2] == "even"
    assert "mine" in (tmp_path / "out/labels-edited-1.csv").read_text()


def test_an_edit_for_rows_that_have_moved_is_refused(run, tmp_path):
    run(PEOPLE, {1: "low", 4: "high"}, save=True)
    path = tmp_path / "out/labels.csv"
    path.write_text(edited := path.read_text().replace("low", "odd", 1))
    with pytest.raises(covey.InputError, match="changed by hand"):
        run(PEOPLE.reverse(), save=True)
    assert path.read_text() == edited


def test_with_every_answer_undone_no_labels_are_left(run, tmp_path):
    run(PEOPLE, {1: "low"}, save=True)
    with covey.open_labelling(PEOPLE, tmp_path / "out") as labelling:
        labelling.journal.undo()
        assert labelling.save(tmp_path / "out", force=True) == []
    assert [path.name for path in (tmp_path / "out").glob("[!.]*")] == ["answers.jsonl"]


def format_1(folder, matrix, answers):
    """What the first release wrote for a file that it read as this matrix."""
    digest = hashlib.sha256(np.array(matrix, float).tobytes()).hexdigest()
    lines = {"covey_answers": 1, "rows": len(matrix), "sha256": digest}, {"answers": answers}
    folder.mkdir()
    (folder / "answers.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


CODED = [[i % 7, -200 if i % 5 == 0 else i * i % 11] for i in range(40)]
LINES = "".join(f"{a},{b}\n" for a, b in CODED)
SMALL = [[450, 550, 650], *([i % 3 / 7, i % 4 / 7, i % 5 / 7] for i in range(40))]


@pytest.mark.parametrize(
    ("text", "matrix", "expected"),
    [
        ("a,b\n" + LINES, CODED, [1, 3]),
        ("a,b\n" + LINES + "4,4\n", CODED, [1, 3]),
        ("a,b\n4,4\n" + LINES, CODED, [2, 4]),
        ("a,b\n1,2\n3,5\n9,9\n7,1\n8,0\n", [[1, 2], [3, 5], [7, 1], [8, 0]], [1, 4]),
        ("a,b\n" + LINES, [row[:1] for row in CODED], [1, 3]),
        ("".join(f"{a},{b},{c}\n" for a, b, c in SMALL), SMALL, [0, 2]),
        ("k,a\nu,1\nv,4\nu,2\nv,7\n", [[1], [4], [2], [7]], [1, 3]),
        (
            pl.DataFrame({"k": [*"uvuv", "total"], "a": [1, 4, 2, 7, 14]}),
            [[1], [4], [2], [7]],
            [1, 3],
        ),
    ],
    ids=[
        "codes",
        "grown",
        "grown above",
        "grown within",
        "columns",
        "header",
        "categories",
        "total",
    ],
)
def test_format_1_resumes_where_the_file_reads_differently(
    run, write, tmp_path, text, matrix, expected
):
    format_1(tmp_path / "out", matrix, [[1, "one"], [3, "three"]])
    source = write(text) if isinstance(text, str) else text
    for _ in range(2):
        assert list(run(source, save=True).journal.answers) == expected
    assert '"covey_answers": 1' in (tmp_path / "out/answers-format-1.jsonl").read_text()


def test_format_1_is_never_put_on_other_rows_unasked(run, write, tmp_path):
    format_1(tmp_path / "out", CODED[::-1], [[1, "one"]])
    with pytest.raises(covey.InputError, match=r"data has changed.*same order"):
        run(write("a,b\n" + LINES))
    assert run(write("a,b\n" + LINES), force=True).journal.answers == {1: "one"}


def test_a_released_folder_follows_its_rows_by_its_labels_file(run, tmp_path):
    shutil.copytree(STORED, tmp_path / "out")
    assert run(PEOPLE.reverse(), save=True).journal.answers == {4: "low", 1: "high"}
    assert not list((tmp_path / "out").glob("labels-edited*"))


def test_an_edit_in_a_released_folder_is_not_written_over(run, tmp_path):
    shutil.copytree(STORED, tmp_path / "out")
    path = tmp_path / "out/labels.csv"
    path.write_text(path.read_text().replace("low", "odd", 1))
    with pytest.raises(covey.InputError, match="changed by hand"):
        run(PEOPLE, save=True)
