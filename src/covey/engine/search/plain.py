"""Distances and neighbours in NumPy alone, with the same bits as the kernels give.

Terms are added in the order of `rows.distance`: sixteen running sums, joined by halves, and then
the last columns one by one. Small jobs use this in place of compiling, and `self_check` uses it as
its oracle.
"""

import math

import numpy as np

from covey.engine.rows import MANHATTAN, SQUARED, Rows
from covey.engine.search.heap import Neighbours
from covey.engine.simd import code_cache
from covey.engine.simd.vectors import LANES
from covey.runtime import small_jobs


def plain_will_do(purpose: str, nanoseconds: float) -> bool:
    """Whether to use a plain method that takes this long, and so spare the compiler.

    After one no for a `purpose` its kernels are compiled, so it stays no, in later runs too.
    """
    spent = small_jobs.time_spent()
    if spent is None or spent.get(purpose) == math.inf:
        return False
    if purpose not in spent and code_cache.fetch("compiled", purpose):
        spent[purpose] = math.inf
    elif spent[purpose] + nanoseconds > small_jobs.ALLOWANCE:
        spent[purpose] = math.inf
        code_cache.keep("compiled", purpose, b"yes")
    spent[purpose] += nanoseconds
    return spent[purpose] < math.inf


def plain_cost(rows: Rows, points: Rows, ranked: bool = False) -> float:
    """About how many nanoseconds `plain_distances` takes, or `plain_nearest` if `ranked`."""
    (count, width), total = rows.values.shape, len(points.values)
    return float(width * (3000 + 1.5 * count * total) + ranked * 10 * count * total)


def plain_distances(rows: Rows, points: Rows, metric: int = SQUARED) -> np.ndarray:
    """The sum for `metric` from each row to each point."""
    first, second = (np.ascontiguousarray(side.to_float64().T) for side in (rows, points))
    whole, shape = len(first) // LANES * LANES, (first.shape[1], second.shape[1])

    def add_terms(sums: np.ndarray, columns: range) -> np.ndarray:
        for column in columns:
            x, y = first[column, :, None], second[column]
            if metric == SQUARED:
                sums += np.square(x - y)
            else:
                sums += np.abs(x - y) if metric == MANHATTAN else -x * y
        return sums

    def joined(lane: int, step: int) -> np.ndarray:
        if step == LANES:
            return add_terms(np.zeros(shape), range(lane, whole, LANES))
        return joined(lane, 2 * step) + joined(lane + step, 2 * step)

    sums = add_terms(joined(0, 1) if whole else np.zeros(shape), range(whole, len(first)))
    if rows.unit:
        sums[rows.factors == 0] = sums[:, points.factors == 0] = 2
    return sums


def plain_nearest(queries: Rows, points: Rows, k: int, metric: int = SQUARED) -> Neighbours:
    """Each query's k nearest points. Ties go to the lowest index."""
    distances = plain_distances(queries, points, metric)
    kth = np.partition(distances, k - 1, axis=1)[:, k - 1 : k]
    # A stable sort is quick on rows in which all but the nearest few are equal.
    order = np.where(distances <= kth, distances, np.inf).argsort(axis=1, kind="stable")[:, :k]
    return Neighbours(order.copy(), np.take_along_axis(distances, order, axis=1))
