"""The rows of a large text table, read by Polars.

Python's `csv` is the judge of what a file says. Polars is trusted only where the two must agree:
each quotation mark opens or closes a cell, each line ends in a line feed, and no row is short.
It parses the numbers too, where the first rows leave no doubt how they are spelt.
"""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from covey.reading.source import Buffer, Source
from covey.reading.table import WIDE
from covey.reading.text import scanning
from covey.reading.text.grid import Line
from covey.reading.text.layout import Layout
from covey.reading.text.numbers import NO_LIST
from covey.reading.text.scanning import FEED, RETURN
from covey.reading.text.spelling import NUMBER, other_mark
from covey.runtime import chunks, memory

_CELLS_LOOKED_AT = 8000
_CODE_LIKE = r"(?:^|[\x00-,])(?:0[0-9]|\+)"
_WHOLE = re.compile(r"(?:(?:0|-?[1-9][0-9]{0,8})?\n)*+").fullmatch
_FLOATS = {
    mark: re.compile(rf"(?:(?:-?[0-9]*+(?:[{mark}][0-9]++)?(?:[eE][-+]?[0-9]++)?)?\n)*+").fullmatch
    for mark in NUMBER
}


class _Balked(Exception):
    """Polars cannot be trusted with this file."""


@dataclass(frozen=True)
class Bulk:
    """How a file's rows are parsed. They start after `skipped` lines.

    `mark` is the decimal mark of the `types` that are floats. `dropped` lists the rows that turned
    out to be no data.
    """

    reopen: Callable[[], Source]
    delimiter: str
    skipped: int
    types: list[pl.DataType]
    mark: str = "."
    dropped: list[np.ndarray] = field(default_factory=list)

    def pieces(self, source: Source, wanted: list[int] | None = None) -> Iterator[pl.DataFrame]:
        for text, skipped in _stretches(source, self.skipped):
            yield pl.read_csv(
                text,
                has_header=False,
                glob=False,
                skip_lines=skipped,
                raise_if_empty=False,
                separator=self.delimiter,
                decimal_comma=self.mark == ",",
                schema={str(i): kind for i, kind in enumerate(self.types)},
                columns=wanted,
            )

    def text(self, positions: list[int]) -> list[pl.Series]:
        """These columns again, as text."""
        as_text = replace(self, types=[pl.String()] * len(self.types))
        dropped = np.concatenate([np.zeros(0, int), *self.dropped])

        def kept() -> Iterator[pl.DataFrame]:
            start = 0
            for frame in as_text.pieces(self.reopen(), sorted(positions)):
                rows = np.arange(start, start := start + len(frame))
                yield frame.filter(~np.isin(rows, dropped)) if len(dropped) else frame

        frame = chunks.stacked(kept())
        return [frame[str(position)] for position in positions]


def read_bulk(
    source: Source, delimiter: str, rows: list[Line], layout: Layout, decimal: str | None
) -> tuple[pl.DataFrame, Bulk] | None:
    """Read with the types that the first `rows` suggest, or else as text. None if Polars cannot."""
    data, skipped = source.data, rows[0].number - 1
    if any(len(line.cells) != len(layout.names) for line in rows) or scanning.has_lone_return(data):
        return None
    start = scanning.text_start(data, skipped)
    if (quoted_spaces := scanning.check_quotes(data, start, delimiter)) is None:
        return None
    spaced = delimiter != " " and data.find(b" ", start) >= 0

    def tidied(bulk: Bulk) -> Iterator[pl.DataFrame]:
        count = 0
        for frame in bulk.pieces(source):
            frame = _unpadded(frame, quoted_spaces) if spaced else frame
            if (spare := _spare_rows(frame, layout)) is not None:
                bulk.dropped.append(spare.arg_true().to_numpy().astype(int) + count)
            count += len(frame)
            yield frame if spare is None else frame.filter(~spare)

    for types, mark in _likely_types(rows, delimiter, decimal):
        bulk = Bulk(source.reopener(), delimiter, skipped, types, mark)
        try:
            frame = chunks.stacked(tidied(bulk))
        except (pl.exceptions.PolarsError, OSError):
            continue
        except _Balked:
            return None
        if frame[:, -1].null_count() and _has_short_row(frame, data, start, bulk):
            return None
        if not (_hides_codes(frame, data, start, bulk) or _hides_points(frame, data, start, bulk)):
            return frame, bulk
    return None


def _unpadded(frame: pl.DataFrame, quoted_spaces: bool) -> pl.DataFrame:
    """`csv` takes off the spaces before a cell, unless they are inside its quotation marks."""
    padded = [c for c in frame.select(pl.col(pl.String)) if c.str.starts_with(" ").any()]
    if quoted_spaces and padded:
        raise _Balked
    return frame.with_columns(c.str.strip_chars_start(" ").replace("", None) for c in padded)


