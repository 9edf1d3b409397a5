"""The rows of a large text table, read by Polars.

Python's `csv` is the judge of what a file says. Polars is trusted only where the two must agree:
each quotation mark opens or closes a cell, each line ends in a line feed, and no row is short.
"""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from covey.reading.source import Buffer, Source
from covey.reading.text.cells import WIDE
from covey.reading.text.grid import Line
from covey.reading.text.layout import Layout
from covey.reading.text.spelling import NUMBER
from covey.runtime import chunks, memory
from covey.runtime.spans import spans
from covey.runtime.threads import map_items

_QUOTE, _FEED, _RETURN, _SPACE = b'"\n\r '
_SCANNED_BYTES = 2**18
_WHOLE = re.compile(r"(?:(?:0|-?[1-9][0-9]{0,8})?\n)*").fullmatch
_FLOATS = re.compile(r"(?:(?:-?(?:[0-9]*+\.)?[0-9]++(?:[eE][-+]?[0-9]+)?)?\n)*+").fullmatch


class _Balked(Exception):
    """Polars cannot be trusted with this file."""


@dataclass(frozen=True)
class Bulk:
    """A file's rows, which start after `skipped` lines. `dropped` lists those that are no data."""

    reopen: Callable[[], Source]
    delimiter: str
    skipped: int
    width: int
    dropped: list[np.ndarray]

    def pieces(
        self, source: Source, types: Sequence[pl.DataType], wanted: list[int] | None = None
    ) -> Iterator[tuple[pl.DataFrame, Path | bytes, int]]:
        """Each piece of the table, with its text and the lines that were skipped in that."""
        schema = {str(i): kind for i, kind in enumerate(types)}
        for text, skipped in _stretches(source, self.skipped):
            frame = pl.read_csv(
                text,
                has_header=False,
                glob=False,
                skip_lines=skipped,
                raise_if_empty=False,
                separator=self.delimiter,
                schema=schema,
                columns=wanted,
            )
            yield frame, text, skipped

    def text(self, positions: list[int]) -> list[pl.Series]:
        """These columns again, as text."""
        dropped, start = np.concatenate([np.zeros(0, int), *self.dropped]), 0

        def kept() -> Iterator[pl.DataFrame]:
            nonlocal start
            for frame, *_ in self.pieces(
                self.reopen(), [pl.String()] * self.width, sorted(positions)
            ):
                rows = np.arange(start, start := start + len(frame))
                yield frame.filter(~np.isin(rows, dropped)) if len(dropped) else frame

        frame = chunks.stacked(kept())
        return [frame[str(position)] for position in positions]


def read_bulk(
    source: Source, delimiter: str, rows: list[Line], layout: Layout, decimal: str | None
) -> tuple[pl.DataFrame, Bulk] | None:
    """Read with the types that the first `rows` suggest, or else as text. None if Polars cannot."""
    data, width, skipped = source.data, len(layout.names), rows[0].number - 1
    start = _after_lines(data, skipped) or (3 if data[:3] == b"\xef\xbb\xbf" else 0)
    if any(len(line.cells) != width for line in rows) or _has_lone_return(data):
        return None
    quotes = check_quotes(data, start, delimiter)
    if quotes is None:
        return None
    spaced = delimiter != " " and data.find(b" ", start) >= 0

    def checked(bulk: Bulk, types: list[pl.DataType]) -> Iterator[pl.DataFrame]:
        count = 0
        for frame, text, skipped in bulk.pieces(source, types):
            if frame[:, -1].null_count() and _has_short_row(frame, text, delimiter, skipped):
                raise _Balked
            frame = _unpadded(frame, quotes) if spaced else frame
            if (spare := _spare_rows(frame, layout)) is not None:
                bulk.dropped.append(spare.arg_true().to_numpy().astype(int) + count)
            count += len(frame)
            yield frame if spare is None else frame.filter(~spare)

    for types in _likely_types(rows, decimal):
        bulk = Bulk(source.reopener(), delimiter, skipped, width, [])
        try:
            frame = chunks.stacked(checked(bulk, types))
        except (pl.exceptions.PolarsError, OSError):
            continue
        except _Balked:
            return None
        if not (
            any(kind.is_integer() for kind in types) and _hides_codes(frame, data, start, bulk)
        ):
            return frame, bulk
    return None


def _after_lines(data: Buffer, count: int) -> int:
    start = 0
    for _ in range(count):
        start = data.find(b"\n", start) + 1
    return start


def _places(data: Buffer, start: int, byte: int) -> Iterator[np.ndarray]:
    """Where this byte is, from `start` on."""
    codes = np.frombuffer(data, np.uint8)
    if (first := data.find(bytes([byte]), start)) >= 0:
        for low in range(first, len(codes), _SCANNED_BYTES):
            yield np.flatnonzero(codes[low : low + _SCANNED_BYTES] == byte) + low


def _has_lone_return(data: Buffer) -> bool:
    codes = np.frombuffer(data, np.uint8)
    return any(
        (codes.take(places + 1, mode="clip") != _FEED).any() for places in _places(data, 0, _RETURN)
    )


