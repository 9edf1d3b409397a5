"""Telling a column's variation from the rounding of its own type.

A total of shares is 1 but for its last bits, and Fahrenheit in float32 follows Celsius but for
those. Standardising or inverting would make such bits as loud as a measurement, so:

- A column is constant if its range is a few units in its last place.
- Columns are dependent if some combination of them varies no more than their rounding does.

A column's type is read from its values, as a table's float32 columns may lie in a float64 matrix.
It is float32 if that holds all of them and some need its last bits. Whole numbers are exact.
The values are looked at only where the moments leave a doubt, so most data costs no pass.
"""

from dataclasses import dataclass
from functools import cached_property, partial, reduce

import numpy as np

from covey.engine.blocks.local import Block, Blocks
from covey.engine.linalg.factors import EMPTY
from covey.runtime.spans import cached_spans

# As shares of a value. A sum of fifty float32 shares stays within the first, and a number that was
# printed with 15 digits within the second.
_SINGLE_RANGE, _DOUBLE_RANGE = 10 * 2.0**-23, 64 * 2.0**-52
# Bounds on the standard deviation of the rounding, after a few steps of arithmetic.
_SINGLE_NOISE, _DOUBLE_NOISE = 2 * 2.0**-23, 8 * 2.0**-52


@dataclass(frozen=True)
class Survey:
    """What some rows show of each column. Surveys merge by the greater of each of their `facts`.

    Those are: minus the least value, and the greatest; and whether some value is no float32, needs
    the last bits of one, and may have been rounded.
    """

    facts: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Survey":
        """NaN is passed over."""
        wide = values.astype(np.float64)
        with np.errstate(over="ignore"):
            narrow = values.astype(np.float32)
        sizes, broken = abs(wide), abs(wide - np.rint(wide)) > 0
        marks = (
            abs(wide - narrow) > 0,
            (narrow.view(np.uint32) & 7 > 0) & (broken | (sizes > 2**24)),
            broken | (sizes > (2**24 if values.dtype == np.float32 else 2**53)),
        )
        ends = [np.fmax.reduce(side, axis=0, initial=-np.inf) for side in (-wide, wide)]
        return cls(np.array([*ends, *(mark.any(axis=0) for mark in marks)]))

    @classmethod
    def unseen(cls, mean: np.ndarray, variance: np.ndarray) -> "Survey":
        """All that the moments show: a column with no variance is its mean."""
        facts = cls.of(np.where(variance > 0, np.nan, mean)[None]).facts
        facts[:2, variance > 0] = np.inf
        return cls(facts)

    def merge(self, other: "Survey") -> "Survey":
        return Survey(np.maximum(self.facts, other.facts))

    @property
    def range(self) -> np.ndarray:
        return self.facts[:2].sum(axis=0)

    @property
    def tolerance(self) -> np.ndarray:
        """How far apart two values may be by rounding alone."""
        largest = np.nan_to_num(self.facts[:2].max(axis=0), posinf=0, neginf=0)
        return np.where(self._single, _SINGLE_RANGE, _DOUBLE_RANGE) * self.facts[4] * largest

    @property
    def constant(self) -> np.ndarray:
        return self.range <= self.tolerance

    @property
    def relative_noise(self) -> np.ndarray:
        return np.where(self._single, _SINGLE_NOISE, _DOUBLE_NOISE * self.facts[4])

    @property
    def _single(self) -> np.ndarray:
        return self.facts[3] > self.facts[2]


def _surveyed(columns: np.ndarray, block: Block) -> Survey:
    def of(span: slice) -> Survey:
        values = block.columns(span, columns)
        return Survey.of(values[block.weights[span] > 0] if block.weights.size else values)

    return reduce(Survey.merge, map(of, cached_spans(len(block), len(columns))))


class Rounding:
    """The rounding in `data`'s columns, which have this `mean` and `variance`.

    If those figures take in rows that came before `data`, `earlier` is the survey of them.
    """

    def __init__(
        self, data: Blocks, mean: np.ndarray, variance: np.ndarray, earlier: Survey | None = None
    ) -> None:
        self._data, self._earlier = data, earlier
        self.mean, self.variance, self.std = mean, variance, np.sqrt(variance)
        self._size = np.hypot(mean, self.std)
        # No column's noise is above this.
        self._worst = _SINGLE_RANGE * (data.dtype.kind == "f") * self._size
        self._doubted = (self.std <= self._worst) & ((variance > 0) | (earlier is not None))

    def survey(self, columns: np.ndarray) -> Survey:
        """Look at the columns that this mask names."""
        survey, numbers = Survey.unseen(self.mean, self.variance), np.flatnonzero(columns)
        if len(numbers):
            found = reduce(Survey.merge, self._data.map(partial(_surveyed, numbers)))
            survey.facts[:, numbers] = found.facts
        return survey.merge(self._earlier) if self._earlier else survey

    @cached_property
    def steady(self) -> Survey | None:
        """A survey that settles which columns are constant, if the variances do not."""
        return self.survey(self._doubted) if self._doubted.any() else None

    @property
    def constant(self) -> np.ndarray:
        return self.steady.constant if self.steady else self.variance == 0

    @cached_property
    def noise(self) -> np.ndarray:
        """A bound on the standard deviation of each column's rounding."""
        return self._noise(self.variance > 0)

    def could_explain(self, singular_value: float) -> bool:
        """Whether rounding might be all there is to so faint a direction of standardised rows."""
        least = np.where(self.variance > 0, min(1, singular_value) * self.std, np.inf)
        return bool((self._worst >= least).any() and (self.noise >= least).any())

    def explains(self, direction: np.ndarray, scale: np.ndarray, std: float) -> bool:
        """Whether a combination of the scaled columns, with this deviation, is only rounding."""
        if std >= np.linalg.norm(direction * (scale * self._worst)):
            return False
        return bool(std < np.linalg.norm(direction * (scale * self.noise)))

    def variance_along(self, directions: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """A bound on rounding's variance along each direction, or 0 if that is below its own."""
        shares = np.square(directions * np.where(self.variance > 0, self._worst, 0))
        totals = shares.sum(axis=1)
        if not (faint := totals > variances).any():
            return np.zeros(len(directions))
        involved = (shares[faint] > 1e-6 * totals[faint, None]).any(axis=0)
        return np.square(directions * self._noise(involved)).sum(axis=1) * faint

    def removed_from(self, factor: np.ndarray) -> np.ndarray:
        """A factor of the rows, without the directions that are only rounding.

        With each column in units of its own noise, those have singular values below 1. Any further
        columns, such as targets, are carried along.
        """
        factor = factor.copy()
        columns = factor[:, : len(self.std)]
        columns[:, self.constant] = 0
        units = np.maximum(self.relative_noise, EMPTY) * np.linalg.norm(columns, axis=0)
        left, singular_values, _ = np.linalg.svd(
            columns / np.where(units > 0, units, 1), full_matrices=False
        )
        real = singular_values > 1
        return factor if real.all() else left[:, real].T @ factor

    @property
    def relative_noise(self) -> np.ndarray:
        """`noise` as a share of each column's deviation. It is 0 for a constant column."""
        return self.noise / np.where(self.constant | (self.std == 0), np.inf, self.std)

    def _noise(self, columns: np.ndarray) -> np.ndarray:
        noise = self.survey(columns).relative_noise * self._size
        # A column that varies in only a few rows has a small deviation, and is real all the same.
        return np.where(self.constant, 2 * self.std, np.where(noise < self.std, noise, 0))
