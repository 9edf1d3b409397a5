"""Points in small groups, each within a ball, so that a search can skip a group whole.

Any grouping gives right answers. Centres are drawn from a sample in a few rounds, each favouring
rows that are far from the centres so far (Bahmani et al. 2012), and then move to their groups'
means. One stray point widens a ball, so it matters most that no cluster is left without a centre.
"""

from typing import NamedTuple

import numpy as np

from covey.engine.linalg.blas import one_blas_thread
from covey.engine.rows import SQUARED, Rows, as_rows
from covey.engine.search.candidates import STRETCH
from covey.engine.search.heap import Neighbours
from covey.engine.search.scan import Scan
from covey.runtime import spill
from covey.runtime.spans import spans, strided

_ROUNDS = 4
_MOST_GROUPS = 2**15
_CHAIN_DIRECTIONS = 24
_SAMPLE_A_GROUP = 16


class Groups(NamedTuple):
    """Group g is the points `order[starts[g] : starts[g + 1]]`, within `radii[g]` of its centre."""

    order: np.ndarray
    starts: np.ndarray
    radii: np.ndarray


def group_counts(count: int) -> list[int]:
    """The numbers of groups to choose from. More than the first pay only for as many clusters."""
    usual = max(1, min(count // STRETCH, int(2 * count**0.5), _MOST_GROUPS))
    more = (usual << doublings for doublings in range(1, 5))
    return [usual, *(n for n in more if n <= min(count // 48, _MOST_GROUPS))]


def choose_centres(points: Rows, count: int) -> Rows:
    rng = np.random.default_rng(0)
    sample = points.take(strided(len(points.values), _SAMPLE_A_GROUP * count)).to_float64()
    rows, labels = as_rows(sample), np.zeros(len(sample), np.int64)
    squared, chosen = np.ones(len(sample)), 0
    for share in np.array_split(range(count), min(_ROUNDS, count)):
        drawn = np.argsort(-squared / rng.exponential(size=len(sample)))[: len(share)]
        found = closest_centres(rows, rows.take(drawn))
        nearer = found.distances[:, 0] < squared if chosen else slice(None)
        labels[nearer] = chosen + found.indices[nearer, 0]
        squared[nearer] = found.distances[nearer, 0]
        chosen += len(drawn)
    _, starts, sizes = np.unique(np.sort(labels), return_index=True, return_counts=True)
    return as_rows(_chained(np.add.reduceat(sample[labels.argsort()], starts) / sizes[:, None]))


@one_blas_thread()
def _chained(centres: np.ndarray) -> np.ndarray:
    """Each centre is followed by the nearest of those left, so that adjacent groups are alike.

    Nearness is judged along a few random directions, which is quicker.
    """
    directions = np.random.default_rng(0).normal(size=(_CHAIN_DIRECTIONS, centres.shape[1]))
    along = directions @ (centres - centres[0]).T
    along = (along / (np.abs(along).max() or 1)).astype(np.float32)
    halves, order = np.square(along).sum(axis=0) / 2, [0]
    while len(order) < len(centres):
        halves[order[-1]] = np.inf
        order.append(int((halves - along[:, order[-1]] @ along).argmin()))
    return centres[order]


def closest_centres(rows: Rows, centres: Rows) -> Neighbours:
    return Scan(centres, SQUARED).search(rows, 1, np.inf)


def grouped(rows: Rows, centres: Rows) -> Groups:
    """Each row joins its nearest centre."""
    found, count = closest_centres(rows, centres), len(centres.values)
    labels, squared = found.indices[:, 0], np.zeros(count)
    np.maximum.at(squared, labels, found.distances[:, 0])
    pieces = spans(len(labels), 48)
    sizes = [np.bincount(labels[span], minlength=count) for span in pieces]
    starts = np.r_[0, np.sum(sizes, axis=0).cumsum()]
    order, free = spill.empty(len(labels), np.int32), starts[:-1].copy()
    for span, size in zip(pieces, sizes, strict=True):
        rows_in_order = span.start + labels[span].astype(np.uint16).argsort(kind="stable")
        places = np.arange(len(rows_in_order)) + np.repeat(free - (size.cumsum() - size), size)
        order[places] = rows_in_order
        free += size
    return Groups(order, starts, np.sqrt(squared))
