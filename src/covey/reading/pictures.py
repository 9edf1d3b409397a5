"""Opening and decoding one picture file."""

import io
import struct
from contextlib import AbstractContextManager

from PIL import Image, ImageOps, UnidentifiedImageError

from covey.palette.pages import page_numbers
from covey.palette.tones import Range, as_tones
from covey.reading.source import decoding
from covey.runtime import limits

FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "PPM", "AVIF")
SUFFIXES = {".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".avif"}
SUFFIXES |= {".pgm", ".ppm", ".pbm", ".pnm", ".heic", ".heif", ".hif", ".jfif"}


def is_hidden(member: str) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in member.split("/"))


def open_picture(name: str, data: bytes, page: int = 0) -> Image.Image:
    """Open a picture without decoding it, and refuse one over the limit."""
    formats: tuple[str, ...] = FORMATS
    if data[4:8] == b"ftyp":
        import pi_heif

        pi_heif.register_heif_opener()
        formats += ("HEIF",)
    with picture_errors(name):
        try:
            picture = Image.open(io.BytesIO(data), formats=formats)
            if page:
                picture.seek(page)
            pixels = picture.width * picture.height
        except Image.DecompressionBombError:
            pixels = limits.MOST_PIXELS + 1
        except UnidentifiedImageError:
            raise ValueError("it starts like no known format") from None
    limits.refuse_above(pixels, limits.MOST_PIXELS, name, "pixels", "Make it smaller first.")
    return picture


def picture_errors(name: str) -> AbstractContextManager[None]:
    failures = OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, struct.error
    return decoding(name, "a picture", *failures)


def tiff_pages(name: str, data: bytes) -> list[int]:
    """The frames of a TIFF that are pages, counted from 0."""
    picture = open_picture(name, data)
    with picture_errors(name):
        return page_numbers(picture) if picture.format == "TIFF" else [0]


def decode_picture(
    name: str, picture: Image.Image, least: int | None = None, tones: Range | None = None
) -> Image.Image:
    """An opened picture as upright 8-bit grey or RGB, on white where it is transparent.

    A JPEG may be decoded at a smaller size, with sides of at least `least`. `tones` are the
    samples that stand for black and white in a picture of floats or long integers.
    """
    with picture_errors(name):
        if least:
            picture.draft(None, (least, least))
        picture = ImageOps.exif_transpose(as_tones(picture, tones)[0])
        mode = "L" if picture.mode in ("1", "L", "LA") else "RGB"
        if picture.has_transparency_data:
            white = Image.new("RGBA", picture.size, "white")
            picture = Image.alpha_composite(white, picture.convert("RGBA"))
        return picture if picture.mode == mode else picture.convert(mode)
