"""A start for the palette (Orchard and Bouman 1991).

The group that varies most along its principal axis is cut there at its mean, again and again.
"""

import numpy as np

from covey.engine.simd.compiler import inline, kernel

_WEIGHT, _SPREAD, _LOSS = 4, 5, 6


def split_start(points: np.ndarray, weights: np.ndarray, k: int, enough: float) -> np.ndarray:
    """At most k centres: fewer if the loss falls to `enough`, or nothing is left to cut."""
    groups, axes, spans = np.zeros((k, 7)), np.zeros((k, 4)), np.zeros((k, 2), np.int64)
    count = _split(
        np.column_stack([points, weights]), enough, groups, axes, spans, np.empty((5, 4))
    )
    return groups[:count, :4].copy()


@kernel
def _split(
    rows: np.ndarray,
    enough: float,
    groups: np.ndarray,
    axes: np.ndarray,
    spans: np.ndarray,
    scratch: np.ndarray,
) -> int:
    spans[0, 1] = len(rows)
    _measure(rows, groups[0], axes[0], scratch)
    for count in range(1, len(groups)):
        widest, loss = 0, 0.0
        for group in range(count):
            loss += groups[group, _LOSS]
            widest = group if groups[group, _SPREAD] > groups[widest, _SPREAD] else widest
        start, end = spans[widest, 0], spans[widest, 1]
        middle, mean, axis = start, groups[widest], axes[widest]
        for i in range(start, end):
            along = 0.0
            for c in range(4):
                along += (rows[i, c] - mean[c]) * axis[c]
            for c in range(5):
                rows[i, c], rows[middle, c] = rows[middle, c], rows[i, c]
            middle += along < 0
        if loss <= enough or middle in (start, end):
            return count
        spans[widest, 1], spans[count, 0], spans[count, 1] = middle, middle, end
        for group in (widest, count):
            _measure(rows[spans[group, 0] : spans[group, 1]], groups[group], axes[group], scratch)
    return len(groups)


@inline
def _measure(rows: np.ndarray, group: np.ndarray, axis: np.ndarray, scratch: np.ndarray) -> None:
    """Find a group's mean, weight, loss, principal axis and the loss along that."""
    group[:], scratch[:] = 0, 0
    for i in range(len(rows)):
        group[_WEIGHT] += rows[i, 4]
        for a in range(4):
            moved = rows[i, 4] * (rows[i, a] - rows[0, a])
            group[a] += moved
            for b in range(a + 1):
                scratch[a, b] += moved * (rows[i, b] - rows[0, b])
    longest = 0
    for a in range(4):
        for b in range(a + 1):
            scratch[a, b] = scratch[b, a] = scratch[a, b] - group[a] * group[b] / group[_WEIGHT]
        group[_LOSS] += scratch[a, a]
        longest = a if scratch[a, a] > scratch[longest, longest] else longest
    for a in range(4):
        group[a], axis[a] = rows[0, a] + group[a] / group[_WEIGHT], a == longest
    for _ in range(8):
        squares = 0.0
        for a in range(4):
            scratch[4, a] = 0
            for b in range(4):
                scratch[4, a] += scratch[a, b] * axis[b]
            squares += scratch[4, a] ** 2
        group[_SPREAD] = np.sqrt(squares)
        for a in range(4):
            axis[a] = scratch[4, a] / max(group[_SPREAD], 1e-300)
