"""A flat map on which each row lies beside its nearest neighbours.

Rows are joined to their exact nearest neighbours, and laid out by descending

    Σ over joined pairs log(1 + d²)  +  c · Σ over random pairs log((d² + 1) / (d² + ε)),

where d is the distance on the map. The form is UMAP's (McInnes, Healy and Melville 2018), with a
softer push between close points. The repulsion c starts low, so that whole groups find their places
before their members do.
All points move at once by Adam's rule, so threads change no bit of the result.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from covey.base.settings import as_seed, whole_number
from covey.base.transformer import transformed
from covey.base.validation import as_blocks
from covey.neighbors.search import NearestNeighbors
from covey.reduce.pca import PCA
from covey.runtime import limits
from covey.runtime.progress import Progress, silent
from covey.runtime.threads import map_items

MOST_ROWS = 5_000_000
# Wider rows are compared on this many principal components, which also takes out noise.
COMPONENTS = 50
# Set on MNIST (`bench/run map`), where more steps or more random pairs gain little.
STEPS, STRANGERS = 150, 12
REPULSION, SOFTENING, RATE = 5.0, 0.5, 3.0
_BLOCK = 2048


def neighbor_map(
    X: ArrayLike,
    n_neighbors: int = 10,
    *,
    random_state: Any = 0,
    device: str = "cpu",
    progress: Progress = silent,
) -> np.ndarray:
    """Two coordinates for each row, which keep its `n_neighbors` nearest beside it.

    Only nearness means something on the map: its axes, the groups' sizes and the gaps do not.
    `device` is where the neighbours are found.
    """
    blocks, wanted = as_blocks(X), whole_number(n_neighbors, "n_neighbors")
    limits.refuse_above(blocks.count, MOST_ROWS, "X", "rows for a map", "Map a sample of them.")
    rng, rows = np.random.default_rng(as_seed(random_state)), blocks.rows.values
    if blocks.count < 2:
        return np.zeros((blocks.count, 2), np.float32)
    # Rows are shuffled, so that those a fixed number of places apart are a random pair.
    order = rng.permutation(blocks.count)
    progress("Finding neighbours", 0, None)
    scores = transformed(PCA(min(COMPONENTS, *rows.shape)).fit(rows), rows)[order]
    search = NearestNeighbors(min(wanted, blocks.count - 1), device=device).fit(scores)
    partners = _both_ways(search.kneighbors()[1])
    start = rng.normal(0, 0.01, (2, blocks.count))
    leading = scores[:, :2].T / (scores[:, 0].std(dtype=float) or 1)
    start[: len(leading)] += 3 * leading.clip(-4, 4)
    points = np.empty((blocks.count, 2), np.float32)
    points[order] = _descend(start.astype(np.float32), partners, rng, progress).T
    return points


def _both_ways(neighbours: np.ndarray) -> np.ndarray:
    """A column for each row: its k neighbours, and up to k rows that have it for a neighbour.

    An empty place holds the row itself, which pulls with no force.
    """
    count, k = neighbours.shape
    heads = neighbours.T.ravel()
    order = np.argsort(heads, kind="stable")
    heads = heads[order]
    ranks = np.arange(len(heads)) - heads.searchsorted(heads)
    back = np.tile(np.arange(count), (k, 1))
    kept = ranks < k
    back[ranks[kept], heads[kept]] = order[kept] % count
    return np.concatenate([neighbours.T, back])


def _descend(
    points: np.ndarray, partners: np.ndarray, rng: np.random.Generator, progress: Progress
) -> np.ndarray:
    count = points.shape[1]
    size = count if count <= 2 * _BLOCK else _BLOCK  # Threads gain nothing on a small map.
    blocks = [(i, partners[:, i : i + size].copy()) for i in range(0, count, size)]
    mean, square = np.zeros_like(points), np.zeros_like(points)
    for step in range(STEPS):
        progress("Laying out the map", step, STEPS)
        done = step / STEPS
        repulsion = REPULSION * min(1, 0.05 + 2 * done) * len(partners) / STRANGERS
        shifts = rng.integers(1, count, STRANGERS)
        task = partial(_forces, np.tile(points, 2), shifts, repulsion)
        force = np.concatenate(map_items(task, blocks, 60 * _BLOCK), axis=1)
        mean += 0.4 * (force - mean)
        square += max(0.1, 1 / (step + 1)) * ((force * force).sum(axis=0) - square)
        points += RATE * (1 - done) * mean / (np.sqrt(square) + 1e-6)
    return points


def _forces(
    twice: np.ndarray, shifts: np.ndarray, repulsion: float, block: tuple[int, np.ndarray]
) -> np.ndarray:
    """On one block of points. `twice` holds all points twice over, so that a shift wraps round."""
    first, partners = block
    own = twice[:, None, first : first + partners.shape[1]]
    towards = twice.take(partners, axis=1)
    towards -= own
    towards /= _squared(towards) + 1
    strangers = sliding_window_view(twice, partners.shape[1], axis=1)[:, first + shifts]
    strangers -= own
    squared = _squared(strangers)
    strangers /= (squared + SOFTENING) * (squared + 1)
    return towards.sum(axis=1) - repulsion * strangers.sum(axis=1)


def _squared(differences: np.ndarray) -> np.ndarray:
    return differences[0] * differences[0] + differences[1] * differences[1]
