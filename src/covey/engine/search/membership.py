"""The cluster of each row of one block, on the processor: k-means' assignment step."""

import numpy as np

from covey.engine.linalg.sums import GroupSums, Mover
from covey.engine.rows import Rows
from covey.engine.search.iterating import GoOn, Iterations, Loop
from covey.engine.search.pairs import distances_to
from covey.engine.search.plain import plain_will_do
from covey.engine.search.precision import Precision
from covey.engine.search.tracker import Tracker
from covey.runtime import spill

# In nanoseconds.
_ITERATION_IN_PYTHON = 15_000


class Membership:
    """`labels` has each row's cluster, once `clear` or `follow` has been called."""

    def __init__(self, rows: Rows, weights: np.ndarray, precision: Precision, part: float) -> None:
        self._rows, self._weights = rows, weights
        self._tracker = Tracker(rows, precision, part)
        self.labels = spill.empty(len(rows.values), np.int32, many=True)
        # One block of many would hold too much if each kept its list of moves.
        self._keeps_mover = part == 1
        self._mover: Mover | None = None
        self._loop: Loop | None = None

    def clear(self) -> None:
        """Put every row in no cluster, which is the label -1."""
        self.labels.fill(-1)

    def follow(self, centres: Rows, moves: dict[int, int], into: GroupSums | None) -> None:
        """Give each row to its nearest centre, or to the one that `moves` names for it.

        Rows that change cluster are moved in the sums `into`, if there are any.
        """
        tracker = self._tracker
        tracker.aim(centres)
        if into is not None and not moves:
            mover = self._mover_into(into)
            tracker.advance(then=mover.passes)
            mover.count()
            return
        tracker.advance()
        labels = tracker.labels
        if moves:
            labels = labels.copy()
            labels[list(moves)] = list(moves.values())
        if into is None:
            self.labels[:] = labels
        else:
            into.move(self._rows, self._weights, self.labels, labels, centres)

    def iterate(self, into: GroupSums, go_on: GoOn) -> Iterations | None:
        """Go on from the last `follow` into these sums, if several iterations fit in a call."""
        mover, tracker = self._mover, self._tracker
        if mover is None or not self._serves(mover, into) or self._rows.unit:
            return None
        if self._loop is None or self._loop.mover is not mover:
            if plain_will_do("iterating", _ITERATION_IN_PYTHON):
                return None
            self._loop = Loop(tracker, mover)
        return self._loop.run(go_on)

    def _serves(self, mover: Mover, sums: GroupSums) -> bool:
        return mover.sums is sums and mover.points is self._tracker.points

    def _mover_into(self, sums: GroupSums) -> Mover:
        mover, tracker = self._mover, self._tracker
        if mover is None or not self._serves(mover, sums):
            sides = self._rows, self._weights, self.labels, tracker.labels, tracker.points
            mover = self._mover = self._loop = None  # The old list of moves goes first.
            mover = Mover(sums, *sides)
        self._mover = mover if self._keeps_mover else None
        return mover

    def distances(self, centres: Rows) -> np.ndarray:
        """The squared distance from each row to the centre of its cluster."""
        return distances_to(self._rows, centres, self.labels)
