"""Frames, Parquet, JSON and arrays with fields: their types are kept, and nothing is guessed."""

import io
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import psutil
import pyarrow
import pyarrow.parquet
import pytest

import covey
from covey.reading import source
from covey.runtime import memory


@pytest.fixture(params=["frame", "parquet", "parquet in pieces"])
def from_pandas(request, table, no_room):
    if "pieces" in request.param:
        no_room()
    return lambda frame: table(frame if request.param == "frame" else frame.to_parquet(), "a")


def test_nothing_typed_is_guessed_at(from_pandas):
    columns = {
        "grade": ["good", "NA", "poor", "poor", "average"],
        "x": pd.array([1.234, 2.345, 3.456, 4.567, 2.9005], "Float64"),
        "text": ["12,5", "007", "1", "2024-01-01", "'=a"],
        "level": [-999, -999, 3, 4, 5],
        "member": [True, False, True, True, False],
    }
    found = from_pandas(pd.DataFrame(columns))
    assert found.frame.to_dict(as_series=False) == {k: list(v) for k, v in columns.items()}
    assert not (found.notes or found.faults or found.doubts)


INDIA = timezone(timedelta(hours=5, minutes=30))


@pytest.mark.parametrize(
    ("given", "value"),
    [
        (pd.Series([datetime(2024, 1, 1, 10, tzinfo=INDIA)]), datetime(2024, 1, 1, 4, 30)),
        (pd.date_range("2024-07-01", periods=1, tz="Europe/Oslo"), datetime(2024, 6, 30, 22)),
        (pd.to_datetime(["2024-01-02 03:04"]).as_unit("ns"), datetime(2024, 1, 2, 3, 4)),
        (pd.to_timedelta(["90.5s"]), 90.5),
        (pd.Series([time(8, 30)]), "08:30:00"),
        (pd.Series([Decimal("1.25")]), 1.25),
        (pd.Series([Decimal("12345678901234567")]), 12345678901234567),
        (pd.Categorical(["a"]), "a"),
        (pd.Series([np.float16(0.5)]), 0.5),
        (pd.Series([b"abc"]), "abc"),
        (pd.Series([b"\xff\x00"]), "ff00"),
        (pd.Series([np.nan]), None),
        (pd.Series([None]), None),
        (pd.Series([["a", "b"]]), "['a', 'b']"),
    ],
    ids=lambda value: str(getattr(value, "dtype", "")),
)
def test_each_type_arrives_as_one_that_results_can_hold(from_pandas, capfd, given, value):
    found = from_pandas(pd.DataFrame({"a": given}))
    assert found.frame.rows() == [(value,)]
    carried = pl.DataFrame(found.as_typed(["a"]))
    assert carried.write_csv() and carried.to_arrow().num_rows == 1
    assert not capfd.readouterr().err


@pytest.mark.parametrize("unit", ["Y", "Y-JUN", "Q", "Q-MAR", "M", "W", "W-WED", "D", "h", "min"])
def test_a_period_is_its_start(from_pandas, unit):
    periods = pd.period_range("1969-11-20", periods=30, freq=unit)
    found = from_pandas(pd.DataFrame({"p": periods})).frame["p"].cast(pl.Datetime("us"))
    assert found.to_list() == list(periods.start_time)


def test_what_only_pandas_can_hold(table):
    frame = pd.DataFrame(
        {
            "mixed": [1, "a"],
            "bins": pd.cut([1, 5], [0, 2, 9]),
            "sparse": pd.arrays.SparseArray([0, 1.5]),
            "vector": [np.ones(2), np.zeros(2)],
            "stars": pd.Categorical([5, None]),
            "hash": [2**70, 1],
            7: [1, 2],
        }
    )
    found = table(frame).frame
    assert found.row(0) == ("1", "(0, 2]", 0, 1, 1, "5", str(2**70), 1)
    assert found.columns[-5:] == ["vector0", "vector1", "stars", "hash", "7"]
    assert table(pd.DataFrame([[1, 2]], columns=["a", "a"])).frame.columns == ["a", "a_2"]


