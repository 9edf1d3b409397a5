"""Tables that come with types: JSON, and frames in memory."""

import json
from typing import Any

import numpy as np
import polars as pl

from covey.reading.source import Source, decoding
from covey.reading.table import Table, unique_names
from covey.runtime import chunks, limits
from covey.runtime.errors import InputError

FAILURES = pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError


def read_json(source: Source) -> Table:
    """JSON Lines, or one list of records."""
    data = source.data[:].removeprefix(b"\xef\xbb\xbf")
    _refuse_deep(source.name, data)
    listed = data.lstrip().startswith(b"[")
    try:
        frame = (pl.read_json if listed else pl.read_ndjson)(data, infer_schema_length=None)
    except FAILURES:
        frame = _read_records(source.name, data, listed)
    table = from_frame(source.name, frame)
    table.place = lambda row: f"record {row + 1}"
    return table


def _read_records(name: str, data: bytes, listed: bool) -> pl.DataFrame:
    """Python's parser takes the NaN that Python writes, and says where a mistake is."""
    records: list[Any] = []
    for number, line in enumerate([data] if listed else data.splitlines(), 1):
        with decoding(name if listed else f"{name}, line {number},", "JSON", ValueError):
            records += json.loads(line) if listed else [json.loads(line)] if line.strip() else []
    with decoding(
        name,
        "a set of JSON objects of one shape",
        TypeError,
        AttributeError,
        OverflowError,
        *FAILURES,
    ):
        names = {key: None for record in records for key in record.keys()}  # noqa: SIM118
        return pl.DataFrame(
            [pl.Series(key, [r.get(key) for r in records], strict=False) for key in names]
        )


def _refuse_deep(name: str, data: bytes) -> None:
    """Polars' parser recurses, and would overflow its stack."""
    text = pl.Series([data.decode(errors="replace")])
    marks = text.str.replace_all(r'"(?:[^"\\]|\\.)*"|[^\[\]{}"]+', "").item().encode()
    codes = np.frombuffer(marks, np.uint8)
    steps = np.isin(codes, list(b"[{")).astype(np.int8) - np.isin(codes, list(b"]}"))
    depth = int(np.cumsum(steps, dtype=np.int32).max(initial=0))
    limits.refuse_above(depth, limits.MOST_NESTING, name, "levels of nesting", "Flatten it first.")


def from_pandas(frame: Any) -> pl.DataFrame:
    """Column by column, which needs no Arrow library."""
    columns = []
    for name, (_, column) in zip(
        unique_names([str(c) for c in frame.columns]), frame.items(), strict=True
    ):
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
            columns.append(pl.Series(name, column.to_numpy()))
        else:
            cells = [
                None if gone else str(c) for c, gone in zip(column, column.isna(), strict=True)
            ]
            columns.append(pl.Series(name, cells, pl.String))
    return pl.DataFrame(columns)


def from_frame(name: str, frame: pl.DataFrame) -> Table:
    """Records and lists of numbers are spread over columns, and other types become text."""
    plan = [
        flat
        for place, (column, kind) in enumerate(frame.schema.items())
        for flat in _flatten(frame, column, pl.nth(place), kind)
    ]
    limits.refuse_above(len(plan), limits.MOST_TABLE_COLUMNS, name, "columns", "Save it as .npy.")
    if not (frame.height and plan):
        raise InputError(f"{name} has no rows. Check how it was saved or exported.")
    names = unique_names([column.strip() for column, _ in plan])
    if all(kind.is_integer() or kind.is_float() or kind == pl.String for kind in frame.dtypes):
        flat = frame.clone()
    else:
        made = [values.alias(str(place)) for place, (_, values) in enumerate(plan)]
        flat = chunks.mapped(lambda part: part.select(made), frame)
    flat.columns = names
    unnamed = {new for (column, _), new in zip(plan, names, strict=True) if not column.strip()}
    return Table(name, flat, headed=True, unnamed=unnamed)


def _flatten(
    frame: pl.DataFrame, name: str, values: pl.Expr, kind: Any
) -> list[tuple[str, pl.Expr]]:
    """The name of each flat column, and how it is made."""
    if isinstance(kind, pl.Array):
        return _flatten(frame, name, values.arr.to_list(), pl.List(kind.inner))
    if isinstance(kind, pl.Struct):
        return [
            flat
            for i, part in enumerate(kind.fields)
            for flat in _flatten(frame, f"{name}.{part.name}", values.struct[i], part.dtype)
        ]
    if isinstance(kind, pl.List) and kind.inner.is_numeric():
        found = (
            part.select(values.list.len().drop_nulls().unique()) for part in chunks.slices(frame)
        )
        lengths = pl.concat(found).to_series().unique()
        if len(lengths) == 1 and 0 < lengths[0] <= limits.MOST_TABLE_COLUMNS:
            return [(f"{name}{i}", values.list.get(i)) for i in range(lengths[0])]
    if kind.is_decimal():
        return [(name, values.cast(pl.Float64))]
    if kind.is_numeric():
        return [(name, values)]
    if kind.is_nested() or kind in (pl.Binary, pl.Duration, pl.Object):
        return [(name, values.map_batches(_as_text, pl.String))]
    return [(name, values.cast(pl.String))]


def _as_text(column: pl.Series) -> pl.Series:
    return pl.Series(
        [None if cell is None else str(cell) for cell in column.to_list()], dtype=pl.String
    )
