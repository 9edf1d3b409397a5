"""`Blocks` on an NVIDIA GPU, which does search and assignment there.

A block is as many rows as the card takes at once. Whatever is not overridden here runs on the
processor, on `rows`, and so do the cases that the card does badly. Either gives the same bits.
"""

import math
from collections.abc import Callable
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor

from covey.engine.blocks.local import (
    NO_TARGETS,
    UNWEIGHTED,
    Block,
    Blocks,
    Members,
    Searchable,
    widest,
)
from covey.engine.gpu import card, screen
from covey.engine.gpu.first_use import check_card
from covey.engine.gpu.membership import GpuMembership
from covey.engine.gpu.search import GpuIndex
from covey.engine.gpu.source import KERNEL_TYPES, Source
from covey.engine.linalg.extent import Extent
from covey.engine.linalg.merging import Moments
from covey.engine.rows import DOT, SQUARED, Rows
from covey.engine.search.heap import Neighbours

#: Narrower rows have the processor's k-d tree. For wider ones the screen's bound is too loose.
WIDTHS = range(16, 2**14 + 1)


class GpuBlock(Block):
    """With `resident`, the rows stay on the card once k-means has sent them."""

    def __init__(
        self, start: int, source: Source, weights: np.ndarray, resident: bool = False
    ) -> None:
        self.span = slice(start, start + len(source))
        self.source, self.weights, self.targets = source, weights, NO_TARGETS
        self.kept, self._resident = {}, resident

    @property
    def rows(self) -> Rows:  # type: ignore[override]
        return self.source.rows

    @property
    def width(self) -> int:
        return self.source.width

    @property
    def dtype(self) -> np.dtype:
        return self.source.dtype

    @property
    def factors(self) -> np.ndarray:
        return self.source.factors

    def part(self, span: slice, resident: bool = False) -> "GpuBlock":
        start = self.span.start + span.start
        return GpuBlock(start, self.source.take(span), self.weights[span], resident)

    def nearest(self, points: Rows, k: int = 1) -> Neighbours:
        return self.search(GpuIndex(Source.of(points, self.source.device), SQUARED), k)

    def search(self, index: Searchable, k: int, limit: float = math.inf) -> Neighbours:
        if isinstance(index, GpuIndex):
            return index.find(self.source, k, limit)
        return super().search(index, k, limit)

    def members(self, part: float) -> Members:
        return GpuMembership(self.source, self.weights, part, self._resident)


class GpuBlocks(Blocks):
    """Rows in this process's memory, or in a tensor on the card, for that card to work on."""

    def __init__(self, source: Source, weights: np.ndarray, measure: Callable[[], Extent]) -> None:
        self._source, self._whole = source, GpuBlock(0, source, weights)
        super().__init__(self._whole, measure)

    @property
    def values(self) -> Any:
        return self._source.values

    def take(self, numbers: np.ndarray, weights: np.ndarray = UNWEIGHTED) -> Blocks:
        return GpuBlocks(self._source.take(numbers), weights, partial(Extent, *self.extent))

    def index(self, metric: int) -> Searchable:
        return GpuIndex(self._source, metric) if metric in (SQUARED, DOT) else super().index(metric)

    def index_of(self, points: Rows) -> Searchable:
        return GpuIndex(Source.of(points, self._source.device), SQUARED)

    def moments(self, cross: bool = False, single: bool = False) -> Moments:
        if cross or not self._source.on_card:
            return super().moments(cross, single)
        return reduce(Moments.merge, map(_moments, self._source.pieces()))

    @cached_property
    def _blocks(self) -> list[Block]:
        return [self._whole.part(span, resident) for span, resident in self._source.batches()]


def from_host(data: Blocks, name: str) -> Blocks:
    """Checked rows, for the card of this name to work on if they suit it."""
    if data.width not in WIDTHS:
        return data
    check_card(device := torch.device(name))
    return GpuBlocks(Source.of(data.rows, device), data.weights, partial(Extent, *data.extent))


def tensor_source(tensor: Tensor, name: str, copy: bool) -> Source | None:
    """A tensor's rows as they lie, or None unless it is on a card, of real numbers, and suits it.

    It is copied, on the card, only if `copy` or if its type or layout is not one of the kernels'.
    """
    device, width = torch.device(name), math.prod(tensor.shape[1:])
    if tensor.device.type != device.type or tensor.is_complex() or tensor.layout != torch.strided:
        return None
    if width not in WIDTHS or not len(tensor):
        return None
    check_card(device)
    dtype = tensor.dtype
    if dtype not in KERNEL_TYPES:
        wider = torch.float32 if tensor.element_size() < 4 else torch.float64
        dtype = torch.uint8 if dtype == torch.bool else wider
    values = tensor.detach().to(device, dtype, copy=copy).reshape(len(tensor), width)
    return Source(values.contiguous(), np.empty(0), device)


def tensor_extent(source: Source) -> Extent:
    """As `linalg.extent.extent`."""
    if source.dtype == np.uint8:
        return Extent(255.0, 1.0)

    def of_piece(piece: Source) -> Extent:
        sizes = piece.values.abs().nan_to_num_(nan=math.inf, posinf=math.inf)
        return Extent(float(sizes.max()), float(sizes.masked_fill_(sizes == 0, math.inf).min()))

    return widest(map(of_piece, source.pieces()))


def from_tensor(source: Source, sizes: Extent, unit: bool, weights: np.ndarray) -> Blocks:
    """The rows of `tensor_source`, once their extent has been checked."""
    if unit:
        lengths = np.sqrt(np.concatenate([*map(_squared_lengths, source.pieces())]))
        factors = np.divide(1, lengths, out=lengths, where=lengths > 0)
        source = Source(source.values, factors, source.device)
    return GpuBlocks(source, weights, lambda: sizes)


def _squared_lengths(piece: Source) -> np.ndarray:
    origin = piece.values.new_zeros((1, piece.width), dtype=torch.float64)
    ids = torch.arange(len(piece), device=piece.device)
    return card.download(screen.squares(piece.values, origin, ids, torch.zeros_like(ids)))


def _moments(piece: Source) -> Moments:
    values = piece.load().values
    origin = values[0].double()
    moved = values - origin
    shift = moved.mean(0)
    squares = moved.sub_(shift).square_().sum(0)
    return Moments(len(piece), *map(card.download, (origin, shift, squares)))
