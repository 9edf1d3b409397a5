"""Parquet: one file, or a folder of them such as Spark and Dask write."""

import base64
import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import polars as pl

from covey.reading.frames import FAILURES, from_arrow, from_frame
from covey.reading.source import Source, decoding, natural_order, open_source
from covey.reading.table import Cells
from covey.runtime import chunks, memory
from covey.runtime.errors import InputError
from covey.runtime.spans import span_rows
from covey.runtime.wording import series

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
# A cell's bytes in the few copies that converting it makes.
_CELL_BYTES = 32


def parquet_members(members: list[str]) -> list[str]:
    """Those of a folder's files that are its parts, in order. Writers mark the rest with _ or ."""
    shown = (m for m in members if not any(part[0] in "._" for part in m.split("/")))
    return sorted((m for m in shown if m.lower().endswith((".parquet", ".pq"))), key=natural_order)


def read_parquet(source: Source) -> Cells:
    index: set[str] = set()
    cells = from_frame(source.name, chunks.stacked(_pieces(source, index)))
    cells.table.index = index & set(cells.table.frame.columns)
    return cells


def read_parquet_folder(folder: Path, members: list[str]) -> Cells:
    """Subfolders named `key=value` add a column. The parts may differ in their types."""
    name, index, keys = folder.absolute().name, set[str](), set[str]()

    def pieces(member: str) -> Iterator[pl.DataFrame]:
        pairs = (p.split("=", 1) for p in PurePosixPath(member).parent.parts if "=" in p)
        added = {unquote(k): None if v == _NO_VALUE else unquote(v) for k, v in pairs}
        for piece in _pieces(open_source(folder / member), index):
            own = {key: value for key, value in added.items() if key not in piece.columns}
            keys.update(own)
            yield piece.hstack(
                [
                    pl.repeat(v, len(piece), dtype=pl.String, eager=True).alias(k)
                    for k, v in own.items()
                ]
            )

    parts = {member: chunks.stacked(pieces(member)) for member in members}
    schema = _common_schema(name, parts)
    cells = from_frame(name, pl.concat([_with(schema, p) for p in parts.values()], rechunk=False))
    cells.table.index, cells.textual = index & set(cells.table.frame.columns), keys
    if partial := [c for c in schema if any(c not in part.columns for part in parts.values())]:
        cells.table.notes.append(f"Only some of the files have {series(partial, most=5)}.")
    return cells


def _common_schema(name: str, parts: dict[str, pl.DataFrame]) -> dict[str, pl.DataType]:
    """Whole numbers are floats in a part with a gap, and have no type in one of gaps alone."""
    schema: dict[str, pl.DataType] = {}
    firsts: dict[str, str] = {}
    for member, part in parts.items():
        for column in part:
            kind = column.dtype if column.count() else pl.Null()
            before = schema.get(column.name, pl.Null())
            if before == pl.Null:
                schema[column.name], firsts[column.name] = kind, member
            elif kind not in (before, pl.Null):
                if _family(kind) != _family(before):
                    raise InputError(
                        f"{name}, {member} differs from {firsts[column.name]} in the column"
                        f' "{column.name}": it has {kind} for {before}. Give them the same type.'
                    )
                both = [pl.DataFrame(schema={"c": before}), pl.DataFrame(schema={"c": kind})]
                with decoding(f"{name}, {member}", "like the other parts", *FAILURES):
                    schema[column.name] = pl.concat(both, how="vertical_relaxed").dtypes[0]
    return schema


def _family(kind: pl.DataType) -> tuple[bool, bool, bool]:
    return kind.is_numeric() or kind == pl.Boolean, kind.is_temporal(), kind.is_nested()


def _with(schema: dict[str, pl.DataType], part: pl.DataFrame) -> pl.DataFrame:
    if list(part.schema.items()) == list(schema.items()):
        return part

    def cast(piece: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame(
            piece[name].cast(kind)
            if name in piece.columns and piece[name].count()
            else pl.Series(name, [], kind).clear(len(piece))
            for name, kind in schema.items()
        )

    return chunks.mapped(cast, part)


def _pieces(source: Source, index: set[str]) -> Iterator[pl.DataFrame]:
    """The rows, and into `index` the columns that pandas or Dask wrote as one."""
    if (whole := _by_polars(source)) is not None:
        index.update(_index_columns(whole[1].get("pandas")))
        yield whole[0]
        return
    import pyarrow.parquet

    with decoding(source.name, "Parquet", *FAILURES, ValueError, pyarrow.ArrowException):
        file = pyarrow.parquet.ParquetFile(
            pyarrow.BufferReader(memoryview(source.data)), pre_buffer=False
        )
        about = file.metadata
        index.update(_index_columns((about.metadata or {}).get(b"pandas")))
        size = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
        row_bytes = _CELL_BYTES * (about.num_columns + 4 + size / max(1, about.num_rows) / 8)
        batches = file.iter_batches(span_rows(row_bytes)) if about.num_rows else [file.read()]
        yield from map(from_arrow, batches)


def _by_polars(source: Source) -> tuple[pl.DataFrame, dict[str, str]] | None:
    """The table and its metadata, if it fits and Polars has its types. PyArrow reads the rest."""
    if not memory.fits(len(source.data)):
        return None
    with contextlib.suppress(*FAILURES, ValueError):
        about = pl.read_parquet_metadata(source.for_polars)
        # Polars panics, loudly, at a time zone such as +05:30.
        if not re.search(rb"[-+]\d\d:\d\d\0", base64.b64decode(about.get("ARROW:schema", ""))):
            scan = pl.scan_parquet(source.for_polars, glob=False, hive_partitioning=False)
            cells = scan.select(pl.len()).collect().item() * len(scan.collect_schema())
            if memory.fits(4 * (16 * cells + 2 * len(source.data))):
                return scan.collect(), about
    return None


def _index_columns(about_pandas: str | bytes | None) -> list[str]:
    """A range, which takes no column, is listed as an object."""
    with contextlib.suppress(ValueError, LookupError, TypeError):
        return [
            name for name in json.loads(about_pandas or "")["index_columns"] if type(name) is str
        ]
    return []
