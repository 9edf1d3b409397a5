"""Rows as kernels read them, and the exact float64 distance between two of them.

Cosine distance is half the squared distance between unit vectors, so for that metric each row
carries the reciprocal of its length, and is scaled as it is read. A row of zeros has the factor
0, and counts as a unit vector at right angles to all others.
"""

from typing import Any, NamedTuple

import numpy as np

from covey.engine.simd.compiler import inline
from covey.engine.simd.team import Team, shared
from covey.engine.simd.vectors import (
    FAST_MASKS,
    LANES,
    absolute,
    convert,
    keep_first,
    load,
    load_first,
    prefetch,
    prefetch_item,
    splat,
    total,
)
from covey.runtime import spill

# What is summed over columns: (x - y)², |x - y|, or -xy.
SQUARED, MANHATTAN, DOT = range(3)
KERNEL_TYPES = (np.dtype(np.uint8), np.dtype(np.float32), np.dtype(np.float64))


class Rows(NamedTuple):
    """A C-ordered matrix of one of `KERNEL_TYPES`. `factors` is empty unless rows are scaled."""

    values: np.ndarray
    factors: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, factors: np.ndarray | None) -> "Rows":
        rows = as_rows(values)
        return rows if factors is None else cls(rows.values, spill.copy(factors))

    def __reduce__(self) -> tuple[Any, ...]:
        return Rows.of, (self.values, self.factors if self.unit else None)

    @property
    def unit(self) -> bool:
        return self.factors.size > 0

    @property
    def cost(self) -> float:
        """About how many nanoseconds it takes to fetch one row and do a little with it."""
        return float(3 + 0.25 * self.values.shape[1])

    def take(self, which: slice | np.ndarray) -> "Rows":
        factors = self.factors[which] if self.unit else self.factors
        values = self.values[which] if isinstance(which, slice) else spill.taken(self.values, which)
        return Rows(_frozen(values), factors)

    def widened(self) -> "Rows":
        """The same rows and factors, with the values held in float64."""
        return Rows(as_rows(self.values.astype(np.float64, copy=False)).values, self.factors)

    def to_float64(self) -> np.ndarray:
        """A copy of the values that distances are measured between."""
        values = self.values.astype(np.float64)
        return values * self.factors[:, None] if self.unit else values


_UNSCALED = np.empty(0)
_KNOWN = frozenset(KERNEL_TYPES)


def as_rows(matrix: np.ndarray, unit: bool = False) -> Rows:
    """Wrap a matrix for the kernels, copying it only if its type or layout is not one of theirs."""
    flags = matrix.flags
    if not (flags.c_contiguous and flags.aligned and matrix.dtype in _KNOWN):
        matrix = spill.copy(matrix, _kernel_type(matrix.dtype))
    rows = Rows(_frozen(matrix), _UNSCALED)
    if not unit:
        return rows
    zero = as_rows(np.zeros((1, matrix.shape[1])))

    def factors(part: np.ndarray) -> np.ndarray:
        lengths = np.sqrt(paired_distances(as_rows(part), zero, np.zeros(len(part), np.int32)))
        return np.divide(1, lengths, out=lengths, where=lengths > 0)

    return Rows(rows.values, spill.mapped(factors, matrix, row_bytes=24))


def _kernel_type(dtype: np.dtype) -> np.dtype:
    return next((kind for kind in KERNEL_TYPES if np.can_cast(dtype, kind)), KERNEL_TYPES[-1])


def _frozen(matrix: np.ndarray) -> np.ndarray:
    # Read-only and writable arrays are two types to Numba: with one, half as much is compiled.
    view = matrix.view(np.ndarray)
    view.setflags(write=False)
    return view


def paired_distances(rows: Rows, points: Rows, ids: np.ndarray) -> np.ndarray:
    """The squared distance from each row to the point that `ids` names for it."""
    out = spill.empty(len(ids))
    Team(len(ids), rows.cost).run(_paired, rows, points, ids, out)
    return out


@inline
def factor(rows: Rows, i: int) -> Any:
    return rows.factors[i] if rows.factors.size else 1.0


@inline
def read(rows: Rows, i: int, column: int) -> Any:
    """16 values of row i in float64, with zeros past its end."""
    left = rows.values.shape[1] - column
    if left >= LANES:
        stored = load(rows.values, (i, column))
    elif not FAST_MASKS and i + LANES < len(rows.values):
        stored = keep_first(load(rows.values, (i, column)), left)
    else:
        stored = load_first(rows.values, (i, column), left)
    values = convert(stored, np.float64)
    return values * rows.factors[i] if rows.factors.size else values


@inline
def fetch(rows: Rows, i: int) -> None:
    """Ask for row i from memory, ahead of its use."""
    for column in range(0, rows.values.shape[1], LANES):
        prefetch(rows.values, (i, column))
    fetch_end(rows, i)


@inline
def fetch_end(rows: Rows, i: int) -> None:
    """Ask for the last cache line that reading row i touches, as few rows start on a line."""
    prefetch_item(rows.values, (i, (rows.values.shape[1] - 1) | (LANES - 1)))


@inline
def distance(metric: int, rows: Rows, i: int, points: Rows, j: int) -> Any:
    """The sum over columns for `metric`. Its order is fixed, so its bits are too."""
    scale, other = factor(rows, i), factor(points, j)
    if scale == 0 or other == 0:
        return 2.0
    width = rows.values.shape[1]
    whole = width & -LANES
    result = 0.0
    if whole:
        sums = splat(0.0)
        for column in range(0, whole, LANES):
            x = convert(load(rows.values, (i, column)), np.float64)
            y = convert(load(points.values, (j, column)), np.float64)
            x, y = (x * scale, y * other) if rows.factors.size else (x, y)
            sums = plus_terms(metric, sums, x, y)
        result = total(sums)
    for column in range(whole, width):
        result += term(metric, rows.values[i, column] * scale, points.values[j, column] * other)
    return result


@inline
def plus_terms(metric: int, sums: Any, x: Any, y: Any) -> Any:
    if metric == SQUARED:
        return sums + (x - y) * (x - y)
    return sums + absolute(x - y) if metric == MANHATTAN else sums - x * y


@inline
def term(metric: int, x: float, y: float) -> float:
    return (x - y) * (x - y) if metric == SQUARED else abs(x - y) if metric == MANHATTAN else -x * y


@inline
def squared_distance(rows: Rows, i: int, points: Rows, j: int) -> Any:
    return distance(SQUARED, rows, i, points, j)


@shared
def _paired(
    rows: Rows, points: Rows, ids: np.ndarray, out: np.ndarray, start: int, stop: int, seat: int
) -> None:
    for i in range(start, stop):
        fetch(rows, i + 2)
        out[i] = squared_distance(rows, i, points, ids[i])
