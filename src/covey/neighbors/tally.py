"""Counting the neighbours' votes. A tie goes to the class of the nearest tied neighbour."""

import numpy as np

from covey.engine.simd.compiler import kernel
from covey.runtime.threads import map_ranges


def running_winners(codes: np.ndarray, votes: np.ndarray, classes: int) -> np.ndarray:
    """At `[i, j]`, the class that wins among row i's first j + 1 neighbours."""
    codes = np.ascontiguousarray(np.arange(classes)[codes])  # A code out of range raises here.
    winners = np.empty_like(codes)

    def task(start: int, stop: int) -> None:
        tallies, firsts = np.zeros(classes), np.empty(classes, np.int64)
        _running_winners(codes[start:stop], votes[start:stop], tallies, firsts, winners[start:stop])

    map_ranges(task, len(codes), 5 * codes.shape[1])
    return winners


@kernel
def _running_winners(
    codes: np.ndarray, votes: np.ndarray, tallies: np.ndarray, firsts: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(codes)):
        for j in range(codes.shape[1] - 1, -1, -1):
            tallies[codes[i, j]], firsts[codes[i, j]] = 0, j
        leader = codes[i, 0]
        for j in range(codes.shape[1]):
            code = codes[i, j]
            tallies[code] += votes[i, j]
            level = tallies[code] == tallies[leader] and firsts[code] < firsts[leader]
            if level or tallies[code] > tallies[leader]:
                leader = code
            out[i, j] = leader
