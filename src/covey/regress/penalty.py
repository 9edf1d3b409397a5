"""Whether a polynomial needs a ridge, and how it does on rows that it has not seen.

Both come from leaving out each row in turn, of all the rows or of a sample of a large table.
"""

from dataclasses import dataclass

import numpy as np

from covey.base.ridge_path import RidgePath
from covey.regress.polynomial import candidate_powers, range_scaling
from covey.regress.search import penalty_factors
from covey.regress.terms import Basis
from covey.runtime import spill

ALPHAS = 0.0, *(10.0 ** np.arange(-2, 5.1, 0.25)).tolist()
# Unasked, a ridge is used with more terms than this, if it cuts the squared error by this share.
FEW_TERMS, LEAST_GAIN = 10, 0.005
# A sample has this many values, within these numbers of rows.
_SAMPLED_VALUES, _FEWEST_SAMPLED, MOST_SAMPLED = 2**20, 4000, 20_000
# A row with more leverage than this all but decides a coefficient alone.
_DECISIVE = 0.999


def sample_size(terms: int) -> int:
    return int(np.clip(_SAMPLED_VALUES // terms, _FEWEST_SAMPLED, MOST_SAMPLED))


def sample_powers(sample: np.ndarray, degree: int, least_std: np.ndarray) -> np.ndarray:
    """The terms, the constant first. An input with n distinct values has no powers above n - 1."""
    caps = [1] * sample.shape[1]
    if degree > 1:
        caps = [int(np.clip(len(np.unique(column)) - 1, 1, degree)) for column in sample.T]
    return candidate_powers(caps, degree, sample.var(axis=0, dtype=np.float64), least_std)


@dataclass(frozen=True)
class Penalties:
    """The path of the standardised terms and targets, in a sample of the `count` rows."""

    path: RidgePath
    terms: int
    sampled: int
    count: int
    spreads: np.ndarray

    @classmethod
    def of(
        cls, X: np.ndarray, Y: np.ndarray, powers: np.ndarray, least_std: np.ndarray, count: int
    ) -> "Penalties":
        X = X.astype(np.float64, copy=False)
        values = Basis(powers, *range_scaling(X.min(axis=0), X.max(axis=0))).values(X)[0][:, 1:]
        values -= values[0].copy()
        stds = np.sqrt(values.var(axis=0) * penalty_factors(powers[1:], X.var(axis=0), least_std))
        values /= np.where(stds > 0, stds, 1)
        spreads = np.where(Y.std(axis=0) > 0, Y.std(axis=0), 1)
        terms = int(np.count_nonzero(stds))
        return cls(RidgePath(values, Y / spreads), terms, len(X), count, spreads)

    def best(self) -> float:
        return self.path.best(ALPHAS)

    def needed(self) -> float:
        """The best penalty, or 0 if plain least squares does about as well."""
        if self.terms <= FEW_TERMS or not (alpha := self.best()):
            return 0.0
        gain = 1 - self.path.loss(alpha) / self.path.loss(0)
        # The more rows, the less a ridge gains. The best penalty stays about the same.
        return alpha if gain * (self.sampled / self.count) ** 2 > LEAST_GAIN else 0.0

    def left_out(self, residuals: np.ndarray, alpha: float) -> np.ndarray:
        """From the residuals of all the rows, those that each would have if it were left out."""
        leverages = self.path.leverages(alpha)[:, None]
        if self.sampled < self.count:
            # With so many rows, the mean leverage serves for each (Golub, Heath and Wahba 1979).
            kept = 1 - leverages.sum() / self.count
            return spill.mapped(lambda some: some / kept, residuals)
        decisive = leverages > _DECISIVE
        own = residuals / np.where(decisive, 1, 1 - leverages)
        return np.where(decisive, self.path.left_out(alpha) * self.spreads, own)
