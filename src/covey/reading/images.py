"""A folder or zip of pictures, as one array. Subfolders name the classes."""

from collections.abc import Callable, Iterable
from itertools import takewhile
from pathlib import Path, PurePosixPath

import numpy as np
import polars as pl
from PIL import Image, ImageOps

from covey.reading.pictures import SUFFIXES, is_hidden, open_picture, picture_errors
from covey.reading.source import natural_order, readable
from covey.reading.table import Table
from covey.runtime import limits
from covey.runtime.errors import InputError
from covey.runtime.threads import map_items

# Equal pictures of up to this many pixels keep their size. Others are brought to `SMALL`.
KEPT_PIXELS = 128 * 128
SMALL = (64, 64)


def read_folder(
    folder: Path, members: list[str], size: tuple[int, ...] | None
) -> tuple[np.ndarray, Table]:
    def contents(member: str) -> bytes:
        with readable(folder / member):
            return (folder / member).read_bytes()

    return read_pictures(folder.absolute().name, members, contents, size)


def read_pictures(
    name: str,
    members: Iterable[str],
    contents: Callable[[str], bytes],
    size: tuple[int, ...] | None,
) -> tuple[np.ndarray, Table]:
    """The pictures among `members` in natural order, and a table of their files and classes."""
    visible = [m for m in members if not (is_hidden(m) or m.endswith("/"))]
    files = sorted(
        (m for m in visible if PurePosixPath(m).suffix.lower() in SUFFIXES), key=natural_order
    )
    if not files:
        raise InputError(f"{name} has no pictures. Covey reads {', '.join(sorted(SUFFIXES))}.")

    def load(file: str, size: tuple[int, ...] | None) -> np.ndarray:
        return _pixels(f"{name}, {file}" if file != name else name, contents(file), size)

    first = load(files[0], size)
    target = size or (None if first.shape[0] * first.shape[1] <= KEPT_PIXELS else SMALL)
    total = 3 * len(files) * int(np.prod((target or first.shape)[:2]))
    limits.refuse_above(total, limits.MOST_UNPACKED_BYTES, name, "bytes of pixels", "Lower --size.")

    def load_equal(file: str) -> np.ndarray:
        picture = load(file, target)
        if not target and picture.shape[:2] != first.shape[:2]:
            raise _Unequal
        return picture

    try:
        pictures = map_items(load_equal, files, 2e6 if target else 1e5)
    except _Unequal:
        target = SMALL
        pictures = map_items(load_equal, files, 2e6)
    if any(picture.ndim == 3 for picture in pictures):
        pictures = [p if p.ndim == 3 else np.dstack([p] * 3) for p in pictures]

    table = Table(name, _listing(files), headed=True)
    if len(visible) > len(files):
        table.notes.append(
            f"Files passed over, as they are not pictures: {len(visible) - len(files):,}."
        )
    if target and not size:
        table.notes.append(
            "The pictures were brought to {} × {} pixels; --size sets that.".format(*SMALL)
        )
    return np.stack(pictures), table


class _Unequal(Exception):
    """The pictures are not all of one size."""


def _pixels(name: str, data: bytes, size: tuple[int, ...] | None) -> np.ndarray:
    """Upright 8-bit grey or RGB, on white where the picture is transparent."""
    picture = open_picture(name, data)
    with picture_errors(name):
        if size:
            picture.draft(None, (2 * max(size),) * 2)
        ImageOps.exif_transpose(picture, in_place=True)
        if picture.mode.startswith("I"):
            picture = Image.fromarray((np.asarray(picture).clip(0, 65535) >> 8).astype(np.uint8))
        mode = "L" if picture.mode in ("1", "L", "LA", "F") else "RGB"
        if picture.has_transparency_data:
            white = Image.new("RGBA", picture.size, "white")
            picture = Image.alpha_composite(white, picture.convert("RGBA"))
        picture = picture.convert(mode)
        if size:
            picture = picture.resize((size[1], size[0]), Image.Resampling.BICUBIC, reducing_gap=3)
        return np.asarray(picture)


def _listing(files: list[str]) -> pl.DataFrame:
    files = [file.encode(errors="replace").decode() for file in files]
    folders = [PurePosixPath(file).parent.parts for file in files]
    levels = zip(*folders, strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    classes = ["/".join(folder[shared:]) or None for folder in folders]
    return pl.DataFrame({"file": files, "class": classes} if any(classes) else {"file": files})
