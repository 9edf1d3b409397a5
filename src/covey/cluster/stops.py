"""When a descent has settled. Each rule is asked about one move of the centres."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from covey.engine.blocks.local import Blocks

STOPS = ("relative", "max_shift", "sum_l1")
# Covers the rounding of a sum of squares, in whatever order it is taken.
_MARGIN = 1 + 1e-6


class Stop(NamedTuple):
    """A rule. It never holds if the centres' squared moves add up to over `most(k)`."""

    holds: Callable[[np.ndarray, np.ndarray], bool]
    most: Callable[[int], float]


def stop_rule(name: str, tol: float, data: Blocks) -> Stop:
    if tol == 0:
        return Stop(lambda before, after: False, lambda k: -1.0)
    square = tol * tol * _MARGIN
    if name == "max_shift":
        return Stop(lambda before, after: largest_shift(before, after) < tol, lambda k: k * square)
    if name == "sum_l1":
        return Stop(lambda before, after: bool(abs(after - before).sum() < tol), lambda k: square)
    threshold = tol * data.moments().variance().sum() / data.width
    return Stop(
        lambda before, after: bool(np.add.reduce((after - before) ** 2, None) <= threshold),
        lambda k: threshold * _MARGIN,
    )


def largest_shift(before: np.ndarray, after: np.ndarray) -> float:
    return float(np.sqrt(np.square(after - before).sum(axis=1).max()))
