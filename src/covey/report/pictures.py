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

    def levels(self, rows: np.ndarray) -> np.ndarray:
        """Rows as pictures of bytes, grey or RGB, on white where they are transparent."""
        if rows.dtype != np.uint8 or (self._low, self._span) != (0, 255):
            scaled = np.nan_to_num(rows.astype(np.float64) - self._low) * (255 / self._span)
            rows = scaled.clip(0, 255).round().astype(np.uint8)
        pictures = rows.reshape(len(rows), *self._shape)
        if self._shape[2:] == (4,):
            opacity = pictures[..., 3:] / 255
            return (255 - opacity * (255 - pictures[..., :3])).round().astype(np.uint8)
        return pictures

    def image(self, row: np.ndarray, side: int = _LONGEST_SIDE) -> "Image":
        from PIL import Image

        image = Image.fromarray(self.levels(row[None])[0])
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
    if exact or image.width * image.height <= _EXACT_PIXELS:
        image.save(file, "PNG", compress_level=6 if image.width < 1000 else 1)
        return file.getvalue(), "png"
    image.save(file, "JPEG", quality=75)
    return file.getvalue(), "jpeg"


def data_address(contents: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(contents).decode()}"


def sprite_sheet(tiles: Sequence[np.ndarray]) -> dict[str, Any]:
    """Many pictures as one, with the box of each. A thousand files would take far longer."""
    from PIL import Image

    height, width = np.max([tile.shape[:2] for tile in tiles], axis=0).tolist()
    channels = 3 if any(tile.ndim == 3 for tile in tiles) else 1
    exact = channels == 1 and width * height <= _EXACT_PIXELS
    if not exact:  # Tiles end on JPEG's blocks, so that no picture bleeds into the next.
        height, width = height + -height % 8, width + -width % 8
    across = math.ceil(math.sqrt(len(tiles)))
    shape = math.ceil(len(tiles) / across) * height, across * width, channels
    sheet, boxes = np.full(shape, 255, np.uint8), []
    for place, tile in enumerate(tiles):
        x, y, (down, right) = place % across * width, place // across * height, tile.shape[:2]
        sheet[y : y + down, x : x + right] = tile.reshape(down, right, -1)
        boxes.append((x, y, right, down))
    image = Image.fromarray(sheet if channels == 3 else sheet[..., 0])
    return {"address": data_address(*encoded(image, exact)), "boxes": boxes}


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
