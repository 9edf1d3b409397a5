"""Parquet: one file, or a folder of them such as Spark and Dask write."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import polars as pl

from covey.reading.frames import FAILURES, from_frame
from covey.reading.source import Source, decoding, natural_order, open_source
from covey.reading.table import Table
from covey.runtime import chunks, memory
from covey.runtime.errors import InputError

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def parquet_members(members: list[str]) -> list[str]:
    """Those of a folder's files that are its parts, in order. Writers mark the rest with _ or ."""
    shown = (m for m in members if not any(part[0] in "._" for part in m.split("/")))
    return sorted((m for m in shown if m.lower().endswith((".parquet", ".pq"))), key=natural_order)


def read_parquet(source: Source) -> Table:
    return from_frame(source.name, chunks.stacked(_pieces(source)))


def read_parquet_folder(folder: Path, members: list[str]) -> Table:
    """Subfolders named `key=value` add a column."""
    name = folder.absolute().name

    def pieces() -> Iterator[pl.DataFrame]:
        schema = None
        for member in members:
            keys = (p.split("=", 1) for p in PurePosixPath(member).parent.parts if "=" in p)
            added = {unquote(k): None if v == _NO_VALUE else unquote(v) for k, v in keys}
            for piece in _pieces(open_source(folder / member)):
                piece = piece.hstack(
                    [
                        pl.repeat(value, len(piece), dtype=pl.String, eager=True).alias(key)
                        for key, value in added.items()
                        if key not in piece.columns
                    ]
                )
                schema = schema or piece.schema
                if dict(piece.schema) != dict(schema):
                    odd = min(dict(set(piece.schema.items()) ^ set(schema.items())))
                    raise InputError(
                        f'{name}, {member} differs from {members[0]} in the column "{odd}". Give'
                        " all the parts the same columns, of the same types."
                    )
                yield piece[list(schema)] if piece.columns != list(schema) else piece

    return from_frame(name, chunks.stacked(pieces()))


def _pieces(source: Source) -> Iterator[pl.DataFrame]:
    """Polars reads a file that fits. Arrow's reader can stop inside a row group."""
    with decoding(source.name, "Parquet", *FAILURES, ValueError):
        if memory.fits(len(source.data)):
            scan = pl.scan_parquet(source.for_polars, glob=False, hive_partitioning=False)
            cells = scan.select(pl.len()).collect().item() * len(scan.collect_schema())
            if memory.fits(4 * (16 * cells + 2 * len(source.data))):
                yield scan.collect()
                return
        import pyarrow.parquet

        file = pyarrow.parquet.ParquetFile(
            pyarrow.BufferReader(memoryview(source.data)), pre_buffer=False
        )
        groups = (file.metadata.row_group(i) for i in range(file.num_row_groups))
        row_bytes = sum(group.total_byte_size for group in groups) / max(1, file.metadata.num_rows)
        size = chunks.spans(file.metadata.num_rows, file.metadata.num_columns + int(row_bytes / 8))
        batches = file.iter_batches(max(1, size[0].stop))
        for batch in batches if file.metadata.num_rows else [file.read()]:
            piece: Any = pl.from_arrow(batch)
            yield piece
