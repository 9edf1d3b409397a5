import gzip
import io
import json
import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import covey
from covey.reading.text import encoding

NAMES = ["city", "price", "units"]
ROWS = [["Oslo", 1234.5, 3], ["San Jose", -0.25, 12000], ["Rome", 17.125, 40], ["Oslo", 2.0, 5]]
X = np.array([row[1:] for row in ROWS])
CLEAN = "city,price,units\nOslo,1234.5,3\nSan Jose,-0.25,12000\nRome,17.125,40\nOslo,2.0,5\n"

SPELLINGS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "space after": CLEAN.replace(",", ", "),
    "aligned": CLEAN.replace("San Jose", '"San Jose"').replace(",", "   "),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"').replace("12000", '"12,000"'),
    "german": CLEAN.replace(",", ";")
    .replace(".", ",")
    .replace("1234", "1.234")
    .replace("12000", "12.000"),
    "french": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1\u202f234"),
    "accounts": re.sub(r"\d+\.\d+", r"$\g<0>", CLEAN).replace("-$0.25", "($0.25)"),
    "minus sign": CLEAN.replace("-", "−"),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "title": "Sales, by city\n\n" + CLEAN,
    "padded title": "Sales,,\n,,\n" + CLEAN,
    "details": "Exported,2024-01-05\nRows,4\n\n" + CLEAN,
    "excel hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("Rome", "\n  \n,,\nRome") + "\n,,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "total": CLEAN + "Total,1253.375,12048\n",
}


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_any_spelling_gives_the_clean_files_result(write, spelling):
    data = covey.read(write(SPELLINGS[spelling]))
    np.testing.assert_array_equal(data.X, X)
    assert data.table.columns == NAMES
    assert data.table["city"].to_list() == [row[0] for row in ROWS]


def test_gzip_and_standard_input(write, table, monkeypatch):
    np.testing.assert_array_equal(covey.read(write(gzip.compress(CLEAN.encode()), "t.csv.gz")).X, X)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    np.testing.assert_array_equal(covey.read("-").X, X)


def test_a_file_on_standard_input_is_known_as_an_input(write):
    program = (
        "import os, sys; from covey.reading.formats import ReadOptions, read_table;"
        "print(os.path.samefile(read_table('-', ReadOptions()).paths[0], sys.argv[1]))"
    )
    with write(CLEAN).open() as file:
        said = subprocess.check_output([sys.executable, "-c", program, file.name], stdin=file)
    assert said.strip() == b"True"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("text", ["Größe,n\nGröße,1\nb,2\n", '{"Größe": "Größe", "n": 1}\n' * 2])
def test_text_as_windows_saves_it(table, encoding, text):
    found = table(text.encode(encoding))
    assert found.frame[0, "Größe"] == "Größe"
    assert (encoding in "".join(found.notes)) == (not encoding.startswith("utf-8"))


def test_the_encoding_is_told_from_the_whole_file_unless_it_is_given(table, monkeypatch):
    monkeypatch.setattr(encoding, "_PIECE_BYTES", 100)
    assert table((LONG + "Zoë,1,2\n").encode("cp1252")).frame[-1, 0] == "Zoë"
    russian = "имя,n\nЯна,1\n".encode("cp1251")
    fitted = table(russian, encoding="cp1251")
    assert fitted.frame[0, "имя"] == table(russian, like=fitted).frame[0, "имя"] == "Яна"
    with pytest.raises(covey.InputError, match=r"not UTF-8 text.*`encoding`"):
        table(russian, encoding="utf8")
    with pytest.raises(covey.InputError, match="is not known"):
        table(russian, encoding="hex")


def test_one_column_with_decimal_commas(table):
    assert table("weight\n12,5\n13\n", decimal=",").frame.rows() == [(12.5,), (13,)]


