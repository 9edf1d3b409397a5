"""The k nearest points to each query, exactly: screen on the tensor cores, then measure.

The points are shuffled and cut into spans, so that a query's neighbours seldom share a span. Each
span's best point has an upper bound, and the k-th least of those is a limit that no neighbour's
score exceeds. A span's best is measured if it is within the limit, and the whole span if its
second best is too. Where that leaves too much to measure, the processor answers the query.
"""

import math
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from triton import cdiv

from covey.engine.gpu import card, screen
from covey.engine.gpu.screen import HUGE, TILE, Best, Packed
from covey.engine.gpu.source import Loaded, Source
from covey.engine.rows import DOT, Rows
from covey.engine.search import heap
from covey.engine.search.heap import NOBODY, Neighbours
from covey.engine.search.nearest import Index
from covey.runtime import spill
from covey.runtime.spans import spans

# With fewer tiles than this for each neighbour after the first, over one span in 128 would hold
# two and be measured whole. Every pair then gets a score of its own.
TILES_A_NEIGHBOUR = 8
# A batch of queries may leave this many pairs for each query to be measured, and 16 k more.
SPARE_PAIRS = 4096
_MOST_SPAN = 8
_SCORE_BYTES, _PAIR_BYTES = 48, 80


class GpuIndex:
    """Points to search among, by squared distance or by `DOT`. They are sent when first needed."""

    def __init__(self, points: Source, metric: int) -> None:
        self._points, self._metric = points, metric
        self._resident: dict[int, _Points] = {}

    def search(self, queries: Rows, k: int, limit: float = math.inf) -> Neighbours:
        return self.find(Source.of(queries, self._points.device), k, limit)

    def find(self, queries: Source, k: int, limit: float = math.inf) -> Neighbours:
        """As `search`, for queries that may be on the card."""
        k, limit = int(k), float(limit)  # Triton takes none of NumPy's scalars.
        if len(self._batches) == 1:
            return self._loaded(*self._batches[0]).search(queries, k, limit)
        best = heap.empty(len(queries), k, limit)
        for span, resident in self._batches:
            found = self._loaded(span, resident).search(queries, min(k, _size(span)), limit)
            for some in spans(len(queries), 96 * k):
                indices, distances = (column[some] for column in found)
                indices[indices != NOBODY] += span.start
                before = Neighbours(best.indices[some], best.distances[some])
                merged = heap.merge([before, Neighbours(indices, distances)])
                best.indices[some], best.distances[some] = merged
        return best

    @cached_property
    def _batches(self) -> list[tuple[slice, bool]]:
        return list(self._points.batches())

    def _loaded(self, span: slice, resident: bool) -> "_Points":
        points = self._resident.get(span.start) or _Points(self._points.take(span), self._metric)
        if resident:
            self._resident[span.start] = points
        return points


def _size(span: slice) -> int:
    return span.stop - span.start


