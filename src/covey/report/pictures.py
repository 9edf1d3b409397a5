"""Rows of pixels as pictures that live inside the page."""

import base64
import io
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

_LONGEST_SIDE = 192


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

    def paint(self, row: np.ndarray, caption: str = "") -> Picture:
        from PIL import Image

        levels = np.nan_to_num(row.astype(np.float64) - self._low) * (255 / self._span)
        image = Image.fromarray(levels.clip(0, 255).round().astype(np.uint8).reshape(self._shape))
        image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        image.save(file := io.BytesIO(), "PNG")
        return Picture(data_address(file.getvalue(), "png"), caption)


def signed_picture(shape: tuple[int, ...], row: np.ndarray, caption: str) -> Picture:
    """A row of either sign, with 0 as mid grey."""
    reach = float(abs(row).max())
    return Painter(shape, -reach, reach).paint(row, caption)


def data_address(contents: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(contents).decode()}"


@dataclass(frozen=True)
class Gallery:
    """Sets of pictures side by side, each under a heading. `size` may also be `large` or `full`."""

    kind: ClassVar[str] = "gallery"
    sets: dict[str, list[Picture]]
    size: str = "small"
