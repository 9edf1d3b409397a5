"""`quantize`: a palette by weighted k-means on the colour histogram, and each pixel's entry."""

import copy
from typing import Any, NamedTuple

import numpy as np

from covey.base.settings import as_seed, finite_number, one_of, whole_number
from covey.cluster.kmeans import KMeans, fit_quietly
from covey.palette import activity
from covey.palette.colours import EVEN, PERCEIVED, to_colours, to_points
from covey.palette.filling import fill_up
from covey.palette.histogram import Histogram, histogram
from covey.palette.indexed import KEPT_CHANNELS, IndexedImage, as_rgba
from covey.palette.pixels import as_pixels
from covey.palette.remap import Remapped, remap
from covey.palette.splitting import split_start
from covey.runtime.errors import InputError


class Effort(NamedTuple):
    """`cells` is for 256 colours, and `sample` counts pixels. Up to `refined` colours, k-means
    breathes, in descents of a quarter of the `iterations`.

    `thrift` is what a pixel may pay to continue a run, as a share of the mean error.
    """

    cells: int
    sample: int
    iterations: int
    refined: int
    thrift: float
    level: int


# Set on the Kodak photos (bench/palette.py).
EFFORTS = {
    "fast": Effort(6000, 2**16, 3, 0, 0.2, 4),
    "default": Effort(20_000, 200_000, 20, 32, 0.48, 7),
    "max": Effort(65_000, 2**24, 100, 256, 0.85, 12),
}


