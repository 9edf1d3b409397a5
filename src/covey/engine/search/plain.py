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

# So few ranks are picked out one by one. So few distances are simply sorted.
FEW_RANKS, _WORTH_PICKING = 8, 500


def plain_will_do(purpose: str, nanoseconds: float, *sides: Rows) -> bool:
    """Whether to use a plain method that takes this long, and so spare the compiler.

    After one no for a `purpose` its kernels are compiled, so it stays no, in later runs too.
    Each type of `sides` has kernels of its own, and so an account of its own.
    """
    if (spent := small_jobs.time_spent()) is None:
        return False
    purpose = " ".join([purpose, *(side.values.dtype.char for side in sides)])
    if spent.get(purpose) == math.inf:
        return False
    if purpose not in spent and code_cache.fetch("compiled", purpose):
        spent[purpose] = math.inf
    elif spent[purpose] + nanoseconds > small_jobs.ALLOWANCE:
        spent[purpose] = math.inf
        code_cache.keep("compiled", purpose, b"yes")
    spent[purpose] += nanoseconds
    return spent[purpose] < math.inf


def plain_cost(width: int, pairs: int) -> float:
    """About how many nanoseconds `plain_distances` or `plain_paired` takes."""
    return float(width * (3000 + 1.5 * pairs))


def plain_distances(rows: Rows, points: Rows, metric: int = SQUARED) -> np.ndarray:
    """The sum for `metric` from each row to each point."""
    first, second = (np.ascontiguousarray(side.to_float64().T) for side in (rows, points))
    sums = _summed(first[:, :, None], second[:, None], metric)
    if rows.unit:
        sums[rows.factors == 0] = sums[:, points.factors == 0] = 2
    return sums


def plain_paired(rows: Rows, points: Rows, ids: np.ndarray) -> np.ndarray:
    """The squared distance from each row to the point that `ids` names for it."""
    sums = _summed(rows.to_float64().T, points.to_float64()[ids].T, SQUARED)
    if rows.unit:
        sums[(rows.factors == 0) | (points.factors[ids] == 0)] = 2
    return sums


def _summed(first: np.ndarray, second: np.ndarray, metric: int) -> np.ndarray:
    """Over the first axis. The others are broadcast."""
    whole, shape = len(first) // LANES * LANES, np.broadcast_shapes(first.shape, second.shape)[1:]

    def add_terms(sums: np.ndarray, columns: range) -> np.ndarray:
        for column in columns:
            x, y = first[column], second[column]
            if metric == SQUARED:
                sums += np.square(x - y)
            else:
                sums += np.abs(x - y) if metric == MANHATTAN else -x * y
        return sums

    def joined(lane: int, step: int) -> np.ndarray:
        if step == LANES:
            return add_terms(np.zeros(shape), range(lane, whole, LANES))
        return joined(lane, 2 * step) + joined(lane + step, 2 * step)

    return add_terms(joined(0, 1) if whole else np.zeros(shape), range(whole, len(first)))


def plain_nearest(queries: Rows, points: Rows, k: int, metric: int = SQUARED) -> Neighbours:
    """Each query's k nearest points. Ties go to the lowest index."""
    return least_in_rows(plain_distances(queries, points, metric), k)


def least_in_rows(distances: np.ndarray, k: int) -> Neighbours:
    """The k least of each row's finite distances, which may be overwritten."""
    every = np.arange(len(distances))
    if k <= FEW_RANKS and distances.size > _WORTH_PICKING:
        found = Neighbours(np.empty((len(every), k), np.int64), np.empty((len(every), k)))
        for rank in range(k):
            found.indices[:, rank] = places = distances.argmin(axis=1)
            found.distances[:, rank], distances[every, places] = distances[every, places], np.inf
        return found
    ranked = distances
    if distances.size > _WORTH_PICKING:
        # A stable sort is quick on rows in which all but the nearest few are equal.
        kth = np.partition(distances, k - 1, axis=1)[:, k - 1 : k]
        ranked = np.where(distances <= kth, distances, np.inf)
    order = ranked.argsort(axis=1, kind="stable")[:, :k].copy()
    return Neighbours(order, distances[every[:, None], order])
