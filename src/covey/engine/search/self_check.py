"""A check of freshly compiled searches against the plain answer, as a compiler can miscompile.

Each search is tried on a tiny case before its first real one, with the same types of rows, so that
the very code that will run is tried. A pass is recorded beside the compiled code, so it happens
once for each build and processor. A failure is not recorded, and stops every run.
"""

import platform
from collections.abc import Callable
from contextvars import ContextVar

import numba
import numpy as np

from covey.engine.rows import Rows, as_rows
from covey.engine.search.heap import Neighbours
from covey.engine.search.plain import plain_nearest
from covey.engine.simd import code_cache
from covey.engine.simd.vectors import LANES
from covey.runtime.errors import ResourceError

_passed: set[tuple[object, ...]] = set()
_checking = ContextVar("checking", default=False)


def check_once(name: str, agrees: Callable[[Rows, Rows], bool], rows: Rows, points: Rows) -> None:
    """Raise unless `agrees` holds for tiny rows and points that are like these.

    They have the same types, and are narrower than a vector only if these are. Their values are
    whole numbers from 0 to 255, so every sum is exact.
    """
    width = 5 if rows.values.shape[1] < LANES else 43
    key = name, rows.values.dtype.char, points.values.dtype.char, width
    if key in _passed or _checking.get():
        return
    if not code_cache.fetch("checked", key):
        token = _checking.set(True)
        try:
            right = agrees(*_tiny_case(width, rows.values.dtype, points.values.dtype))
        finally:
            _checking.reset(token)
        if not right:
            raise ResourceError(
                f"The {name} that Numba {numba.__version__} compiled for this processor "
                f"({platform.machine()}) failed a test, so its answers cannot be trusted. Set the "
                "environment variable NUMBA_CPU_NAME to generic for slower, plainer code."
            )
        code_cache.keep("checked", key, b"passed")
    _passed.add(key)


def check_search(
    name: str, search: Callable[[Rows, Rows, int], Neighbours], queries: Rows, points: Rows
) -> None:
    """`check_once` for `search(queries, points, k)`, which goes by squared distance."""

    def agrees(queries: Rows, points: Rows) -> bool:
        found, expected = search(queries, points, 3), plain_nearest(queries, points, 3)
        return all(map(np.array_equal, found, expected))

    check_once(name, agrees, queries, points)


def _tiny_case(width: int, row_type: np.dtype, point_type: np.dtype) -> tuple[Rows, Rows]:
    """Tight groups with duplicates, so that a screen has both clear cases and close calls."""
    rng = np.random.default_rng(0)
    centres = rng.integers(250, size=(24, width))
    values = centres[rng.integers(24, size=300)] + rng.integers(6, size=(300, width))
    rows, points = values[:90], values[rng.integers(40, 300, size=300)]
    return as_rows(rows.astype(row_type)), as_rows(points.astype(point_type))
