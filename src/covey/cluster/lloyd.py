"""Lloyd's descent (1982): give each row to its nearest centre, move each centre to its mean.

The loss after each iteration costs no pass of its own. Each step knows what it gained, and the
history is added up backwards from the exact final loss, so nothing cancels.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from covey.cluster.partition import Partition
from covey.cluster.stops import Stop
from covey.engine.search.iterating import GoOn
from covey.runtime.progress import Progress, silent


@dataclass(frozen=True)
class Descent:
    """Where a descent ended. It was `cut_short` if only because an iteration gained too little."""

    centres: np.ndarray
    start_loss: float
    losses: list[float]
    cut_short: bool

    @property
    def loss(self) -> float:
        return self.losses[-1]


class Stage(NamedTuple):
    """All that a descent needs to go on from here: the centres, and each iteration's gain."""

    centres: np.ndarray
    gains: Sequence[float] = ()
    ended: bool = False


def descend(
    partition: Partition,
    stage: Stage,
    max_iter: int,
    stop: Stop,
    progress: Progress = silent,
    least_gain: float = 0.0,
    keep: Callable[[Stage], object] = lambda stage: None,
) -> Descent:
    """Iterate until `stop` holds, no label changes, or an iteration gains under `least_gain`."""
    centres, gains, ended, cut_short = stage.centres, list(stage.gains), stage.ended, False
    partition.start(centres)
    while not (ended or cut_short):
        progress("Iterating", len(gains), None)
        go_on = GoOn(max_iter - len(gains), least_gain, stop.most(len(centres)))
        gained, before, centres, moved, shift = partition.iterate(centres, go_on)
        gains += gained
        full = not partition.has_empty()
        settled = full and shift <= go_on.least_shift and stop.holds(before, centres)
        if not (settled or moved) and (full or np.array_equal(before, centres)):
            # As in scikit-learn, the pass that finds no change counts as an iteration.
            if len(gains) < max_iter:
                gains.append(0.0)
            settled = True
        cut_short = full and not settled and gains[-1] < least_gain
        ended = settled or len(gains) >= max_iter
        keep(Stage(centres, gains, ended))
    losses = list(accumulate(reversed(gains[1:]), initial=partition.loss()))[::-1]
    return Descent(centres, losses[0] + gains[0], losses, cut_short)
