"""Pivots drawn at random inside a kernel, so that no order of the input makes a search slow."""

from typing import Any

import numpy as np

from covey.engine.simd.compiler import inline


@inline
def draw(state: Any, count: int) -> tuple[Any, Any]:
    """The next state of Knuth's 64-bit linear congruential generator, and a place below `count`."""
    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return state, np.int64((state >> np.uint64(33)) * np.uint64(count) >> np.uint64(31))
