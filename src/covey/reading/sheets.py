"""Excel and OpenDocument workbooks. A sheet's cells go the way of a text table's."""

import io
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from covey.reading.options import ReadOptions
from covey.reading.source import Source, decoding
from covey.reading.table import Table
from covey.reading.text.layout import LOOKED_AT, Line, as_text, find_layout
from covey.reading.text.spelling import is_number
from covey.runtime.errors import InputError


def read_workbook(source: Source, options: ReadOptions) -> Table:
    """The sheet that was asked for, or else the first that holds rows of numbers."""
    with decoding(source.name, "a workbook", CalamineError):
        book = CalamineWorkbook.from_filelike(io.BytesIO(source.data))
        sheets = book.sheet_names
        if options.sheet is None:
            found = ((sheet, _lines(book, sheet)) for sheet in sheets)
            sheet, lines = next((p for p in found if _has_numbers(p[1])), None) or (
                sheets[0],
                _lines(book, sheets[0]),
            )
        else:
            sheet = _named(source.name, sheets, str(options.sheet))
            lines = _lines(book, sheet)
        others = [other for other in sheets if other != sheet and _sheet(book, other).height]
    name = f'{source.name}, sheet "{sheet}"' if others else source.name
    layout = find_layout(name, lines, options.header)
    rows = lines[layout.start :]
    numbers = [line.number for line in rows]
    table = layout.table(name, as_text(name, rows, layout, "row"), lambda i: f"row {numbers[i]}")
    if options.sheet is None and others:
        table.notes.append(f'Read the sheet "{sheet}". --sheet picks from: {", ".join(sheets)}.')
    return table


def _named(name: str, sheets: list[str], wanted: str) -> str:
    known = {str(position): sheet for position, sheet in enumerate(sheets, 1)}
    known |= {sheet.casefold(): sheet for sheet in sheets}
    if wanted.casefold() not in known:
        raise InputError(
            f'{name} has no sheet "{wanted}". Give --sheet one of: {", ".join(sheets)}.'
        )
    return known[wanted.casefold()]


def _sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _lines(book: CalamineWorkbook, name: str) -> list[Line]:
    sheet = _sheet(book, name)
    rows = ([_text(cell) for cell in row] for row in sheet.to_python())
    first = 1 + (sheet.start[0] if sheet.start else 0)
    return [
        Line(number, cells) for number, cells in enumerate(rows, first) if "".join(cells).strip()
    ]


def _has_numbers(lines: list[Line]) -> bool:
    counts = [any(map(is_number, line.cells)) for line in lines[:LOOKED_AT]]
    return sum(counts) >= max(2, len(counts) / 2)


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        # A fourth decimal keeps 1.234 from being taken for a thousand and more.
        return text + "0" if text[-4:-3] == "." and "e" not in text else text
    return str(cell)
