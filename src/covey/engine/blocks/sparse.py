"""The back end for a sparse matrix, which is never made dense as a whole.

Centres are dense, so k-means' drivers are the same as for dense rows.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

import numpy as np

from covey.engine.blocks.local import NO_TARGETS, UNWEIGHTED, Block, Blocks, Searchable
from covey.engine.linalg.folding import Node
from covey.engine.linalg.merging import Moments
from covey.engine.linalg.sparse import (
    GroupMeans,
    SparseRows,
    column_moments,
    sum_of_squares,
    unit_factors,
)
from covey.engine.rows import SQUARED, Rows, as_rows
from covey.engine.search.heap import Neighbours
from covey.engine.search.sparse import DensePoints, SparseIndex, norms
from covey.runtime import spill
from covey.runtime.spans import spans


class SparseBlock(Block):
    """`matrix` is SciPy's CSR, with sorted columns and no repeats. `rows` is a dense copy."""

    def __init__(
        self, start: int, matrix: Any, unit: bool, weights: np.ndarray = UNWEIGHTED
    ) -> None:
        self.span, self.matrix, self.unit = slice(start, start + matrix.shape[0]), matrix, unit
        self.weights, self.targets, self.kept = weights, NO_TARGETS, {}

    @property
    def width(self) -> int:
        return int(self.matrix.shape[1])

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float64)

    @cached_property
    def factors(self) -> np.ndarray:
        return unit_factors(SparseRows.of(self.matrix), self.width) if self.unit else np.empty(0)

    @cached_property
    def sparse_rows(self) -> SparseRows:
        return SparseRows.of(self.matrix, self.factors)

    @cached_property
    def rows(self) -> Rows:  # type: ignore[override]
        return as_rows(self.matrix.toarray(), self.unit)

    def part(self, span: slice) -> "SparseBlock":
        return SparseBlock(
            self.span.start + span.start, self.matrix[span], self.unit, self.weights[span]
        )

    def columns(self, span: slice, numbers: np.ndarray) -> np.ndarray:
        return self.matrix[span][:, numbers].toarray()

    def fold(self, of_range: Any, merge: Any, cost: float, size: int) -> Any:
        """The block is the whole, so it can be one range."""
        return [Node(0, 1, of_range(self))]

    def moments_with_gaps(self) -> Moments:
        return column_moments(self.sparse_rows, self.width, self.weights)

    def moments(self, cross: bool = False, single: bool = False) -> Moments:
        assert not cross
        return column_moments(self.sparse_rows, self.width, UNWEIGHTED)

    def nearest(self, points: Rows, k: int = 1) -> Neighbours:
        table = DensePoints(points)
        parts = (
            table.nearest(self.sparse_rows.part(span), self._norms[span], k)
            for span in spans(len(self), 8 * len(points.values))
        )
        return Neighbours(*spill.joined(parts, len(self)))

    def search(self, index: Searchable, k: int, limit: float = math.inf) -> Neighbours:
        if isinstance(index, _Centres):
            return self.nearest(index.points, k)
        if isinstance(index, SparseSearchable):
            return index.search_sparse(self.sparse_rows, k, limit)
        parts = (index.search(rows, k, limit) for rows in self.dense_pieces())
        return Neighbours(*spill.joined(parts, len(self)))

    def dense_pieces(self) -> Iterator[Rows]:
        return (self.part(span).rows for span in spans(len(self), 8 * self.width))

    def squared_distances(self, points: Rows) -> np.ndarray:
        return DensePoints(points).squared_distances(self.sparse_rows, self._norms)

    def members(self, part: float) -> Any:
        return _Members(self)

    def coverage(self, weights: np.ndarray, trials: int) -> Any:
        return _Coverage(self, weights)

    @cached_property
    def _norms(self) -> np.ndarray:
        return norms(self.sparse_rows, SQUARED, self.unit)


@runtime_checkable
class SparseSearchable(Protocol):
    """Points that sparse queries can be searched among as they are."""

    def search_sparse(self, queries: SparseRows, k: int, limit: float) -> Neighbours: ...


