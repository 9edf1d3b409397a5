"""Text tables: separated by a character, or aligned with spaces.

Python's `csv` reads the cells. The rows of a large file go to Polars (`bulk`), and come back to
`csv` if the two might disagree.
"""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import chain, islice

import polars as pl

from covey.reading.guesses import Guesses
from covey.reading.options import ReadOptions
from covey.reading.source import Source
from covey.reading.table import Cells
from covey.reading.text.bulk import Bulk, read_bulk
from covey.reading.text.dialect import find_delimiter, regularised
from covey.reading.text.encoding import text_lines
from covey.reading.text.grid import Line
from covey.reading.text.layout import (
    Layout,
    as_text,
    closing_remarks,
    find_layout,
    head_of,
    remarks_note,
)
from covey.runtime import chunks, spill
from covey.runtime.arguments import argument
from covey.runtime.errors import InputError
from covey.runtime.spans import span_rows

# Smaller files are read by `csv` alone.
BULK_BYTES = 2**17
_TAIL_BYTES = 2**13
_USUAL_MARKS = {",": ".", ";": ","}

csv.field_size_limit(2**24)


def read_delimited(source: Source, options: ReadOptions, known: Guesses) -> Cells:
    """`source` is UTF-8."""
    delimiter = find_delimiter(source, options, known)
    source = regularised(source, delimiter)
    head = head_of(_lines(source, delimiter), options)
    layout = find_layout(source.name, head, options, known)
    if delimiter == "," and not options.delimiter and _may_be_one_column(head, layout):
        if (options.decimal or (known.delimiter != "," and known.decimal)) == ",":
            return read_delimited(source, replace(options, delimiter=";"), known)
        _refuse_lone_decimal_commas(source.name, head, layout, options)
    source = _without_remarks(source, delimiter, layout, head[layout.start].number)
    rows = [line for line in head[layout.start :] if line.cells not in layout.repeats]
    found = None
    if rows and len(source.data) > BULK_BYTES:
        found = read_bulk(source, delimiter, rows, layout, options.decimal)
    frame = found[0] if found else _by_lines(source, delimiter, layout)

    place = cache(partial(_place, source.reopener(), delimiter, layout))
    cells = layout.cells(source.name, frame, place)
    cells.usual_mark, cells.layout["delimiter"] = _USUAL_MARKS.get(delimiter), delimiter
    if found:
        cells.respelt = {column.name for column in frame if column.dtype.is_float()}
        cells.parsed_mark = found[1].mark
        cells.text = partial(_text_again, found[1], frame.columns)
    return cells


def _text_again(bulk: Bulk, names: list[str], wanted: list[str]) -> list[pl.Series]:
    positions = {name: i for i, name in enumerate(names)}
    return list(map(pl.Series.alias, bulk.text([positions[name] for name in wanted]), wanted))


def _lines(source: Source, delimiter: str) -> Iterator[Line]:
    reader = csv.reader(text_lines(source), delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield Line(number, cells)
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{source.name}, line {number}: a quotation mark is out of place or never closed"
            f" ({error}). The file may be cut off. Fix the line."
        ) from error


def _may_be_one_column(head: list[Line], layout: Layout) -> bool:
    """Whether the rows are all like 12,5 or 12, with at most one name above them."""
    rows = (",".join(line.cells) for line in head[layout.start :])
    narrow = not layout.headed or len(layout.heading[0]) == 1
    return narrow and all(re.fullmatch(r"-?[0-9.]+(,[0-9]+)?", row) for row in rows)


def _refuse_lone_decimal_commas(
    name: str, head: list[Line], layout: Layout, options: ReadOptions
) -> None:
    """One name above cells such as 12,5 is one column, or else a title above two."""
    if not layout.start or options.decimal or options.header is not None:
        return
    above, rows = head[layout.start - 1], head[layout.start :]
    pair = next((line for line in rows if len(line.cells) == 2), None)
    if pair and above.number + 1 == rows[0].number and not above.cells[0].startswith("#"):
        two = f", or {argument('header', 'no')} for two"
        two = two if all(len(line.cells) == 2 for line in rows) else ""
        raise InputError(
            f'{name}, line {pair.number}: "{",".join(pair.cells)}" could be one number or two. Say'
            f" {argument('decimal', ',')} for one{two}."
        )


def _without_remarks(source: Source, delimiter: str, layout: Layout, first: int) -> Source:
    """The text without any notes under the table, whose data starts on line `first`."""
    data = source.data
    tail = data[-_TAIL_BYTES:].splitlines(keepends=True)
    tail = tail[first - 1 :] if len(data) <= _TAIL_BYTES else tail[1:]
    lines: list[Line] = []
    for number, text in reversed(list(enumerate(tail))[-40:]):
        if text.count(b'"') % 2:
            break  # It is part of a cell that spans lines.
        cells = next(csv.reader([text.decode(errors="replace")], delimiter=delimiter))
        if "".join(cells).strip():
            lines.insert(0, Line(number, cells))
    if not (count := closing_remarks(lines, layout)):
        return source
    layout.notes.append(remarks_note(lines[-count]))
    end = len(data) - sum(map(len, tail[lines[-count].number :]))
    pieces = (data[start : min(end, start + 2**22)] for start in range(0, end, 2**22))
    return Source(source.name, spill.spooled(pieces))


def _rows(source: Source, delimiter: str, layout: Layout) -> Iterator[Line]:
    repeats = layout.repeats
    lines = islice(_lines(source, delimiter), layout.start, None)
    return (line for line in lines if line.cells not in repeats)


def _by_lines(source: Source, delimiter: str, layout: Layout) -> pl.DataFrame:
    rows, size = _rows(source, delimiter, layout), span_rows(128 * (len(layout.names) + 2))
    batches = chain([list(islice(rows, size))], iter(lambda: list(islice(rows, size)), []))
    return chunks.stacked(as_text(source.name, batch, layout) for batch in batches)


def _place(reopen: Callable[[], Source], delimiter: str, layout: Layout, row: int) -> str:
    try:
        return f"line {next(islice(_rows(reopen(), delimiter, layout), row, None)).number}"
    except InputError:  # The file has changed or gone since it was read.
        return f"row {row}"
