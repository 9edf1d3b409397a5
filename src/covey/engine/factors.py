"""Triangular factors of tall matrices, a block of rows at a time (Demmel et al. 2012).

R has RᵀR = AᵀA, but comes from orthogonal steps, so it keeps the digits that forming AᵀA loses.
Factors merge by being stacked and factored again.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from covey.engine.moments import Moments
from covey.engine.rows import Rows


def spans(count: int, width: int) -> Iterator[slice]:
    """Ranges of rows that are tall enough to factor well, and short enough to stay in a cache."""
    size = max(8 * width, 2**16 // width)
    return (slice(start, start + size) for start in range(0, count, size))


def triangular(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """The factor of these blocks, one above another."""
    factor: Any = None
    for block in blocks:
        factor = np.linalg.qr(block if factor is None else np.concatenate([factor, block]), "r")
    return factor


def centred_factor(rows: Rows, about: Moments) -> np.ndarray:
    return triangular(about.centre(rows.values[span]) for span in spans(*rows.values.shape))