class SparseBlocks(Blocks):
    whole: SparseBlock

    @property
    def values(self) -> Any:
        return self.whole.matrix

    def take(self, numbers: np.ndarray, weights: np.ndarray = UNWEIGHTED) -> "SparseBlocks":
        return SparseBlocks(SparseBlock(0, self.values[numbers], self.unit, weights), self.checked)

    def index(self, metric: int) -> SparseIndex:
        return SparseIndex(self.whole.sparse_rows, self.width, metric, self.unit)

    def index_of(self, points: Rows) -> Any:
        return _Centres(points)

    def all_distances(self, points: Rows, metric: int = SQUARED, root: bool = False) -> np.ndarray:
        if metric == SQUARED:
            squared = self.whole.squared_distances(points)
            return np.sqrt(squared, out=squared) if root else squared
        parts = (
            Blocks.of(rows).all_distances(points, metric) for rows in self.whole.dense_pieces()
        )
        return spill.joined(parts, self.count)

    def group_sums(self, groups: int) -> Any:
        return _Sums(self.whole, groups)

    @cached_property
    def _blocks(self) -> list[Block]:
        return [self.whole]


@dataclass(frozen=True)
class _Centres:
    points: Rows


class _Sums:
    """Stands in for `GroupSums`. Each step measures the whole loss, so a gain is its fall."""

    def __init__(self, block: SparseBlock, groups: int) -> None:
        self._block, self._labels = block, np.full(len(block), -1, np.int32)
        self._means = GroupMeans(block.sparse_rows, block.weights, (groups, block.width))
        self._losses: list[float] = []
        self.counts, self.moves = np.zeros(groups, np.int64), 0

    def follow(self, labels: np.ndarray, distances: np.ndarray) -> None:
        self.moves += int(np.count_nonzero(labels != self._labels))
        self._labels[:], weights = labels, self._block.weights
        counted = labels[weights > 0] if weights.size else labels
        self.counts = np.bincount(counted, minlength=len(self.counts))
        self._losses.append(math.fsum(self._block.range_totals(distances)))

    def means(self, points: Rows) -> np.ndarray:
        groups = self._means.update(self._labels, out := points.values.copy())
        for group in groups if points.unit else ():
            length = np.sqrt(sum_of_squares(out[group]))
            out[group] = out[group] / length if length else points.values[group]
        return out

    def has_empty(self) -> bool:
        return not self.counts.all()

    def take_gain(self) -> float:
        gain, self._losses = self._losses[0] - self._losses[-1], self._losses[-1:]
        return gain


class _Members:
    """As `Membership`. Every distance is measured in each step, so the rows' own are kept."""

    def __init__(self, block: SparseBlock) -> None:
        self._block, self.labels = block, np.empty(len(block), np.int32)

    def clear(self) -> None:
        self.labels.fill(-1)

    def follow(self, centres: Rows, moves: dict[int, int], into: _Sums | None) -> None:
        block = self._block
        self.labels[:], self._distances = (part[:, 0] for part in block.nearest(centres))
        if moves:
            rows, labels = list(moves), list(moves.values())
            moved = SparseBlock(0, block.matrix[rows], block.unit).squared_distances(centres)
            self.labels[rows], self._distances[rows] = labels, moved[range(len(rows)), labels]
        if into is not None:
            into.follow(self.labels, self._distances)

    def iterate(self, into: Any, go_on: Any) -> None:
        """An iteration takes far longer here than a return to Python does."""

    def distances(self, centres: Rows) -> np.ndarray:
        return self._distances.copy()


class _Coverage:
    """As `Coverage`: each row's squared distance to the closest of k-means++'s points so far."""

    def __init__(self, block: SparseBlock, weights: np.ndarray) -> None:
        self._block, self._weights, self._squared = block, weights, np.full(len(block), np.inf)

    def add_first(self, row: int) -> None:
        self._add_best(np.array([row]))

    def add_drawn(self, fractions: np.ndarray) -> list[int]:
        running = (self._weights * self._squared).cumsum()
        drawn = running.searchsorted(fractions[0] * running[-1], "right")
        drawn = drawn[drawn < len(running)]
        return [self._add_best(drawn)] if len(drawn) else []

    def _add_best(self, trials: np.ndarray) -> int:
        block = self._block
        squared = block.squared_distances(as_rows(block.matrix[trials].toarray(), block.unit))
        np.minimum(squared, self._squared[:, None], out=squared)
        best = int(np.einsum("i,ij->j", self._weights, squared).argmin())
        self._squared = squared[:, best].copy()
        return int(trials[best])
