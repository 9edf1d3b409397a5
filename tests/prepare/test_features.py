import datetime

import numpy as np
import pytest

import covey

TABLE = """\
id,Year,zip,when,kind,weight,index,rare,order_date
11,1990,007,2020-01-01,a,1.5,99.5,,45001
12,1991,010,2020-01-02, b,?,100.5,,45002
13,1992,123,2020-01-03,a,***,101.5,4,45003
14,1993,456,2020-01-04,NA,4.5,102.5,,45004
"""


def test_numbers_are_features_and_the_rest_is_named_and_kept(write):
    data = covey.read(write(TABLE))
    assert data.feature_names == ["Year", "weight", "index"]
    reasons = {"id": "ids", "zip": "codes", "when": "dates", "kind": "text", "rare": "mostly empty"}
    assert data.left_out == reasons | {"order_date": "dates"}
    np.testing.assert_array_equal(data.X[:, 1], [1.5, np.nan, np.nan, 4.5])
    assert data.table.row(0)[2:4] == ("007", datetime.date(2020, 1, 1))
    assert data.table[3, "kind"] == "NA"


def test_columns_and_exclude_overrule_by_name_or_position(write):
    path = write(TABLE)
    assert covey.read(path, columns="ID,3").X[:, 1].tolist() == [7, 10, 123, 456]
    assert covey.read(path, exclude=["year", 7]).feature_names == ["weight"]
    assert covey.read(path, columns="1-2").feature_names == ["id", "Year"]
    with pytest.raises(covey.InputError, match=r'no column "wieght".*Did you mean "weight"'):
        covey.read(path, columns="wieght")


def test_a_text_column_that_is_asked_for_is_one_hot_encoded(write):
    data = covey.read(write(TABLE), columns=["kind"])
    assert data.feature_names == ["kind=NA", "kind=a", "kind=b"]
    np.testing.assert_array_equal(data.X, [[0, 1, 0], [0, 0, 1], [0, 1, 0], [1, 0, 0]])


def test_an_unnamed_counter_is_an_id(write):
    data = covey.read(write("".join(f"{i * i % 7},{i % 3},{100 + i}\n" for i in range(20))))
    assert data.left_out == {"column3": "row ids"}


def test_a_stray_word_is_no_obstacle_in_a_column_that_is_left_out(write):
    path = write("a,b\n1,2\n2,3\n4,oops\n5,5\n6,1\n")
    assert covey.read(path, exclude="b").table[2, "b"] == "oops"


def test_a_column_of_some_numbers_and_more_words_is_text_and_says_why(write):
    data = covey.read(write("a,b\n1,2\n2,3\n4,x\n5,y\n"))
    assert data.notes == [
        'table.csv, line 4, column "b": "x" is not a number, so the column is text.'
    ]


@pytest.mark.parametrize("labels", ["cat\ndog\ncat\n", "animal\ncat\ndog\ncat\n"])
def test_the_target_is_a_column_or_a_file(write, labels):
    path = write("7,1,2\n3,4,4\n9,5,1\n")
    first = covey.read(path, target=1)
    assert (first.y.tolist(), first.X.shape) == ([7, 3, 9], (3, 2))
    assert covey.read(path, target=str(write(labels, "labels.txt"))).y.tolist() == [
        "cat",
        "dog",
        "cat",
    ]
    with pytest.raises(covey.InputError, match=r"2 labels.*3 rows"):
        covey.read(path, target=write("1\n2\n", "few.txt"))


def test_digits_in_a_headerless_csv_with_the_label_first(data, tmp_path):
    digits = covey.read(
        data / "mnist/t10k-images-idx3-ubyte.gz", target=data / "mnist/t10k-labels-idx1-ubyte.gz"
    )
    np.savetxt(tmp_path / "digits.csv", np.c_[digits.y, digits.X][:500], "%d", ",")
    found = covey.read(tmp_path / "digits.csv", target="1", image_shape="28x28")
    np.testing.assert_array_equal(found.X, digits.X[:500])
    assert (found.y[:5].tolist(), found.image_shape, found.X.dtype) == (
        [7, 2, 1, 0, 4],
        (28, 28),
        np.uint8,
    )
    with pytest.raises(covey.InputError, match=r"785 features.*`target`"):
        covey.read(tmp_path / "digits.csv", image_shape="28x28")
