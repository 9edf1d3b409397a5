"""Text tables: separated by a character, or aligned with spaces.

CleverCSV finds the separator, and Python's `csv` is the judge of what a file says. The bulk of a
large file goes to Polars, and comes back to `csv` if Polars balks or may have padded a row.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from covey.reading.options import ReadOptions
from covey.reading.source import Source
from covey.reading.table import Table
from covey.reading.text.layout import LOOKED_AT, Layout, Line, as_text, find_layout
from covey.reading.text.spelling import NUMBER, is_missing, is_number
from covey.runtime import chunks, memory, spill
from covey.runtime.errors import InputError

# Smaller files are read by `csv` alone.
BULK_BYTES = 2**17
# With more columns of whole numbers than this, they are pixels or counts, and not codes like 007.
WIDE = 64
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " ", "comma": ",", "semicolon": ";"}

csv.field_size_limit(2**24)


def read_delimited(source: Source, options: ReadOptions) -> Table:
    source = _as_utf8(source, options.encoding)
    delimiter = _given_delimiter(options.delimiter) or _sniff(source)
    if delimiter == " ":
        source = _single_spaced(source)
    head = list(islice(_lines(source, delimiter), LOOKED_AT))
    layout = find_layout(source.name, head, options.header)
    if delimiter == "," and not (options.delimiter or layout.headed):
        if options.decimal == "," and len(layout.names) == 2:
            return read_delimited(source, replace(options, delimiter=";"))
        _refuse_lone_decimal_commas(source.name, head, layout, options)
    table = None
    if len(source.data) > BULK_BYTES:
        table = _bulk(source, delimiter, head, layout, options.decimal)
    table = table or _by_lines(source, delimiter, layout)
    table.likely_decimal = None if delimiter == ";" else "."
    return table


def _text(source: Source, encoding: str = "utf-8-sig") -> Iterator[str]:
    try:
        with io.TextIOWrapper(source.stream(), encoding, newline="") as lines:  # type: ignore[type-var]
            yield from lines
    except UnicodeError as error:
        raise InputError(
            f"{source.name} is not {encoding.upper().removesuffix('-SIG')} text. Name its encoding "
            "with --encoding (Windows saves cp1252 or utf-16), or check that it is a table."
        ) from error
    except LookupError as error:
        raise InputError(f'--encoding "{encoding}" is not known. Try cp1252 or utf-16.') from error


def _as_utf8(source: Source, encoding: str | None) -> Source:
    if encoding:
        return _rewritten(source, _text(source, encoding))
    return source


def _given_delimiter(given: str | None) -> str | None:
    delimiter = _NAMED.get(given or "", given)
    if delimiter is not None and (len(delimiter.encode()) != 1 or delimiter in '"\r\n'):
        raise InputError(f'--delimiter is "{given}". Give one plain character, "tab" or "space".')
    return delimiter


def _sniff(source: Source) -> str:
    import clevercsv

    lines = [line.rstrip("\r\n") for line in islice(_text(source), 40) if line.strip()]
    if lines and (told := re.fullmatch(r'"?sep=([,;|\t])"?', lines[0])):
        return told[1]
    # The later lines are past any title, and a few thousand characters tell enough.
    width = max(map(len, lines), default=1)
    sample = [line[:4000] for line in lines[-max(3, min(20, 4000 // width)) :]]
    try:
        dialect = clevercsv.Detector().detect("\n".join(sample), delimiters=[",", ";", "\t", "|"])
    except clevercsv.Error:
        dialect = None
    delimiter: str = (dialect and dialect.delimiter) or ("," if "," in "".join(lines[:1]) else ";")
    body = sample[len(sample) // 2 :]
    by_mark = _number_share([next(csv.reader([line], delimiter=delimiter)) for line in body])
    aligned = [_words(line) for line in body]
    by_space = _number_share(aligned) if all(len(row) > 1 for row in aligned) else 0
    return " " if by_space > by_mark and (by_mark == 0 or by_space == 1) else delimiter


def _number_share(rows: list[list[str]]) -> float:
    cells = [cell.strip('" ') for row in rows for cell in row[:20] if not is_missing(cell)]
    plain = [is_number(cell) and " " not in cell and cell[-1] != "," for cell in cells]
    return sum(plain) / max(1, len(cells))


def _words(line: str) -> list[str]:
    return re.findall(r'(?:"[^"]*")+|\S+', line) if '"' in line else line.split()


def _single_spaced(source: Source) -> Source:
    return _rewritten(source, (" ".join(_words(line)) + "\n" for line in _text(source)))


def _rewritten(source: Source, lines: Iterator[str]) -> Source:
    batches = iter(lambda: "".join(islice(lines, 1024)).encode(errors="replace"), b"")
    return Source(source.name, spill.spooled(batches))


def _lines(source: Source, delimiter: str) -> Iterator[Line]:
    reader = csv.reader(_text(source), delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield Line(number, cells)
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{source.name}, line {number}: a quotation mark is out of place or never closed"
            f" ({error}). The file may be cut off. Fix the line, or name the separator with"
            " --delimiter."
        ) from error


def _refuse_lone_decimal_commas(
    name: str, head: list[Line], layout: Layout, options: ReadOptions
) -> None:
    """One name above cells such as 12,5 is one column, or else a title above two."""
    if not layout.start or options.decimal or options.header is not None:
        return
    above, rows = head[layout.start - 1], head[layout.start :]
    pairs = all(re.fullmatch(r"-?[0-9]+(,[0-9]+)?", ",".join(line.cells)) for line in rows)
    if pairs and above.number + 1 == rows[0].number and len(layout.names) == 2:
        raise InputError(
            f'{name}, line {rows[0].number}: "{",".join(rows[0].cells)}" could be one number or '
            "two. Say --decimal , for one, or --header no for two."
        )


def _by_lines(source: Source, delimiter: str, layout: Layout) -> Table:
    lines = islice(_lines(source, delimiter), layout.start, None)
    size = max(1, memory.piece_bytes() // (128 * (len(layout.names) + 2)))
    batches = iter(lambda: list(islice(lines, size)), [])
    frame = chunks.stacked(as_text(source.name, rows, layout) for rows in batches)
    return layout.table(source.name, frame, partial(_place, source, delimiter, layout))


def _place(source: Source, delimiter: str, layout: Layout, row: int) -> str:
    return f"line {next(islice(_lines(source, delimiter), layout.start + row, None)).number}"


class _Balked(Exception):
    """Polars cannot be trusted with this file."""


def _bulk(
    source: Source, delimiter: str, head: list[Line], layout: Layout, decimal: str | None
) -> Table | None:
    """Read with Polars, first with the types that the head suggests and then as text."""
    rows, width = head[layout.start :], len(layout.names)
    lone_return = source.data.find(b"\r") >= 0 and re.search(rb"\r[^\n]", source.data)
    if lone_return or any(len(line.cells) != width for line in rows):
        return None

    def parse(types: Sequence[pl.DataType]) -> Iterator[pl.DataFrame]:
        settings: Any = {"separator": delimiter, "schema": {str(i): t for i, t in enumerate(types)}}
        for number, (text, skipped) in enumerate(_stretches(source, rows[0].number - 1)):
            frame = pl.read_csv(
                text,
                has_header=False,
                glob=False,
                skip_lines=skipped,
                raise_if_empty=False,
                **settings,
            )
            if not number and not _agrees(frame, rows):
                raise _Balked
            if frame[:, -1].null_count():
                frame = _without_empty_rows(frame)
                if _has_short_row(text, delimiter, skipped, width):
                    raise _Balked
            yield frame

    for types in _likely_types(rows, decimal), [pl.String()] * width:
        try:
            frame = chunks.stacked(parse(types))
        except pl.exceptions.PolarsError:
            continue
        except _Balked:
            break
        return layout.table(source.name, frame, partial(_place, source, delimiter, layout))
    return None


def _stretches(source: Source, skipped: int) -> Iterator[tuple[Path | bytes, int]]:
    """The text in pieces of whole rows, each with the lines to skip. A cell grows tenfold."""
    data, start = source.data, 0
    if memory.fits(10 * len(data)):
        yield source.for_polars, skipped
        return
    for _ in range(skipped):
        start = data.find(b"\n", start) + 1
    size = max(1, memory.piece_bytes() // 4)
    while start < len(data):
        end = data.find(b"\n", start + size) + 1 or len(data)
        quotes = data[start:end].count(b'"') if data.find(b'"', start, end) >= 0 else 0
        while quotes % 2 and end < len(data):  # The line ended inside a cell.
            if end - start > size + csv.field_size_limit():
                raise _Balked
            line = data[end : (end := data.find(b"\n", end) + 1 or len(data))]
            quotes += line.count(b'"')
        yield data[start:end], 0
        start = end


def _likely_types(rows: list[Line], decimal: str | None) -> list[pl.DataType]:
    """Numbers where the head leaves no doubt. Whole numbers stay text, to show any 007."""
    columns = [set(cells) - {""} for cells in zip(*(line.cells for line in rows), strict=True)]
    whole = [all(re.fullmatch("0|-?[1-9][0-9]{0,8}", cell) for cell in cells) for cells in columns]
    if sum(whole) > WIDE and all(whole[i] or not is_number(min(c)) for i, c in enumerate(columns)):
        small = all(
            0 <= int(c) < 256 for w, cells in zip(whole, columns, strict=True) if w for c in cells
        )
        return [(pl.UInt8() if small else pl.Int64()) if w else pl.String() for w in whole]

    def is_float(cells: set[str]) -> bool:
        plain = all(re.fullmatch(r"-?[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?", cell) for cell in cells)
        return plain and any("." in cell and not re.match(NUMBER[","], cell) for cell in cells)

    return [pl.Float64() if decimal != "," and is_float(c) else pl.String() for c in columns]


def _agrees(frame: pl.DataFrame, rows: list[Line]) -> bool:
    """Whether Polars read the head's text as `csv` did. It keeps spaces before a cell."""
    texts = {i for i, kind in enumerate(frame.dtypes) if kind == pl.String}
    filled = (
        row
        for row in frame.head(2 * len(rows)).iter_rows()
        if any(str(c or "").strip() or c == 0 for c in row)
    )
    return all(
        (row[i] or "").lstrip(" ") == line.cells[i]
        for row, line in zip(filled, rows, strict=False)
        for i in texts
    )


def _without_empty_rows(frame: pl.DataFrame) -> pl.DataFrame:
    texts = pl.col(pl.String).str.strip_chars().fill_null("") == ""
    return frame.filter(~pl.all_horizontal(texts, pl.exclude(pl.String).is_null()))


def _has_short_row(text: Path | bytes, delimiter: str, skipped: int, width: int) -> bool:
    """Polars pads a short row with nulls. A row that spans lines also counts as short."""
    lines = pl.scan_lines(text, name="line", glob=False).slice(skipped)
    bare = pl.col("line").str.replace_all('"[^"]*"', "x")
    short = bare.str.count_matches(delimiter, literal=True) < width - 1
    return bool(lines.select((short & (bare.str.strip_chars() != "")).any()).collect().item())