LONG = "name,x,n\n" + "".join(f"r{i},{i}.5,{i % 7}\n" for i in range(300))


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("\nlast,12 EUR,1\n", 'line 303, column "x": "12 EUR" is not a number.*exclude'),
        ("last,1.5,inf\n", 'line 302, column "n": the value is infinity'),
        ("last,1e200,1\n", 'line 302, column "x": 1e.200.*overflow'),
        ("last,1.", "line 302.*3 columns.*has 2.*cut off"),
        ("last,1,2,3\n", "line 302.*3 columns.*has 4"),
        ('"last,1,2\n', "line 302.*quotation mark"),
        ('"open,1,2\nnext,1,2\n"shut,3,4\n', "line 302.*quotation mark"),
    ],
)
def test_a_late_mistake_is_named_with_its_place(write, ending, message):
    with pytest.raises(covey.InputError, match=message):
        covey.read(write((LONG + ending).encode("cp1252")))


@pytest.mark.usefixtures("either_parser")
def test_a_late_code_or_inch_mark_keeps_its_spelling(write):
    data = covey.read(write(LONG + '5" disk,1,007\n3" disk,2,1\nlast,NA,2\n'))
    assert data.table[-3:, "n"].to_list() == ["007", "1", "2"]
    assert data.table[-3:, "name"].to_list() == ['5" disk', '3" disk', "last"]


@pytest.mark.usefixtures("either_parser")
def test_a_late_thousands_point_among_decimal_commas(table):
    text = LONG.translate(str.maketrans(",.", ";,")) + "a.b;1.234;1"
    assert table(text).frame.row(-1) == ("a.b", 1234, 1)


@pytest.mark.usefixtures("either_parser")
def test_late_spaces_and_quotes_are_read_as_early_ones_are(table):
    for ending, name in (' "a b",1,2', "a b"), (" a b,1,2", "a b"), ('" a", 1, "2"', " a"):
        assert table(LONG + ending).frame.row(-1) == (name, 1, 2)


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize("late", ["007", "+7", "300", "1.5", "NA"])
def test_a_late_cell_in_a_wide_table_of_bytes(table, late):
    rows = np.random.default_rng(0).integers(256, size=(130, 70)).astype(str).tolist()
    rows[-1][5] = late
    found = table("\n".join(map(",".join, rows)))
    assert str(found.as_typed(["column6"])[0][-1] or "NA") == late
    assert found.frame["column1"].dtype == pl.UInt8


@pytest.mark.parametrize(
    ("name", "shape", "missing"),
    [
        ("tables/iris.data", (150, 5), 0),
        ("tables/penguins.csv", (344, 8), 8),
        ("tables/winequality-red.csv", (1599, 12), 0),
        ("tables/auto-mpg.data", (398, 9), 6),
        ("tables/API_SP.DYN.TFRT.IN_DS2_en_csv_v2.csv", (264, 62), 1789),
        ("tables/GLB.Ts+dSST.csv", (139, 19), 19),
        ("tables/ENB2012_data.xlsx", (768, 10), 0),
        ("tables/titanic.csv", (891, 12), 177 + 687 + 2),
        ("tables/telco.csv.gz", (7043, 21), 11),
        ("text/banking77-train.csv.gz", (10_003, 2), 0),
        ("vectors/sift-dataset-5k.tsv", (5000, 129), 0),
        ("clusters/birch1.data.gz", (100_000, 2), 0),
    ],
)
def test_the_public_files_read_with_no_options(data, table, name, shape, missing):
    found = table(data / name)
    assert (found.frame.shape, sum(found.frame.null_count().row(0))) == (shape, missing)
    assert not found.faults


def test_csv_spectrum_reads_as_its_json_says(data):
    files = sorted((data / "tables/csv-spectrum/csvs").iterdir())
    assert len(files) == 11
    for file in files:
        expected = json.loads((file.parents[1] / f"json/{file.stem}.json").read_bytes())
        assert covey.read(file).table.cast(pl.String).fill_null("").to_dicts() == expected
