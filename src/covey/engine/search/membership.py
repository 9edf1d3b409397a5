"""The cluster of each row of one block, on the processor: k-means' assignment step."""

import numpy as np

from covey.engine.linalg.sums import GroupSums
from covey.engine.rows import Rows, paired_distances
from covey.engine.search.precision import Precision
from covey.engine.search.tracker import Tracker
from covey.runtime import spill


class Membership:
    """`labels` has each row's cluster, once `clear` or `follow` has been called."""

    def __init__(self, rows: Rows, weights: np.ndarray, precision: Precision, part: float) -> None:
        self._rows, self._weights = rows, weights
        self._tracker = Tracker(rows, precision, part)
        self.labels = spill.empty(len(rows.values), np.int32, many=True)

    def clear(self) -> None:
        """Put every row in no cluster, which is the label -1."""
        self.labels.fill(-1)

    def follow(self, centres: Rows, moves: dict[int, int], into: GroupSums | None) -> None:
        """Give each row to its nearest centre, or to the one that `moves` names for it.

        Rows that change cluster are moved in the sums `into`, if there are any.
        """
        self._tracker.follow(centres)
        labels = self._tracker.labels
        if moves:
            labels = labels.copy()
            labels[list(moves)] = list(moves.values())
        if into is None:
            self.labels[:] = labels
        else:
            into.move(self._rows, self._weights, self.labels, labels, centres)

    def distances(self, centres: Rows) -> np.ndarray:
        """The squared distance from each row to the centre of its cluster."""
        return paired_distances(self._rows, centres, self.labels)
