"""Who may change an array. An estimator that keeps rows copies them unless nobody can."""

import mmap
from typing import Any

import numpy as np


class _HandedOver(np.ndarray):
    """Marks an array that Covey made, and will not write to again."""


def handed_over(rows: Any) -> Any:
    """Rows that `fit` may keep without a copy. Never give it memory that a caller can reach."""
    return rows.view(_HandedOver) if isinstance(rows, np.ndarray) else rows


def is_settled(given: Any) -> bool:
    """Whether this was handed over, or lies in `bytes` or in a file that is mapped read-only.

    An array's own read-only flag proves nothing: pandas gives such views of columns that change.
    """
    if isinstance(given, _HandedOver):
        return True
    while isinstance(given, np.ndarray | memoryview):
        given = given.base if isinstance(given, np.ndarray) else given.obj
    return isinstance(given, bytes | mmap.mmap) and memoryview(given).readonly
