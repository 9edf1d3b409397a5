"""The space in which colours are compared.

The error of a colour is its mean squared error over a black and a white background. For
premultiplied channels p and alpha a, that is Σ (Δp - Δa/2)² + ¾ Δa²: a plain squared distance
between the points (p - a/2, a √3/2). So hidden colour counts for nothing, and edges get no halo.
"""

from typing import Any

import numpy as np

from covey.engine.simd.compiler import inline

_ALPHA = 3**0.5 / 2
# The eye's sense of red, green, blue and alpha, which dithered pictures go by.
PERCEIVED = np.array([0.8, 1.0, 0.55, 0.6], np.float32)
EVEN = np.ones(4, np.float32)


@inline
def rgba(pixels: np.ndarray, y: int, x: int) -> Any:
    """A pixel of an RGB or RGBA picture. A clear one has no colour."""
    alpha = np.int64(pixels[y, x, 3]) if pixels.shape[2] == 4 else 255
    seen = np.int64(alpha > 0)
    return pixels[y, x, 0] * seen, pixels[y, x, 1] * seen, pixels[y, x, 2] * seen, alpha


@inline
def point(colour: Any) -> Any:
    alpha = np.float32(colour[3])
    cover, half = alpha / np.float32(255), alpha / np.float32(2)
    return (
        np.float32(colour[0]) * cover - half,
        np.float32(colour[1]) * cover - half,
        np.float32(colour[2]) * cover - half,
        alpha * np.float32(_ALPHA),
    )


def to_points(colours: np.ndarray) -> np.ndarray:
    alpha = colours[..., 3:].astype(np.float64)
    return np.concatenate([colours[..., :3] * alpha / 255 - alpha / 2, alpha * _ALPHA], axis=-1)


def to_colours(points: np.ndarray, opaque: np.ndarray) -> np.ndarray:
    """The nearest RGBA colours, with alpha 255 where `opaque` holds."""
    alpha = np.where(opaque[:, None], 255, (points[:, 3:] / _ALPHA).round().clip(1, 255))
    channels = (points[:, :3] + alpha / 2) * 255 / alpha
    return np.hstack([channels, alpha]).round().clip(0, 255).astype(np.uint8)
