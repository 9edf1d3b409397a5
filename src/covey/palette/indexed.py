"""A picture as a palette, and an index into it for each pixel."""

import math
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from covey.palette import png
from covey.runtime.disk import writing


@dataclass(frozen=True, repr=False)
class IndexedImage:
    """What `quantize` gives.

    Attributes:
        palette: A row for each colour, with the input's channels: 1 for grey, 2 with alpha,
            3 for RGB, or 4. Every entry is used.
        indices: Each pixel's row of the palette.
        error: The mean squared error of a channel, over a black and a white background.
        level: How hard `save` compresses, from 1 to 12.
        colour_chunks: The PNG chunks of the input's colour profile or gamma.
        dpi: The input's resolution, across and down, if it states one.
    """

    palette: np.ndarray
    indices: np.ndarray
    error: float
    level: int = 7
    colour_chunks: bytes = b""
    dpi: tuple[float, float] | None = None

    @property
    def psnr(self) -> float:
        """In decibels. Infinite if nothing was lost."""
        return 10 * math.log10(255**2 / self.error) if self.error else math.inf

    @property
    def bits(self) -> int:
        """The raw size: the palette, plus ceil(log2 k) bits a pixel."""
        return 8 * self.palette.size + (len(self.palette) - 1).bit_length() * self.indices.size

    def to_array(self) -> np.ndarray:
        """The picture in the input's shape."""
        return (self.palette[:, 0] if self.palette.shape[1] == 1 else self.palette)[self.indices]

    def to_png(self) -> bytes:
        metadata = self.colour_chunks + (png.resolution_chunk(self.dpi) if self.dpi else b"")
        return png.encode(as_rgba(self.palette), self.indices, self.level, metadata)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an indexed PNG, at the smallest bit depth."""
        with writing(path):
            Path(path).write_bytes(self.to_png())

    def _repr_png_(self) -> bytes:
        return self.to_png()

    def __repr__(self) -> str:
        return "<IndexedImage {} × {}, {} colours>".format(*self.indices.shape, len(self.palette))


# For each number of channels, the ones of RGBA that it keeps.
KEPT_CHANNELS = {1: [0], 2: [0, 3], 3: [0, 1, 2], 4: [0, 1, 2, 3]}


def as_rgba(colours: np.ndarray) -> np.ndarray:
    """Colours with 1 to 4 channels, last."""
    channels = colours.shape[-1]
    out = np.full((*colours.shape[:-1], 4), 255, np.uint8)
    out[..., :3] = colours[..., : 1 if channels < 3 else 3]
    out[..., 3] = colours[..., -1] if channels % 2 == 0 else 255
    return out
