"""Sparse rows as kernels read them, and their sums by column and by group."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from covey.engine.linalg.doubled import multiply, two_sum
from covey.engine.linalg.merging import Moments
from covey.engine.simd import vectors as v
from covey.engine.simd.compiler import kernel
from covey.engine.simd.vectors import LANES
from covey.runtime.threads import map_ranges


class SparseRows(NamedTuple):
    """Row i has `values[starts[i] : starts[i + 1]]`, in the rising `columns` at the same places."""

    values: np.ndarray
    columns: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, matrix: Any, factors: np.ndarray | None = None) -> "SparseRows":
        """From one of SciPy's compressed matrices. Each row is scaled by any `factors`."""
        values = matrix.data
        if factors is not None and factors.size:
            values = values * factors.repeat(np.diff(matrix.indptr))
        parts = (values, np.float64), (matrix.indices, np.int32), (matrix.indptr, np.int64)
        values, columns, starts = (np.require(part, kind, ["C", "W", "A"]) for part, kind in parts)
        return cls(values, columns.view(np.uint32), starts.view(np.uint64))

    @property
    def height(self) -> int:
        return len(self.starts) - 1

    def part(self, span: slice) -> "SparseRows":
        return SparseRows(self.values, self.columns, self.starts[span.start : span.stop + 1])

    @property
    def mean_size(self) -> float:
        return 1 + int(self.starts[-1] - self.starts[0]) / self.height


def row_norms(rows: SparseRows, squared: bool = True) -> np.ndarray:
    """The sum of each row's squares, or else of its magnitudes."""
    out = np.empty(rows.height)
    map_ranges(lambda a, b: _row_norms(rows, squared, out, a, b), rows.height, rows.mean_size)
    return out


def unit_factors(rows: SparseRows, width: int) -> np.ndarray:
    """`Rows.factors`, to the bit: the squares are summed in the order of `rows.distance`."""
    out = np.empty(rows.height)
    task = partial(_unit_factors, rows, width & -LANES, out)
    map_ranges(lambda a, b: task(np.empty(LANES), a, b), rows.height, 2 * rows.mean_size)
    return out


def column_moments(rows: SparseRows, width: int, weights: np.ndarray) -> Moments:
    """As `Moments.with_gaps`: those of the stored values, merged with those of the zeros."""
    totals = np.zeros((width, 6))
    _sum_columns(rows, weights, totals)
    entries, stored, mass, origin, sums, squares = totals.T
    shift = sums / np.where(mass > 0, mass, 1)
    counted = np.count_nonzero(weights) if weights.size else rows.height
    rest = np.maximum((weights.sum() if weights.size else rows.height) - stored, 0)
    zeros = Moments(np.where(entries < counted, rest, 0), *np.zeros((3, width)))
    return Moments(mass, origin, shift, np.maximum(squares - sums * shift, 0)).merge(zeros)


def group_means(
    rows: SparseRows, weights: np.ndarray, labels: np.ndarray, groups: np.ndarray, out: np.ndarray
) -> None:
    """Set `out[group]` to the mean of its rows, for these groups. Each must have some weight.

    The sums are in double-double and in the rows' order, so the mean of equal rows is that row.
    """
    order = labels.astype(np.min_scalar_type(len(out))).argsort(kind="stable")
    ends = np.r_[0, np.bincount(labels, minlength=len(out)).cumsum()]

    def task(start: int, stop: int) -> None:
        sums = np.zeros((out.shape[1], 2))
        for group in groups[start:stop]:
            _mean(rows, weights, order[ends[group] : ends[group + 1]], sums, out[group])

    map_ranges(task, len(groups), 2 * (out.shape[1] + len(rows.values) / len(out)))


@kernel
def sum_of_squares(mean: np.ndarray) -> Any:
    """In the order in which `GroupSums` adds them, so that unit centres have the same bits."""
    sums = v.splat(0.0)
    for column in range(0, len(mean), LANES):
        some = v.load_first(mean, column, min(LANES, len(mean) - column))
        sums = sums + some * some
    return v.total(sums)


@kernel
def _row_norms(rows: SparseRows, squared: bool, out: np.ndarray, start: int, stop: int) -> None:
    for i in range(start, stop):
        total = 0.0
        for at in range(rows.starts[i], rows.starts[i + 1]):
            total += rows.values[at] * rows.values[at] if squared else abs(rows.values[at])
        out[i] = total


@kernel
def _unit_factors(
    rows: SparseRows, whole: int, out: np.ndarray, lanes: np.ndarray, start: int, stop: int
) -> None:
    for i in range(start, stop):
        v.store(lanes, 0, v.splat(0.0))
        at, end = np.int64(rows.starts[i]), np.int64(rows.starts[i + 1])
        while at < end and rows.columns[at] < whole:
            lanes[rows.columns[at] % LANES] += rows.values[at] * rows.values[at]
            at += 1
        total = v.total(v.load(lanes, 0))
        for rest in range(at, end):
            total += rows.values[rest] * rows.values[rest]
        out[i] = 1 / np.sqrt(total) if total else 0.0


@kernel
def _sum_columns(rows: SparseRows, weights: np.ndarray, totals: np.ndarray) -> None:
    for i in range(len(rows.starts) - 1):
        weight = weights[i] if weights.size else 1.0
        if not weight:
            continue
        for at in range(rows.starts[i], rows.starts[i + 1]):
            value, j = rows.values[at], rows.columns[at]
            totals[j, 0] += 1
            totals[j, 1] += weight
            if value == value:
                if not totals[j, 2]:
                    totals[j, 3] = value
                moved = value - totals[j, 3]
                totals[j, 2] += weight
                totals[j, 4] += weight * moved
                totals[j, 5] += weight * moved * moved


@kernel
def _mean(
    rows: SparseRows, weights: np.ndarray, members: np.ndarray, sums: np.ndarray, out: np.ndarray
) -> None:
    """`sums` is zeros before and after."""
    mass = missed = 0.0
    for place, i in enumerate(members):
        ahead = members[min(place + 2, len(members) - 1)]
        for at in range(np.int64(rows.starts[ahead]), np.int64(rows.starts[ahead + 1]), LANES):
            v.prefetch(rows.values, at)
            v.prefetch(rows.columns, at)
        weight = weights[i] if weights.size else 1.0
        mass, error = two_sum(mass, weight)
        missed += error
        for at in range(rows.starts[i], rows.starts[i + 1]):
            j, term = rows.columns[at], (rows.values[at], 0.0)
            if weights.size:
                term = multiply(term, (weight, 0.0))
            sums[j, 0], error = two_sum(sums[j, 0], term[0])
            sums[j, 1] += error + term[1]
    for j in range(len(out)):
        mean = sums[j, 0] / mass
        back = multiply((mean, 0.0), (mass, missed))
        out[j] = mean + ((sums[j, 0] - back[0]) + (sums[j, 1] - back[1])) / mass
        sums[j, 0] = sums[j, 1] = 0
