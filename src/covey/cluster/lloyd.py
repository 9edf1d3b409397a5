"""Lloyd's descent (1982): give each row to its nearest centre, move each centre to its mean.

The loss after each iteration costs no pass of its own. Each step knows what it gained, and the
history is added up backwards from the exact final loss, so nothing cancels.
"""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from covey.cluster.partition import Partition
from covey.cluster.stops import Stop
from covey.progress import Progress, silent


@dataclass(frozen=True)
class Descent:
    """Where a descent ended. `labels` and `squared` belong to the final `centres`.

    It was `cut_short` if it ended only because an iteration gained too little.
    """

    centres: np.ndarray
    labels: np.ndarray
    squared: np.ndarray
    start_loss: float
    losses: list[float]
    cut_short: bool

    @property
    def loss(self) -> float:
        return self.losses[-1]


def descend(
    partition: Partition,
    centres: np.ndarray,
    max_iter: int,
    stop: Stop,
    progress: Progress = silent,
    least_gain: float = 0.0,
) -> Descent:
    """Iterate until `stop` holds, no label changes, or an iteration gains under `least_gain`."""
    partition.start(centres)
    gains: list[float] = []
    cut_short = False
    while len(gains) < max_iter and not cut_short:
        progress("Iterating", len(gains), None)
        before, centres = centres, partition.means()
        moved = partition.assign(centres)
        gains.append(max(0.0, partition.take_gain()))
        full = not partition.has_empty()
        if full and stop(before, centres):
            break
        if not moved and (full or np.array_equal(before, centres)):
            # As in scikit-learn, the pass that finds no change counts as an iteration.
            gains += [0.0] * (len(gains) < max_iter)
            break
        cut_short = full and gains[-1] < least_gain
    squared = partition.distances()
    loss = float(partition.data.weigh(squared).sum())
    losses = list(accumulate(reversed(gains[1:]), initial=loss))[::-1]
    return Descent(centres, partition.labels, squared, losses[0] + gains[0], losses, cut_short)
