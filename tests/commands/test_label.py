import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import covey

TABLE = "name,x\na,0\nb,1\nc,NA\nd,50\ne,51\n"


def test_a_sheet_is_written_filled_in_and_read_back(write, tmp_path):
    with covey.open_labelling(write(TABLE), tmp_path / "out") as labelling:
        sheet = labelling.write_sheet(2)[0]
        asked = pl.read_csv(sheet)
        asked.with_columns(
            label=pl.when(pl.col("x") < 9).then(pl.lit("007")).otherwise(pl.lit("=high"))
        ).write_csv(sheet, separator=";")
        with pytest.raises(covey.InputError, match="never read"):
            labelling.write_sheet(1)
        labelling.read_sheet(sheet)
        labelling.save(tmp_path / "out")
    labels = pl.read_csv(tmp_path / "out/labels.csv")
    assert labels["label"].to_list() == ["007", "007", None, "'=high", "'=high"]
    assert sorted(labels["source"].drop_nulls()) == ["answered", "answered", "inferred", "inferred"]
    assert (
        covey.run_predict(tmp_path / "out", write(TABLE))
        .answers["label"]
        .equals(labelling.labels()["label"])
    )


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("row,label\n0,a\n5,b\n", 'line 3.*no row "5"'),
        ("row,label\n0,a\n0,b\n", "two different"),
        ("row,label\n0,\n", "no answers"),
    ],
)
def test_a_bad_sheet_changes_nothing(write, tmp_path, sheet, message):
    with covey.open_labelling(write(TABLE), tmp_path / "out") as labelling:
        with pytest.raises(covey.InputError, match=message):
            labelling.read_sheet(write(sheet, "sheet.csv"))
        assert not labelling.journal.path.exists()


def test_format_1_answers_resume_even_after_a_line_cut_short(write, tmp_path):
    shutil.copy(Path(__file__).parents[1] / "stored/format-1/answers.jsonl", tmp_path)
    with (tmp_path / "answers.jsonl").open("a") as file:
        file.write('{"answers": [[1, "ha')
    for expected in {0: "low", 3: "high"}, {0: "low", 3: "high", 1: "low"}:
        with covey.open_labelling(write(TABLE), tmp_path) as labelling:
            assert (labelling.journal.answers, labelling.journal.skipped) == (expected, [4])
            labelling.answer({1: "low"})


def test_changed_data_and_a_second_run_are_noticed(write, tmp_path):
    with covey.open_labelling(write(TABLE), tmp_path) as labelling:
        labelling.answer({0: "low"})
        with (
            pytest.raises(covey.InputError, match="Another run"),
            covey.open_labelling(write(TABLE), tmp_path),
        ):
            pass
    with (
        pytest.raises(covey.InputError, match="data has changed"),
        covey.open_labelling(write(TABLE.replace("a,0", "f,9")), tmp_path),
    ):
        pass


def test_the_users_own_features_are_compared_and_the_pictures_shown(tmp_path):
    X, y, _ = covey.make_blobs(60, 5, 2, spread=0.1)
    with covey.open_labelling(np.zeros((60, 4, 4)), tmp_path, features=X) as labelling:
        labelling.answer({row: str(y[row]) for row in labelling.questions(2)})
        assert labelling.labels()["label"].cast(int).to_list() == y.tolist()
        assert "<img" in labelling.report().html


def test_a_trial_scores_each_method_and_budget():
    X, y, _ = covey.make_blobs(200, 80, 4)
    table = pl.DataFrame(X).with_columns(kind=y)
    result = covey.run_label_trial(table[:150], "kind", [2, 4], test=table[150:], repeats=2)
    assert [score.accuracy == 1 for score in result.scores] == [False, True] * 3
    assert "PCA-70" in result.report().html
    with pytest.raises(covey.InputError, match="budget` is 500"):
        covey.run_label_trial(table, "kind", [500])
