"""When a descent has settled. Each rule is asked about one move of the centres."""

from collections.abc import Callable

import numpy as np

from covey.engine.blocks.local import Blocks

Stop = Callable[[np.ndarray, np.ndarray], bool]
STOPS = ("relative", "max_shift", "sum_l1")


def stop_rule(name: str, tol: float, data: Blocks) -> Stop:
    if tol == 0:
        return lambda before, after: False
    if name == "max_shift":
        return lambda before, after: largest_shift(before, after) < tol
    if name == "sum_l1":
        return lambda before, after: bool(np.abs(after - before).sum() < tol)
    threshold = tol * data.moments().variance().sum() / data.width
    return lambda before, after: bool(np.add.reduce((after - before) ** 2, None) <= threshold)


def largest_shift(before: np.ndarray, after: np.ndarray) -> float:
    return float(np.sqrt(np.square(after - before).sum(axis=1).max()))
