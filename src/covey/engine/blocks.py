"""Data as the algorithms see it: blocks of rows to map over, and rows to take by number."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from covey.engine import sums
from covey.engine.extent import Extent
from covey.engine.factors import EMPTY, TRUSTED, Axes
from covey.engine.frame import Frame, choose_frame
from covey.engine.heap import Neighbours
from covey.engine.moments import Moments, moments, range_rows
from covey.engine.nearest import Index
from covey.engine.products import project
from covey.engine.rows import Rows, paired_distances

T = TypeVar("T")

# A pass over one block ends soon enough for Ctrl-C, and its row numbers fit 32 bits.
BLOCK_VALUES = 2**27
UNWEIGHTED = np.empty(0)


class Block(NamedTuple):
    """The rows `span` of the whole. `weights` is empty when all are 1."""

    span: slice
    rows: Rows
    weights: np.ndarray


@dataclass(frozen=True)
class Blocks:
    """Rows in memory, with their weights and the extent of their values."""

    rows: Rows
    extent: Extent
    weights: np.ndarray

    @property
    def count(self) -> int:
        return len(self.rows.values)

    @property
    def width(self) -> int:
        return int(self.rows.values.shape[1])

    def map(self, function: Callable[[Block], T]) -> list[T]:
        return [function(block) for block in self._blocks]

    def take(self, numbers: np.ndarray, weights: np.ndarray = UNWEIGHTED) -> "Blocks":
        return Blocks(self.rows.take(numbers), self.extent, weights)

    def weigh(self, values: np.ndarray) -> np.ndarray:
        """One value for each row, times the row's weight."""
        return values * self.weights if self.weights.size else values

    def nearest(self, points: Rows, k: int = 1) -> Neighbours:
        return self.search(Index(points), k)

    def search(self, index: Index, k: int) -> Neighbours:
        parts = self.map(lambda block: index.search(block.rows, k))
        return Neighbours(*(join(list(column)) for column in zip(*parts, strict=True)))

    def distances(self, points: Rows, labels: np.ndarray) -> np.ndarray:
        """The squared distance from each row to the point that its label names."""
        return join(self.map(lambda b: paired_distances(b.rows, points, labels[b.span])))

    def moments(self, cross: bool = False, single: bool = False) -> Moments:
        merged = None
        for block in self._blocks:
            merged = moments(block.rows, cross, merged, single)
        assert merged is not None
        return merged

    def correlation_axes(self, about: Moments) -> Axes | None:
        """A factor from the cross-products, unless some direction is too faint for them to show."""
        lengths = np.sqrt(np.diag(about.squares))
        varies = lengths > 0
        inverse = 1 / lengths[varies]
        values, found = np.linalg.eigh(
            about.squares[np.ix_(varies, varies)] * inverse * inverse[:, None]
        )
        turns, top = np.zeros((len(values), self.width)), values.max(initial=0)
        turns[:, varies], real = found.T[::-1], values[::-1] > TRUSTED * top
        axes = Axes(lengths, np.sqrt(values[::-1][real]), turns[real])
        if not real.all():
            # The other directions count as empty only if the rows themselves have nothing there.
            along = self.project(about.mean, turns[~real] * axes.inverse_lengths, np.float64)
            if np.linalg.norm(along - along.mean(axis=0), axis=0).max() > 100 * EMPTY * np.sqrt(
                top
            ):
                return None
        return axes

    def project(self, centre: np.ndarray, directions: np.ndarray, dtype: type) -> np.ndarray:
        """`(rows - centre) @ directions.T`."""
        out: np.ndarray = np.empty((self.count, len(directions)), dtype)
        self.map(lambda block: project(block.rows, centre, directions, out[block.span]))
        return out

    @cached_property
    def frame(self) -> Frame:
        return choose_frame(self.rows, fine=True)

    @cached_property
    def splitters(self) -> np.ndarray:
        return sums.limb_splitters(self.rows, self.extent, self.weights)

    @cached_property
    def _blocks(self) -> list[Block]:
        unit = range_rows(self.width)
        size = max(1, BLOCK_VALUES // (unit * max(self.width, 8))) * unit
        spans = [slice(start, start + size) for start in range(0, self.count, size)]
        return [Block(span, self.rows.take(span), self.weights[span]) for span in spans]


def join(parts: list[np.ndarray]) -> np.ndarray:
    """The blocks' results, one after another."""
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
