"""Which reader a file goes to. Its first bytes decide, and its name only where they cannot."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from covey.reading import arrays, frames, parquet
from covey.reading.options import ReadOptions, parse_shape
from covey.reading.source import (
    Source,
    archive_errors,
    files_under,
    open_archive,
    open_source,
    path_of,
)
from covey.reading.table import Table
from covey.reading.text.cells import type_columns
from covey.reading.text.delimited import read_delimited
from covey.runtime import limits
from covey.runtime.errors import InputError

if TYPE_CHECKING:
    from covey.reading.album import Album

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_ZIP = b"PK\x03\x04", b"PK\x05\x06"
_PICTURE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II[*+]\0|MM\0[*+]|P[4-6]\s+[0-9#]"
    rb"|BM....\0\0\0\0|\0...ftyp",
    re.DOTALL,
)


@dataclass(frozen=True)
class Array:
    """An array, with the list of its pictures' files or the arrays that were stored beside it."""

    name: str
    values: np.ndarray
    listing: Table | None = None
    beside: list[str] = field(default_factory=list)
    paths: tuple[Path, ...] = ()
    originals: "Album | None" = None
    guesses: dict[str, Any] = field(default_factory=dict)

    @property
    def notes(self) -> list[str]:
        return self.listing.notes if self.listing else []


def read_table(
    source: Any, options: ReadOptions, guesses: dict[str, Any] | None = None
) -> Table | Array:
    """A path, a frame or an array, typed. `guesses` are those of a file to read this one like."""
    paths = (Path(source),) if isinstance(source, str | os.PathLike) else ()
    found = load(paths[0], options) if paths else from_memory(source, "the data")
    if isinstance(found, Array):
        return replace(found, paths=tuple(map(path_of, paths)))
    decimal = options.decimal or (guesses or {}).get("decimal")
    typed = type_columns(found, decimal)
    return replace(
        found, **vars(typed), guesses={"decimal": decimal}, paths=tuple(map(path_of, paths))
    )


def load(path: Path, options: ReadOptions) -> Table | Array:
    size = None if options.size is None else parse_shape(options.size, "size")
    if path.is_dir():
        return _load_folder(path, size)
    source = open_source(path)
    start = source.data[:256]
    if source.suffix in arrays.VECTOR_TYPES:
        return Array(source.name, arrays.read_vectors(source))
    if start.startswith(arrays.NPY_MAGIC) or source.suffix == ".npy":
        return from_memory(arrays.read_npy(source), source.name)
    if arrays.is_idx(source):
        return Array(source.name, arrays.read_idx(source))
    if start.startswith(b"PAR1\x15") or source.suffix == ".parquet":
        return parquet.read_parquet(source)
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")) or source.suffix in (".zip", ".npz"):
        return _load_archive(source, options, size)
    if start.startswith(_OLD_EXCEL):
        return _load_workbook(source, options)
    if _PICTURE.match(start):
        from covey.reading.album import file_album

        return _pixels(file_album(source), size)
    if re.match(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"', start) or source.suffix in (
        ".json",
        ".jsonl",
    ):
        return frames.read_json(source)
    return read_delimited(source, options)


def from_memory(data: Any, name: str) -> Table | Array:
    """A pandas or Polars frame, or anything that NumPy takes for an array."""
    if isinstance(data, pl.DataFrame):
        return frames.from_frame(name, data)
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        return frames.from_frame(name, frames.from_pandas(data))
    values = np.asarray(data)
    if values.dtype.names:
        return frames.from_frame(name, pl.from_numpy(values))
    if not values.ndim:
        raise InputError(f"{name} is a single value. Give it rows and columns.")
    return Array(name, values)


def _load_folder(folder: Path, size: tuple[int, ...] | None) -> Table | Array:
    """Of Parquet files or of pictures, whichever it has more of."""
    from covey.reading.album import folder_album
    from covey.reading.pictures import SUFFIXES

    members = files_under(folder)
    tables = parquet.parquet_members(members)
    if len(tables) > sum(Path(member).suffix.lower() in SUFFIXES for member in members):
        return parquet.read_parquet_folder(folder, tables)
    return _pixels(folder_album(folder, members), size)


def _load_archive(
    source: Source, options: ReadOptions, size: tuple[int, ...] | None
) -> Table | Array:
    with open_archive(source) as archive, archive_errors(source.name):
        members = archive.namelist()
        if keys := arrays.npz_keys(archive):
            found = from_memory(arrays.read_npz(source.name, archive, options.key), source.name)
            return (
                Array(found.name, found.values, beside=keys) if isinstance(found, Array) else found
            )
        if {"[Content_Types].xml", "mimetype"} & set(members):
            unpacked = sum(member.file_size for member in archive.infolist())
            limits.refuse_above(
                unpacked, limits.MOST_SHEET_BYTES, source.name, "bytes unpacked", "Save it as CSV."
            )
            return _load_workbook(source, options)
        from covey.reading.album import archive_album

        return _pixels(archive_album(source), size)


def _load_workbook(source: Source, options: ReadOptions) -> Table:
    from covey.reading.sheets import read_workbook

    return read_workbook(source, options)


def _pixels(album: "Album", size: tuple[int, ...] | None) -> Array:
    from covey.reading.images import read_pixels

    found = read_pixels(album, size, {})
    return Array(album.name, found.values, found.album.listing, originals=found.album)


def read_album(source: Any, options: ReadOptions | None = None) -> "Album | None":
    """The pictures of a folder, a zip or a file, not yet decoded. None for any other source."""
    if not isinstance(source, str | os.PathLike):
        return None
    from covey.reading import album
    from covey.reading.pictures import SUFFIXES

    path = Path(source)
    if path.is_dir():
        members = files_under(path)
        pictures = sum(Path(member).suffix.lower() in SUFFIXES for member in members)
        tables = len(parquet.parquet_members(members))
        return None if tables > pictures else album.folder_album(path, members)
    if not path.is_file():
        return None
    opened = open_source(path)
    if _PICTURE.match(opened.data[:16]):
        return album.file_album(opened)
    if opened.data[:4] in _ZIP:
        with open_archive(opened) as archive:
            if not (
                arrays.npz_keys(archive)
                or {"[Content_Types].xml", "mimetype"} & set(archive.namelist())
            ):
                return album.archive_album(opened)
    return None
