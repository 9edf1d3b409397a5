"""The graph of nearest neighbours, as the operator S = D^-½ W D^-½, and its leading eigenvectors.

W joins each row to its nearest, both ways, with weights that fall with distance on the row's own
scale (Zelnik-Manor and Perona 2004). D holds W's row sums.
"""

from dataclasses import dataclass

import numpy as np

from covey.engine.simd import vectors as v
from covey.engine.simd.team import Team, shared
from covey.engine.simd.vectors import LANES

# Up to this many rows, eigenvectors come from the dense matrix.
_DENSE = 600
_SPARE, _ROUNDS, _DEGREE = 8, 4, 20


def closeness(distances: np.ndarray) -> np.ndarray:
    """Weights for each row's neighbours, from their distances in rising order."""
    reach = distances[:, -1:]
    return np.exp(-4 * np.square(distances / np.where(reach > 0, reach, 1)))


@dataclass(frozen=True)
class Graph:
    """Row i's edges are `starts[i]` to `starts[i + 1]`. An edge may be listed twice."""

    starts: np.ndarray
    ends: np.ndarray
    weights: np.ndarray
    degrees: np.ndarray

    @classmethod
    def of(cls, distances: np.ndarray, neighbours: np.ndarray) -> "Graph":
        count, k = neighbours.shape
        tails = np.concatenate([np.arange(count).repeat(k), neighbours.ravel()])
        heads = np.concatenate([neighbours.ravel(), np.arange(count).repeat(k)])
        weights = np.tile(closeness(distances).ravel(), 2)
        degrees = np.bincount(tails, weights)
        weights /= np.sqrt(degrees[tails] * degrees[heads])
        order = np.sort(tails << 32 | np.arange(len(tails))) & 0xFFFFFFFF
        starts = np.concatenate([[0], np.bincount(tails).cumsum()])
        return cls(
            starts, heads[order].astype(np.uint32), weights[order].astype(np.float32), degrees
        )

    def columns(self, count: int) -> np.ndarray:
        """Zeros with a row for each node, and room for `count` columns, as `step` takes them."""
        zeros = v.aligned((len(self.degrees), -(-count // LANES) * LANES))
        zeros.fill(0)
        return zeros

    def step(
        self, current: np.ndarray, before: np.ndarray, gain: float, own: float, back: float
    ) -> None:
        """Set `before` to `gain * S @ current + own * current + back * before`."""
        edges, factors = (self.starts, self.ends, self.weights), map(float, (gain, own, back))
        Team(len(current), 3 * current.shape[1]).run(_step, *edges, current, before, *factors)

    def smoothed(self, values: np.ndarray, steps: int) -> np.ndarray:
        """`S ** steps @ values`: each step mixes a row's values with those of its neighbours."""
        width = values.shape[1]
        current, other = self.columns(width), self.columns(width)
        current[:, :width] = values
        for _ in range(steps):
            self.step(current, other, 1, 0, 0)
            current, other = other, current
        return current[:, :width]

    def leads_out_of(self, inside: np.ndarray) -> bool:
        """Whether an edge joins one of these rows to another row."""
        return not inside.all() and bool(
            (inside.repeat(np.diff(self.starts)) != inside[self.ends]).any()
        )

    def eigenvectors(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Close to the vectors of the largest eigenvalues, as columns, the largest first.

        Chebyshev polynomials of S damp all that lies below the least of them (Zhou and Saad 2007).
        """
        size = len(self.degrees)
        if size <= _DENSE:
            identity, matrix = self.columns(size), self.columns(size)
            np.fill_diagonal(identity, 1)
            self.step(identity, matrix, 1, 0, 0)
            return np.linalg.eigh(matrix[:, :size]).eigenvectors[:, ::-1][:, :count]
        block, other, cut = self.columns(count + _SPARE), self.columns(count + _SPARE), 0.9
        block[:] = rng.standard_normal(block.shape, np.float32)
        for _ in range(_ROUNDS):
            # The largest must not outgrow the least by more than float32 can hold apart.
            degree = int(min(_DEGREE, 10 / np.arccosh((3 - cut) / (1 + cut))))
            middle, half = (cut - 1) / 2, (cut + 1) / 2
            self.step(block, other, 1 / half, -middle / half, 0)
            for _ in range(degree - 1):
                self.step(other, block, 2 / half, -2 * middle / half, -1)
                block, other = other, block
            squares, rotation = np.linalg.eigh((wide := other.astype(np.float64)).T @ wide)
            rotation /= np.sqrt(squares.clip(1e-13 * squares[-1]))
            np.matmul(other, rotation.astype(np.float32), out=block)
            self.step(block, other, 1, 0, 0)
            values, rotation = np.linalg.eigh(block.T @ other)
            cut = float(values[0].clip(0, 0.999))
        return block @ rotation[:, ::-1][:, :count]


@shared
def _step(
    starts: np.ndarray,
    ends: np.ndarray,
    weights: np.ndarray,
    current: np.ndarray,
    before: np.ndarray,
    gain: float,
    own: float,
    back: float,
    start: int,
    stop: int,
    seat: int,
) -> None:
    for i in range(start, stop):
        for column in range(0, current.shape[1], LANES):
            sums = v.splat(np.float32(0))
            for edge in range(starts[i], starts[i + 1]):
                v.prefetch(current, (ends[min(edge + 24, len(ends) - 1)], column))
                sums = v.multiply_add(v.load(current, (ends[edge], column)), weights[edge], sums)
            rest = v.load(current, (i, column)) * own + v.load(before, (i, column)) * back
            v.store(before, (i, column), v.multiply_add(sums, gain, rest))
