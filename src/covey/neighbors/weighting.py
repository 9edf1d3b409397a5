"""Learning how much each column should count in a distance.

A row's estimate is its neighbours' targets, each adjusted for how the neighbour differs from it:

    ŷᵢ = Σⱼ pᵢⱼ (yⱼ + (xᵢ - xⱼ)·β),    pᵢⱼ ∝ exp(-dᵢⱼ),    over the k nearest rows j other than i.

The distance d is Euclidean or Manhattan, with a weight for each group of features. Adam descends
the logarithm of the squared error in the weights' logarithms, on a batch of rows whose neighbours
are searched for afresh at each step. That is neighbourhood components analysis with a diagonal
metric (Goldberger et al. 2004; Weinberger and Tesauro 2007). The slopes β come from a ridge
regression of the differences, as in a partially linear model (Speckman 1988).

A Cauchy prior holds the weights together. It stops a few rows from bending them by chance, and
still lets a column of noise fall to nothing. The constants were set on 30 tables, of which
bench/tables.py has four.
"""

from dataclasses import dataclass

import numpy as np

from covey.neighbors.search import NearestNeighbors, among_stored

STEPS = 30
_BATCH = 256
_RATE = 0.3
# The prior's pull, against that of one row, and how far in the logarithms it is like a normal one.
_PRIOR, _PRIOR_WIDTH = 15.0, 1.0
_SLOPE_PENALTY = 30.0
# The distance between two typical rows at the start, by the power of the differences that it sums.
_FIRST_DISTANCE = {1: 9.0, 2: 7.7}
# Distances are softened by this much, as the square root has no slope at 0.
_SOFTENING = 0.1
POWERS = {"manhattan": 1, "euclidean": 2}


def shares_of(distances: np.ndarray) -> np.ndarray:
    """Each neighbour's share of the vote. A row's distances are in rising order."""
    softened = np.sqrt(distances * distances + _SOFTENING**2)
    votes = np.exp(softened[:, :1] - softened)
    return votes / votes.sum(axis=1, keepdims=True)


def mean_by(shares: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Of `values[i, j]`, which belong to row i's neighbour j."""
    return np.einsum("ij,ijk->ik", shares.astype(values.dtype, copy=False), values)


@dataclass(frozen=True)
class Batch:
    """Some rows with their neighbours. `differences[i, j]` is row i less its neighbour j."""

    rows: np.ndarray
    indices: np.ndarray
    distances: np.ndarray
    shares: np.ndarray
    differences: np.ndarray

    @classmethod
    def of(
        cls, X: np.ndarray, rows: np.ndarray, scales: np.ndarray, k: int, metric: str
    ) -> "Batch":
        search = NearestNeighbors(metric=metric).fit(X * scales.astype(X.dtype))
        distances, indices = among_stored(search, rows, k)
        differences = X.take(indices, axis=0)
        np.subtract(X[rows, None], differences, out=differences)
        return cls(rows, indices, distances, shares_of(distances), differences)

    def gradient(self, residuals: np.ndarray, scales: np.ndarray, power: int) -> np.ndarray:
        """Of half the logarithm of the squared error, in the logarithm of each feature's scale."""
        theirs = residuals.take(self.indices, axis=0)
        estimates = mean_by(self.shares, theirs)
        errors = residuals[self.rows] - estimates
        gains = np.einsum("ijk,ik->ij", theirs, errors) - (estimates * errors).sum(1)[:, None]
        by_distance = self.shares * gains / (np.square(errors).sum() + 1e-30)
        by_distance *= self.distances ** (2 - power) / np.hypot(self.distances, _SOFTENING)
        terms = np.abs(self.differences) if power == 1 else np.square(self.differences)
        return np.einsum("ij,ijk->k", by_distance.astype(terms.dtype), terms) * scales**power


def learn_scales(
    X: np.ndarray, Y: np.ndarray, groups: np.ndarray, k: int, metric: str, steps: int = STEPS
) -> np.ndarray:
    """What to multiply each feature by. A typical group of X has a variance of about 1."""
    (count, width), power, rng = X.shape, POWERS[metric], np.random.default_rng(0)
    typical = np.sum(np.abs(X - X[rng.permutation(count)]) ** power, axis=1).mean() ** (1 / power)
    # The logarithms are those of the weights that multiply the powers of the differences.
    logs = np.full(groups.max() + 1, power * np.log(_FIRST_DISTANCE[power] / (typical or 1)))
    single, size = X.astype(np.float32), min(count, _BATCH)
    products, momentum, squares = np.zeros((width, width + Y.shape[1])), 0 * logs, 0 * logs
    for step in range(1, steps + 1):
        scales = np.exp(logs / power)[groups]
        batch = Batch.of(single, np.sort(rng.choice(count, size, replace=False)), scales, k, metric)
        dx = mean_by(batch.shares, batch.differences).astype(np.float64)
        dy = Y[batch.rows] - mean_by(batch.shares, Y.take(batch.indices, axis=0))
        products = 0.7 * products + 0.3 * count / size * (dx.T @ np.hstack([dx, dy]))
        penalised = products[:, :width] + _SLOPE_PENALTY * np.eye(width)
        slopes = np.linalg.solve(penalised, products[:, width:])

        apart = logs - logs.mean()
        gradient = np.bincount(groups, batch.gradient(Y - X @ slopes, scales, power)) / power
        gradient += _PRIOR / count * apart / (1 + np.square(apart / _PRIOR_WIDTH))
        momentum = 0.6 * momentum + 0.4 * gradient
        squares = 0.9 * squares + 0.1 * gradient**2
        rate = _RATE * np.sqrt(STEPS / steps) * min(1, 2 * (steps + 1 - step) / steps)
        logs -= rate * momentum / (1 - 0.6**step) / (np.sqrt(squares / (1 - 0.9**step)) + 1e-12)
    return np.exp(logs / power)[groups]
