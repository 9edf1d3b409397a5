"""Data as the algorithms see it: blocks of rows to map over, and rows to take by number.

`Blocks` and `Block` are also the processor's back end: their methods call its kernels for search,
assignment, moments and projection, so that no algorithm has to. Another back end subclasses
`Blocks` to change who maps over the blocks, and `Block` to change how one is computed on.

A function that is mapped may be sent to another process. It should hold nothing large, and treat
`Block.kept` as a cache that can be lost at any time. Reading `rows` may copy them from a GPU.
"""

import math
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from covey.engine.linalg import sums
from covey.engine.linalg.extent import Extent, extent
from covey.engine.linalg.folding import Node, combined, fold_ranges
from covey.engine.linalg.merging import Moments
from covey.engine.linalg.moments import moments, moments_cost
from covey.engine.linalg.products import project
from covey.engine.rows import SQUARED, Rows, as_rows
from covey.engine.search.by_products import close_distances
from covey.engine.search.coverage import Coverage
from covey.engine.search.heap import Neighbours
from covey.engine.search.iterating import GoOn, Iterations
from covey.engine.search.membership import Membership
from covey.engine.search.nearest import Index
from covey.engine.search.pairs import distances_to
from covey.engine.search.precision import Precision, choose_precision
from covey.runtime import spill
from covey.runtime.spans import range_rows, span_rows

T = TypeVar("T")

# A pass over one block ends soon enough for Ctrl-C.
BLOCK_VALUES = 2**27
# What a pass over a block may hold for each row, in bytes.
_ROW_BYTES = 64
UNWEIGHTED = np.empty(0)
NO_TARGETS = np.empty((0, 0))


class Searchable(Protocol):
    """Points to search among. Each back end has its own, and `Blocks.index` makes it."""

    def search(self, queries: Rows, k: int, limit: float = math.inf) -> Neighbours: ...


class Members(Protocol):
    """The cluster of each row of one block. `Membership`, the processor's, explains the methods."""

    @property
    def labels(self) -> np.ndarray: ...
    def clear(self) -> None: ...
    def follow(self, centres: Rows, moves: dict[int, int], into: sums.GroupSums | None) -> None: ...
    def distances(self, centres: Rows) -> np.ndarray: ...

    def iterate(self, into: sums.GroupSums, go_on: GoOn) -> Iterations | None:
        """Several iterations at once, or None if the driver is to take the next one itself."""


class Block:
    """The rows `span` of the whole. `weights` is empty when all are 1, and `targets` if unused."""

    def __init__(
        self,
        start: int,
        rows: Rows,
        weights: np.ndarray = UNWEIGHTED,
        targets: np.ndarray = NO_TARGETS,
    ) -> None:
        self.span = slice(start, start + len(rows.values))
        self.rows, self.weights, self.targets = rows, weights, targets
        self.kept: dict[str, Any] = {}

    def __len__(self) -> int:
        return self.span.stop - self.span.start

    @property
    def width(self) -> int:
        return self.rows.values.shape[1]

    @property
    def dtype(self) -> np.dtype:
        return self.rows.values.dtype

    @property
    def factors(self) -> np.ndarray:
        """What scales each row to unit length. It is empty unless rows are scaled."""
        return self.rows.factors

    def __reduce__(self) -> tuple[Any, ...]:
        return Block, (self.span.start, self.rows, self.weights, self.targets)

    def part(self, span: slice) -> "Block":
        """Some of these rows, counted from the block's first."""
        start = self.span.start + span.start
        return Block(start, self.rows.take(span), self.weights[span], self.targets[span])

    def columns(self, span: slice, numbers: np.ndarray) -> np.ndarray:
        """The values in some columns of some of these rows, as they were given."""
        return self.rows.values[span, numbers]

    def weigh(self, values: np.ndarray) -> np.ndarray:
        """One value for each row, times the row's weight."""
        return values * self.weights if self.weights.size else values

    def range_totals(self, values: np.ndarray) -> list[float]:
        """Weighted sums over the fixed ranges of rows, which no cut between blocks changes."""
        starts = range(0, len(values), range_rows(self.width))
        return np.add.reduceat(self.weigh(values), starts).tolist()

    def fold(
        self, of_range: Callable[["Block"], T], merge: Callable[[T, T], T], cost: float, size: int
    ) -> list[Node[T]]:
        """This block's part of `Blocks.fold`."""
        rows = range_rows(self.width)
        first, count = self.span.start // rows, -(-len(self) // rows)
        if count == 1:
            return [Node(first, 1, of_range(self))]

        def result(number: int) -> T:
            start = (number - first) * rows
            return of_range(self.part(slice(start, start + rows)))

        return fold_ranges(result, range(first, first + count), merge, rows * cost, size)

    def nearest(self, points: Rows, k: int = 1) -> Neighbours:
        return self.search(Index(points), k)

    def search(self, index: Searchable, k: int, limit: float = math.inf) -> Neighbours:
        return index.search(self.rows, k, limit)

    def members(self, part: float) -> Members:
        """New state for k-means' assignment. This block has that `part` of all the rows."""
        return Membership(self.rows, self.weights, self.precision, part)

    def coverage(self, weights: np.ndarray, trials: int) -> Coverage:
        """New state for k-means++."""
        return Coverage(self.rows, weights, self.precision, trials)

    def moments(self, cross: bool = False, single: bool = False) -> Moments:
        """Of a block that is one range of rows, as `fold` gives."""
        return moments(self.rows, cross, single)

    def moments_with_gaps(self) -> Moments:
        """As `moments`, but weighted, and of each column's values that are not NaN."""
        return Moments.with_gaps(self.rows.values, self.weights if self.weights.size else None)

    def target_moments(self) -> Moments:
        """As `moments`, of the targets."""
        return moments(as_rows(self.targets))

    @cached_property
    def precision(self) -> Precision:
        return choose_precision(self.rows, fine=True)


