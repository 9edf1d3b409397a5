import numpy as np
import polars as pl
import pytest
from PIL import Image
from stored_models import TABLE, X

import covey


@pytest.fixture(scope="module")
def fitted():
    return covey.run_cluster(TABLE, 4, columns="height,weight,kind")


def placed(fitted, source):
    return fitted.model.answers(source).drop("unusual")


def test_columns_are_matched_by_name_in_any_order_and_case(fitted):
    other = TABLE.select("kind", extra=1, Weight="weight", HEIGHT="height")
    assert placed(fitted, other).equals(fitted.answers)
    assert placed(fitted, covey.read(other)).equals(fitted.answers)


def test_a_commands_model_predicts_like_an_estimator(fitted):
    np.testing.assert_array_equal(fitted.model.predict(TABLE), fitted.kmeans.labels_)


def test_the_decimal_mark_that_was_given_is_kept(write):
    path = write("a\tb\n1.250\t1\n2.500\t2\n9.000\t4\n")
    fitted = covey.run_cluster(path, 2, decimal=",")
    assert placed(fitted, path).equals(fitted.answers)


def test_missing_columns_are_named(fitted):
    with pytest.raises(covey.InputError, match=r'lacks columns.*"height" and "kind"'):
        fitted.model.answers(TABLE.select("weight"))


def test_a_word_where_the_model_needs_a_number_is_named(fitted, write):
    with pytest.raises(covey.InputError, match='line 2, column "weight"'):
        fitted.model.answers(write("height,weight,kind\n1,heavy,a\n2,light,b\n"))


def test_a_single_row_and_a_new_category(fitted, write):
    result = covey.run_predict(fitted.model, write("height,weight,kind\n1,2,zebra\n"))
    assert result.answers["cluster"].is_not_null().all()
    assert result.answers["unusual"].to_list() == ["kind"]
    assert '"kind" in 1 row' in result.warnings[-1]


def test_without_names_a_file_has_all_the_columns_or_just_the_features(write):
    rows = "".join(f"{i % 2},{a},{b},{c}\n" for i, (a, b, c) in enumerate(X))
    fitted = covey.run_cluster(write(rows), 3, target=1)
    for same in write(rows), X:
        assert placed(fitted, same).equals(fitted.answers)
    with pytest.raises(covey.InputError, match=r"2 columns.*3 features"):
        fitted.model.answers(X[:, :2])


def test_new_pictures_are_brought_to_the_models_size_and_colours(tmp_path):
    fitted = covey.run_cluster(np.repeat(np.uint8([0, 10, 240, 250]), 24).reshape(4, 4, 6), 2)
    Image.new("RGB", (50, 70), (245, 245, 245)).save(tmp_path / "new.png")
    assert fitted.model.answers(tmp_path / "new.png").row(0) == (fitted.answers[3, "cluster"], 0)


def test_other_models_leave_a_row_with_gaps_empty():
    scaler = covey.StandardScaler().fit(pl.DataFrame({"x": [1.0, 3.0]}))
    answers = covey.run_predict(scaler, pl.DataFrame({"x": [None, 3.0, 1.0]})).answers
    assert answers.rows() == [(None, 1), (1, 0), (-1, 0)]
