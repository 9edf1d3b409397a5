"""Tables that come with types: Parquet, JSON, and frames in memory."""

import json
from typing import Any

import numpy as np
import polars as pl

from covey import limits
from covey.errors import InputError
from covey.files.source import Source, decoding
from covey.files.table import Table, unique_names

_FAILURES = pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError


def read_parquet(source: Source) -> Table:
    with decoding(source.name, "Parquet", *_FAILURES):
        return from_frame(source.name, pl.read_parquet(source.for_polars, glob=False))


def read_json(source: Source) -> Table:
    """JSON Lines, or one list of records."""
    data = source.data[:].removeprefix(b"\xef\xbb\xbf")
    _refuse_deep(source.name, data)
    listed = data.lstrip().startswith(b"[")
    try:
        frame = (pl.read_json if listed else pl.read_ndjson)(data, infer_schema_length=None)
    except _FAILURES:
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
        *_FAILURES,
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
    columns = [flat for column in frame for flat in _flatten(column)]
    limits.refuse_above(
        len(columns), limits.MOST_TABLE_COLUMNS, name, "columns", "Save it as .npy."
    )
    names = unique_names([column.name.strip() for column in columns])
    flat = pl.DataFrame([column.alias(new) for column, new in zip(columns, names, strict=True)])
    if not flat.height:
        raise InputError(f"{name} has no rows. Check how it was saved or exported.")
    unnamed = {new for column, new in zip(columns, names, strict=True) if not column.name.strip()}
    return Table(name, flat, headed=True, unnamed=unnamed)


def _flatten(column: pl.Series) -> list[pl.Series]:
    kind = column.dtype
    if isinstance(kind, pl.Array):
        return _flatten(column.arr.to_list())
    if isinstance(kind, pl.Struct):
        fields = (part.alias(f"{column.name}.{part.name}") for part in column.struct.unnest())
        return [flat for part in fields for flat in _flatten(part)]
    if isinstance(kind, pl.List) and kind.inner.is_numeric():
        lengths = column.list.len().drop_nulls().unique()
        if len(lengths) == 1 and 0 < lengths[0] <= limits.MOST_TABLE_COLUMNS:
            return [column.list.get(i).alias(f"{column.name}{i}") for i in range(lengths[0])]
    if kind.is_decimal():
        return [column.cast(pl.Float64)]
    if kind.is_numeric():
        return [column]
    if kind.is_nested() or kind in (pl.Binary, pl.Duration, pl.Object):
        cells = [None if cell is None else str(cell) for cell in column.to_list()]
        return [pl.Series(column.name, cells, pl.String)]
    return [column.cast(pl.String)]
