"""Photos and rows of pixels, as pictures that live inside the page."""

import base64
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from covey.prepare.dataset import Dataset

if TYPE_CHECKING:
    from PIL.Image import Image

_LONGEST_SIDE = 320
# A picture of up to this many pixels is kept exactly. A larger one is a JPEG.
_EXACT_PIXELS = 32 * 32


class Picture(NamedTuple):
    address: str
    caption: str


class Painter:
    """Paints rows of one shape. Values from `low` to `high` run from black to white."""

    def __init__(self, shape: tuple[int, ...], low: float = 0, high: float = 255) -> None:
        self._shape = shape[:2] if shape[2:] == (1,) else shape
        self._low, self._span = low, (high - low) or 1

    @classmethod
    def like(cls, shape: tuple[int, ...], rows: np.ndarray) -> "Painter":
        if rows.dtype == np.uint8 and rows[:1000].max() > 64:
            return cls(shape)
        return cls(shape, float(np.nanmin(rows[:1000])), float(np.nanmax(rows[:1000])))

    def image(self, row: np.ndarray, side: int = _LONGEST_SIDE) -> "Image":
        from PIL import Image

        if row.dtype != np.uint8 or (self._low, self._span) != (0, 255):
            levels = np.nan_to_num(row.astype(np.float64) - self._low) * (255 / self._span)
            row = levels.clip(0, 255).round().astype(np.uint8)
        image = Image.fromarray(row.reshape(self._shape))
        image.thumbnail((side, side))
        return image

    def paint(self, row: np.ndarray, caption: str = "") -> Picture:
        return Picture(data_address(*encoded(self.image(row))), caption)


def signed_picture(shape: tuple[int, ...], row: np.ndarray, caption: str) -> Picture:
    """A row of either sign, with 0 as mid grey."""
    reach = float(abs(row).max())
    return Painter(shape, -reach, reach).paint(row, caption)


def encoded(image: "Image", exact: bool = False) -> tuple[bytes, str]:
    """A picture's bytes, and their format."""
    file = io.BytesIO()
    if exact or image.mode == "RGBA" or image.width * image.height <= _EXACT_PIXELS:
        image.save(file, "PNG", compress_level=6 if image.width < 1000 else 2)
        return file.getvalue(), "png"
    image.save(file, "JPEG", quality=75)
    return file.getvalue(), "jpeg"


def data_address(contents: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(contents).decode()}"


def sprite_sheet(images: Sequence["Image"]) -> dict[str, Any]:
    """Many pictures as one, with the box of each. A thousand files would take far longer."""
    from PIL import Image

    # Tiles end on JPEG's blocks, so that no picture bleeds into the next.
    width, height = (
        -(-max(sides) // 8) * 8 for sides in zip(*(i.size for i in images), strict=True)
    )
    across = math.ceil(math.sqrt(len(images)))
    mode = "L" if all(image.mode == "L" for image in images) else "RGB"
    sheet = Image.new(mode, (across * width, math.ceil(len(images) / across) * height), "white")
    boxes = []
    for place, image in enumerate(images):
        corner = place % across * width, place // across * height
        sheet.paste(image, corner, image if image.mode == "RGBA" else None)
        boxes.append((*corner, *image.size))
    exact = mode == "L" and width * height <= _EXACT_PIXELS
    return {"address": data_address(*encoded(sheet, exact)), "boxes": boxes}


@dataclass(frozen=True)
class Gallery:
    """Sets of pictures side by side, each under a heading.

    `size` is `small`, `medium`, `large`, `pair` or `full`.
    """

    kind: ClassVar[str] = "gallery"
    sets: dict[str, list[Picture]]
    size: str = "small"

    @classmethod
    def of(cls, sets: dict[str, list[Picture]], data: Dataset) -> "Gallery":
        """In the size that suits this data's pictures."""
        tiny = data.image_shape and math.prod(data.image_shape[:2]) <= _EXACT_PIXELS
        return cls(sets, "small" if tiny else "medium")
