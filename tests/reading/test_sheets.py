import io
import zipfile
from datetime import date, datetime

import openpyxl
import pytest

from covey import InputError

ROWS = [["x", "y"], [0.5, 1], [1.5, 2], [2.5, 4]]


def workbook(*sheets, change=lambda book: None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for number, rows in enumerate(sheets, 1):
        sheet = book.create_sheet(f"S{number}")
        for row in rows:
            sheet.append(row)
    change(book)
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_numbers_keep_their_values_whatever_the_text_beside_them(table):
    rows = [
        ["Title"],
        [],
        ["x", "y", "z", "share", "section", "day"],
        [1 / 3, "2,5", 1.234, 0.12, 1.1, date(2024, 1, 2)],
        [1e-12, 1.234, 2.345, "15%", "1.10", "31/12/2024"],
        [3, "NA", 3.456, 0.2, "a", datetime(2024, 1, 3, 4)],
        [4, "1.000", 1.111, 0.3, "b", None],
    ]
    found = table(workbook([["Read me first"]], rows))
    assert found.frame[:, :3].rows()[:2] == [(1 / 3, 2.5, 1.234), (1e-12, 1.234, 2.345)]
    assert found.frame["y"][2:].to_list() == [None, 1000]
    assert found.frame["section"].to_list() == ["1.1", "1.10", "a", "b"]
    assert found.frame[1, "day"] == datetime(2024, 12, 31)
    assert 'sheet "S2", row 5, column "share": "15%" is not a number' in found.faults["share"]
    assert found.as_typed(["y"])[0].to_list() == ["2,5", "1.234", None, "1.000"]


def test_a_hidden_sheet_is_read_only_when_it_is_named(table):
    def hide(book):
        book["S1"].sheet_state, book.active = "hidden", 1

    contents = workbook([["rate", "band"], [1, 2], [3, 4]], ROWS, change=hide)
    assert (table(contents).frame.columns, table(contents).notes) == (["x", "y"], [])
    assert table(contents, sheet="s1").frame.columns == ["rate", "band"]
    with pytest.raises(InputError, match="`sheet` one of: S1, S2"):
        table(contents, sheet="Other")


def merging(*ranges):
    return lambda book: [book["S1"].merge_cells(cells) for cells in ranges]


def test_a_merged_cell_fills_all_that_it_covers(table):
    rows = [["Report"], ["Site", 2023, None, 2024], [None, "Q1", "Q2", "Q1", "Q2"]]
    rows += [[site, 1.5, 2.5, 3.5, i] for i, site in enumerate(["North", None, "South", None] * 2)]
    ranges = "A1:E1", "A2:A3", "B2:C2", "D2:E2", "A4:A5", "A6:A7", "A8:A9", "A10:A11"
    found = table(workbook(rows, change=merging(*ranges))).frame
    assert found.columns == ["Site", "2023 Q1", "2023 Q2", "2024 Q1", "2024 Q2"]
    assert found["Site"].to_list() == ["North", "North", "South", "South"] * 2
    found = table(workbook([["id", "Size"], ["a", 1, 2], ["b", 3, 5]], change=merging("B1:C1")))
    assert found.frame.columns == ["id", "Size", "Size_2"]
    rows = [["Site", "Size"], [None, "h", "w"], ["a", 1, 2], ["b", 3, 5]]
    assert table(workbook(rows, change=merging("A1:A2", "B1:C1"))).frame.columns == [
        "Site",
        "h",
        "w",
    ]


def test_codes_totals_and_notes_are_as_in_a_text_file(table):
    rows = [["id", "x"], ["a", 1.5], ["b", 2.5], ["c", 3], ["Total", 7], [], ["Source: a survey"]]
    assert table(workbook(rows)).frame["x"].to_list() == [1.5, 2.5, 3]
    assert table(workbook([*ROWS, [-999, 3]])).frame["x"].null_count() == 1


def test_a_far_cell_is_refused_unless_its_sheet_is_not_read(table):
    def far(sheet, value="x"):
        return lambda book: setattr(book[sheet]["XFD1048576"], "value", value)

    with pytest.raises(InputError, match="9 values, but they reach row 1,048,576 and column XFD"):
        table(workbook(ROWS, change=far("S1")))
    assert table(workbook(ROWS, [["note"]], change=far("S2"))).frame.shape == (3, 2)

    assert table(workbook([*ROWS, [], [], [None] * 9 + ["x"]])).frame.shape == (3, 2)

    def only_formatted(book):
        book["S1"]["XFD1048576"].number_format = "0.0"

    assert table(workbook(ROWS, change=only_formatted)).frame.shape == (3, 2)


def open_document(extra):
    cell = '<table:table-cell office:value-type="float" office:value="{}"/>'.format
    rows = "".join(
        f"<table:table-row>{cell(i + 0.5)}{cell(i % 2)}</table:table-row>" for i in range(3)
    )
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="S">{rows}{extra}</table:table>')
    return file.getvalue()


def test_open_document_and_its_far_cells(table):
    empty = '<table:table-cell table:number-columns-repeated="1000"/>'
    rest = f'<table:table-row table:number-rows-repeated="99999">{empty}</table:table-row>'
    assert table(open_document(rest)).frame.rows() == [(0.5, 0), (1.5, 1), (2.5, 0)]
    far = f'<table:table-row>{empty}<table:table-cell office:value-type="float" office:value="1"/>'
    with pytest.raises(InputError, match="reach row 100,003 and column ALM"):
        table(open_document(f"{rest}{far}</table:table-row>"))
