"""`Blocks` on the workers of a Dask cluster.

The chunks are cut again at whole ranges, and each worker thread gets one `Share` of them, where
they already are as far as that is fair. A pass is then one task for each share, whatever the number
of rows. Every task is a pure function of its share and its arguments, so Dask may repeat or move
any of them. Each takes one thread, as Dask has given out the cores already.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, TypeVar

import dask
import dask.array as da
import distributed
import numpy as np

from covey.engine.blocks.local import (
    UNWEIGHTED,
    Block,
    Blocks,
    Searchable,
    Sums,
    block_rows,
    widest,
)
from covey.engine.linalg.extent import Extent
from covey.engine.rows import Rows
from covey.engine.search import heap
from covey.engine.search.heap import NOBODY, Neighbours
from covey.engine.search.nearest import Index
from covey.runtime import spill
from covey.runtime.errors import ResourceError
from covey.runtime.spans import range_rows, spans
from covey.runtime.threads import at_most

T = TypeVar("T")
#: Checks a chunk, from its first row's number and the arrays, and measures it.
Make = Callable[..., tuple[Block, Callable[[], Extent]]]

# Smaller chunks are joined to their neighbours.
LEAST_VALUES = 2**20
_QUERY_BYTES = 2**23


class Share:
    """The blocks of one worker thread."""

    def __init__(self, make: Make, starts: list[int], chunks: list[list[Any]]) -> None:
        made = [make(start, *arrays) for start, arrays in zip(starts, chunks, strict=True)]
        self.blocks = [block for block, _ in made]
        self.extent = widest(measure() for _, measure in made)

    def __sizeof__(self) -> int:
        return sum(b.rows.values.nbytes + b.weights.nbytes + b.targets.nbytes for b in self.blocks)


class DaskBlocks(Blocks):
    """`arrays` are the matrix and what goes beside it, or None, with the same number of rows."""

    def __init__(self, client: Any, arrays: list[Any], make: Make) -> None:
        self._client, self._values = client, arrays[0]
        slots = _slots(client)
        count, width = arrays[0].shape
        cuts = _cuts(arrays[0].chunks[0], width, len(slots))
        sizes = tuple(stop - start for start, stop in pairwise(cuts))
        chunks = [_chunks(client, array, sizes) for array in arrays]
        self._layout = _lay_out(client, slots, chunks[0], sizes, arrays[0].nbytes / count)
        self._sizes = sizes
        self._shares = [
            self._submit(
                worker,
                partial(Share, make),
                [cuts[i] for i in places],
                [[column[i] for column in chunks] for i in places],
            )
            for worker, places in self._layout
        ]
        looks = self._on_shares(lambda share: (share.extent, share.blocks[0].part(slice(0, 1))))
        self._extent = widest(sizes for sizes, _ in looks)
        self._describe(looks[0][1], count)

    @cached_property
    def whole(self) -> Block:  # type: ignore[override]
        """All the rows in this process, for work that cannot be done block by block."""
        values, factors = self.gather(lambda block: (block.rows.values, _factors(block.rows)))
        targets = [self.gather(lambda block: block.targets)] if self.target_count else []
        return Block(
            0, Rows.of(values, factors[:, 0] if self.unit else None), self.weights, *targets
        )

    @property
    def values(self) -> Any:
        return self._values

    @cached_property
    def weights(self) -> np.ndarray:
        return self.gather(lambda block: block.weights) if self.weighted else UNWEIGHTED

    def local(self) -> Blocks:
        return Blocks(self.whole, partial(Extent, *self.extent))

    @property
    def only_block(self) -> None:
        return None

    def map(self, function: Callable[[Block], T]) -> Iterable[T]:
        found = self._on_shares(lambda share: [function(block) for block in share.blocks])
        return self._in_order(found)

    def stream(self, function: Callable[[Block], T]) -> Iterator[T]:
        futures = self._on_blocks(function)[::-1]
        while futures:
            yield futures.pop().result()

    def collect(self, function: Callable[[Block], np.ndarray]) -> Any:
        futures = self._on_blocks(function)
        distributed.wait(futures)
        like = self._client.submit(lambda result: result[:0], futures[0]).result()
        return da.concatenate(
            [
                da.from_delayed(dask.delayed(future), (size, *like.shape[1:]), meta=like)
                for future, size in zip(futures, self._sizes, strict=True)
            ]
        )

    def accumulate(self, add: Callable[[Block, Sums], object], into: Sums) -> None:
        blank = into.blank()

        def of_share(share: Share) -> Sums:
            part = blank()
            for block in share.blocks:
                add(block, part)
            return part

        for part in self._on_shares(of_share):
            into.absorb(part)

    def take(self, numbers: np.ndarray, weights: np.ndarray = UNWEIGHTED) -> Blocks:
        order = numbers.argsort(kind="stable")
        wanted = numbers[order]

        def inside(block: Block) -> tuple[np.ndarray, np.ndarray]:
            first, last = wanted.searchsorted([block.span.start, block.span.stop])
            rows = block.rows.take(wanted[first:last] - block.span.start)
            return rows.values, _factors(rows)

        values, factors = spill.joined(self.map(inside), len(numbers))
        rows = Rows.of(values, factors[:, 0] if self.unit else None)
        return Blocks(Block(0, rows.take(order.argsort()), weights), partial(Extent, *self.extent))

    def index(self, metric: int) -> "DaskIndex":
        return DaskIndex(self, metric)

    def search(self, index: Searchable, k: int, limit: float = np.inf) -> Neighbours:
        if not isinstance(index, DaskIndex):
            return super().search(index, k, limit)
        found = (index.search(rows, k, limit) for rows in self.stream(lambda block: block.rows))
        return Neighbours(*spill.joined(found, self.count))

    def _submit(self, worker: str, task: Callable[..., Any], *arguments: Any) -> Any:
        return self._client.submit(
            _Task(task), *arguments, workers=[worker], allow_other_workers=True, pure=False
        )

    def _on_shares(self, function: Callable[[Share], T]) -> list[T]:
        return self._client.gather(self._client.map(_Task(function), self._shares, pure=False))

    def _on_blocks(self, function: Callable[[Block], T]) -> list[Any]:
        sent = self._client.submit(_Task(lambda: function), pure=False)
        return self._in_order(
            [
                [self._submit(worker, _on_block, sent, share, i) for i in range(len(places))]
                for share, (worker, places) in zip(self._shares, self._layout, strict=True)
            ]
        )

    def _in_order(self, by_share: list[list[T]]) -> list[T]:
        found = {
            place: result
            for (_, places), results in zip(self._layout, by_share, strict=True)
            for place, result in zip(places, results, strict=True)
        }
        return [found[place] for place in range(len(found))]


class DaskIndex:
    """Each block searches its own rows, and the best of all are kept."""

    def __init__(self, points: DaskBlocks, metric: int) -> None:
        self._points, self._metric = points, metric

    def search(self, queries: Rows, k: int, limit: float = np.inf) -> Neighbours:
        count, row_bytes = len(queries.values), 16 * (queries.cost + k)
        batches = map(queries.take, spans(count, row_bytes, _QUERY_BYTES, least=16))
        asks = (partial(_search_share, self._metric, batch, k, limit) for batch in batches)
        return Neighbours(
            *spill.joined((heap.merge(self._points._on_shares(a)) for a in asks), count)
        )


def _search_share(metric: int, queries: Rows, k: int, limit: float, share: Share) -> Neighbours:
    best = heap.empty(len(queries.values), k, limit)
    for block in share.blocks:
        index = block.kept.setdefault("index", Index(block.rows, metric))
        found = index.search(queries, min(k, len(block)), limit)
        found.indices[found.indices != NOBODY] += block.span.start
        best = heap.merge([best, found])
    return best


class _Task:
    """Runs a function on one thread. Dask does not look inside it."""

    __name__ = "covey"

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __call__(self, *arguments: Any) -> Any:
        with at_most(1):
            return self._function(*arguments)


def _on_block(function: Callable[[Block], T], share: Share, place: int) -> T:
    return function(share.blocks[place])


def _factors(rows: Rows) -> np.ndarray:
    """One column for scaled rows, and else none."""
    return rows.factors[:, None] if rows.unit else np.empty((len(rows.values), 0))


def mapped_rows(function: Callable[[np.ndarray], np.ndarray], matrix: Any) -> Any:
    """`function`, which treats each row on its own, as a Dask array that is yet to be computed."""
    matrix = matrix.rechunk({1: -1})
    like = function(np.zeros((1, matrix.shape[1]), matrix.dtype))[:0]
    return matrix.map_blocks(
        _Task(lambda rows: function(rows) if len(rows) else like),
        meta=like,
        chunks=(matrix.chunks[0], *like.shape[1:]),
        drop_axis=[1] * (like.ndim == 1),
    )


def _slots(client: Any) -> list[tuple[str, float]]:
    """A worker's address for each of its threads, with that thread's part of its memory."""
    workers = client.scheduler_info(n_workers=-1)["workers"]
    if not workers:
        raise ResourceError(
            f"The Dask scheduler at {client.scheduler.address} has no workers. Start some with:"
            f" dask worker {client.scheduler.address}"
        )
    return [
        (address, (about["memory_limit"] or np.inf) / about["nthreads"])
        for address, about in workers.items()
        for _ in range(about["nthreads"])
    ]


def _cuts(chunks: tuple[int, ...], width: int, slots: int) -> list[int]:
    """Where blocks start, and the last ends: at whole ranges, near where the chunks do."""
    count, unit = sum(chunks), range_rows(width)
    most = min(block_rows(width), unit * -(-count // (unit * 4 * slots)))
    least, cuts = min(most // 2, LEAST_VALUES // width), [0]
    for end in np.cumsum(chunks).tolist():
        end = count if end == count else min(count, round(end / unit) * unit)
        if end > cuts[-1] and (end - cuts[-1] >= least or end == count):
            start, ranges = cuts[-1], -(-(end - cuts[-1]) // unit)
            parts = -(-ranges * unit // most)
            cuts += [start + unit * (ranges * i // parts) for i in range(1, parts)] + [end]
    return cuts


def _chunks(client: Any, array: Any, sizes: tuple[int, ...]) -> list[Any]:
    if array is None:
        return [None] * len(sizes)
    array = da.asarray(array).rechunk((sizes, *array.shape[1:]))
    return client.compute(array.to_delayed().ravel().tolist())


def _lay_out(
    client: Any,
    slots: list[tuple[str, float]],
    chunks: list[Any],
    sizes: tuple[int, ...],
    row_bytes: float,
) -> list[tuple[str, list[int]]]:
    """Each share's worker and blocks. More than a worker holds is cut up, for Dask to spill."""
    distributed.wait(chunks)
    holders, fair = client.who_has(chunks), sum(sizes) / len(slots)
    loads, places = [0] * len(slots), [list[int]() for _ in slots]
    for place in sorted(range(len(sizes)), key=lambda place: -sizes[place]):
        near = [
            slot
            for slot, (worker, _) in enumerate(slots)
            if worker in holders[chunks[place].key] and loads[slot] + sizes[place] / 2 <= fair
        ]
        slot = min(near or range(len(slots)), key=loads.__getitem__)
        loads[slot] += sizes[place]
        places[slot].append(place)
    layout = []
    for (worker, room), load, own in zip(slots, loads, places, strict=True):
        parts = 1 if 3 * load * row_bytes <= room else int(8 * load * row_bytes / room) + 1
        layout += [(worker, own[part::parts]) for part in range(min(parts, len(own)))]
    return layout