class _Points:
    """One batch of points, packed on the card. Scaled rows of zeros are left out of the screen."""

    def __init__(self, source: Source, metric: int) -> None:
        self._source, self._metric, self._loaded = source, metric, source.load()
        values, zeros = self._loaded
        generator = torch.Generator(source.device).manual_seed(0)
        order = torch.randperm(len(source), generator=generator, device=source.device)
        self._order = order if zeros is None else order[~zeros[order]]
        self._zeros = order[:0] if zeros is None else zeros.nonzero()[:, 0]
        self._scaling = screen.choose_scaling(values, metric)

    def search(self, queries: Source, k: int, limit: float) -> Neighbours:
        if len(self._order) < k:
            return self._on_processor.search(queries.rows, k, limit)
        tiles = self._packed.tiles
        by_spans = tiles >= max(k, TILES_A_NEIGHBOUR * (k - 1))
        span = max(1, min(_MOST_SPAN, tiles // (8 * k * k))) if by_spans else 0
        scores = cdiv(tiles, span) if span else len(self._order)
        pairs = min(len(self._source), SPARE_PAIRS + 16 * k)
        row_bytes = queries.row_bytes + 8 * queries.width
        row_bytes += _SCORE_BYTES * scores + _PAIR_BYTES * pairs
        batches = spans(len(queries), row_bytes, card.scratch_bytes(queries.device))
        budget = _size(batches[0]) * pairs
        found = (self._nearest(queries.take(some), k, limit, span, budget) for some in batches)
        return Neighbours(*spill.joined(found, len(queries)))

    @cached_property
    def _on_processor(self) -> Index:
        return Index(self._source.rows, self._metric)

    @cached_property
    def _packed(self) -> Packed:
        packed = screen.pack(self._loaded.values, self._scaling, True, self._order)
        if self._metric != DOT:
            return packed
        # With no |v|² in the bias, the score bounds -2 u·v as it otherwise does D - |u|².
        bias = torch.where(packed.bias.abs() < HUGE, -packed.margin / 2, packed.bias)
        return packed._replace(bias=bias)

    def _nearest(self, source: Source, k: int, limit: float, span: int, budget: int) -> Neighbours:
        queries = source.load()
        single, crowded, places = self._screened(queries.values, k, limit, span)
        counts = single.sum(1) + crowded.sum(1) * (span * TILE)
        handed = counts > (budget if counts.sum() <= budget else budget // len(source))
        if queries.zeros is not None:
            handed |= queries.zeros
        i, j = self._pairs(single & ~handed[:, None], crowded & ~handed[:, None], places, span, k)
        found = self._ranked(queries, i, j, k, limit)
        if len(rest := card.download(handed.nonzero()[:, 0])):
            others = self._on_processor.search(source.take(rest).rows, k, limit)
            found.indices[rest], found.distances[rest] = others
        return found

    def _screened(
        self, values: Tensor, k: int, limit: float, span: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        """For each query and span: whether its best point alone may be a neighbour, whether
        several may, and the best one's place."""
        dot, points = self._metric == DOT, self._packed
        scaling = screen.choose_scaling(values, DOT) if dot else self._scaling
        queries = screen.pack(values, scaling, False)
        best = screen.best_two(queries, points, span) if span else _all_scores(queries, points)
        uppers = best.firsts + points.margin[best.places]
        cutoff = uppers.topk(k, largest=False, sorted=False).values.amax(1)
        if limit < math.inf:
            reach = scaling[-1] * self._scaling[-1] * limit
            reach = 2 * reach if dot else reach - queries.bias[: queries.size].double()
            # A point that is too far out to be packed scores -HUGE, and must stay in the running.
            cutoff = torch.minimum(cutoff.double(), reach.clamp(min=-HUGE / 2))
        cutoff = (cutoff + queries.margin[: queries.size])[:, None]
        crowded = best.seconds <= cutoff
        return (best.firsts <= cutoff) & ~crowded, crowded, best.places

    def _pairs(
        self, single: Tensor, crowded: Tensor, places: Tensor, span: int, k: int
    ) -> tuple[Tensor, Tensor]:
        """The query and the point of each pair to be measured."""
        i, where = single.nonzero(as_tuple=True)
        j = self._order[places[i, where]]
        whole, where = crowded.nonzero(as_tuple=True)
        every = where[:, None] * (span * TILE) + torch.arange(span * TILE, device=i.device)
        real = every < len(self._order)
        zeros, asking = self._zeros[:k], torch.arange(len(single), device=i.device)
        return (
            torch.cat([i, whole[:, None].expand_as(every)[real], asking.repeat(len(zeros))]),
            torch.cat([j, self._order[every[real]], zeros.repeat_interleave(len(asking))]),
        )

    def _ranked(self, queries: Loaded, i: Tensor, j: Tensor, k: int, limit: float) -> Neighbours:
        """Each query's best k of these pairs, by distance and then by index."""
        distances = screen.distances(queries, self._loaded, i, j, self._metric)
        order = j.argsort()
        for key in distances, i:
            order = order[key[order].argsort(stable=True)]
        i, j, distances = i[order], j[order], distances[order]
        ranks = torch.arange(len(i), device=i.device) - torch.searchsorted(i, i)
        kept = ((ranks < k) & (distances <= limit)).nonzero()[:, 0]
        shape, cells = (len(queries.values), k), (i[kept], ranks[kept])
        return Neighbours(
            card.download(j.new_full(shape, NOBODY).index_put_(cells, j[kept])),
            card.download(distances.new_full(shape, limit).index_put_(cells, distances[kept])),
        )


def _all_scores(queries: Packed, points: Packed) -> Best:
    """As `screen.best_two`, with each point as a span that has no second.

    The product is in float64, which neither TF32 nor autocasting makes coarser.
    """
    words, device = queries.words[: queries.size].double(), queries.words.device
    scores = points.bias[: points.size].double().repeat(queries.size, 1)
    for some in spans(points.size, 32 * points.width, card.scratch_bytes(device)):
        scores[:, some] += words @ points.words[some].double().T
    places = torch.arange(points.size, device=device)
    return Best(scores, scores.new_full((1, 1), np.nan).expand_as(scores), places.expand_as(scores))
