"""Binary arrays: `.npy`, `.npz`, IDX and `.fvecs`. Each is a checked view of the file's bytes."""

import io
import math
import struct
import tokenize
import zipfile
from typing import Any

import numpy as np

from covey.reading.source import Source, decoding
from covey.runtime.arguments import argument
from covey.runtime.errors import InputError

VECTOR_TYPES = {".fvecs": "<f4", ".ivecs": "<i4", ".bvecs": "u1"}
_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def read_idx(source: Source) -> np.ndarray:
    kind, dimensions = source.data[2:4]
    with decoding(source.name, "IDX", struct.error):
        shape = struct.unpack_from(f">{dimensions}I", source.data, 4)
    return _view(source, 4 + 4 * dimensions, shape, np.dtype(_IDX_TYPES[kind]))


def _npy_header(source: Source) -> tuple[int, tuple[int, ...], bool, np.dtype]:
    start = io.BytesIO(source.data[: 2**16])
    with decoding(
        source.name, "a NumPy array", ValueError, SyntaxError, TypeError, tokenize.TokenError
    ):
        formats = np.lib.format
        version = formats.read_magic(start)[0]
        header = formats.read_array_header_1_0 if version == 1 else formats.read_array_header_2_0
        shape, fortran, dtype = header(start, max_header_size=2**16)
        if version == 3 and dtype.names:  # It differs from version 2 only in being UTF-8.
            dtype.names = tuple(name.encode("latin-1").decode() for name in dtype.names)
    return start.tell(), shape, fortran, dtype


def read_npy(source: Source) -> np.ndarray:
    offset, shape, fortran, dtype = _npy_header(source)
    if dtype.hasobject:
        raise InputError(
            f"{source.name} holds pickled Python objects, which could run code. "
            "Save it as an array of numbers or of text."
        )
    if fortran:
        return _view(source, offset, shape[::-1], dtype).T
    return _view(source, offset, shape, dtype)


def read_npz(name: str, archive: zipfile.ZipFile, key: str | None) -> np.ndarray:
    """The array `key`, or else the only one with rows and columns."""

    def member(key: str) -> np.ndarray:
        return read_npy(Source(f'{name}, array "{key}"', archive.read(f"{key}.npy")))

    keys = npz_keys(archive)
    if key in keys or (key is None and len(keys) == 1):
        return member(key or keys[0])
    if key is None:
        matrices = [key for key in keys if _has_columns(archive, key)]
        if len(matrices) == 1:
            return member(matrices[0])
    problem = f'no array "{key}"' if key else "several arrays"
    raise InputError(f"{name} has {problem}. Choose one with {argument('key')}: {', '.join(keys)}.")


def npz_keys(archive: zipfile.ZipFile) -> list[str]:
    return [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]


def _has_columns(archive: zipfile.ZipFile, key: str) -> bool:
    with archive.open(f"{key}.npy") as file:
        return len(_npy_header(Source(key, file.read(2**16)))[1]) > 1


def read_vectors(source: Source) -> np.ndarray:
    """Rows that each start with their own length, as a little-endian int32."""
    dtype = np.dtype(VECTOR_TYPES[source.suffix])
    width = int.from_bytes(source.data[:4], "little", signed=True)
    size = 4 + width * dtype.itemsize
    if width < 1 or len(source.data) % size:
        raise InputError(
            f"{source.name} is cut off or damaged: {len(source.data):,} bytes are no whole number "
            f"of vectors of {width:,} values. Get or save it again."
        )
    records = np.frombuffer(source.data, np.uint8).reshape(-1, size)
    widths = records[:, :4].view("<i4")[:, 0]
    if (widths != width).any():
        row = int(np.argmax(widths != width))
        raise InputError(
            f"{source.name}, vector {row}: it has {widths[row]:,} values, but the first has "
            f"{width:,}. Give all the same length."
        )
    return records[:, 4:].view(dtype)


def _view(source: Source, offset: int, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    claimed, held = math.prod(shape) * dtype.itemsize, len(source.data) - offset
    if claimed != held or min(shape, default=0) < 0:
        raise InputError(
            f"{source.name} is {'cut off' if claimed > held else 'damaged'}: its header claims "
            f"{' × '.join(map(str, shape))} values in {claimed:,} bytes, but it holds {held:,}. "
            "Get or save it again."
        )
    if not claimed:
        raise InputError(
            f"{source.name} has no {'columns' if shape and shape[0] else 'rows'}. Check how it was"
            " saved."
        )
    return np.frombuffer(source.data, dtype, offset=offset).reshape(shape)
