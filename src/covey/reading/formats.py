"""Which reader a source goes to. Its first bytes decide, and its name only where they cannot."""

import math
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from covey.reading import arrays, frames, parquet
from covey.reading.guesses import Guesses
from covey.reading.options import ReadOptions, parse_shape
from covey.reading.source import (
    Source,
    archive_errors,
    files_under,
    open_archive,
    open_source,
    path_of,
)
from covey.reading.table import Cells, Table
from covey.runtime import limits
from covey.runtime.arguments import argument
from covey.runtime.errors import InputError

if TYPE_CHECKING:
    from covey.reading.album import Album

_STARTS = {
    "npy": rb"\x93NUMPY",
    "idx": rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x08]",
    "parquet": rb"PAR1\x15",
    "zip": rb"PK\x03\x04|PK\x05\x06",
    "workbook": rb"\xd0\xcf\x11\xe0",
    "picture": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II[*+]\0|MM\0[*+]|P[4-6]\s+[0-9#]"
    rb"|BM....\0\0\0\0|\0...ftyp",
}
_SUFFIXES = {".npy": "npy", ".parquet": "parquet", ".zip": "zip", ".npz": "zip"}


@dataclass(frozen=True)
class Array:
    """An array, with the list of its pictures' files or the arrays that were stored beside it.

    `originals` gives each row's picture as it is in its file. `guesses` and `paths` are as in a
    `Table`.
    """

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
    options.check()
    size = None if options.size is None else parse_shape(options.size, "size")
    known, paths = Guesses.of(guesses), tuple[Path, ...]()
    if isinstance(source, str | os.PathLike):
        found, paths = _from_path(Path(source), options, known), (path_of(Path(source)),)
    else:
        found = _from_memory(source, "the data")
    if isinstance(found, Cells):
        from covey.reading.text.cells import type_cells

        return replace(type_cells(found, options, known), paths=paths)
    array = found if isinstance(found, Array) else _decoded(found, size, known)
    width, advice = math.prod(array.values.shape[1:]), "Give it fewer."
    limits.refuse_above(width, limits.MOST_COLUMNS, array.name, "columns", advice)
    return replace(array, paths=paths)


def read_album(source: Any, options: ReadOptions | None = None) -> "Album | None":
    """The pictures of a folder, a zip or a file, not yet decoded. None for any other source."""
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source)
    if path.is_dir():
        return _folder_album(path, files_under(path))
    if not path.is_file() or path.suffix.lower() == ".gz":
        return None
    opened = open_source(path)
    return _file_album(opened, _format(opened))


def _format(source: Source) -> str:
    if source.suffix in arrays.VECTOR_TYPES:
        return "vectors"
    start = source.data[:256]
    found = (name for name, pattern in _STARTS.items() if re.match(pattern, start, re.DOTALL))
    kind = next(found, _SUFFIXES.get(source.suffix, "text"))
    if kind == "zip":
        with open_archive(source) as archive:
            if arrays.npz_keys(archive):
                return "npz"
            if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
                return "workbook"
    return kind


def _from_path(path: Path, options: ReadOptions, known: Guesses) -> "Cells | Array | Album":
    if path.is_dir():
        members = files_under(path)
        album = _folder_album(path, members)
        return album or parquet.read_parquet_folder(path, parquet.parquet_members(members))
    source = open_source(path)
    kind = _format(source)
    if album := _file_album(source, kind):
        return album
    if kind == "text":
        return _from_text(source, options, known)
    if kind == "parquet":
        return parquet.read_parquet(source)
    if kind == "workbook":
        from covey.reading.sheets import read_workbook

        return read_workbook(source, options, known)
    if kind == "npz":
        with open_archive(source) as archive, archive_errors(source.name):
            found = _from_memory(arrays.read_npz(source.name, archive, options.key), source.name)
            keys = arrays.npz_keys(archive)
        return replace(found, beside=keys) if isinstance(found, Array) else found
    read = {"vectors": arrays.read_vectors, "npy": arrays.read_npy, "idx": arrays.read_idx}[kind]
    return _from_memory(read(source.copied()), source.name)


def _from_text(source: Source, options: ReadOptions, known: Guesses) -> Cells:
    from covey.reading import records
    from covey.reading.text.delimited import read_delimited
    from covey.reading.text.encoding import as_utf8

    source, encoding = as_utf8(source, options.encoding, known.encoding)
    if records.is_json(source):
        cells = records.read_json(source)
    else:
        cells = read_delimited(source, options, known)
    cells.layout["encoding"] = encoding
    if encoding and not options.encoding:
        cells.table.notes.append(
            f"Read the text as {encoding}. If letters look wrong, give its {argument('encoding')}."
        )
    return cells


def _from_memory(data: Any, name: str) -> Cells | Array:
    """A pandas, Polars or Arrow table, or anything that NumPy takes for an array."""
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return frames.from_frame(name, data if isinstance(data, pl.DataFrame) else data.collect())
    if hasattr(type(data), "iloc") and hasattr(type(data), "columns"):
        frame = data.compute() if hasattr(type(data), "compute") else data
        return frames.from_frame(name, frames.from_pandas(name, frame))
    if hasattr(type(data), "from_arrays") and hasattr(type(data), "schema"):
        return frames.from_frame(name, frames.from_arrow(data))
    try:
        values = data if np.ma.isMaskedArray(data) else np.asarray(data)
    except ValueError as error:
        raise InputError(f"{name} has rows of unequal lengths. Give each the same.") from error
    if not values.ndim:
        raise InputError(f"{name} is a single value. Give it rows and columns.")
    if values.dtype.names:
        return frames.from_frame(name, frames.from_records(values.ravel()))
    if np.ma.is_masked(values) and values.dtype.kind in "biuf":
        values = np.ma.filled(values if values.dtype.kind == "f" else values.astype(float), np.nan)
    return Array(name, values if np.ma.is_masked(values) else np.asarray(values))


def _folder_album(folder: Path, members: list[str]) -> "Album | None":
    """None if the folder has more Parquet files than pictures."""
    from covey.reading.album import folder_album
    from covey.reading.pictures import SUFFIXES

    pictures = sum(Path(member).suffix.lower() in SUFFIXES for member in members)
    return (
        None if len(parquet.parquet_members(members)) > pictures else folder_album(folder, members)
    )


def _file_album(source: Source, kind: str) -> "Album | None":
    if kind not in ("zip", "picture"):
        return None
    from covey.reading.album import archive_album, file_album

    return archive_album(source) if kind == "zip" else file_album(source)


def _decoded(album: "Album", size: tuple[int, ...] | None, known: Guesses) -> Array:
    from covey.reading.images import read_pixels

    found = read_pixels(
        album, size, {mode: (low, high) for mode, (low, high) in known.tones.items()}
    )
    guesses = Guesses(tones={mode: list(ends) for mode, ends in found.tones.items()}).stored()
    return Array(
        album.name, found.values, found.album.listing, originals=found.album, guesses=guesses
    )
