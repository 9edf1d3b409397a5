"""The largest and the smallest magnitude in a matrix, in one pass that also notices NaN."""

from typing import NamedTuple

import numpy as np

from covey.engine.simd import vectors as v
from covey.engine.simd.compiler import kernel
from covey.engine.simd.vectors import LANES
from covey.runtime.threads import map_ranges


class Extent(NamedTuple):
    """`largest` is infinite if any value is not finite. `smallest` leaves out zeros."""

    largest: float
    smallest: float


def extent(values: np.ndarray) -> Extent:
    """Measure a C-ordered array of one of the kernels' types."""
    if values.dtype == np.uint8:
        return Extent(255.0, 1.0)
    flat = values.reshape(-1)
    flat.setflags(write=False)
    largest, smallest = zip(
        *map_ranges(lambda a, b: _extent(flat[a:b]), len(flat), 0.1), strict=True
    )
    return Extent(max(largest), min(smallest))


@kernel
def _extent(flat: np.ndarray) -> tuple[float, float]:
    high = v.load_first(flat, 0, 0)
    low = endless = high + np.inf
    for first in range(0, len(flat), LANES):
        v.prefetch(flat, first + 64 * LANES)
        sizes = v.absolute(v.load_first(flat, first, min(LANES, len(flat) - first)))
        high = v.maximum(v.where(sizes < np.inf, sizes, endless), high)
        low = v.minimum(v.where(sizes <= 0, np.inf, sizes), low)
    return v.greatest(high), v.least(low)