class Tally(Protocol):
    """Sums that blocks add to, in any order."""

    def blank(self) -> Callable[[], Self]: ...
    def absorb(self, other: Self) -> None: ...


Sums = TypeVar("Sums", bound=Tally)


class Blocks:
    """Rows in this process.

    `measure` gives the extent of their values, or raises if one is not usable. Work that would show
    such a value in its result need not ask before it begins, and so saves a pass: `labels`,
    `moments` and `project` check the values in that way.
    """

    def __init__(self, whole: Block, measure: Callable[[], Extent]) -> None:
        self.whole, self._measure, self._extent = whole, measure, None
        self._describe(whole, len(whole))

    _extent: Extent | None

    @staticmethod
    def of(rows: Rows) -> "Blocks":
        """Rows that need no checking, such as centres, on the processor."""
        return Blocks(Block(0, rows), partial(extent, rows.values))

    @property
    def extent(self) -> Extent:
        return self.checked()

    def checked(self) -> Extent:
        self._extent = self._extent or self._measure()
        return self._extent

    def check_if_large(self, *results: np.ndarray) -> None:
        """Look at the values, unless these results of theirs show that none is out of bounds."""
        if (
            not self._extent
            and max(extent(r if r.flags.c_contiguous else spill.copy(r)).largest for r in results)
            > 1e100
        ):
            self.checked()

    def _describe(self, some: Block, count: int) -> None:
        self.count, self.width = count, some.width
        self.dtype, self.unit = some.dtype, some.factors.size > 0
        self.weighted, self.target_count = some.weights.size > 0, int(some.targets.shape[1])

    @property
    def rows(self) -> Rows:
        return self.whole.rows

    @property
    def values(self) -> Any:
        """The matrix, where it is."""
        return self.whole.rows.values

    @property
    def weights(self) -> np.ndarray:
        return self.whole.weights

    def local(self) -> "Blocks":
        return self

    @property
    def only_block(self) -> Block | None:
        """The block, if all the rows are one block in this process."""
        return self._blocks[0] if len(self._blocks) == 1 else None

    def map(self, function: Callable[[Block], T]) -> Iterable[T]:
        """A small result for each block, in order."""
        return map(function, self._blocks)

    def stream(self, function: Callable[[Block], T]) -> Iterable[T]:
        """As `map`, for results that grow with the rows. One is held at a time."""
        return self.map(function)

    def collect(self, function: Callable[[Block], np.ndarray]) -> Any:
        """The blocks' results for each row, as one array that stays where the rows are."""
        return self.gather(function)

    def accumulate(self, add: Callable[[Block, Sums], object], into: Sums) -> None:
        for block in self._blocks:
            add(block, into)

    def take(self, numbers: np.ndarray, weights: np.ndarray = UNWEIGHTED) -> "Blocks":
        """Some rows, in this process."""
        return Blocks(Block(0, self.rows.take(numbers), weights), self.checked)

    def index(self, metric: int) -> Searchable:
        """What searches among these rows."""
        return Index(self.rows, metric)

    def gather(self, function: Callable[[Block], Any]) -> Any:
        """The blocks' results for each row, in this process. They may be tuples of arrays."""
        return spill.joined(self.stream(function), self.count)

    def fold(
        self, of_range: Callable[[Block], T], merge: Callable[[T, T], T], cost: float, size: int = 0
    ) -> T:
        """Merge results of about `size` bytes in a fixed order. `cost` is a row's nanoseconds."""
        return combined(self.map(lambda block: block.fold(of_range, merge, cost, size)), merge)

    def total(self, values: Callable[[Block], np.ndarray]) -> float:
        """The weighted sum of a value for each row."""
        parts = self.map(lambda block: block.range_totals(values(block)))
        return math.fsum(total for part in parts for total in part)

    def nearest(self, points: Rows, k: int = 1) -> Neighbours:
        return self.search(self.index_of(points), k)

    def labels(self, points: Rows) -> np.ndarray:
        """Each row's nearest point, as int32."""
        index = self.index_of(points)
        if isinstance(index, Index) and not self._extent:
            self.check_if_large(points.values)
            if (labels := index.quick_labels(self.rows)) is not None:
                return labels
        self.checked()
        return self.gather(lambda block: block.search(index, 1).indices[:, 0].astype(np.int32))

    def index_of(self, points: Rows) -> Searchable:
        """What these rows search among other points with, by squared distance."""
        return Index(points)

    def search(self, index: Searchable, k: int, limit: float = math.inf) -> Neighbours:
        """Each row's k nearest that are at most `limit` away. `NOBODY` fills any places left."""
        return Neighbours(*self.gather(lambda block: block.search(index, k, limit)))

    def all_distances(self, points: Rows, metric: int = SQUARED, root: bool = False) -> np.ndarray:
        """The sum for `metric` from each row to each point, or its root, to a part in 10¹¹."""
        return close_distances(self.rows, points, metric, root)

    def group_sums(self, groups: int) -> sums.GroupSums:
        """Empty sums that can hold any of these rows exactly."""
        return sums.GroupSums(groups, self.width, self.splitters)

    def distances(self, points: Rows, labels: np.ndarray) -> np.ndarray:
        """The squared distance from each row to the point that its label names."""
        return distances_to(self.rows, points, labels)

    def moments(self, cross: bool = False, single: bool = False) -> Moments:
        cost = moments_cost(self.width, cross)
        size = 8 * self.width ** (1 + cross)
        with np.errstate(all="ignore"):
            found = self.fold(lambda part: part.moments(cross, single), Moments.merge, cost, size)
        self.check_if_large(
            found.origin, found.shift, np.diag(found.squares) if cross else found.squares
        )
        return found

    def project(self, centre: np.ndarray, directions: np.ndarray, dtype: type) -> np.ndarray:
        """`(rows - centre) @ directions.T`."""
        out = spill.empty((self.count, len(directions)), dtype)
        project(self.rows, centre, directions, out)
        self.check_if_large(out[:, :1])
        return out

    @cached_property
    def counted(self) -> int:
        """How many rows have a weight above zero."""
        if not self.weighted:
            return self.count
        return sum(self.map(lambda block: int(np.count_nonzero(block.weights))))

    @cached_property
    def mass(self) -> float:
        return self.total(lambda block: np.ones(len(block))) if self.weighted else self.count

    @cached_property
    def splitters(self) -> np.ndarray:
        factors = widest(self.map(lambda b: extent(b.factors))) if self.unit else None
        weights = widest(self.map(lambda b: extent(b.weights))) if self.weighted else None
        return sums.limb_splitters(self.count, self.dtype, self.extent, factors, weights)

    @cached_property
    def _blocks(self) -> list[Block]:
        size = block_rows(self.width)
        if self.count <= size:
            return [self.whole]
        return [self.whole.part(slice(at, at + size)) for at in range(0, self.count, size)]


def block_rows(width: int) -> int:
    """The most rows in a block: a whole number of ranges."""
    most, unit = min(BLOCK_VALUES // width, span_rows(_ROW_BYTES)), range_rows(width)
    return max(1, most // unit) * unit


def widest(extents: Iterable[Extent]) -> Extent:
    largest, smallest = zip(*extents, strict=True)
    return Extent(max(largest), min(smallest))
