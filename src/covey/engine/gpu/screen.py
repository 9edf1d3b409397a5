"""Packing rows in float16, bounding their distances on the tensor cores, and measuring in float64.

`kernels` derives the bound.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from triton import cdiv

from covey.engine.gpu import card, kernels
from covey.engine.gpu.source import Loaded
from covey.engine.rows import DOT, SQUARED
from covey.engine.simd.vectors import LANES
from covey.runtime.spans import spans, strided

TILE = 128
HUGE = kernels.HUGE.value
_SAMPLE_ROWS = 512


class Packed(NamedTuple):
    """`size` rows in float16, padded to whole tiles. Points are stored times -2.

    In the terms of the bound, `bias` is |u|² - slop, and `margin` is twice the slop.
    """

    words: Tensor
    bias: Tensor
    margin: Tensor
    size: int

    @property
    def width(self) -> int:
        return self.words.shape[1]

    @property
    def tiles(self) -> int:
        return len(self.words) // TILE


class Best(NamedTuple):
    """For each query and each span of points: the two least scores, and the first one's place."""

    firsts: Tensor
    seconds: Tensor
    places: Tensor


def choose_scaling(rows: Tensor, metric: int = SQUARED) -> Tensor:
    """The origin, followed by the scale. Any are right, and good ones are fast."""
    sample = rows[strided(len(rows), _SAMPLE_ROWS)].double()
    origin = torch.zeros_like(sample[0]) if metric == DOT else _median(sample)
    peaks = (sample - origin).abs().amax(1)
    # Rows at the origin say nothing of the scale, and may be most of them, or all.
    peak = _median(peaks[(peaks > 0) | (peaks == peaks.max())]).clamp(2.0**-400, 2.0**400)
    return torch.cat([origin, torch.exp2(5 - peak.log2().round())[None]])


def _median(values: Tensor) -> Tensor:
    # PyTorch's own raises on a GPU if the caller has asked for deterministic algorithms.
    return values.sort(0).values[len(values) // 2]


def pack(rows: Tensor, scaling: Tensor, points: bool, order: Tensor | None = None) -> Packed:
    """All the rows, or those that `order` lists in int64."""
    size, width = len(rows if order is None else order), rows.shape[1]
    height, padded = cdiv(size, TILE) * TILE, cdiv(width, 32) * 32
    words = rows.new_empty((height, padded), dtype=torch.float16)
    bias, margin = rows.new_empty((2, height), dtype=torch.float32)
    factor = -2.0 if points else 1.0
    arguments = rows, scaling, order, words, bias, margin, size, factor, width, padded
    card.launch(kernels.pack, (height // 16,), *arguments)
    return Packed(words, bias, margin, size)


def tile_options(width: int, shared_bytes: int) -> dict[str, int]:
    """How `best_two` multiplies rows of this padded width. Set on an H100, as the best of nine.

    Narrow rows are held whole, beside two tiles of points. Wider ones go a few columns at a time,
    with as many steps in flight as shared memory holds.
    """
    if width in (32, 64, 128, 256) and 3 * TILE * width * 2 <= shared_bytes:
        return {"STEP": width, "num_warps": 4, "num_stages": 2}
    step = 32 if width % 64 else 64
    return {"STEP": step, "num_warps": 8, "num_stages": min(4, shared_bytes // (4 * TILE * step))}


def best_two(queries: Packed, points: Packed, span: int) -> Best:
    """Screen all pairs. A span is this many tiles of points."""
    shape = queries.size, cdiv(points.tiles, span)
    firsts, seconds = points.bias.new_empty(shape), points.bias.new_empty(shape)
    best = Best(firsts, seconds, torch.empty_like(firsts, dtype=torch.int32))
    arrays = queries.words, points.words, points.bias, *best
    sizes = queries.size, points.tiles, span, points.width
    options = tile_options(points.width, card.shared_bytes(firsts.device))
    card.launch(
        kernels.best_two, (queries.tiles * shape[1],), *arrays, *sizes, BLOCK=TILE, **options
    )
    return best


def settle(
    rows: Tensor,
    centres: Tensor,
    packed: tuple[Packed, Packed],
    listed: Tensor,
    limits: Tensor,
    labels: Tensor,
) -> None:
    """Set the `listed` rows' labels to the nearest centre among those scored within `limits`."""
    queries, points = packed
    step = min(tile_options(points.width, card.shared_bytes(rows.device))["STEP"], 128)
    arrays = rows, centres, queries.words, points.words, points.bias, listed, limits, labels
    sizes = len(listed), len(centres), rows.shape[1], points.width, step
    card.launch(kernels.settle, (cdiv(len(listed), 16),), *arrays, *sizes, enable_fp_fusion=False)


def squares(rows: Tensor, points: Tensor, i: Tensor, j: Tensor) -> Tensor:
    """The sum of squared differences between `rows[i]` and `points[j]`."""
    out = rows.new_empty(len(i), dtype=torch.float64)
    if len(i):
        pairs = i.long().contiguous(), j.long().contiguous()
        arguments = rows, points, *pairs, out, len(i), rows.shape[1]
        card.launch(kernels.measure, (cdiv(len(i), 32),), *arguments, enable_fp_fusion=False)
    return out


def distances(rows: Loaded, points: Loaded, i: Tensor, j: Tensor, metric: int = SQUARED) -> Tensor:
    """What `rows.distance` gives for these pairs on the processor, to the bit."""
    if metric == DOT:
        row_bytes, budget = 32 * rows.values.shape[1], card.scratch_bytes(i.device)
        pairs = ((i[span], j[span]) for span in spans(len(i), row_bytes, budget))
        return torch.cat(
            [_minus_sums(rows.values[a].double() * points.values[b]) for a, b in pairs]
        )
    out = squares(rows.values, points.values, i, j)
    for zeros, ids in (rows.zeros, i), (points.zeros, j):
        if zeros is not None:
            out.masked_fill_(zeros[ids], 2.0)
    return out


def _minus_sums(terms: Tensor) -> Tensor:
    """Minus each row's sum, in the processor's order: down the lanes, by halves, then the rest."""
    whole = terms.shape[1] // LANES * LANES
    sums = terms.new_zeros((len(terms), LANES))
    for column in range(0, whole, LANES):
        sums -= terms[:, column : column + LANES]
    while half := sums.shape[1] // 2:
        sums = sums[:, :half] + sums[:, half:]
    for column in range(whole, terms.shape[1]):
        sums -= terms[:, column : column + 1]
    return sums[:, 0]
