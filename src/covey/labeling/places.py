"""Each row's place on a sphere, where rows that the graph joins well lie close together.

Questions are chosen there, so the places should be about as coarse as the answers are few. There
are two ways to get them. The graph's leading eigenvectors, one for each answer, follow shapes of
any kind, as in spectral clustering. The rows themselves, smoothed along the graph, do better with
many columns or many answers: eigenvectors past the first few pick out only small odd groups.
"""

import math

import numpy as np

from covey.labeling.features import COMPONENTS, unit_rows
from covey.labeling.graph import Graph

# Set on rows held out of the training sets of MNIST, Fashion-MNIST and Banking77, and on flowers.
SPARE_VECTORS = 3
STEPS_PER_ROOT, MOST_ROWS_COUNTED = 2, 4096
# Eigenvectors are found in these numbers, so that one set serves many rounds of questions.
_VECTOR_COUNTS = 24, 56, 104


class Places:
    """Keeps the last that it has worked out of each kind."""

    def __init__(self, graph: Graph, points: np.ndarray, seed: int) -> None:
        self.graph, self._points, self._seed = graph, points, seed
        self._vectors: dict[int, np.ndarray] = {}
        self._smoothed: dict[int, np.ndarray] = {}

    def by_eigenvectors(self, answers: int) -> np.ndarray:
        wanted = answers + min(SPARE_VECTORS, answers // 10)
        count = next((count for count in _VECTOR_COUNTS if wanted <= count), _VECTOR_COUNTS[-1])
        if count not in self._vectors:
            rng = np.random.default_rng(self._seed)
            self._vectors = {count: self.graph.eigenvectors(count, rng)}
        return unit_rows(self._vectors[count][:, :wanted])

    def by_smoothing(self, answers: int, by_direction: bool) -> np.ndarray:
        """The steps grow as the root of the rows for each answer, in powers of two."""
        wanted = STEPS_PER_ROOT * math.sqrt(min(len(self._points), MOST_ROWS_COUNTED) / answers)
        steps = 2 ** max(1, round(math.log2(wanted)))
        if steps not in self._smoothed:
            start = self._points[:, :COMPONENTS] if by_direction else _lifted(self._points)
            self._smoothed = {steps: unit_rows(self.graph.smoothed(start, steps))}
        return self._smoothed[steps]

    def with_surroundings(self) -> np.ndarray:
        """Unit rows beside the direction of their neighbours.

        A row that is typical of its group in both has the group's commonest class more often.
        """
        return np.hstack([self._points, unit_rows(self.graph.smoothed(self._points, 2))])


def _lifted(points: np.ndarray) -> np.ndarray:
    """Centred rows and a constant column, whose directions differ wherever the rows do."""
    centred = points - points.mean(axis=0, dtype=np.float64)
    centred /= np.sqrt(np.einsum("ij,ij->", centred, centred) / len(points)) or 1
    return np.hstack([centred, np.ones((len(points), 1))])