def _spare_rows(frame: pl.DataFrame, layout: Layout) -> pl.Series | None:
    """Which rows are empty, or repeat the heading. None if there are none."""
    tests, first = [], frame[:, 0]
    typed = [name for name, kind in frame.schema.items() if kind != pl.String]
    if all(frame[name].null_count() for name in typed) and (
        first.null_count() or (first < "!").any()
    ):
        texts = pl.col(pl.String).str.strip_chars().fill_null("") == ""
        tests.append(pl.all_horizontal(texts, pl.exclude(pl.String).is_null()))
    for cells in [] if typed else layout.repeats:
        if len(cells) == frame.width and first.eq_missing(cells[0] or None).any():
            same = (pl.nth(i).eq_missing(pl.lit(c or None, pl.String)) for i, c in enumerate(cells))
            tests.append(pl.all_horizontal(same))
    spare = frame.select(pl.any_horizontal(tests)).to_series() if tests else None
    return spare if spare is not None and spare.any() else None


def _has_short_row(frame: pl.DataFrame, data: Buffer, start: int, bulk: Bulk) -> bool:
    """Polars pads a short row with nulls. It refuses a long one, so counting separators tells."""
    mark, lines = ord(bulk.delimiter), frame.height + sum(map(len, bulk.dropped))
    lacking = lines * (frame.width - 1) - scanning.count_unquoted(
        data, start, lambda a, *_: a == mark
    )

    def precedes_empty_line(a: np.ndarray, b: np.ndarray, _: np.ndarray) -> np.ndarray:
        return (a == FEED) & ((b == FEED) | (b == RETURN))

    empty = lacking and scanning.count_unquoted(data, start, precedes_empty_line)
    return lacking != empty * (frame.width - 1)


def _hides_codes(frame: pl.DataFrame, data: Buffer, start: int, bulk: Bulk) -> bool:
    """Whether a cell such as 007 or +47 was parsed as a whole number, and lost its spelling."""
    if not any(kind.is_integer() for kind in bulk.types):
        return False
    mark, signed = ord(bulk.delimiter), data.find(b"+", start) >= 0

    def precedes_code(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
        odd = b == ord("0")
        odd &= c >= ord("0") if mark < ord("0") else c - np.uint8(ord("0")) < 10
        if signed:
            odd |= b == ord("+")
        odd &= a <= ord(",") if mark <= ord(",") else (a == mark) | (a <= ord(","))
        return odd

    first = re.match(rb"0[0-9]|\+", data[start : start + 2]) is not None
    found = first + scanning.count(data, start, precedes_code)
    return found > 0 and found > _in_text(frame, _CODE_LIKE)


def _hides_points(frame: pl.DataFrame, data: Buffer, start: int, bulk: Bulk) -> bool:
    """Polars takes a point for a decimal mark, even when it is told to take a comma."""
    if bulk.mark != "," or data.find(b".", start) < 0:
        return False
    return scanning.count(data, start, lambda a, *_: a == ord(".")) > _in_text(frame, r"\.")


def _in_text(frame: pl.DataFrame, pattern: str) -> int:
    columns = frame.select(pl.col(pl.String))
    return sum(int(p.str.count_matches(pattern).sum()) for c in columns for p in chunks.slices(c))


def _stretches(source: Source, skipped: int) -> Iterator[tuple[Path | bytes, int]]:
    """The text in pieces of whole rows, each with the lines to skip. A cell grows tenfold."""
    data = source.data
    if memory.fits(10 * len(data)):
        yield source.for_polars, skipped
        return
    start, size = scanning.text_start(data, skipped), max(1, memory.piece_bytes() // 4)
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


def _likely_types(
    rows: list[Line], delimiter: str, decimal: str | None
) -> list[tuple[list[pl.DataType], str]]:
    """The types to try in turn, with the decimal mark of the floats among them.

    Parsed whole numbers must be checked for a 007, which is slow beside text that looks like one.
    There they stay text, unless there are many columns of them.
    """
    rows = rows[: max(20, _CELLS_LOOKED_AT // len(rows[0].cells))]
    columns = [set(cells) for cells in zip(*(line.cells for line in rows), strict=True)]
    joined = ["\n".join(cells) + "\n" for cells in columns]
    whole = {i for i, text in enumerate(joined) if _WHOLE(text)}
    wide = len(whole) > WIDE
    if not wide:
        clean = not any(re.search(_CODE_LIKE, text) for text in joined)
        whole = {i for i in whole if clean and joined[i].strip()}

    def floats(mark: str) -> set[int]:
        other = re.compile(NUMBER[other_mark(mark)]).match
        fit = (i for i, text in enumerate(joined) if mark in text and _FLOATS[mark](text))
        proven = (i for i in fit if any(mark in cell and not other(cell) for cell in columns[i]))
        return {i for i in proven if mark == "." or re.search(NO_LIST, joined[i])}

    marks = [mark for mark in NUMBER if mark != delimiter and decimal in (None, mark)]
    mark, fractions = max(
        ((m, floats(m)) for m in marks), key=lambda p: len(p[1]), default=(".", set())
    )

    def types(integers: set[int], small: bool = False) -> tuple[list[pl.DataType], str]:
        found: list[pl.DataType] = [pl.String()] * len(columns)
        for i in fractions:
            found[i] = pl.Float64()
        for i in integers:
            fits = small and all(0 <= int(cell or 0) < 256 for cell in columns[i])
            found[i] = pl.UInt8() if fits else pl.Int64()
        return found, mark

    tried = [types(whole, wide), types(whole), types(set())]
    tried.append(([pl.String()] * len(columns), "."))
    return [one for i, one in enumerate(tried) if one not in tried[:i]]
