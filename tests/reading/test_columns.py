"""What a column of text is taken for."""

import json
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

from covey import InputError
from covey.reading.formats import read_table
from covey.reading.options import ReadOptions

pytestmark = pytest.mark.usefixtures("either_parser")


@pytest.fixture
def column(table):
    """A table with these cells as its column `x`."""

    def read(cells, delimiter="\t", **options):
        rows = [f'"{cell}"{delimiter}{i % 3}' for i, cell in enumerate(cells)]
        return table("\n".join([f"x{delimiter}n", *rows]), header=1, **options)

    return read


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "NA", "3", "None", "?", " "], [1, None, 3, None, None, None]),
        (["39.1 mm", "40 mm", "NA", "0"], [39.1, 40, None, 0]),
        (["12%", "7.5%", "-3%"], [12, 7.5, -3]),
        (["$1,234.50", "($0.25)", "-$3", "$(4)"], [1234.5, -0.25, -3, -4]),
        (["12,- €", "1.234,5 €", "7,25- €"], [12, 1234.5, -7.25]),
        (["85 m2", "120.5 m²"], [85, 120.5]),
        (["3.3V", "12V"], [3.3, 12]),
        (["1 bedroom", "2 bedrooms"], [1, 2]),
        (["1\u202f234,5", "−2,5", "１２"], [1234.5, -2.5, 12]),
        (["1'234.5", "12,34,567.5", "1e-3", "-.30"], [1234.5, 1234567.5, 0.001, -0.3]),
        (["1,5", "2,5", "1", "2", "5"], [1.5, 2.5, 1, 2, 5]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["'-1,25", "2,75"], [-1.25, 2.75]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["NA", "NA"], [None, None]),
        (["EU", "NA", "None", "", " ", "#N/A", "\\N"], ["EU", "NA", "None", *[None] * 4]),
        (["*", "**", "*"], ["*", "**", "*"]),
        (["1Fam", "1Fam", "1Fam", "Duplex"], ["1Fam", "1Fam", "1Fam", "Duplex"]),
        (["2 beds", "3 beds", "2 beds", "Loft"], ["2 beds", "3 beds", "2 beds", "Loft"]),
        (["'=a", "b"], ["=a", "b"]),
    ],
)
def test_a_column_is_judged_whole(column, cells, values):
    found = column(cells)
    assert (found.frame["x"].to_list(), found.faults, found.doubts) == (values, {}, {})


@pytest.mark.parametrize(
    ("stray", "others", "message"),
    [
        ("120¹", "130", "is not a number"),
        ("15%", "0.12", "is not a number without a unit"),
        ("4 cm", "39.1 mm", 'is not a number in "mm"'),
        ("17", "$5", 'is not a number in "$"'),
        ("2,5", "1.5", 'is not a number with the decimal mark "."'),
    ],
)
def test_one_cell_unlike_the_others_is_named(column, stray, others, message):
    fault = column([others, others, stray, others]).faults["x"]
    assert fault.startswith(f'table.csv, line 4, column "x": "{stray}" {message}')


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "1,2", "3", "2", "1,3"],
        ["1", "1,2,4", "3", "2", "1", "2"],
        ["0", "1", "2", "0", "3+"] * 3,
        ["113803", "373450", "330877", "17463", "PC 17599"],
        [*map(str, range(30)), "a", "b", "c", "d", "e"],
    ],
)
def test_ticked_boxes_and_ticket_numbers_are_text(column, cells):
    found = column(cells, ",")
    assert (found.frame["x"].to_list(), found.faults, list(found.doubts)) == (cells, {}, ["x"])


def test_the_decimal_mark_settles_what_looks_like_a_list(column):
    assert column(["1", "1,2", "2"], decimal=",").frame["x"].to_list() == [1, 1.2, 2]


@pytest.mark.parametrize(
    "text",
    ["a;b\n1,234;5\n2,345;6\n", "a;b\n1.234;5\n2.345;6\n", 'a,b\n1.234,"12,5"\n2.345,"0,25"\n'],
)
def test_a_number_that_reads_two_ways_waits_for_the_option(table, text):
    found = table(text)
    assert found.undecided == {"a"} and 'decimal=","' in found.faults["a"]
    assert {table(text, decimal=mark).frame[0, "a"] for mark in ".,"} == {1.234, 1234}


@pytest.mark.parametrize(
    "cells",
    [
        ["1E5", "12E3", "1234"],
        ["1.1", "1.10", "1.2"],
        ["+4712345678", "+4787654321"],
        ["007", "12", None],
        ["18446744073709551615", "5"],
        ["1234567890123456789", "5"],
        ["31/12/2024", None, "01/02/2024"],
        ["2024-01-01 10:00", "2024-01-01 11:00"],
        ["12,5", "0,25"],
        ["True", "False"],
    ],
)
def test_what_goes_into_results_is_what_was_typed(column, cells):
    assert column([cell or "NA" for cell in cells]).as_typed(["x"])[0].to_list() == cells