def quantize(
    image: Any,
    n_colors: int = 256,
    dither: float = 1.0,
    *,
    quality: float | None = None,
    effort: str = "default",
    tol: float = 1e-4,
    n_init: int = 1,
    random_state: Any = 0,
) -> IndexedImage:
    """Give a picture exactly `n_colors` colours, or keep all of them if it has no more.

    Args:
        image: A Pillow image, or an array: grey, RGB or RGBA.
        n_colors: From 2 to 256.
        dither: From 0, for the least squared error, to 1, for the smoothest look.
        quality: From 0 to 100. Takes only as many colours as give a PSNR of about
            20 + quality / 4 dB before dithering.
        effort: `"fast"`, `"default"` or `"max"`.
        tol, n_init, random_state: As for `KMeans`. Restarts after the first begin at k-means++.
    """
    settings = EFFORTS[one_of(effort, "effort", EFFORTS)]
    for value, most, name in (
        (whole_number(n_colors, "n_colors", 2), 256, "n_colors"),
        (finite_number(dither, "dither"), 1, "dither"),
        (finite_number(quality or 0, "quality"), 100, "quality"),
    ):
        if value > most:
            raise InputError(f"{name} is {value:g}. It can be at most {most}.")
    kmeans = KMeans(
        n_init=whole_number(n_init, "n_init"),
        tol=finite_number(tol, "tol"),
        max_iter=settings.iterations // (4 if n_colors <= settings.refined else 1),
        refine=n_colors <= settings.refined,
        random_state=as_seed(random_state),
    )
    values, colour_chunks, dpi, rounding = as_pixels(image)
    pixels = np.ascontiguousarray(values if values.shape[2] > 2 else as_rgba(values)).view()
    pixels.setflags(write=False)

    smooth = activity.smoothness(pixels) if dither else activity.UNWEIGHTED
    cells = histogram(pixels, settings.cells * (n_colors + 16) // 272, smooth, settings.sample)
    allowed = 0 if quality is None or quality == 100 else 3 * 255**2 / 10 ** (2 + quality / 40)
    if not cells.shift and len(cells.colours) <= n_colors and not allowed:
        palette = _in_order(cells.colours)
        indices, error = _exactly(pixels, palette), 0.0
    else:
        scales = PERCEIVED if dither else EVEN
        palette, loss = _palette(cells, n_colors, scales, allowed, kmeans)
        slack = settings.thrift * (n_colors / 256) ** 0.1 * (0.4 if dither else 1) * loss
        mapped = remap(pixels, palette, scales, slack, dither, smooth)
        palette, indices, error = _finished(
            pixels, palette, mapped, len(palette) if allowed else n_colors, refit=not dither
        )
    palette = palette[:, KEPT_CHANNELS[values.shape[2]]]
    return IndexedImage(palette, indices, error + rounding, settings.level, colour_chunks, dpi)


def _palette(
    cells: Histogram, count: int, scales: np.ndarray, allowed: float, kmeans: KMeans
) -> tuple[np.ndarray, float]:
    """The palette, and about the mean squared distance to it. Clear pixels get their own entry."""
    seen = cells.colours[:, 3] > 0
    clear = cells.colours[~seen]
    if not seen.any():
        return clear, 0.0
    points, weights, opaque = (
        cells.points[seen] * scales,
        cells.weights[seen],
        cells.colours[seen, 3] == 255,
    )
    within = (4**cells.shift - 1) / 12 * float(np.square(scales[:3]).sum())
    # k-means takes about a sixth off the loss of the splits.
    enough = (1.2 * allowed * float(np.square(scales[:3]).mean()) - within) * cells.weights.sum()
    start = split_start(points, weights, count - len(clear), max(0, enough))
    starts: list[dict[str, Any]] = [{"init": start, "n_init": 1}]
    if restarts := int(kmeans.n_init) - 1:
        starts.append({"init": "k-means++", "n_init": restarts})
    fits = [
        fit_quietly(copy.copy(kmeans).set_params(n_clusters=len(start), **begin), points, weights)
        for begin in starts
    ]
    best = min(fits, key=lambda fit: fit.inertia_)
    # An entry that opaque pixels rely on is made opaque, and they take no other kind.
    solid = np.bincount(best.labels_, weights * opaque, len(start))
    snapped = (solid > 0.1 * np.bincount(best.labels_, weights, len(start))) | (
        (solid == solid.max()) & (solid > 0)
    )
    colours = to_colours(best.cluster_centers_ / scales, snapped)
    return _in_order(np.concatenate([clear, colours])), within + best.inertia_ / weights.sum()


def _order(palette: np.ndarray) -> np.ndarray:
    """See-through entries first, which keeps their list short, and then by brightness."""
    return np.lexsort((palette[:, :3] @ [0.3, 0.59, 0.11], palette[:, 3]))


def _in_order(palette: np.ndarray) -> np.ndarray:
    return palette[_order(palette)]


def _exactly(pixels: np.ndarray, palette: np.ndarray) -> np.ndarray:
    """Each pixel's own entry. Distances will not do: faint colours differ by less than rounding."""
    keys, indices = palette.view(np.uint32)[:, 0], np.empty(pixels.shape[:2], np.uint8)
    order = keys.argsort()
    for top in range(0, len(pixels), 256):
        strip = as_rgba(pixels[top : top + 256])
        found = strip.view(np.uint32)[..., 0] * (strip[..., 3] > 0)
        indices[top : top + 256] = order[keys[order].searchsorted(found)]
    return indices


def _finished(
    pixels: np.ndarray, palette: np.ndarray, mapped: Remapped, count: int, refit: bool
) -> tuple[np.ndarray, np.ndarray, float]:
    """Move entries to their pixels' means if asked, and see that `count` distinct ones are used."""
    indices, (sums, sizes, squares) = mapped.indices, np.split(mapped.sums, [4, 5], axis=1)
    means = sums / np.maximum(sizes, 1)
    if refit:
        palette = np.where(palette[:, 3:] > 0, to_colours(means, palette[:, 3] == 255), palette)
    error = (
        squares.sum() + (sizes * (np.square(to_points(palette) - means) - np.square(means))).sum()
    )
    used = sizes[:, 0] > 0
    distinct, places = np.unique(palette[used].view(np.uint32)[:, 0], return_inverse=True)
    if (
        len(distinct) < max(count, len(palette))
        or (_order(palette[:, 3:].repeat(4, 1)) != np.arange(len(palette))).any()
    ):
        lookup = np.zeros(len(palette), np.uint8)
        lookup[used] = places
        palette, indices, gain = fill_up(
            pixels, distinct.view(np.uint8).reshape(-1, 4), lookup[indices], count
        )
        order = _order(palette)
        palette, indices, error = (
            palette[order],
            order.argsort().astype(np.uint8)[indices],
            error - gain,
        )
    return palette, indices, max(0.0, float(error)) / (3 * indices.size)
