"""Validates any array or Pillow image, and gives it as upright 8-bit pixels that look the same."""

import io
import struct
import zlib
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps
from PIL.ExifTags import Base as Tag

from covey.base.conversion import as_numbers
from covey.palette.pages import page_numbers
from covey.palette.png import chunk
from covey.palette.tones import as_tones
from covey.runtime import limits
from covey.runtime.errors import InputError

ORIENTATION = 0x0112
_QUARTER_TURNS = 5, 6, 7, 8
_MOST_DPI = 50_000_000  # About the most that a PNG can state.
_STRIP = 256
# The mean squared error of rounding evenly distributed values, for when it cannot be measured.
_EVEN_ROUNDING = 1 / 12


class Pixels(NamedTuple):
    """`values` is (height, width, channels). `colour_chunks` tell a PNG reader what they mean.

    `rounding` is the mean squared error that bringing the input to 8 bits has cost.
    """

    values: np.ndarray
    colour_chunks: bytes = b""
    dpi: tuple[float, float] | None = None
    rounding: float = 0.0


def as_pixels(image: Any) -> Pixels:
    if isinstance(image, Pixels):
        return image
    if isinstance(image, Image.Image):
        return _from_pillow(image)
    values = as_numbers(image, "The image")
    values = values[..., None] if values.ndim == 2 else values
    if values.ndim != 3 or not 1 <= values.shape[2] <= 4 or not values.size:
        raise InputError(
            f"The image has shape {np.shape(image)}. Give (height, width), or that with 1 to 4"
            " channels."
        )
    _refuse_vast(*values.shape[:2])
    if values.dtype == np.uint8:
        return Pixels(values)
    top = 65535 if values.dtype.str[1:] == "u2" else 1 if values.dtype.kind in "fb" else 255
    if not (values.min() >= 0 and values.max() <= top):
        raise InputError(
            f"An image of {values.dtype} must run from 0 to {top}, and this one runs from"
            f" {values.min()} to {values.max()}. Give it as uint8."
        )
    exact = values * np.float32(255 / top)
    rounded = exact.round().astype(np.uint8)
    error = float(np.square(exact - rounded).mean())
    # Bytes that were divided by 255 come back to within float32's precision.
    return Pixels(rounded, rounding=error if error > 1e-9 else 0.0)


def _refuse_vast(height: int, width: int) -> None:
    limits.refuse_above(
        height * width, limits.MOST_PIXELS, "The image", "pixels", "Make it smaller first."
    )


def _from_pillow(image: Image.Image) -> Pixels:
    _refuse_vast(image.height, image.width)
    if len(page_numbers(image)) > 1:
        kind = "has several pages" if image.format == "TIFF" else "is an animation"
        raise InputError(f"It {kind}, and a PNG would hold only the first. Save each on its own.")
    info, tiles = dict(image.info), getattr(image, "tile", None)
    layout = str(tiles[0][3]) if tiles and image.format == "PNG" else ""
    orientation = image.getexif().get(ORIENTATION, 1)
    narrowed = _is_narrowed(image, layout)
    image, rounding = as_tones(image)
    if orientation != 1:
        image = ImageOps.exif_transpose(image)
    image, profile = _plain_mode(image, layout), info.get("icc_profile")
    if narrowed or image.mode == "CMYK":
        rounding = _EVEN_ROUNDING
    if profile and profile[16:20] != b"RGB ":
        image, colour_chunks = _in_srgb(image, profile), b""
    else:
        image = image.convert("RGB") if image.mode == "CMYK" else image
        colour_chunks = _colour_chunks(info)
    return Pixels(_to_array(image), colour_chunks, _dpi(info, orientation), rounding)


def _is_narrowed(image: Image.Image, layout: str) -> bool:
    """Whether Pillow drops low bits as it decodes, as it does for all but plain grey."""
    bits = getattr(image, "tag_v2", {}).get(Tag.BitsPerSample, image.info.get("bit_depth", 8))
    return image.mode[0] not in "IF" and (";16" in layout or bool(np.max(bits) > 8))


def _dpi(info: dict[Any, Any], orientation: Any) -> tuple[float, float] | None:
    """Of the upright picture. Pillow gives 1 for a TIFF that states none."""
    across, down = map(float, info.get("dpi", (0, 0)))
    if not (1 < across < _MOST_DPI and 1 < down < _MOST_DPI):
        return None
    return (down, across) if orientation in _QUARTER_TURNS else (across, down)


def _plain_mode(image: Image.Image, layout: str) -> Image.Image:
    """As L, LA, RGB, RGBA or CMYK. Pillow leaves a PNG's see-through colour in its own depth."""
    key = image.info.get("transparency")
    if key is not None and layout in ("L;2", "L;4", "RGB;16B"):
        image = image.copy()
        full = (
            tuple(value >> 8 for value in key)
            if isinstance(key, tuple)
            else key * 255 // (2 ** int(layout[2]) - 1)
        )
        image.info["transparency"] = full
    mode = (
        "CMYK" if image.mode == "CMYK" else "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    )
    if image.has_transparency_data:
        mode += "A"
    return image if image.mode == mode else image.convert(mode)


def _in_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    """An indexed PNG can carry only an RGB profile."""
    from PIL import ImageCms

    colours = image.convert(image.mode.removesuffix("A"))
    try:
        converted = ImageCms.profileToProfile(
            colours, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
    except ImageCms.PyCMSError as error:
        raise InputError(
            f"Its colour profile cannot be applied ({error}). Save it again as sRGB."
        ) from error
    assert converted is not None
    if image.mode.endswith("A"):
        converted.putalpha(image.getchannel("A"))
    return converted


def _to_array(image: Image.Image) -> np.ndarray:
    """In strips, as Pillow would otherwise hold two more copies of the whole."""
    values = np.empty((image.height, image.width, len(image.getbands())), np.uint8)
    for top in range(0, image.height, _STRIP):
        strip = values[top : top + _STRIP]
        strip[:] = np.asarray(image.crop((0, top, image.width, top + len(strip)))).reshape(
            strip.shape
        )
    return values


def _colour_chunks(info: dict[Any, Any]) -> bytes:
    if info.get("icc_profile"):
        return chunk(b"iCCP", b"ICC\0\0" + zlib.compress(info["icc_profile"], 9))
    if "srgb" in info:
        return chunk(b"sRGB", bytes([info["srgb"]]))
    found = {
        b"gAMA": [info["gamma"]] if "gamma" in info else [],
        b"cHRM": info.get("chromaticity", []),
    }
    return b"".join(
        chunk(kind, struct.pack(f">{len(values)}I", *(round(100_000 * value) for value in values)))
        for kind, values in found.items()
        if values
    )
