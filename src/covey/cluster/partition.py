"""Rows divided among centres: the state that Lloyd's steps work on."""

import numpy as np

from covey.engine.blocks import Block, Blocks
from covey.engine.rows import Rows, as_rows
from covey.engine.sums import GroupSums
from covey.engine.tracker import Tracker

# A row within this share of its centre's squared length is the centre, but for rounding.
_COINCIDENT = 2.0**-100


class Partition:
    """Packs the data once, for any number of descents."""

    def __init__(self, data: Blocks) -> None:
        self.data = data
        self._trackers = dict(data.map(lambda b: (b.span.start, Tracker(b.rows, data.frame))))

    def start(self, centres: np.ndarray) -> None:
        """Begin a descent: give each row to the nearest of these centres."""
        self.labels = np.full(self.data.count, -1, np.int32)
        self._sums = GroupSums(len(centres), self.data.width, self.data.splitters)
        self._in_step = False  # Whether `labels` are the trackers' own.
        self.assign(centres)

    def assign(self, centres: np.ndarray) -> int:
        """Give each row to its nearest centre, and return how many changed cluster."""
        self.centres: Rows = as_rows(centres, self.data.rows.unit)

        def follow(block: Block) -> int:
            tracker = self._trackers[block.span.start]
            changed = tracker.follow(self.centres)
            return self._relabel(block, tracker.labels, changed if in_step else None)

        in_step, self._in_step = self._in_step, True
        return sum(self.data.map(follow))

    def means(self) -> np.ndarray:
        """The next centres. An empty cluster first takes the row farthest from its centre."""
        if self.has_empty():
            self._refill()
        return self._sums.means(self.centres)

    def has_empty(self) -> bool:
        return 0 in self._sums.counts.tolist()

    def take_gain(self) -> float:
        """How far the loss has fallen since the last call."""
        return self._sums.take_gain()

    def distances(self) -> np.ndarray:
        """The squared distance from each row to its centre."""
        return self.data.distances(self.centres, self.labels)

    def _relabel(self, block: Block, labels: np.ndarray, moved: np.ndarray | None = None) -> int:
        old = self.labels[block.span]
        return self._sums.move(block.rows, block.weights, old, labels, self.centres, moved)

    def _refill(self) -> None:
        distances = self.distances()
        rounding = _COINCIDENT * np.square(self.centres.values).sum(axis=1)
        usable = self.data.weigh(distances > rounding[self.labels]) > 0
        if self.data.rows.unit:
            usable &= self.data.rows.factors > 0
        distances[~usable] = 0
        labels, counts = self.labels.copy(), self._sums.counts.copy()
        empty = np.flatnonzero(counts == 0).tolist()
        # At most one row of each cluster is passed over, for being its last.
        cut = np.partition(distances, -len(counts))[-len(counts)]
        far = np.flatnonzero(usable & (distances >= cut))
        for row in far[np.argsort(-distances[far], kind="stable")[: len(counts)]]:
            if empty and counts[labels[row]] > 1:
                counts[labels[row]] -= 1
                labels[row] = empty.pop(0)
        self._in_step = False
        self.data.map(lambda block: self._relabel(block, labels[block.span]))
