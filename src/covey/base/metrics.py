"""The metrics by name."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from covey.base.settings import one_of
from covey.engine.blocks.local import Blocks
from covey.engine.rows import DOT, MANHATTAN, SQUARED, Rows
from covey.runtime.threads import map_ranges


@dataclass(frozen=True)
class Metric:
    """What the engine sums, and whether it does so between rows of unit length."""

    summed: int
    unit: bool = False

    def all_distances(self, rows: Blocks, points: Rows) -> np.ndarray:
        if self.summed == SQUARED and not self.unit:
            return rows.all_distances(points, root=True)
        return self.finish(rows.all_distances(points, self.summed))

    def finish(self, sums: np.ndarray) -> np.ndarray:
        """Turn the engine's sums into distances, in place."""
        if self.summed != SQUARED:
            return sums

        def task(start: int, stop: int) -> np.ndarray:
            part = sums[start:stop]
            return np.divide(part, 2, out=part) if self.unit else np.sqrt(part, out=part)

        map_ranges(task, len(sums), sums.size / max(1, len(sums)))
        return sums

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