def test_a_column_that_is_written_back_the_same_stays_typed(table):
    found = table("a,b,c\n1,0.5,2024-01-31\n-20,1.25,2024-02-01\nNA,,\n")
    assert [c.dtype for c in found.as_typed(["a", "b", "c"])] == [pl.Int64, pl.Float64, pl.Date]


def test_codes_are_text_with_their_numbers_beside_them(column):
    for cells in ["007", "12"], ["+4712345678", "+4787654321"], ["1234567890123456789", "5"]:
        found = column(cells)
        assert found.frame["x"].to_list() == cells
        assert found.codes["x"].to_list() == list(map(int, cells))


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m/%d/%y"),
        *("%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%d-%b-%y", "%-m/%-d/%Y"),
    ],
)
@pytest.mark.parametrize("clock", ["", " %H:%M", "T%H:%M:%S.%f", " %-I:%M:%S %p"])
def test_dates_in_any_one_spelling(column, form, clock):
    times = [datetime(2024, 5, 2, 9, 30), datetime(2024, 12, 31, 23, 5), datetime(1999, 9, 3)]
    cells = [time.strftime(form + clock) for time in times]
    expected = [time if clock else time.date() for time in times]
    assert column([*cells, "NA"]).frame["x"].to_list() == [*expected, None]


def test_months_offsets_and_times_that_come_and_go(column):
    for cells in ["2024-01", "2024-11"], ["Jan 2024", "November 2024"]:
        assert column(cells).frame["x"].to_list() == [date(2024, 1, 1), date(2024, 11, 1)]
    cells = [
        "2024-01-01T05:30:00+05:30",
        "2024-01-01T00:00:00Z",
        "2024-01-01",
        "2023-12-31 19:00-0500",
    ]
    assert column(cells).frame["x"].to_list() == [datetime(2024, 1, 1)] * 4


def test_day_and_month_are_never_guessed(column, table):
    cells = ["01/02/2024", "03/02/2024"]
    found = column(cells)
    assert (found.frame["x"].to_list(), found.undecided) == (cells, {"x"})
    assert 'date_order="dmy"' in found.doubts["x"]
    assert column(cells, date_order="mdy").frame[0, "x"] == date(2024, 1, 2)
    assert column(["01.02.2024", "03.02.2024"]).frame[0, "x"] == date(2024, 2, 1)
    assert table("a,b\n01/02/2024,13/02/2024\n").frame[0, "a"] == date(2024, 2, 1)
    assert '"12/31/2024" is not a date' in column(["31/12/2024", "12/31/2024"]).doubts["x"]
    assert column(["13/1/55", "14/2/80"]).frame["x"].dtype == pl.String
    with pytest.raises(InputError, match="dmy or mdy"):
        column(cells, date_order="day")


RISING = [3, 14, 15, 92, 65, 35, 8, 9]


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([*RISING, -200, -200], [-200]),
        ([*RISING, -999], [-999]),
        ([*RISING, -99, -99, -88], [-99, -88]),
        ([-1.9, 44.6, 12.5, -200.0, -200.0], [-200]),
        ([0.5, 1.5, -999.25], [-999.25]),
        ([1, 2, 3, 4, 5, *[-9] * 5], [-9]),
        ([34, 45, 19, 71, 28, -1, -1], [-1]),
        ([*RISING, *[-50] * 5], [-50]),
        ([-1, -1, 2, 5, 8, 11, 14], []),
        ([*RISING, 999, 999], []),
        ([*RISING, -37, -37], []),
        ([*RISING, -200], []),
        ([-1, 1] * 9, []),
        ([-1, 0, 1, 2, 3, 4] * 9, []),
        ([-100, 100, 0] * 3, []),
        ([-200, -200, -150, 130, 411], []),
        ([-99, -99, -98, -71, -40], []),
    ],
)
def test_a_negative_code_is_missing_and_a_plausible_value_stays(column, values, codes):
    found = column(values)
    assert found.frame["x"].to_list() == [None if value in codes else value for value in values]
    assert bool(found.notes) == bool(codes)


SENSORS = "co,t,site,n\n2.5,-150.5,NA,1\n-200,120.5,EU,NA\n-200,-200,US,2\n1.5,3.5,NA,3\n"


