"""Where a descent starts: at random rows, or by greedy k-means++ (Arthur and Vassilvitskii 2007).

k-means++ draws a few rows, each with a chance in proportion to its squared distance from the
centres so far, and keeps the one that lowers the loss most.
"""

import math

import numpy as np

from covey.engine.blocks.local import Blocks
from covey.runtime import spill
from covey.runtime.progress import Progress, silent


def random_rows(data: Blocks, k: int, rng: np.random.Generator) -> np.ndarray:
    rng.shuffle(order := spill.numbers(data.count))
    if data.weighted:
        order = spill.subset(order, spill.mapped(lambda rows: data.weights[rows] > 0, order))
    return data.take(order[:k]).rows.to_float64()


def kmeans_plus_plus(
    data: Blocks, k: int, rng: np.random.Generator, progress: Progress = silent
) -> np.ndarray:
    weights = data.whole.weigh(np.ones(data.count))
    trials = 2 + int(math.log(k))
    coverage = data.whole.coverage(weights, trials)
    chosen = draw_rows(weights, rng.random(1)).tolist()
    coverage.add_first(chosen[0])
    fractions = rng.random((k - 1, trials))
    while len(chosen) < k:
        progress("Choosing a start", len(chosen), k)
        added = coverage.add_drawn(fractions[len(chosen) - 1 :])
        chosen += added or [chosen[0]] * (k - len(chosen))  # Every row is at a centre already.
    return data.take(np.array(chosen)).rows.to_float64()


def draw_rows(shares: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """The rows that lie these fractions of the way through the total of `shares`."""
    running = shares.cumsum()
    return np.minimum(running.searchsorted(fractions * running[-1], "right"), len(shares) - 1)
