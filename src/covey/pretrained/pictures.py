"""The forms in which pictures come to be embedded: an album of files, or a list."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from PIL import Image

from covey.reading.album import Album
from covey.reading.pictures import decode_picture, open_picture
from covey.reading.source import readable
from covey.runtime.errors import InputError


class Pictures(Protocol):
    """Pictures by number. Both methods raise `InputError` for one that cannot be read."""

    def __len__(self) -> int: ...

    def content(self, i: int) -> bytes:
        """Bytes that differ if the pictures do."""

    def decode(self, i: int, least: int) -> Image.Image:
        """The picture, which may be reduced until its shorter side is `least`."""


@dataclass(frozen=True)
class AlbumPictures:
    album: Album

    def __len__(self) -> int:
        return len(self.album)

    def content(self, i: int) -> bytes:
        if self.album.entries[i].page is None:
            return self.album.contents(i)
        return _pixel_bytes(self.album.picture(i))

    def decode(self, i: int, least: int) -> Image.Image:
        return self.album.picture(i, least)


@dataclass(frozen=True)
class ListedPictures:
    """Paths, Pillow's images, or arrays shaped (height, width) or (height, width, channels)."""

    items: Sequence[Any] | np.ndarray

    def __len__(self) -> int:
        return len(self.items)

    def content(self, i: int) -> bytes:
        if isinstance(item := self.items[i], str | os.PathLike):
            with readable(path := Path(item)):
                return path.read_bytes()
        return _pixel_bytes(self._in_memory(i))

    def decode(self, i: int, least: int) -> Image.Image:
        if isinstance(item := self.items[i], str | os.PathLike):
            return decode_picture(str(item), open_picture(str(item), self.content(i)), least)
        return self._in_memory(i)

    def _in_memory(self, i: int) -> Image.Image:
        name, item = f"Picture {i}", self.items[i]
        return decode_picture(name, item if isinstance(item, Image.Image) else _image(name, item))


def _image(name: str, array: Any) -> Image.Image:
    """Numbers run from 0 to 255, or from 0 to 1 if they are floats and none is larger."""
    array = np.asarray(array)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))
    if not (shaped and array.size and array.dtype.kind in "biuf"):
        raise InputError(f"{name} is no array of numbers with a height, a width and channels.")
    if not 0 <= array.min() <= array.max() <= 255:
        raise InputError(f"{name} has values outside 0 to 255. Scale it to that range.")
    if array.dtype.kind in "bf":
        array = np.rint(array * (255.0 if array.max() <= 1 else 1.0))
    return Image.fromarray(array.astype(np.uint8))


def _pixel_bytes(picture: Image.Image) -> bytes:
    return f"{picture.mode} {picture.size}".encode() + picture.tobytes()
