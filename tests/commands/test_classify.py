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


def noisy(rows, width=12, seed=0):
    names = [f"{letter}_level" for letter in "abcdefghijklmnopqrst"[:width]]
    return pl.DataFrame(np.random.default_rng(seed).normal(size=(rows, width)), schema=names)


def test_two_columns_that_count_only_together_are_found_among_noise():
    table = noisy(800).with_columns(kind=pl.col("c_level") * pl.col("h_level") > 0)
    result = covey.run_classify(table, target="kind")
    assert result.method == "weighted" and "Chose weighted neighbours" in str(result)
    assert {driver.column for driver in result.drivers[:2]} == {"c_level", "h_level"}
    assert result.best.accuracy > 0.9 > covey.run_classify(table, 15, target="kind").best.accuracy


def test_normal_classes_that_differ_only_in_a_faint_direction_get_discriminants():
    rng = np.random.default_rng(0)
    kind, common = rng.integers(2, size=300), 30 * rng.normal(size=300)
    table = noisy(300, 4).select(pl.all() + common).with_columns(pl.col("a_level") + 5 * kind)
    result = covey.run_classify(table.with_columns(kind=kind), target="kind")
    assert result.method == "lda" and result.best.accuracy > 0.95


@pytest.mark.parametrize(
    "options", [{"k": 5}, {"metric": "euclidean"}, {"weights": "uniform"}, {"pca": 2}]
)
def test_an_option_of_plain_neighbours_gets_just_those(options):
    result = covey.run_classify(TABLE, target="kind", **options)
    assert (result.method, result.best.candidates) == ("neighbors", [])


def test_an_embedding_gets_plain_neighbours():
    rows, labels, _ = covey.make_blobs(100, 40, 3, spread=20)
    table = pl.DataFrame(rows, schema=[f"e{j}" for j in range(40)]).with_columns(kind=labels)
    result = covey.run_classify(table, target="kind")
    plain = covey.KNeighborsClassifier("auto").fit(rows[result.train.rows], result.train.y)
    assert (result.best.candidates, result.drivers) == ([], [])
    assert result.best.predicted.tolist() == plain.predict(rows[result.test.rows]).tolist()


@pytest.mark.parametrize("method", ["neighbors", "weighted", "lda", "lda_neighbors"])
def test_each_method_learns_nothing_from_test_rows_and_answers_alike_once_saved(method, tmp_path):
    table = noisy(150, 3).with_columns(kind=pl.col("a_level").round().clip(-1, 1).cast(pl.String))
    result = covey.run_classify(table, target="kind", method=method)
    result.save(tmp_path)
    answers = covey.load(tmp_path).answers(table)
    assert result.to_dict()["method"] == method and result.best.accuracy > 0.7
    assert answers["predicted"][result.test.rows].to_list() == result.best.predicted.tolist()
    np.testing.assert_array_equal(answers["confidence"][result.test.rows], result.best.confidence)
    spoilt = table.with_columns(table["b_level"].clone().scatter(result.test.rows, 1e6))
    other = covey.run_classify(spoilt, target="kind", method=method).model
    assert other.predict(table).tolist() == answers["predicted"].to_list()


def test_the_recall_of_each_rare_class_is_reported():
    kind = np.repeat(["plain", "apart", "hidden"], [260, 20, 20])
    table = noisy(300, 2).with_columns(pl.col("a_level") + 20 * (kind == "apart"), kind=kind)
    result = covey.run_classify(table, 15, target="kind")
    assert result.to_dict()["recall"] == {"apart": 1, "hidden": 0, "plain": 1}
    assert '"hidden" 0% of 4 rows and "apart" 100% of 4 rows' in str(result)


def test_a_great_many_classes_are_listed_by_the_pairs_that_occur(tmp_path):
    kind = np.arange(3000) // 2
    result = covey.run_classify(
        pl.DataFrame({"x": kind * 1.5, "kind": kind}),
        target="kind",
        k=1,
        test=pl.DataFrame({"x": kind * 1.5, "kind": kind}),
    )
    result.save(tmp_path)
    pairs = pl.read_csv(tmp_path / "confusion.csv")
    assert pairs.rows() == [(name, name, 2) for name in range(1500)]
    assert (
        result.to_dict()["confusion"] is None and len(result.to_dict()["confusion_pairs"]) == 1500
    )


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE, {}, "with `target`"),
        (TABLE, {"target": "a"}, "measurements, not classes"),
        (TABLE.filter(kind="no"), {"target": "kind"}, "one class only"),
        (TABLE, {"target": "kind", "k": 81}, "only 80 rows"),
        (TABLE, {"target": "kind", "metric": "dot"}, "metric is 'dot'"),
        (TABLE, {"target": "kind", "method": "lda", "device": "cuda"}, "nothing would run"),
        (TABLE, {"target": "kind", "method": "forest"}, "'forest'"),
        (TABLE, {"target": "kind", "method": "lda", "k": 3}, "has no use for k=3"),
        (TABLE, {"target": "kind", "method": "weighted", "metric": "cosine"}, "learnt weights"),
        (TABLE, {"target": "kind", "method": "lda", "pca": [1, 2]}, "compared only with"),
    ],
)
def test_bad_input_is_named(table, options, message):
    with pytest.raises(covey.InputError, match=message):
        covey.run_classify(table, **options)
