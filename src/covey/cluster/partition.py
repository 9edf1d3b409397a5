"""Rows divided among centres: the state that Lloyd's steps work on.

The labels and their bounds stay with the blocks, and only sums come back. They are a cache: an
`Assignment` says what they are, so a block that has lost them works them out again.
"""

import itertools
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from covey.engine.blocks.local import Block, Blocks
from covey.engine.linalg.sums import GroupSums
from covey.engine.rows import Rows, as_rows
from covey.engine.search.iterating import GoOn, Iterations

# A row within this share of its centre's squared length is the centre, but for rounding.
_COINCIDENT = 2.0**-100
_serials = itertools.count()


class Assignment(NamedTuple):
    """Each of `count` rows is with its nearest centre, but for the few that `moves` lists."""

    serial: int
    count: int  # type: ignore[assignment]
    centres: Rows
    moves: dict[int, int]


class Partition:
    """Packs the data once, for any number of descents."""

    def __init__(self, data: Blocks) -> None:
        self.data = data
        self._at: Assignment | None = None

    def start(self, centres: np.ndarray) -> None:
        """Begin a descent: give each row to the nearest of these centres."""
        self._sums = self.data.group_sums(len(centres))
        self._at = None
        self.assign(centres)

    def assign(self, centres: np.ndarray) -> int:
        """Give each row to its nearest centre, and return how many changed cluster."""
        before = self._sums.moves
        self._go_to(self._nearest(centres))
        return self._sums.moves - before

    def iterate(self, centres: np.ndarray, go_on: GoOn) -> Iterations:
        """Move these centres to their means and assign the rows: once, or more if `go_on` says."""
        block = None if self.has_empty() or self._now.moves else self.data.only_block
        kept = None if block is None else _kept(block, self._now, self._now)
        if kept and (done := kept.members.iterate(self._sums, go_on)):
            self._at = self._nearest(done.centres)
            kept.serial = self._at.serial
            return done
        means = self.means()
        moved = self.assign(means)
        return Iterations([max(0.0, self._sums.take_gain())], centres, means, moved)

    def means(self) -> np.ndarray:
        """The next centres. An empty cluster first takes the row farthest from its centre."""
        if self.has_empty():
            self._refill()
        return self._sums.means(self._now.centres)

    def has_empty(self) -> bool:
        return self._sums.has_empty()

    def loss(self) -> float:
        return self.data.total(partial(_distances, self._now))

    def distances(self) -> np.ndarray:
        """The squared distance from each row to its centre."""
        return self.data.gather(partial(_distances, self._now))

    def labels(self, centres: np.ndarray) -> Any:
        """Each row's nearest centre. That costs nothing for those of the last step."""
        same = self._at is not None and np.array_equal(self._at.centres.values, centres)
        at = self._now if same else self._nearest(centres)
        return self.data.collect(lambda block: _kept(block, at, at).members.labels.copy())

    @property
    def _now(self) -> Assignment:
        assert self._at is not None
        return self._at

    def _nearest(self, centres: np.ndarray) -> Assignment:
        return Assignment(next(_serials), self.data.count, as_rows(centres, self.data.unit), {})

    def _go_to(self, after: Assignment) -> None:
        self.data.accumulate(partial(_advance, self._at, after), self._sums)
        self._at = after

    def _refill(self) -> None:
        counts, moves = self._sums.counts, {}
        empty = np.flatnonzero(counts == 0).tolist()
        far = sorted(row for rows in self.data.map(partial(_farthest, self._now)) for row in rows)
        for _, row, label in far[: len(counts)]:
            if empty and counts[label] > 1:
                counts[label] -= 1
                moves[row] = empty.pop(0)
        self._go_to(self._now._replace(serial=next(_serials), moves=moves))


class _Kept:
    """A block's `members` under the assignment `serial`."""

    def __init__(self, block: Block, count: int) -> None:
        self.members, self.serial = block.members(len(block) / count), -1

    def follow(self, span: slice, to: Assignment, sums: GroupSums | None = None) -> None:
        self.serial = -1
        moves = {
            r - span.start: label for r, label in to.moves.items() if span.start <= r < span.stop
        }
        self.members.follow(to.centres, moves, sums)
        self.serial = to.serial


def _kept(block: Block, at: Assignment | None, like: Assignment) -> _Kept:
    """The block's state under `at`, which is None before a descent."""
    kept: _Kept | None = block.kept.get("partition")
    if kept is None:
        kept = block.kept["partition"] = _Kept(block, like.count)
    if at is None:
        kept.members.clear()
    elif kept.serial != at.serial:
        kept.follow(block.span, at)
    return kept


def _advance(before: Assignment | None, after: Assignment, block: Block, sums: GroupSums) -> None:
    _kept(block, before, after).follow(block.span, after, sums)


def _distances(at: Assignment, block: Block) -> np.ndarray:
    return _kept(block, at, at).members.distances(at.centres)


def _farthest(at: Assignment, block: Block) -> list[tuple[float, int, int]]:
    """Minus the distance, the number and the label of the rows that could fill a cluster.

    At most one row of each cluster is passed over, for being its last, so k are enough.
    """
    distances, labels = _distances(at, block), _kept(block, at, at).members.labels
    rounding = _COINCIDENT * np.square(at.centres.values).sum(axis=1)
    usable = block.weigh(distances > rounding[labels]) > 0
    if block.factors.size:
        usable &= block.factors > 0
    distances[~usable] = 0
    count = min(len(rounding), len(block))
    far = np.flatnonzero(usable & (distances >= np.partition(distances, -count)[-count]))
    far = far[np.argsort(-distances[far], kind="stable")[:count]]
    found = -distances[far], far + block.span.start, labels[far]
    return list(zip(*(column.tolist() for column in found), strict=True))