def test_the_option_for_missing_values_holds_for_typed_columns_too(table):
    frame = pl.DataFrame({"a": pl.Series([-99.9, 1], dtype=pl.Float32), "b": ["x", "?"]})
    frame = frame.with_columns(c=pl.Series([0, 200], dtype=pl.UInt8))
    assert table(frame, na="-99.9,?,200").frame.rows() == [(None, "x", 0), (1, None, None)]


def test_a_frame_that_changes_later_changes_nothing(table):
    frame = pd.DataFrame({"a": [1, 2]})
    found = table(frame)
    frame.iloc[0, 0] = 9
    assert found.frame["a"].to_list() == [1, 2]


def test_decimals_that_are_too_long_for_polars(table):
    long = pyarrow.table({"d": pyarrow.array([Decimal("1.1")], pyarrow.decimal256(76, 38))})
    pyarrow.parquet.write_table(long, file := io.BytesIO())
    assert table(file.getvalue()).frame.rows() == table(long).frame.rows() == [(1.1,)]


def test_an_index_is_no_feature(tmp_path):
    frame = pd.DataFrame(
        {"a": [0.5, 1.5, 2.5], "b": [3, 1, 2]}, index=pd.Index([7, 7, 2], name="n")
    )
    frame.to_parquet(tmp_path / "a.parquet")
    for path in tmp_path / "a.parquet", tmp_path:
        data = covey.read(path)
        assert (data.feature_names, data.table["n"].to_list()) == (["a", "b"], [7, 7, 2])


def test_parts_whose_types_have_drifted(table, tmp_path):
    parts = [{"a": [1], "b": [None]}, {"b": ["x", "y"], "a": [2.5, None]}, {"a": [3]}]
    for year, part in enumerate(parts, 2020):
        (tmp_path / f"year={year}").mkdir()
        pd.DataFrame(part).to_parquet(tmp_path / f"year={year}/0.parquet")
    found = table(tmp_path)
    assert found.frame.rows() == [
        (1, None, 2020),
        (2.5, "x", 2021),
        (None, "y", 2021),
        (3, None, 2022),
    ]
    assert found.notes == ["Only some of the files have b."]
    pd.DataFrame({"a": ["word"]}).to_parquet(tmp_path / "z.parquet")
    with pytest.raises(covey.InputError, match=r'z\.parquet differs from .* "a"'):
        table(tmp_path)


@pytest.mark.parametrize("orient", ["columns", "index", "split", "records", "table"])
@pytest.mark.parametrize("index", [None, ["p", "q", "r"]])
def test_json_as_pandas_writes_it(table, orient, index):
    frame = pd.DataFrame({"a": [1.5, None, 3], "b": ["x", "NA", "z"]}, index=index)
    found = table(frame.to_json(orient=orient, indent=2 if index else None), "a.json")
    assert found.frame.drop(found.index).rows() == [(1.5, "x"), (None, "NA"), (3, "z")]


@pytest.mark.parametrize(
    ("text", "name", "rows"),
    [
        ("[[1, 2], [3, 4]]", "a.json", [(1, 2), (3, 4)]),
        ('{"n": 2, "results": [{"a": 1}, {"a": 2}]}', "a.json", [(1,), (2,)]),
        ('{\n "a": 1,\n "b": "}"\n}', "a.json", [(1, "}")]),
        ('{"e": [1, 2]}\n', "a.jsonl", [(1, 2)]),
        ('{"a": 1.234, "b": "12,5"}\n{"a": 2.345, "b": "0,5"}', "a", [(1.234, 12.5), (2.345, 0.5)]),
        ('{"a": 1.234}\n{"a": "NA"}', "a", [(1.234,), (None,)]),
        ('{"h": 18446744073709551615}\n{"h": 5}', "a", [("18446744073709551615",), ("5",)]),
        ('{"h": 1%s}\n{"h": 5}' % ("0" * 45), "a", [("1" + "0" * 45,), ("5",)]),
        ('{"a": "\\\\"}\n{"a": "\\"' + "[" * 200 + '"}', "a", [("\\",), ('"' + "[" * 200,)]),
    ],
    ids=range(9),
)
def test_other_shapes_of_json(table, text, name, rows):
    assert table(text, name).frame.rows() == rows


