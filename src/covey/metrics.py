"""The metrics by name."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from covey.engine.rows import DOT, MANHATTAN, SQUARED
from covey.validation import one_of


@dataclass(frozen=True)
class Metric:
    """What the engine sums, and whether it does so between rows of unit length."""

    summed: int
    unit: bool = False

    def finish(self, sums: np.ndarray) -> np.ndarray:
        """Turn the engine's sums into distances, in place."""
        if self.summed != SQUARED:
            return sums
        return np.divide(sums, 2, out=sums) if self.unit else np.sqrt(sums, out=sums)

    def largest_sum(self, distance: float) -> float:
        """A sum that no pair within `distance` exceeds."""
        if self.summed != SQUARED:
            return distance
        return (2 * distance if self.unit else distance * distance) * (1 + 2.0**-50)


METRICS = {
    "euclidean": Metric(SQUARED),
    "manhattan": Metric(MANHATTAN),
    "cosine": Metric(SQUARED, unit=True),
    "dot": Metric(DOT),
}


def as_metric(name: str, allowed: Collection[str] = METRICS) -> Metric:
    return METRICS[one_of(name, "metric", allowed)]
