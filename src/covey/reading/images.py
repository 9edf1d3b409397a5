"""An album's pictures as one array of bytes, all of one size and on one scale of tones."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from covey.palette.tones import Range, tone_range
from covey.reading.album import Album
from covey.reading.pictures import decode_picture, picture_errors
from covey.runtime import limits, spill
from covey.runtime.arguments import argument
from covey.runtime.errors import InputError
from covey.runtime.threads import map_items

# Equal pictures of up to this many pixels keep their size. Others are brought to `SMALL`.
KEPT_PIXELS = 128 * 128
SMALL = (64, 64)
_NANOSECONDS_EACH = 2e6


@dataclass(frozen=True)
class Pixels:
    """`tones` has the samples that stood for black and white, by Pillow's mode."""

    values: np.ndarray
    album: Album
    tones: dict[str, Range]


class _Decoded(NamedTuple):
    values: np.ndarray
    mode: str
    tones: Range | None
    animated: bool


class _Unequal(Exception):
    """The pictures are not all of one size."""


def read_pixels(album: Album, size: tuple[int, ...] | None, tones: dict[str, Range]) -> Pixels:
    """`tones` are those of the pictures that a model was fitted on, if any."""
    own = None if size else _first_size(album)
    shape = size[:2] if size else own or SMALL
    try:
        found = _decode_all(album, shape, own is not None, tones)
    except _Unequal:
        shape, own = SMALL, None
        found = _decode_all(album, shape, False, tones)
    shared = _shared_tones(found)
    if any(
        isinstance(one, _Decoded) and one.tones and one.tones != shared[one.mode] for one in found
    ):
        found = _decode_all(album, shape, own is not None, shared)
    album = album.without({i: one for i, one in enumerate(found) if isinstance(one, str)})
    decoded = [one for one in found if isinstance(one, _Decoded)]

    notes = list(album.notes)
    if animated := sum(one.animated for one in decoded):
        notes.append(f"Animations, of which the first frame was taken: {animated:,}.")
    if not (size or own):
        notes.append(
            f"The pictures were brought to {SMALL[0]} × {SMALL[1]} pixels; {argument('size')} sets"
            " that."
        )
    return Pixels(_stacked([one.values for one in decoded]), replace(album, notes=notes), shared)


def _first_size(album: Album) -> tuple[int, ...] | None:
    """The upright height and width of the first picture that can be read, if it is small."""
    for i in range(len(album)):
        try:
            picture = album.opened(i)
            if picture.width * picture.height > KEPT_PIXELS:
                return None
            return decode_picture(album.label(i), picture).size[::-1]
        except InputError:
            continue
    return None


def _decode_all(
    album: Album, shape: tuple[int, ...], unchanged: bool, tones: dict[str, Range]
) -> list[_Decoded | str]:
    """Each picture, or why it cannot be read."""
    total, advice = 3 * len(album) * math.prod(shape), f"Lower {argument('size')}."
    limits.refuse_above(total, limits.MOST_UNPACKED_BYTES, album.name, "bytes of pixels", advice)

    def decode(i: int) -> _Decoded | str:
        try:
            opened = album.opened(i)
            mode = opened.mode
            with picture_errors(album.label(i)):
                moves = opened.format in ("GIF", "PNG", "WEBP", "AVIF")
                animated = moves and getattr(opened, "is_animated", False)
                own = tone_range(opened)
            used = own and tones.get(mode, own)
            picture = decode_picture(album.label(i), opened, 2 * max(shape), used)
        except InputError as error:
            return str(error)
        if picture.size[::-1] != shape:
            if unchanged:
                raise _Unequal
            picture = picture.resize((shape[1], shape[0]), Image.Resampling.BICUBIC, reducing_gap=3)
        return _Decoded(np.asarray(picture), mode, used, animated)

    return map_items(decode, range(len(album)), 1e5 if unchanged else _NANOSECONDS_EACH)


def _shared_tones(found: list[_Decoded | str]) -> dict[str, Range]:
    """The least black and the greatest white, so that the pictures stay comparable."""
    shared: dict[str, Range] = {}
    for one in found:
        if isinstance(one, _Decoded) and one.tones:
            black, white = shared.get(one.mode, one.tones)
            shared[one.mode] = min(black, one.tones[0]), max(white, one.tones[1])
    return shared


def _stacked(pictures: list[np.ndarray]) -> np.ndarray:
    """Grey pictures among coloured ones get three equal channels."""
    shape = max((picture.shape for picture in pictures), key=len)
    values = spill.empty((len(pictures), *shape), np.uint8)
    for out, picture in zip(values, pictures, strict=True):
        out[:] = picture if picture.shape == shape else picture[..., None]
    return values