def check_quotes(data: Buffer, start: int, delimiter: str) -> bool | None:
    """Whether a quoted cell starts with a space. None if a quotation mark is out of place."""
    codes, edges = np.frombuffer(data, np.uint8), np.zeros(256, bool)
    edges[[ord(delimiter), _QUOTE, _FEED, _RETURN]] = True
    seen, spaced = 0, False
    for places in _places(data, start, _QUOTE):
        opening, closing = places[seen % 2 :: 2], places[1 - seen % 2 :: 2]
        before, after = codes[opening - 1], codes.take(closing + 1, mode="clip")
        if not ((edges[before] | (opening == start)).all() and edges[after].all()):
            return None
        first = codes.take(opening + 1, mode="clip")
        spaced = spaced or bool(((first == _SPACE) & (before != _QUOTE)).any())
        seen += len(places)
    return None if seen % 2 else spaced


def _unpadded(frame: pl.DataFrame, quoted_spaces: bool) -> pl.DataFrame:
    """`csv` takes off the spaces before a cell, unless they are inside its quotation marks."""
    padded = [c for c in frame if c.dtype == pl.String and c.str.starts_with(" ").any()]
    if quoted_spaces and padded:
        raise _Balked
    return frame.with_columns(c.str.strip_chars_start(" ").replace("", None) for c in padded)


def _spare_rows(frame: pl.DataFrame, layout: Layout) -> pl.Series | None:
    """Which rows are empty, or repeat the heading. None if there are none."""
    tests = []
    typed = [column for column in frame if column.dtype != pl.String]
    if all(column.null_count() for column in typed):
        blank = [pl.col(c.name).is_null() for c in typed]
        blank += [pl.col(pl.String).str.strip_chars().fill_null("") == ""]
        first = frame[:, 0]
        if typed or first.null_count() or (first < "!").any():
            tests.append(pl.all_horizontal(blank))
    for cells in layout.repeats if not typed else []:
        if len(cells) == frame.width and frame[:, 0].eq_missing(cells[0] or None).any():
            same = (pl.nth(i).eq_missing(pl.lit(c or None, pl.String)) for i, c in enumerate(cells))
            tests.append(pl.all_horizontal(same))
    spare = frame.select(pl.any_horizontal(tests)).to_series() if tests else None
    return spare if spare is not None and spare.any() else None


def _has_short_row(frame: pl.DataFrame, text: Path | bytes, delimiter: str, skipped: int) -> bool:
    """Polars pads a short row with nulls. It refuses a long one, so counting separators tells."""
    lines = pl.scan_lines(text, name="line", glob=False).slice(skipped)
    separators = pl.col("line").str.count_matches(delimiter, literal=True).cast(pl.Int64)
    total, blank = (
        lines.select(separators.sum(), blank=(pl.col("line") == "").sum()).collect().row(0)
    )
    for column in frame.select(pl.col(pl.String)) if _is_quoted(text) else []:
        total -= column.str.count_matches(delimiter, literal=True).cast(pl.Int64).sum()
        blank -= column.str.count_matches(r"(?m)\n\r?$").cast(pl.Int64).sum()
    return bool(total != (frame.width - 1) * (frame.height - max(0, blank)))


def _is_quoted(text: Path | bytes) -> bool:
    return isinstance(text, Path) or b'"' in text


def _hides_codes(frame: pl.DataFrame, data: Buffer, start: int, bulk: Bulk) -> bool:
    """Whether a cell such as 007 or +47 was parsed, and so has lost its spelling."""
    codes, mark = np.frombuffer(data, np.uint8)[start:], ord(bulk.delimiter)

    def count(span: slice) -> int:
        some = codes[span.start : span.stop + 2]
        before, first, second = some[:-2], some[1:-1], some[2:] - np.uint8(48)
        odd = ((first == 48) & (second < 10)) | (first == ord("+"))
        return int(np.count_nonzero(odd & ((before == mark) | (before <= _QUOTE))))

    found = sum(map_items(count, spans(len(codes), 1, _SCANNED_BYTES), _SCANNED_BYTES / 4))
    found += re.match(rb"0[0-9]|\+", data[start : start + 2]) is not None
    texts = [column for column in frame if column.dtype == pl.String] if found else []
    odd = r'(?:^|[\x00-"])(?:0[0-9]|\+)'
    return bool(
        found > sum(p.str.count_matches(odd).sum() for c in texts for p in chunks.slices(c))
    )


def _stretches(source: Source, skipped: int) -> Iterator[tuple[Path | bytes, int]]:
    """The text in pieces of whole rows, each with the lines to skip. A cell grows tenfold."""
    data = source.data
    if memory.fits(10 * len(data)):
        yield source.for_polars, skipped
        return
    start, size = _after_lines(data, skipped), max(1, memory.piece_bytes() // 4)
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


def _likely_types(rows: list[Line], decimal: str | None) -> list[list[pl.DataType]]:
    """The types to try, in turn. Whole numbers stay text, to show any 007, unless they are many."""
    columns = [set(cells) for cells in zip(*(line.cells for line in rows), strict=True)]
    joined = ["\n".join(cells) + "\n" for cells in columns]
    whole = [_WHOLE(text) is not None for text in joined]
    if sum(whole) <= WIDE:
        whole = [False] * len(whole)

    def kind(i: int, small: bool) -> pl.DataType:
        if whole[i]:
            fits = small and all(0 <= int(cell or 0) < 256 for cell in columns[i])
            return pl.UInt8() if fits else pl.Int64()
        proofs = ("." in cell and not re.match(NUMBER[","], cell) for cell in columns[i])
        return (
            pl.Float64() if decimal != "," and _FLOATS(joined[i]) and any(proofs) else pl.String()
        )

    tried = [[kind(i, small) for i in range(len(columns))] for small in (True, False)]
    tried.append([pl.String()] * len(columns))
    return [types for i, types in enumerate(tried) if types not in tried[:i]]
