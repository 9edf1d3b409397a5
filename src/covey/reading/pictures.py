"""Opening picture files."""

import io
from contextlib import AbstractContextManager

from PIL import Image

from covey.reading.source import decoding
from covey.runtime import limits

FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "PPM", "AVIF")
SUFFIXES = {".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".avif"}
SUFFIXES |= {".pgm", ".ppm", ".pbm", ".pnm"}


def is_hidden(member: str) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in member.split("/"))


def open_picture(name: str, data: bytes) -> Image.Image:
    """Open a picture without decoding it, and refuse one over the limit."""
    advice = "Make it smaller first."
    with picture_errors(name):
        try:
            picture = Image.open(io.BytesIO(data), formats=FORMATS)
            pixels = picture.width * picture.height
        except Image.DecompressionBombError:
            pixels = limits.MOST_PIXELS + 1
    limits.refuse_above(pixels, limits.MOST_PIXELS, name, "pixels", advice)
    return picture


def picture_errors(name: str) -> AbstractContextManager[None]:
    return decoding(name, "a picture", OSError, ValueError, SyntaxError, EOFError)
