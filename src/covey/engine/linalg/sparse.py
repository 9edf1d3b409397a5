"""Sparse rows as kernels read them, and their sums by column and by group."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from covey.engine.linalg.doubled import multiply, two_sum
from covey.engine.linalg.extent import extent
from covey.engine.linalg.merging import Moments
from covey.engine.simd import vectors as v
from covey.engine.simd.compiler import kernel
from covey.engine.simd.vectors import LANES
from covey.runtime.threads import map_items, map_ranges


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


class GroupMeans:
    """The mean of each group of rows, from sums in double-double. That of equal rows is that row.

    If the values' sizes allow, those sums are exact, and only rows that change group are touched.
    Otherwise a group that has changed is summed afresh, in the rows' order.
    """

    def __init__(self, rows: SparseRows, weights: np.ndarray, shape: tuple[int, int]) -> None:
        self._rows, self._weights = rows, weights
        self._labels, self._sums = np.full(rows.height, -1, np.int32), np.zeros((*shape, 2))
        largest, smallest = extent(rows.values.view()) if rows.values.size else (0, 1)
        # Up to 2n rounding errors, each below n × largest / 2^53, are multiples of smallest / 2^53.
        self._exact = not weights.size and 4 * rows.height**2 * largest < 2.0**53 * smallest

    def update(self, labels: np.ndarray, out: np.ndarray) -> np.ndarray:
        """Set the rows of `out` for the groups that have changed and have weight. Lists those."""
        before, moved = self._labels, np.flatnonzero(labels != self._labels)
        changed = np.bincount(np.r_[before[moved], labels[moved]] + 1, minlength=len(out) + 1)[1:]
        joining = _by_group(moved if self._exact else np.arange(len(labels)), labels, len(out))
        leaving = _by_group(moved if self._exact else moved[:0], before, len(out))
        sizes = np.bincount(labels, minlength=len(out))

        def mean(group: int) -> bool:
            sums, given = self._sums[group], (self._rows, self._weights)
            if not self._exact:
                sums.fill(0)
            _add_rows(*given, leaving[group], -1.0, sums)
            mass = _add_rows(*given, joining[group], 1.0, sums)
            mass = (float(sizes[group]), 0.0) if self._exact else mass
            _divide(sums, *mass, out[group])
            return bool(mass[0])

        groups = np.flatnonzero(changed)
        cost = 2 * (out.shape[1] + len(self._rows.values) / len(out))
        weighty = map_items(mean, groups.tolist(), cost)
        self._labels = labels.copy()
        return groups[np.array(weighty, bool)]


def _by_group(rows: np.ndarray, labels: np.ndarray, groups: int) -> list[np.ndarray]:
    """These rows, in order, for each group. Those with the label -1 are left out."""
    own = (labels[rows] + 1).astype(np.min_scalar_type(groups))
    ends = np.bincount(own, minlength=groups + 1).cumsum()
    return np.split(rows[own.argsort(kind="stable")], ends)[1:-1]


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
def _add_rows(
    rows: SparseRows, weights: np.ndarray, members: np.ndarray, sign: float, sums: np.ndarray
) -> tuple[float, float]:
    """Returns their weight."""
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
            j, term = rows.columns[at], (sign * rows.values[at], 0.0)
            if weights.size:
                term = multiply(term, (weight, 0.0))
            sums[j, 0], error = two_sum(sums[j, 0], term[0])
            sums[j, 1] += error + term[1]
    return mass, missed


@kernel
def _divide(sums: np.ndarray, mass: float, missed: float, out: np.ndarray) -> None:
    """Also carries the sums' low parts into their high ones. With no mass, `out` stays."""
    for j in range(len(out)):
        high, low = two_sum(sums[j, 0], sums[j, 1])
        sums[j, 0], sums[j, 1] = high, low
        if mass:
            back = multiply((high / mass, 0.0), (mass, missed))
            out[j] = high / mass + ((high - back[0]) + (low - back[1])) / mass
