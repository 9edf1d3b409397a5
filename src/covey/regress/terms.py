"""The terms of a polynomial: which there are, their values, and their names."""

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import product

import numpy as np

from covey.engine.linalg.doubled import multiply, two_sum
from covey.engine.simd.compiler import kernel
from covey.runtime import limits
from covey.runtime.threads import map_ranges


def exponents(caps: Sequence[int], degree: int, most: int = limits.MOST_TERMS) -> np.ndarray:
    """A row for each term: the constant, and then by rising degree. Input j's is at most `caps[j]`.

    The list is cut off at the first degree that takes it past `most` terms.
    """
    terms: list[tuple[int, ...]] = [()]
    level = terms
    for _ in range(degree):
        level = [
            (*term, j)
            for term in level
            for j in range(term[-1] if term else 0, len(caps))
            if term.count(j) < caps[j]
        ]
        if not level or len(terms) + len(level) > most:
            break
        terms = terms + level
    cells = [place * len(caps) + j for place, term in enumerate(terms) for j in term]
    counts = np.bincount(np.array(cells, np.intp), minlength=len(terms) * len(caps))
    return counts.reshape(len(terms), len(caps))


def term_count(caps: Sequence[int], degree: int) -> float:
    if min(caps, default=0) >= degree:
        return float(min(math.comb(len(caps) + degree, degree), 10**18))
    counts = np.ones(1)
    for cap in caps:
        counts = np.convolve(counts, np.ones(1 + min(cap, degree)))[: degree + 1].clip(max=1e18)
    return float(counts.sum())


def term_names(powers: np.ndarray, names: Sequence[str]) -> list[str]:
    return [
        " ".join(
            f"{names[j]}^{row[j]}" if row[j] > 1 else names[j] for j in np.flatnonzero(row).tolist()
        )
        or "1"
        for row in powers
    ]


def _places(powers: np.ndarray) -> dict[bytes, int]:
    return {row.tobytes(): place for place, row in enumerate(powers)}


def earlier_terms(powers: np.ndarray) -> np.ndarray:
    """Two rows: for each term, an earlier one and the input that it is multiplied by."""
    inputs, earlier, places = (powers > 0).argmax(axis=1), powers.copy(), _places(powers)
    earlier[np.arange(1, len(powers)), inputs[1:]] -= 1
    return np.array([[places[row.tobytes()] for row in earlier], inputs])


class Basis:
    """Evaluates the terms of `(x - centre) * scale`, each as an earlier one times an input."""

    def __init__(self, powers: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> None:
        self.powers, self._scaling = powers, np.array([centre, scale], np.float64)
        self._places, self._steps = _places(powers), earlier_terms(powers)

    def values(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The terms in double-double: their float64 values, and what those miss."""
        X = np.require(X, np.float64, ["C", "W"])
        if X.shape[1] != self._scaling.shape[1] or self.powers.shape[1] != X.shape[1]:
            raise ValueError("The rows and the terms differ in width.")
        high, low = np.empty((2, len(X), len(self.powers)))
        map_ranges(
            lambda a, b: _evaluate(X[a:b], self._scaling, self._steps, high[a:b], low[a:b]),
            len(X),
            3 * len(self.powers),
        )
        return high, low

    def in_raw_powers(self, coefficients: np.ndarray) -> np.ndarray:
        """Expand by the binomial theorem. Given Fractions, it is exact. A row is a term."""
        exact = coefficients.dtype == object
        centres, scales = ([Fraction(value) for value in row] for row in self._scaling)
        raw = coefficients * 0
        for row, coefficient in zip(self.powers, coefficients, strict=True):
            inputs, term = np.flatnonzero(row).tolist(), row.copy()
            degrees = row[inputs].tolist()
            for lower in product(*(range(n + 1) for n in degrees)):
                factor = math.prod(
                    math.comb(n, k) * scales[j] ** n * (-centres[j]) ** (n - k)
                    for j, n, k in zip(inputs, degrees, lower, strict=True)
                )
                term[inputs] = lower
                raw[self._places[term.tobytes()]] += coefficient * (
                    factor if exact else float(factor)
                )
        return raw


@kernel
def _evaluate(
    X: np.ndarray, scaling: np.ndarray, steps: np.ndarray, high: np.ndarray, low: np.ndarray
) -> None:
    for i in range(len(X)):
        high[i, 0], low[i, 0] = 1, 0
        for term in range(1, steps.shape[1]):
            earlier, j = steps[0, term], steps[1, term]
            moved, missed = two_sum(X[i, j], -scaling[0, j])
            scaled = moved * scaling[1, j], missed * scaling[1, j]
            high[i, term], low[i, term] = two_sum(
                *multiply((high[i, earlier], low[i, earlier]), scaled)
            )
