"""Spending palette entries that rounding or remapping left over, on the worst-served colours."""

import numpy as np

from covey.palette.colours import to_points
from covey.palette.indexed import as_rgba

_SAMPLE = 2**16


def fill_up(
    pixels: np.ndarray, palette: np.ndarray, indices: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, float]:
    """Add the picture's own colours until there are `count`, and say how far the error fell.

    Every entry is in use, and stays so. `indices` is changed in place.
    """
    flat, entries, gain = indices.reshape(-1), list(palette.view(np.uint32)[:, 0]), 0.0
    colours = pixels.reshape(len(flat), -1)
    sizes = [*np.bincount(flat, minlength=len(entries))] if len(entries) < count else []
    stride = 1 + len(flat) // _SAMPLE
    for first in range(stride * (len(entries) < count)):
        places = np.arange(first, len(flat), stride)
        own = as_rgba(colours[places])
        keys, before = own.view(np.uint32)[:, 0], flat[places]
        given = np.array(entries, np.uint32).view(np.uint8).reshape(-1, 4)
        errors = np.square(to_points(own) - to_points(given)[before]).sum(axis=1)
        wrong = np.flatnonzero((errors > 0) & ~np.isin(keys, entries))
        kinds, groups = np.unique(keys[wrong], return_inverse=True)
        for kind in np.argsort(-np.bincount(groups, errors[wrong]), kind="stable"):
            members = wrong[groups == kind]
            losing = np.bincount(before[members], minlength=len(sizes))
            # An entry's last pixels stay with it.
            members = members[(losing < sizes)[before[members]]]
            if len(members):
                sizes = [
                    *(sizes - np.bincount(before[members], minlength=len(sizes))),
                    len(members),
                ]
                flat[places[members]], gain = len(entries), gain + errors[members].sum()
                entries.append(kinds[kind])
            if len(entries) == count:
                break
        if len(entries) == count:
            break
    return np.array(entries, np.uint32).view(np.uint8).reshape(-1, 4), indices, gain
