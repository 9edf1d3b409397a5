"""Writing indexed PNG, and copying a PNG without what is personal in it (PNG, third edition)."""

import struct
import zlib
from collections.abc import Iterator

import deflate
import numpy as np

SIGNATURE = b"\x89PNG\r\n\x1a\n"
# The chunks that say how colours look. They come before the palette.
COLOUR_CHUNKS = b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"cICP"
_PICTURE_CHUNKS = b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND", b"pHYs", *COLOUR_CHUNKS
_LONGEST_CHUNK = 2**30
_USUAL_LEVEL, _FLAT, _SMALL = 7, 0.2, 2**20


def chunk(kind: bytes, contents: bytes) -> bytes:
    return (
        struct.pack(">I", len(contents))
        + kind
        + contents
        + struct.pack(">I", zlib.crc32(contents, zlib.crc32(kind)))
    )


def chunks(file: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each chunk's kind, and the whole of it."""
    start, kind = len(SIGNATURE), b""
    while start + 12 <= len(file) and kind != b"IEND":
        size, kind = struct.unpack_from(">I4s", file, start)
        yield kind, file[start : (start := start + 12 + size)]


def stripped(file: bytes, orientation: int) -> bytes:
    """The same pixels and colours. Of the metadata, only orientation and resolution remain."""
    head, *rest = (whole for kind, whole in chunks(file) if kind in _PICTURE_CHUNKS)
    exif = chunk(
        b"eXIf", struct.pack(">2sHIHHHIHHI", b"MM", 42, 8, 1, 0x0112, 3, 1, orientation, 0, 0)
    )
    return b"".join([SIGNATURE, head, exif if orientation != 1 else b"", *rest])


def resolution_chunk(dpi: tuple[float, float]) -> bytes:
    """PNG counts pixels per metre, across and down."""
    return chunk(b"pHYs", struct.pack(">IIB", *(round(each / 0.0254) for each in dpi), 1))


def encode(palette: np.ndarray, indices: np.ndarray, level: int, metadata: bytes) -> bytes:
    """At the smallest bit depth. `palette` is RGBA, with its opaque entries last."""
    height, width = indices.shape
    depth = next(bits for bits in (1, 2, 4, 8) if len(palette) <= 1 << bits)
    alphas = palette[:, 3].tobytes().rstrip(b"\xff")
    data = _compressed(_packed(indices, depth), level)
    return b"".join(
        [
            SIGNATURE,
            chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, 3, 0, 0, 0)),
            metadata,
            chunk(b"PLTE", palette[:, :3].tobytes()),
            chunk(b"tRNS", alphas) if alphas else b"",
            *(
                chunk(b"IDAT", data[at : at + _LONGEST_CHUNK])
                for at in range(0, len(data), _LONGEST_CHUNK)
            ),
            chunk(b"IEND", b""),
        ]
    )


def _packed(indices: np.ndarray, depth: int) -> np.ndarray:
    each = 8 // depth
    if each == 1:
        return indices
    rows = np.zeros((len(indices), -(-indices.shape[1] // each)), np.uint8)
    for place in range(each):
        part = indices[:, place::each]
        rows[:, : part.shape[1]] |= part << (8 - depth * (place + 1))
    return rows


def _filtered(rows: np.ndarray, kind: int) -> np.ndarray:
    """Rows as they are (0), or less the byte to the left (1) or above (2)."""
    out = np.empty((len(rows), 1 + rows.shape[1]), np.uint8)
    out[:, 0], out[:, 1:] = kind, rows
    if kind == 1:
        out[:, 2:] -= rows[:, :-1]
    elif kind == 2:
        out[1:, 1:] -= rows[:-1]
    return out.ravel()


def _compressed(rows: np.ndarray, level: int) -> bytes:
    """Each filter is tried on a tenth of the rows, in runs of 16."""
    sample = rows[(np.arange(len(rows)) + 80) % 160 < 16] if len(rows) > 160 else rows
    sizes = [len(deflate.zlib_compress(_filtered(sample, kind), 4)) for kind in range(3)]
    kind = int(np.argmin(np.multiply(sizes, [1, 1.03, 1.03])))
    # Flat pictures gain much from a longer search for matches, and small ones can afford it.
    if level >= _USUAL_LEVEL and sizes[kind] < _FLAT * sample.size:
        level = max(level, 10 if rows.size < _SMALL else 9)
    return bytes(deflate.zlib_compress(_filtered(rows, kind), level))
