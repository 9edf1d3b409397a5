"""Excel and OpenDocument workbooks. A sheet is laid out like text, but its cells have types."""

import datetime
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import polars as pl
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from covey.reading.extents import Extents
from covey.reading.guesses import Guesses
from covey.reading.options import ReadOptions
from covey.reading.source import Source, decoding
from covey.reading.table import Cells
from covey.reading.text.grid import Line
from covey.reading.text.layout import LOOKED_AT, closing_remarks, find_layout, head_of, remarks_note
from covey.reading.text.spelling import is_number
from covey.runtime.arguments import argument
from covey.runtime.errors import InputError

Row = tuple[int, list[Any]]


def read_workbook(source: Source, options: ReadOptions, known: Guesses) -> Cells:
    """The sheet that was asked for, or else the first visible one that holds rows of numbers."""
    extents = Extents(source)
    with decoding(source.name, "a workbook", CalamineError):
        book = CalamineWorkbook.from_filelike(source.stream())
        sheets = [one for one in book.sheets_metadata if one.typ == SheetTypeEnum.WorkSheet]
        shown = [one.name for one in sheets if one.visible == SheetVisibleEnum.Visible]
        shown = [sheet for sheet in shown if extents.has_cells(sheet)] or book.sheet_names[:1]
        wanted = shown if options.sheet is None else [_named(source.name, book, options.sheet)]
        found: list[tuple[str, list[Row]]] = []
        for sheet in wanted:
            extents.refuse_sparse(sheet)
            found.append((sheet, _rows(book, sheet, extents.has_merges)))
            if _has_numbers(found[-1][1]):
                del found[:-1]
                break
    sheet, rows = max(found, key=lambda one: len(one[1]), default=("", []))
    several = bool(set(shown) - {sheet})
    cells = _cells(
        f'{source.name}, sheet "{sheet}"' if several else source.name, rows, options, known
    )
    if options.sheet is None and several:
        cells.table.notes.append(
            f'Read the sheet "{sheet}". {argument("sheet")} picks from: {", ".join(shown)}.'
        )
    return cells


def _named(name: str, book: CalamineWorkbook, wanted: str | int) -> str:
    sheets = book.sheet_names
    known = {str(position): sheet for position, sheet in enumerate(sheets, 1)}
    known |= {sheet.casefold(): sheet for sheet in sheets}
    if str(wanted).casefold() not in known:
        raise InputError(
            f'{name} has no sheet "{wanted}". Give {argument("sheet")} one of: {", ".join(sheets)}.'
        )
    return known[str(wanted).casefold()]


def _rows(book: CalamineWorkbook, name: str, has_merges: bool) -> list[Row]:
    """Those that are not empty. A merged cell's value is in each of the cells that it covers."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
    grid, (top, left) = sheet.to_python(), sheet.start or (0, 0)
    filled = [any(cell != "" and not str(cell).isspace() for cell in row) for row in grid]
    for (row, column), (last_row, last_column) in sheet.merged_cell_ranges if has_merges else []:
        row, column = row - top, column - left
        if 0 <= row < len(grid) and 0 <= column < len(grid[row]):
            if not column and not any(cell != "" for cell in grid[row][1:]):
                continue  # A title stays one cell.
            for cells in grid[row : last_row - top + 1]:
                covered = range(column, min(last_column - left + 1, len(cells)))
                cells[column : covered.stop] = [grid[row][column]] * len(covered)
    return [(top + i + 1, row) for i, row in enumerate(grid) if filled[i]]


def _has_numbers(rows: list[Row]) -> bool:
    counts = [any(is_number(_text(cell)) for cell in row) for _, row in rows[:LOOKED_AT]]
    return sum(counts) >= max(2, len(counts) / 2) or (len(counts) == 2 and counts[1])


def _cells(name: str, rows: list[Row], options: ReadOptions, known: Guesses) -> Cells:
    layout = find_layout(name, head_of(map(_line, rows), options), options, known)
    heading = [row for _, row in rows[layout.start - len(layout.repeats) : layout.start]]
    rows = [(number, row) for number, row in rows[layout.start :] if row not in heading]
    if count := closing_remarks(list(map(_line, rows[-40:])), layout):
        layout.notes.append(remarks_note(_line(rows[-count])))
        rows = rows[:-count]
    columns = list(zip(*(row for _, row in rows), strict=True))
    typed = [_typed(column) for column in columns]
    frame = pl.DataFrame(
        (_as_text(column, _unambiguous) if own is None else own).alias(str(i))
        for i, (column, own) in enumerate(zip(columns, typed, strict=True))
    )
    numbers = [number for number, _ in rows]
    cells = layout.cells(name, frame, lambda row: f"row {numbers[row]}")
    mixed = {
        name: _as_text(column, _text).alias(name)
        for name, column, own in zip(frame.columns, columns, typed, strict=True)
        if own is None and float in map(type, column)
    }
    cells.respelt, cells.text = set(mixed), lambda names: [mixed[name] for name in names]
    return cells


def _line(row: Row) -> Line:
    return Line(row[0], list(map(_text, row[1])))


def _typed(cells: Sequence[Any]) -> pl.Series | None:
    """The column, if all its cells have one type other than text."""
    values = [None if cell == "" else cell for cell in cells]
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {int, float}:
        numbers = pl.Series(values, dtype=pl.Float64, strict=False)
        whole = ((numbers == numbers.floor()) & (numbers.abs() < 2.0**53)).all()
        return numbers.cast(pl.Int64) if whole else numbers
    if kinds in ({bool}, {datetime.date}):
        return pl.Series(values)
    if kinds <= {datetime.date, datetime.datetime}:
        midnight = datetime.time()
        times = [
            datetime.datetime.combine(v, midnight) if type(v) is datetime.date else v
            for v in values
        ]
        return pl.Series(times, dtype=pl.Datetime("us"))
    if kinds == {datetime.timedelta}:
        return pl.Series(values).dt.total_seconds(fractional=True)
    return None


def _as_text(cells: Sequence[Any], spell: Any) -> pl.Series:
    return pl.Series([spell(cell) or None for cell in cells], dtype=pl.String)


def _text(cell: Any) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _unambiguous(cell: Any) -> str:
    """1.234 as 1234e-3, which is the same number whatever decimal mark the text around it has."""
    text = _text(cell)
    if not isinstance(cell, float) or "." not in text:
        return text
    sign, digits, exponent = Decimal(text).as_tuple()
    return f"{'-' if sign else ''}{''.join(map(str, digits))}e{exponent}"
