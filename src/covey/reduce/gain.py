"""Information gain (Quinlan 1986): the bits about the class that splitting on a feature gives.

With f(c) = c log₂ c, a group of n rows with class counts c holds f(n) - Σ f(c) bits in all. One
pass over a sorted column keeps that sum for the rows on each side.
"""

from itertools import chain

import numpy as np
from numpy.typing import ArrayLike

from covey.base.settings import one_of
from covey.base.targets import as_classes
from covey.base.validation import as_blocks
from covey.engine.simd.compiler import kernel
from covey.runtime.threads import map_ranges


def information_gain(X: ArrayLike, y: ArrayLike, split: str = "threshold") -> np.ndarray:
    """Bits for each feature: by its best threshold, or with `split="value"` by distinct value."""
    by_value = one_of(split, "split", ("threshold", "value")) == "value"
    values = as_blocks(X).rows.values
    count, width = values.shape
    codes = as_classes(y, count)[1]
    sizes, counts = np.bincount(codes), np.arange(count + 1)
    bits = counts * np.log2(np.maximum(counts, 1))
    whole, left = bits[count] - bits[sizes].sum(), np.empty(width)

    def task(start: int, stop: int) -> None:
        few = max(1, 2**21 // count)
        columns = (
            np.ascontiguousarray(values[:, i : min(i + few, stop)].T)
            for i in range(start, stop, few)
        )
        for i, column in enumerate(chain.from_iterable(columns), start):
            order = column.argsort(kind="stable" if column.itemsize == 1 else None)
            ordered = column.take(order)
            ends = np.append(ordered[1:] != ordered[:-1], True)
            left[i] = _bits_left(
                codes.take(order), ends, sizes, np.zeros_like(sizes), bits, by_value
            )

    map_ranges(task, width, 30 * count)
    return np.maximum(whole - left, 0) / count


@kernel
def _bits_left(
    codes: np.ndarray,
    ends: np.ndarray,
    sizes: np.ndarray,
    seen: np.ndarray,
    bits: np.ndarray,
    by_value: bool,
) -> float:
    """What is still unknown after the split. `ends` marks the last row of each run of a value."""
    count, start, below, above = len(codes), 0, 0.0, 0.0
    for size in sizes:
        above += bits[size]
    left = 0.0 if by_value else bits[count] - above
    for i in range(count):
        had, rest = seen[codes[i]], sizes[codes[i]] - seen[codes[i]]
        below, above = below + (bits[had + 1] - bits[had]), above + (bits[rest - 1] - bits[rest])
        seen[codes[i]] += 1
        if ends[i] and by_value:
            left += bits[i + 1 - start] - below
            for j in range(start, i + 1):
                seen[codes[j]] = 0
            start, below = i + 1, 0.0
        elif ends[i]:
            left = min(left, (bits[i + 1] - below) + (bits[count - i - 1] - above))
    return left
