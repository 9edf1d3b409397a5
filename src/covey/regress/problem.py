"""A least-squares problem as the solvers see it: rows in blocks, about their weighted mean."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from covey.base.rounding import Rounding
from covey.engine.blocks.local import Block, Blocks
from covey.engine.linalg.factors import factor_of
from covey.engine.linalg.merging import Moments
from covey.runtime.errors import InputError
from covey.runtime.limits import LEAST_RANGE
from covey.runtime.spans import CACHED_BYTES, cached_spans, spans

#: Makes some rows' columns in float64, and what those miss: or an empty array, if nothing.
Columns = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def own_columns(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return values.astype(np.float64), np.empty((0, 0))


def target_moments(data: Blocks) -> Moments:
    """Unweighted. The mean of a constant target is exact."""
    return data.fold(lambda part: part.target_moments(), Moments.merge, data.target_count)


@dataclass(frozen=True)
class Problem:
    """Fit `data`'s targets with the `width` columns that are made of its rows.

    `known` spares two passes: a factor of the ones, the columns, and the targets less their mean.
    """

    data: Blocks
    columns: Columns
    width: int
    intercept: bool
    known: np.ndarray | None = None

    @property
    def targets(self) -> int:
        return self.data.target_count

    @cached_property
    def centre(self) -> np.ndarray:
        """The weighted mean of the columns and then the targets; or zeros, with no intercept."""
        if not self.intercept:
            return np.zeros(self.width + self.targets)
        if self.known is not None:
            means = self.known[0, 1 : 1 + self.width] / self.known[0, 0]
            return np.r_[means, target_moments(self.data).mean]
        columns = self.columns
        heaviest = max(self.data.map(_heaviest), key=lambda row: row.weights.sum())
        first = _joined(columns, heaviest)[0]

        def of_range(part: Block) -> np.ndarray:
            pieces = (part.part(span) for span in cached_spans(len(part), len(first)))
            return np.sum([_roots(p) ** 2 @ (_joined(columns, p) - first) for p in pieces], axis=0)

        return first + self.data.fold(of_range, operator.add, len(first)) / self.data.mass

    def factor(self) -> np.ndarray:
        """The weighted triangular factor of any ones, and the centred columns and targets."""
        if self.known is not None:
            return np.vstack([self.known[:1] * np.eye(1, self.known.shape[1]), self.known[1:]])
        matrix = partial(_weighted, self.columns, self.centre, self.intercept)
        return factor_of(self.data, matrix, self.width + self.targets)

    def rounding(self, factor: np.ndarray) -> Rounding | None:
        """That of the data's own columns, from a factor that begins with them, without the ones."""
        if self.known is not None:
            return None
        variance = np.square(factor[:, : self.width]).sum(axis=0) / self.data.mass
        return checked_rounding(self.data, self.centre[: self.width], variance)


def checked_rounding(data: Blocks, mean: np.ndarray, variance: np.ndarray) -> Rounding:
    """A column that varies too little to be squared is refused, as it would pass for constant."""
    rounding, faint = Rounding(data, mean, variance), variance < LEAST_RANGE**2
    if faint.any() and data.extent.smallest < 1e16 * LEAST_RANGE:
        ranges = rounding.survey(faint).range
        if (lost := faint & (ranges > 0) & (ranges < 1e6 * LEAST_RANGE)).any():
            raise InputError(
                f"X, column {lost.argmax()} varies by only {ranges[lost.argmax()]:g}, so little"
                " that its squares underflow. Rescale it."
            )
    return rounding


def _heaviest(block: Block) -> Block:
    row = int(block.weights.argmax()) if block.weights.size else 0
    return block.part(slice(row, row + 1))


def _joined(columns: Columns, block: Block) -> np.ndarray:
    return np.hstack([columns(block.rows.values)[0], block.targets])


def _roots(block: Block) -> np.ndarray:
    return np.sqrt(block.weights) if block.weights.size else np.ones(len(block))


def _weighted(columns: Columns, centre: np.ndarray, ones: bool, block: Block) -> np.ndarray:
    centred, roots = _joined(columns, block) - centre, _roots(block)[:, None]
    return np.hstack([roots, centred * roots]) if ones else centred * roots


@dataclass(frozen=True)
class Fit:
    """`coefficients` has the intercept's row first, and a column for each target.

    They are Fractions where they are known to more digits than float64 holds. With `root` as K,
    their covariance for target t is `KKᵀ * variances[t]`. `dependent` lists such columns.
    """

    coefficients: np.ndarray
    root: np.ndarray
    variances: np.ndarray
    rank: int
    dependent: list[int]
    losses: np.ndarray | None = None

    def standard_errors(self, root: np.ndarray | None = None) -> np.ndarray:
        return np.outer(_lengths(self.root if root is None else root), np.sqrt(self.variances))


def _lengths(rows: np.ndarray) -> np.ndarray:
    """Each row's length, even if its square would overflow."""
    lengths = np.empty(len(rows))
    for span in spans(len(rows), 8 * rows.shape[1], CACHED_BYTES):
        peaks = np.abs(rows[span]).max(axis=1, keepdims=True)
        lengths[span] = peaks[:, 0] * np.linalg.norm(rows[span] / (peaks + (peaks == 0)), axis=1)
    return lengths
