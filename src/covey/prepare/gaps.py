"""Placing a row that has gaps by the columns that it has.

A column's mean would move the row towards the middle of the data. Two ways are better:

- `Imputer` gives a gap its expected value under probabilistic PCA (Tipping and Bishop 1999). For
  x = μ + Wᵀz + noise, the columns o that a row has give z = (Wₒ Wₒᵀ + σ²I)⁻¹ Wₒ (xₒ - μₒ).
  It is small and holds no row of the data, so it is kept in the model.
- `fill_from_donors` copies a gap's value from the nearest row that has it (hot-deck imputation).
  That keeps separate groups apart, and leaves a row beside its near duplicate.
"""

from dataclasses import dataclass

import numpy as np

from covey.base.validation import as_blocks
from covey.reduce.pca import PCA
from covey.runtime import spill
from covey.runtime.spans import strided

MOST_FACTORS = 32
_ROUNDS = 8
# Each pattern of gaps takes a search of its own. Where there are more than this, gaps are
# scattered over many columns, and expected values serve as well.
MOST_PATTERNS = 2000
# The values that the donors may have: in all, and summed over the patterns.
_DONOR_VALUES, _SEARCHED_VALUES = 2**20, 2**27


@dataclass(frozen=True)
class Imputer:
    """`loadings` and `noise` are W and σ², for the columns divided by `std`."""

    mean: np.ndarray
    std: np.ndarray
    loadings: np.ndarray
    noise: float

    @classmethod
    def fit(cls, sample: np.ndarray) -> "Imputer":
        """From the complete rows if there are enough, and else by filling and fitting in turns."""
        sample, present = sample.astype(np.float64), ~np.isnan(sample)
        complete = present.all(axis=1)
        if complete.all() or complete.sum() >= max(3 * sample.shape[1], len(sample) // 4):
            return cls._of_complete(sample[complete], 1e-9)
        means = np.nansum(sample, axis=0) / np.maximum(present.sum(axis=0), 1)
        fitted = cls._of_complete(np.where(present, sample, means), 0.3)
        for least_noise in np.geomspace(0.2, 0.01, _ROUNDS):
            fitted = cls._of_complete(fitted.filled(sample), least_noise)
        return fitted

    @classmethod
    def _of_complete(cls, rows: np.ndarray, least_noise: float) -> "Imputer":
        mean, std = rows.mean(axis=0), rows.std(axis=0)
        std[std <= 1e-12 * abs(mean)] = 1
        scaled = (rows - mean) / (std * np.sqrt(len(rows)))
        wide = len(rows) < rows.shape[1]
        variances, axes = np.linalg.eigh(scaled @ scaled.T if wide else scaled.T @ scaled)
        variances, axes = variances[::-1].clip(0), axes.T[::-1][:MOST_FACTORS]
        kept = variances[:MOST_FACTORS]
        loadings = axes @ scaled if wide else axes * np.sqrt(kept)[:, None]
        rest = variances[MOST_FACTORS:].sum() / max(1, len(mean) - len(kept))
        # Few rows show correlations that are not there, so those are trusted less.
        doubt = (len(mean) / len(rows)) ** 2 if 10 * len(mean) > len(rows) else 0
        return cls(mean, std, loadings, float(max(rest, least_noise, min(0.1, doubt))))

    @classmethod
    def of(cls, pca: PCA) -> "Imputer":
        variances, noise = pca.explained_variance_, pca.noise_variance_
        loadings = pca.components_ * np.sqrt(np.maximum(variances - noise, 0))[:, None]
        return cls(
            pca.mean_, np.ones_like(pca.mean_), loadings, max(noise, 1e-9 * variances[0]) or 1
        )

    def filled(self, rows: np.ndarray) -> np.ndarray:
        row_bytes = 24 * (len(self.loadings) + 1) * len(self.mean)
        return spill.mapped(self._filled, rows, row_bytes=row_bytes)

    def _filled(self, rows: np.ndarray) -> np.ndarray:
        gaps, rows = np.isnan(rows), rows.copy()
        if not len(gappy := np.flatnonzero(gaps.any(axis=1))):
            return rows
        gaps = gaps[gappy]
        firsts, patterns = _patterns(gaps)
        seen = self.loadings * ~gaps[firsts, None, :]
        inverses = np.linalg.inv(seen @ self.loadings.T + self.noise * np.eye(len(self.loadings)))
        # Stacked products treat each row alike, so the result is the same wherever rows are cut.
        centred = np.where(gaps, 0, (rows[gappy] - self.mean) / self.std)[:, None, :]
        expected = (centred @ self.loadings.T @ inverses[patterns] @ self.loadings)[:, 0]
        rows[gappy] = np.where(gaps, expected * self.std + self.mean, rows[gappy])
        return rows


def fill_from_donors(rows: np.ndarray, donors: np.ndarray, imputer: Imputer) -> np.ndarray:
    """Fill the gaps of `rows` from `donors`, which may have gaps of their own."""
    sample = np.isnan(rows[strided(len(rows), 20_000)])
    count = len(_patterns(sample)[0])
    if count > MOST_PATTERNS:
        return imputer.filled(rows)
    most = max(500, min(_DONOR_VALUES, _SEARCHED_VALUES // count) // rows.shape[1])
    donors = donors[strided(len(donors), most)]
    donors = donors[~np.isnan(donors).all(axis=1)]
    lacking, pool = np.isnan(donors), imputer.filled(donors)

    def fill(rows: np.ndarray) -> np.ndarray:
        gappy = np.flatnonzero(np.isnan(rows).any(axis=1))
        rows, some = rows.copy(), rows[gappy]
        for group in by_pattern(gaps := np.isnan(some)):
            gap = gaps[group[0]]
            able = pool[~lacking[:, gap].any(axis=1)]
            if len(able) and not gap.all():
                near = as_blocks(some[group][:, ~gap]).nearest(as_blocks(able[:, ~gap]).rows)
                some[np.ix_(group, gap)] = able[near.indices[:, 0]][:, gap]
        rows[gappy] = imputer.filled(some)
        return rows

    return spill.mapped(fill, rows, row_bytes=32 * rows.shape[1])


def by_pattern(gaps: np.ndarray) -> list[np.ndarray]:
    """The rows that have gaps, in groups that lack the same columns."""
    if not len(gappy := np.flatnonzero(gaps.any(axis=1))):
        return []
    patterns = _patterns(gaps[gappy])[1]
    order = np.argsort(patterns, kind="stable")
    return np.split(gappy[order], np.flatnonzero(np.diff(patterns[order])) + 1)


def _patterns(gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first row with each pattern of gaps, and each row's pattern."""
    packed = np.ascontiguousarray(np.packbits(gaps, axis=1))
    keys = packed.view(f"V{packed.shape[1]}")[:, 0]
    return np.unique(keys, return_index=True, return_inverse=True)[1:]