@pytest.mark.parametrize(
    ("late", "row"), [('{"b": 2}', (None, 2)), ('{"a": 2.5}', (2.5,)), ('{"a": "x"}', ("x",))]
)
def test_a_late_key_or_type_in_json_is_not_lost(table, late, row):
    records = ['{"a": 1}'] * 500 + [late]
    for text in "\n".join(records), f"[{','.join(records)}]":
        assert table(text, "a.json").frame.row(-1) == row


def test_an_array_with_fields(table):
    kinds = [("Größe", ">f8"), ("重さ", "i2", 2), ("t", "M8[s]"), ("m", "M8[M]"), ("s", "S3")]
    values = np.array([(1.5, (2, 3), "2024-01-02T03:04:05", "2024-02", b"abc")] * 2, kinds)
    np.lib.format.write_array(file := io.BytesIO(), values, version=(3, 0))
    found = table(file.getvalue(), "a.npy").frame
    assert found.columns == ["Größe", "重さ0", "重さ1", "t", "m", "s"]
    assert found.row(0) == (1.5, 2, 3, datetime(2024, 1, 2, 3, 4, 5), date(2024, 2, 1), "abc")


def test_masked_values_are_missing(table):
    values = np.ma.masked_equal([[1, -1], [3, 4]], -1)
    np.testing.assert_array_equal(covey.read(values).X, [[1, np.nan], [3, 4]])
    records = np.ma.array([(1, 2.5)], [("a", int), ("b", float)], mask=[(True, False)])
    assert table(records).frame.rows() == [(None, 2.5)]


@pytest.mark.parametrize("name", ["a.npy", "a.csv", "a.parquet"])
@pytest.mark.parametrize("small", [0, source.SMALL_BYTES])
def test_what_was_read_outlives_its_file(tmp_path, monkeypatch, name, small):
    def save(values):
        frame = pl.DataFrame({"x": values, "y": values, "tag": [f"a long tag {v}" for v in values]})
        with open(path, "r+b" if path.exists() else "wb") as file:
            if name == "a.npy":
                np.save(file, frame.drop("tag").to_numpy())
            elif name == "a.csv":
                frame.write_csv(file)
            else:
                frame.write_parquet(file, compression="uncompressed")

    monkeypatch.setattr(source, "SMALL_BYTES", small)
    monkeypatch.setattr("covey.reading.text.delimited.BULK_BYTES", small)
    path = tmp_path / name
    save([1.5, 2.5])
    data = covey.read(path, exclude=2)
    process = psutil.Process()
    assert str(path) not in [one.path for one in process.open_files() + process.memory_maps()]
    save([7.5, 8.5])
    assert data.X.tolist() == [[1.5], [2.5]]
    assert name == "a.npy" or data.table.row(0) == (1.5, 1.5, "a long tag 1.5")


def test_an_array_too_large_for_memory_stays_mapped(table, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "SMALL_BYTES", 0)
    monkeypatch.setattr(memory, "fits", lambda size: False)
    np.save(tmp_path / "a.npy", np.ones((2, 2)))
    assert isinstance(table(tmp_path / "a.npy").values.base.base.obj, source.MappedFile)


def test_too_many_columns_or_pixels_are_refused_before_any_work(table, tmp_path):
    with pytest.raises(covey.InputError, match="4,194,304 columns"):
        table(np.zeros((1, 2**22 + 1), np.uint8))
    with pytest.raises(covey.InputError, match="4,194,304 values"):
        table(tmp_path / "not even opened", size="99999x99999")
