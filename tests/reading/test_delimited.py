import csv
import gzip
import io
import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import covey
from covey.reading.text import delimited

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
    "accounts": CLEAN.replace("-0.25", "($0.25)").replace("1234.5", "$1234.5"),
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


@pytest.fixture(params=["csv", "polars"])
def either_parser(request, monkeypatch):
    monkeypatch.setattr(delimited, "BULK_BYTES", 0 if request.param == "polars" else 2**30)


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_any_spelling_gives_the_clean_files_result(write, spelling):
    data = covey.read(write(SPELLINGS[spelling]))
    np.testing.assert_array_equal(data.X, X)
    assert data.table.columns == NAMES
    assert data.table["city"].to_list() == [row[0] for row in ROWS]


def test_gzip_other_encodings_and_standard_input(write, monkeypatch):
    np.testing.assert_array_equal(covey.read(write(gzip.compress(CLEAN.encode()), "t.csv.gz")).X, X)
    for encoding in "utf-16", "cp1252":
        path = write(CLEAN.replace("Rome", "Köln").encode(encoding))
        with pytest.raises(covey.InputError, match=r"not UTF-8.*--encoding"):
            covey.read(path)
        assert covey.read(path, encoding=encoding).table[2, "city"] == "Köln"
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    np.testing.assert_array_equal(covey.read("-").X, X)


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("1,2\n3,4\n5,6\n", ["column1", "column2"], 3),
        ("1.5\n2.5\n", ["column1"], 2),
        ("x\n1\n2\n", ["x"], 2),
        ("1,5 2,5\n3,5 4,25\n", ["column1", "column2"], 2),
        ("A title\n1,2,3\n4,5,7\n", ["column1", "column2", "column3"], 2),
        ("# x y\n1.5 2\n3 4\n5 1\n", ["x", "y"], 3),
        ("# made by hand today\n1.5 2\n3 4\n5 1\n", ["column1", "column2"], 3),
        ("a,NA,NA\nb,1,2\nc,3,4\n", ["column2", "column3"], 3),
        ("n,x,y\na,,\nb,1,2\nc,3,4\n", ["x", "y"], 3),
        ("0,1,2\n0.5,1.5,0.1\n2.5,0.3,1\n", ["0", "1", "2"], 2),
        (",0,1\n0,5,7\n1,9,3\n2,4,4\n", ["0", "1"], 3),
        ("land,2019,2020\nA,1.5,2\nB,3,4\n", ["2019", "2020"], 2),
        ('"x" "y"\n"1" 5.5 2\n"2" 3.5 1\n"3" 7 7\n', ["x", "y"], 3),
        ("2020,2019,land\n-,-,-\n1.5,2,A\n3,4,B\n", ["2020", "2019"], 2),
        ("1900,2100\n1500,2600\n3000,1700\n", ["column1", "column2"], 3),
        ("x,x\n1,2\n3,1\n", ["x", "x_2"], 2),
        ("x,y\n-,-\n1,2\n3,1\n", ["x", "y"], 2),
    ],
)
def test_the_header_is_told_from_the_data(write, text, names, rows):
    data = covey.read(write(text))
    assert (data.feature_names, len(data)) == (names, rows)


@pytest.mark.parametrize(
    ("text", "option", "settled", "first"),
    [
        ("a;b\n1,234;5\n2,345;6\n", "--decimal", {"decimal": ","}, [1.234, 5]),
        ("a;b\n1.234;5\n2.345;6\n", "--decimal", {"decimal": ","}, [1234, 5]),
        ('a,b\n"1,234",5\n"2,345",6\n', "--decimal", {"decimal": "."}, [1234, 5]),
        ("weight\n12,5\n13,25\n11,0\n", "--decimal", {"decimal": ","}, [12.5]),
        ("size,size\nx,y\n1,2\n3,4\n", "--header", {"header": 2}, [1, 2]),
        ("0,1,2,3\n4,1,7,2\n9,9,1,0\n", "--header", {"header": "no"}, [0, 1, 2, 3]),
        ("land,2019\nA,1.5\nB,2\n", "--header", {"header": "yes"}, [1.5]),
        ("x,5,2\n1,2,3\n4,5,1\n", "--header", {"header": "yes"}, [1, 2, 3]),
    ],
)
def test_a_file_that_reads_two_ways_names_the_option_that_settles_it(
    write, text, option, settled, first
):
    with pytest.raises(covey.InputError, match=option):
        covey.read(write(text))
    assert covey.read(write(text), **settled).X[0].tolist() == first


LONG = "name,x,n\n" + "".join(f"r{i},{i}.5,{i % 7}\n" for i in range(300))


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("\nlast,12 EUR,1\n", 'line 303, column "x": "12 EUR" is not a number.*--exclude x'),
        ("last,1.5,inf\n", 'line 302, column "n": the value is infinity'),
        ("last,1e200,1\n", 'line 302, column "x": 1e.200.*overflow'),
        ("last,1.", "line 302.*3 columns.*has 2.*cut off"),
        ("last,1,2,3\n", "line 302.*3 columns.*has 4"),
        ('"last,1,2\n', "line 302.*quotation mark"),
        ('"open,1,2\nnext,1,2\n"shut,3,4\n', "line 302.*quotation mark"),
        (b"\xe9,1,2\n".decode("cp1252"), "not UTF-8"),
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
    assert data.left_out == {"name": "text", "n": "codes"}


CELLS = st.sampled_from(["1", "-2.5", "1e3", "", "NA", " 4 ", "0"])
WORDS = st.text(st.sampled_from('ab ,;"\né'), max_size=6).map(lambda text: f"w{text}")


@given(
    st.lists(st.tuples(WORDS, CELLS, CELLS), max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
)
def test_polars_reads_what_the_csv_module_reads(tmp_path_factory, tail, delimiter, end):
    path = tmp_path_factory.mktemp("bulk") / "table.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = [line.split(",") for line in LONG.splitlines()]
        csv.writer(file, delimiter=delimiter, lineterminator=end).writerows([*rows, *tail])
    careful = covey.read(path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BULK_BYTES", 0)
        quick = covey.read(path)
    np.testing.assert_array_equal(quick.X, careful.X)
    assert quick.table["name"].to_list()[300:] == [row[0] for row in tail]


@pytest.mark.parametrize(
    ("name", "shape", "missing"),
    [
        ("tables/iris.data", (150, 4), 0),
        ("tables/penguins.csv", (344, 5), 8),
        ("tables/winequality-red.csv", (1599, 12), 0),
        ("tables/auto-mpg.data", (398, 8), 6),
        ("tables/API_SP.DYN.TFRT.IN_DS2_en_csv_v2.csv", (264, 56), 1261),
        ("tables/GLB.Ts+dSST.csv", (139, 19), 19),
        ("tables/ENB2012_data.xlsx", (768, 10), 0),
        ("vectors/sift-dataset-5k.tsv", (5000, 128), 0),
        ("vectors/siftsmall_query.fvecs", (100, 128), 0),
        ("clusters/birch1.data.gz", (100_000, 2), 0),
    ],
)
def test_the_public_files_read_with_no_options(data, name, shape, missing):
    found = covey.read(data / name).X
    assert (found.shape, np.isnan(found).sum()) == (shape, missing)


def test_csv_spectrum_reads_as_its_json_says(data):
    files = sorted((data / "tables/csv-spectrum/csvs").iterdir())
    assert len(files) == 11
    for file in files:
        expected = json.loads((file.parents[1] / f"json/{file.stem}.json").read_bytes())
        assert covey.read(file).table.cast(pl.String).fill_null("").to_dicts() == expected
