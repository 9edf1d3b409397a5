import numpy as np
import polars as pl
import pytest

import covey

X, LABELS, _ = covey.make_blobs(100, 3, 2, spread=9)
TABLE = pl.DataFrame(X, schema=["a", "b", "c"]).with_columns(kind=np.array(["no", "yes"])[LABELS])


def test_nothing_is_learnt_from_the_held_out_rows():
    settings = {
        "target": "kind",
        "pca": [0, 2],
        "metric": ["euclidean", "manhattan"],
        "missing": "mean",
    }
    first = covey.run_classify(TABLE, **settings)
    spoilt = TABLE.with_columns(TABLE["a"].clone().scatter(first.test.rows, 1e6))
    second = covey.run_classify(spoilt, **settings)
    assert (len(first.test.rows), len(first.trials)) == (20, 4)
    assert first.model.answers(TABLE).equals(second.model.answers(TABLE))


def test_the_figures_and_the_files_agree(tmp_path):
    result = covey.run_classify(TABLE, 3, target="kind")
    result.save(tmp_path)
    rows, figures = pl.read_csv(tmp_path / "predictions.csv"), result.to_dict()
    tested = rows.filter(part="test")
    assert (len(rows), figures["baseline"]) == (100, 0.5)
    assert (
        (tested["kind"] == tested["predicted"]).mean()
        == figures["accuracy"]
        == np.trace(figures["confusion"]) / 20
        < 1
    )
    assert covey.run_predict(tmp_path, tested).answers["predicted"].equals(tested["predicted"])


def test_a_test_file_is_matched_by_name():
    result = covey.run_classify(TABLE, 1, target="kind", test=TABLE.select("kind", "c", "b", "a"))
    assert (result.best.accuracy, len(result.test.rows)) == (1, 100)
    assert "There were none" in result.report().html


def test_labels_that_differ_only_in_case_get_a_warning():
    table = TABLE.with_columns(TABLE["kind"].clone().scatter(0, "Yes"))
    assert '"Yes" and "yes"' in str(covey.run_classify(table, target="kind"))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE, {}, "with `target`"),
        (TABLE, {"target": "a"}, "measurements, not classes"),
        (TABLE.filter(kind="no"), {"target": "kind"}, "one class only"),
        (TABLE, {"target": "kind", "k": 81}, "only 80 rows"),
        (TABLE, {"target": "kind", "metric": "dot"}, "metric is 'dot'"),
    ],
)
def test_bad_input_is_named(table, options, message):
    with pytest.raises(covey.InputError, match=message):
        covey.run_classify(table, **options)
