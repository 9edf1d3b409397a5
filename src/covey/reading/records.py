"""JSON Lines, a JSON list of records, and the other shapes that pandas writes."""

import contextlib
import json
import re
from typing import Any

import numpy as np
import polars as pl

from covey.reading.frames import FAILURES, from_frame
from covey.reading.source import Source, decoding
from covey.reading.table import Cells, unique_names
from covey.reading.text.scanning import unquoted
from covey.runtime import limits

LINE_SUFFIXES = ".jsonl", ".ndjson"
_LOOKED_AT = 200
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1


def is_json(source: Source) -> bool:
    start = re.match(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"', source.data[:256])
    return start is not None or source.suffix in (".json", *LINE_SUFFIXES)


def read_json(source: Source) -> Cells:
    """Numbers are typed. Strings are text as in any text file, and may be dates or numbers."""
    name, data = source.name, source.data[:].removeprefix(b"\xef\xbb\xbf")
    values, keys = _outline(name, data)
    records = re.match(rb"\s*\[\s*\{", data[:256]) is not None
    lines = source.suffix in LINE_SUFFIXES and not records
    frame, index, headed = None, set[str](), True
    if records or ((values > 1 or lines) and re.match(rb"\s*\{", data[:256])):
        frame = _by_polars(data, records, keys)
    if frame is None:
        parsed = _parsed(name, data, whole=values <= 1 and not lines)
        with decoding(name, "a table in JSON", TypeError, AttributeError, ValueError, *FAILURES):
            columns, index, headed = _columns(parsed)
            frame = pl.DataFrame([_column(key, cells) for key, cells in columns.items()])
    cells = from_frame(name, frame)
    table = cells.table
    table.place, table.index, table.headed = lambda row: f"record {row + 1}", index, headed
    table.unnamed |= set() if headed else set(table.frame.columns)
    cells.textual, cells.usual_mark = set(table.frame.columns), "."
    return cells


def _outline(name: str, data: bytes) -> tuple[int, int]:
    """How many lists and objects lie side by side, and how many of all the values are not null.

    Deep nesting is refused, as it would overflow a parser's stack.
    """
    depth = deepest = values = filled = 0
    for free, codes, *_ in unquoted(re.sub(rb'\\[\\"]', b"", data) if b"\\" in data else data, 0):
        keys, nulls = (np.count_nonzero(free & (codes == mark)) for mark in b":n")
        filled += int(keys - nulls)
        lower = codes | np.uint8(32)  # [ and ] become { and }.
        steps = _STEPS[codes[np.flatnonzero(free & ((lower == ord("{")) | (lower == ord("}"))))]]
        depths = depth + np.cumsum(steps, dtype=np.int64)
        deepest, depth = max(deepest, int(depths.max(initial=0))), depth + int(steps.sum())
        values += int(np.count_nonzero(depths == 0))
    limits.refuse_above(
        deepest, limits.MOST_NESTING, name, "levels of nesting", "Flatten it first."
    )
    return values, filled


def _by_polars(data: bytes, listed: bool, filled: int) -> pl.DataFrame | None:
    """The first lines give the types, unless that loses a value whose key comes later.

    A list is always looked through, as Polars would cut a late 2.5 in it to the whole number 2.
    """
    if not listed:
        with contextlib.suppress(*FAILURES):
            frame = pl.read_ndjson(data, infer_schema_length=_LOOKED_AT)
            flat = not any(kind.is_nested() for kind in frame.dtypes)
            if flat and sum(column.count() for column in frame) == filled:
                return frame
    with contextlib.suppress(*FAILURES):
        return (pl.read_json if listed else pl.read_ndjson)(data, infer_schema_length=None)
    return None


def _parsed(name: str, data: bytes, whole: bool) -> Any:
    """Python's parser takes the NaN that Python writes, and says where a mistake is."""
    if whole and not re.match(rb"\s*\{.*\}\s*[\r\n]\s*\{", data):
        with decoding(name, "JSON", ValueError):
            return json.loads(data)
    records = []
    for number, line in enumerate(data.splitlines(), 1):
        if line.strip():
            with decoding(f"{name}, line {number},", "JSON", ValueError):
                records.append(json.loads(line))
    return records


def _columns(parsed: Any) -> tuple[dict[str, list[Any]], set[str], bool]:
    """The columns, those of them that are an index, and whether they have names."""
    if isinstance(parsed, list) and all(isinstance(row, dict) for row in parsed):
        keys = {key: None for record in parsed for key in record}
        return {key: [record.get(key) for record in parsed] for key in keys}, set(), True
    if isinstance(parsed, list):
        columns = list(
            zip(*(row if isinstance(row, list) else [row] for row in parsed), strict=True)
        )
        return (
            dict(zip(unique_names([""] * len(columns)), map(list, columns), strict=True)),
            set(),
            False,
        )
    parts = list(parsed.values())
    if isinstance(parsed.get("columns"), list) and isinstance(parsed.get("data"), list):
        names = unique_names(list(map(str, parsed["columns"])))
        found = dict(zip(names, map(list, zip(*parsed["data"], strict=True)), strict=True))
        return _indexed(found, parsed.get("index", []))
    tables = [p for p in parts if isinstance(p, list) and p and isinstance(p[0], dict)]
    if len(tables) == 1:
        schema = parsed.get("schema")
        index = schema.get("primaryKey", []) if isinstance(schema, dict) else []
        return _columns(tables[0])[0], set(index), True
    if parts and all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        return parsed, set(), True
    if parts and all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
        if _are_rows(list(parsed), [list(part.values()) for part in parts], list(parts[0])):
            return _indexed(_columns(parts)[0], list(parsed))
        found = {key: [part[row] for row in parts[0]] for key, part in parsed.items()}
        return _indexed(found, list(parts[0]))
    return _columns([parsed])


def _are_rows(outer: list[str], grid: list[list[Any]], inner: list[str]) -> bool:
    """Whether an object of objects has a row under each key, and not a column as by default."""
    if all(map(str.isdecimal, inner)) or all(map(str.isdecimal, outer)):
        return not all(map(str.isdecimal, inner))
    return any(
        len({isinstance(cell, str) for cell in cells if cell is not None}) > 1 for cells in grid
    )


def _indexed(
    columns: dict[str, list[Any]], index: list[Any]
) -> tuple[dict[str, list[Any]], set[str], bool]:
    """With the index as the first column, unless it only counts from 0."""
    if list(map(str, index)) == list(map(str, range(len(index)))):
        return columns, set(), True
    name = unique_names([*columns, "index"])[-1]
    return {name: index} | columns, {name}, True


def _column(name: str, cells: list[Any]) -> pl.Series:
    kinds = set(map(type, cells)) - {type(None)}
    vast = int in kinds and any(type(cell) is int and abs(cell) >= 2**63 for cell in cells)
    if (vast and float not in kinds) or (len(kinds) > 1 and kinds != {int, float}):
        cells = [cell if cell is None or type(cell) is str else json.dumps(cell) for cell in cells]
    elif float in kinds:
        cells = [None if cell is None else float(cell) for cell in cells]
    return pl.Series(name, cells, strict=False)