def test_a_code_that_one_column_establishes_holds_in_the_others(table):
    found = table(SENSORS)
    assert found.frame.null_count().row(0) == (2, 1, 0, 1)
    assert (
        'Took -200 for missing, in 3 cells of co and t. If that is a real value, say na="NA".'
        in found.notes
    )
    assert 'say na="NA,-200"' in found.notes[1]


def test_a_range_that_many_columns_share_has_no_codes(table):
    values = np.random.default_rng(0).integers(-99, 99, (6, 300))
    values[:, 0] = -99, -99, 1, 2, 3, 4
    found = table("\n".join(",".join(map(str, row)) for row in values))
    np.testing.assert_array_equal(found.frame.to_numpy(), values)


def test_the_option_replaces_all_guessing_about_missing_values(table):
    assert table(SENSORS, na="NA").frame.null_count().row(0) == (0, 0, 2, 1)
    assert table(SENSORS, na=[-200, "EU", "NA"]).frame.null_count().row(0) == (2, 1, 3, 1)
    found = table(SENSORS, na="")
    assert (found.frame.null_count().row(0), list(found.faults)) == ((0, 0, 0, 0), ["n"])


def test_a_model_of_an_older_format_reads_codes_as_it_was_fitted(write):
    found = read_table(write(SENSORS), ReadOptions(), {"decimal": None})
    assert found.frame["co"].to_list() == [2.5, -200, -200, 1.5]


def test_the_sensors_outage_is_no_value(data, table):
    found = table(data / "tables/air-quality.csv.gz").frame
    assert (found.shape, sum(found.null_count().row(0))) == ((9357, 15), 16_701)
    assert found["CO(GT)"].mean() == pytest.approx(2.15, abs=0.005)
    assert found[0, "Date"] == date(2004, 3, 10)


@pytest.mark.parametrize(
    ("last", "rows"),
    [
        ("Total,15,16", 5),
        ("Total,15.02,", 5),
        ("Sum,15,16\nAverage,3,3.2", 5),
        ("average,7,1", 6),
        ("total,2,2", 6),
    ],
)
def test_a_last_row_is_left_out_only_if_it_sums_up_the_others(table, last, rows):
    text = "grade,a,b\ngood,1,2\npoor,2,2\ngood,3,4\npoor,4,4\ngood,5,4\n"
    assert len(table(text + last).frame) == rows


FITTED = """\
area\trooms\tregion\tday\tco\tbalance\tzip\tdepth
2.681\t0,5\tEU\t31/12/2024\t-200\t-350\t007\t3 mm
2.643\t1,5\tNA\t01/12/2024\t-200\t120\t120\t4 mm
1.591\t2,5\tUS\t02/12/2024\t3\t7\t130\t5 mm
"""


def test_the_next_file_is_read_as_the_fitted_one_was(table):
    fitted = table(FITTED)
    fitted.guesses = json.loads(json.dumps(fitted.guesses))
    names = "ZIP\tArea\tregion\tday\tco\tbalance\tdepth\n"
    found = table(names + "120\t1.500\tNA\t01/02/2025\t-200\t-200\t6\n", like=fitted)
    assert found.frame.rows() == [("120", 1500, "NA", date(2025, 2, 1), None, -200, 6)]
    assert 'is not a number in "mm"' in table("depth\n6 cm\n", like=fitted).faults["depth"]
    assert '"many" is not a number' in table("area\nmany\n", like=fitted).faults["area"]


def test_the_next_files_own_cells_overrule_the_fitted_one(table):
    found = table("area,rooms,day\n1.500,2.5,12/31/2025\n", like=table(FITTED))
    assert found.frame.rows() == [(1.5, 2.5, date(2025, 12, 31))]


def test_the_fitted_files_spelling_applies_to_a_frames_text(table):
    frame = pl.DataFrame({"day": ["01/02/2025"], "depth": ["6 mm"], "co": [-200.0]})
    assert table(frame, like=table(FITTED)).frame.rows() == [(date(2025, 2, 1), 6, None)]


def test_a_fitted_flag_may_come_as_0_and_1(table):
    found = table("paid\n0\n1\n", like=table("paid\ntrue\nfalse\n"))
    assert found.frame["paid"].dtype == pl.Boolean and found.frame["paid"].to_list() == [
        False,
        True,
    ]


def test_one_column_one_row_or_no_names_is_enough_for_the_next_file(table):
    assert table("rooms\n12,5\n", like=table(FITTED)).frame.rows() == [(12.5,)]
    fitted = table("1.5,a,7\n2.5,b,8\n")
    assert table("3.5,1,\n", like=fitted).frame.rows() == [(3.5, "1", None)]
    given = table("a,b\n1,x\nlost,y\n", na="lost")
    assert table("a,b\nlost,NA\n", like=given).frame.rows() == [(None, "NA")]
