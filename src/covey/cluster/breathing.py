"""Out of bad local minima, by breathing k-means (Fritzke 2020).

A breath adds centres to the clusters with the most loss, descends, removes as many of the least
useful centres, and descends again. A centre's use is what the loss would rise by if its rows
went to their second-nearest. A breath that gains too little makes the next one shallower, and
breathing ends at depth 0 or when such breaths have used up its patience.
"""

from functools import partial

import numpy as np

from covey.cluster.lloyd import Descent, Stage, descend
from covey.cluster.partition import Partition
from covey.cluster.starts import draw_rows
from covey.cluster.stops import Stop
from covey.engine.blocks.local import Blocks
from covey.engine.rows import as_rows
from covey.runtime.progress import Progress

# Set with bench/kmeans.py, on the ten clustering sets and MNIST.
DEPTH = 5
# Gains that are worth going on for, as shares of one cluster's mean loss. Moving a misplaced
# centre gains a half or more, and shuffling the cells of a smooth cloud about a tenth.
WORTH_A_BREATH = 0.2
WORTH_AN_ITERATION = 0.001
# Poor breaths may take half the first descent's iterations, or read this many values if that is
# more. Beside its iterations, a breath costs about `OVERHEAD` more.
CHEAP_VALUES = 2e8
OVERHEAD = 15
NUDGE = 0.01


def breathe(
    partition: Partition,
    best: Descent,
    max_iter: int,
    stop: Stop,
    rng: np.random.Generator,
    progress: Progress,
) -> Descent:
    """The best descent found, which is `best` itself if no breath improved on it."""
    data, k = partition.data, len(best.centres)
    depth = min(max(DEPTH, k // 20), k // 2, data.count - k)
    patience = max(len(best.losses) / 2, CHEAP_VALUES / (data.count * max(data.width, 16)))
    current, breaths = best, 0
    while depth > 0 and patience > 0 and best.loss > 0:
        progress("Refining", breaths, None)
        mean_loss = best.loss / k
        settle = partial(
            descend,
            partition,
            max_iter=max_iter,
            stop=stop,
            least_gain=WORTH_AN_ITERATION * mean_loss,
        )
        full = settle(Stage(_breathe_in(partition, current.centres, depth, rng)))
        current = settle(Stage(_breathe_out(data, full.centres, k)))
        if best.loss - current.loss < WORTH_A_BREATH * mean_loss:
            depth = depth - 1 if depth <= DEPTH else depth // 2
            patience -= len(full.losses) + len(current.losses) + OVERHEAD
        if current.loss < best.loss * (1 - 1e-9):
            best = current
        breaths += 1
    return best


def _breathe_in(
    partition: Partition, centres: np.ndarray, depth: int, rng: np.random.Generator
) -> np.ndarray:
    """Add a centre to each of the worst clusters, a little way towards one of its far rows."""
    data, labels = partition.data, partition.labels(centres)
    shares = data.whole.weigh(partition.distances())
    losses = np.bincount(labels, shares, len(centres))
    worst = (-losses).argsort(kind="stable")[:depth]
    worst = worst[losses[worst] > 0]
    rows = []
    for cluster in worst:
        members = (labels == cluster).nonzero()[0]
        rows.append(members[draw_rows(shares[members], rng.random(1))[0]])
    towards = data.take(np.array(rows)).rows.to_float64() - centres[worst]
    return np.concatenate([centres, centres[worst] + NUDGE * towards])


def _breathe_out(data: Blocks, centres: np.ndarray, k: int) -> np.ndarray:
    """Keep k centres. The neighbour of one that goes must stay, as it takes over its rows."""
    points = as_rows(centres, data.unit)
    found = data.nearest(points, 2)
    rises = data.whole.weigh(found.distances[:, 1] - found.distances[:, 0])
    uses = np.bincount(found.indices[:, 0], rises, len(centres))
    pairs = Blocks.of(points).nearest(points, 2).indices.tolist()
    going: list[int] = []
    staying = set()
    for centre in uses.argsort(kind="stable").tolist():
        if centre not in staying and len(going) < len(centres) - k:
            going.append(centre)
            staying.update(pairs[centre])
    return centres[[centre not in going for centre in range(len(centres))]]
