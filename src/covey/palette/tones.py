"""Grey samples that are not unsigned bytes, as tones from 0 (black) to 255 (white).

Unsigned samples of up to 16 bits run over their whole type. Floats, signed numbers and 32-bit
numbers have no agreed white, so their range is taken from the values that they hold.
"""

import numpy as np
from PIL import Image
from PIL.ExifTags import Base as Tag

Range = tuple[float, float]

_USUAL_WHITES = 1, 255, 65535
# A usual white is accepted only if the brightest sample reaches this share of it.
_DIMMEST = 1 / 8
# Values of TIFF's SampleFormat and PhotometricInterpretation (TIFF 6.0, sections 19 and 3).
_UNSIGNED, _SIGNED, _WHITE_IS_ZERO = 1, 2, 0


def tone_range(picture: Image.Image) -> Range | None:
    """The samples that stand for black and white, or None if Pillow gives tones already."""
    if not _has_raw_samples(picture):
        return None
    if picture.mode.startswith("I;16") or (picture.mode == "I" and picture.format == "PPM"):
        return 0, 2 ** _tag(picture, Tag.BitsPerSample, 16) - 1
    values = _samples(picture)
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0, 0)
    for white in _USUAL_WHITES:
        if low >= 0 and _DIMMEST * white <= high <= white:
            return 0, white
    return (low, high) if low < high else (min(low, 0), max(high, 0))


def as_tones(picture: Image.Image, shared: Range | None = None) -> tuple[Image.Image, float]:
    """The picture with 8-bit samples, and the mean squared error of rounding to them.

    Give it the picture as it was opened, since a copy has lost its TIFF tags. Pictures that are
    to be compared need a `shared` range: the least black and the greatest white of them all.
    A sample that is not a number becomes black.
    """
    if not _has_raw_samples(picture):
        return picture, 0.0
    black, white = shared or tone_range(picture) or (0, 255)
    values = _samples(picture)
    exact = values.astype(np.float64)
    exact -= black
    exact *= 255
    exact /= (white - black) or 1
    if _tag(picture, Tag.PhotometricInterpretation, 1) == _WHITE_IS_ZERO:
        np.subtract(255, exact, out=exact)
    np.nan_to_num(exact.clip(0, 255, out=exact), copy=False)
    grey = (exact + 0.5).astype(np.uint8)
    exact -= grey
    info = dict(picture.info)
    if (clear := info.pop("transparency", None)) is not None:
        grey = np.dstack([grey, np.uint8(255) * (values != clear)])
    tones = Image.fromarray(grey)
    tones.info = info
    return tones, float(np.square(exact, out=exact).mean())


def _has_raw_samples(picture: Image.Image) -> bool:
    signed = _tag(picture, Tag.SampleFormat, _UNSIGNED) == _SIGNED
    return picture.mode[0] in "IF" or (picture.mode == "L" and signed)


def _samples(picture: Image.Image) -> np.ndarray:
    """In their declared type. Pillow reads every byte as unsigned, and every 32 bits as signed."""
    values = np.asarray(picture)
    if picture.mode == "L":
        return values.view(np.int8)
    unsigned = picture.format == "TIFF" and _tag(picture, Tag.SampleFormat, _UNSIGNED) == _UNSIGNED
    return values.view(np.uint32) if picture.mode == "I" and unsigned else values


def _tag(picture: Image.Image, tag: int, default: int) -> int:
    return int(np.ravel(getattr(picture, "tag_v2", {}).get(tag, default))[0])
