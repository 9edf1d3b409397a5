"""Short rows whose distances are lower bounds on those of long ones.

Let the rows of A be m leading principal directions, shrunk a little so that ‖A‖₂ ≤ 1. Then
I - AᵀA is positive semi-definite, and gives a centred row u the *tail* t with t² = |u|² - |Au|².
By the Cauchy-Schwarz inequality,

    u·v ≤ Au·Av + t_u t_v.

So the *heads* h = (Au, t) are no farther apart than the rows. That holds for any such A, and
principal directions only make it tight.

In float32, a = Au is found with an error of at most γ|u|, where γ = (d + 4) 2⁻²⁴ √m. That moves
a_u·a_v by under 2.5 γ |u||v|, so the tail is taken from t² = (1 + 3γ) |u|² - |a|², which is too
long if anything, and has |h|² = (1 + 3γ) |u|². Then

    |u - v|² ≥ |h_u - h_v|² - 6γ (|h_u|² + |h_v|²),

and `screen` takes the last term off its bounds as the precision's `allowance`.
"""

from typing import NamedTuple

import numpy as np

from covey.engine.linalg.blas import one_blas_thread
from covey.engine.linalg.products import project
from covey.engine.rows import Rows, as_rows, paired_distances
from covey.engine.search.precision import Precision, plain_precision
from covey.runtime import spill
from covey.runtime.spans import spans

# The rows are rounded to float32 before they are scaled, which is harmless at these scales.
SCALES = 2.0**-40, 2.0**40
# A head of this size is beyond the screen's range, so its row is never ruled out.
_FAR = 2.0**60


class Leading(NamedTuple):
    """Heads are of the rows less `origin`, times `scale`."""

    origin: np.ndarray
    scale: float
    directions: np.ndarray

    @classmethod
    @one_blas_thread()
    def of(cls, sample: np.ndarray, precision: Precision, count: int) -> "Leading":
        """Up to `count` directions, by two steps of subspace iteration from rows of the sample."""
        origin = precision.origin[: sample.shape[1]]
        centred = (sample - origin) * precision.scale
        centred = centred[np.abs(centred).max(axis=1) < 2**10].astype(np.float32)
        directions = centred[:count]
        for _ in range(2):
            directions = _orthonormal((directions @ centred.T) @ centred).astype(np.float32)
        directions = directions.astype(np.float64)
        # Gershgorin's bound on ‖AAᵀ‖₂.
        norm = np.abs(directions @ directions.T).sum(axis=1).max(initial=1)
        return cls(origin, precision.scale, directions / np.sqrt(norm * (1 + 2.0**-20)))

    def first(self, count: int) -> "Leading":
        return self._replace(directions=self.directions[:count])

    @property
    def precision(self) -> Precision:
        """Screens the heads, in the units of the precision that the directions were found for."""
        return plain_precision(len(self.directions) + 1)._replace(allowance=6 * self._error)

    @property
    def _error(self) -> float:
        return float((len(self.origin) + 4) * 2.0**-24 * np.sqrt(len(self.directions)))

    def heads(self, rows: Rows) -> Rows:
        count, width = len(rows.values), len(self.directions) + 1
        heads = spill.empty((count, width), np.float32)
        directions = np.vstack([self.directions * self.scale, 0 * self.origin])
        origin, zero = as_rows(self.origin[None]), as_rows(np.zeros((1, width)))
        for span in spans(count, 64):
            part, ids = heads[span], np.zeros(span.stop - span.start, np.int32)
            project(rows.take(span), self.origin, directions, part)
            squares = paired_distances(rows.take(span), origin, ids) * self.scale**2
            far = ~(squares < 2.0**80)
            part[far], squares[far] = 0, 0
            tails = (1 + 3 * self._error) * squares - paired_distances(as_rows(part), zero, ids)
            part[:, -1] = np.where(far, _FAR, np.sqrt(np.maximum(tails, 0)))
        return as_rows(heads)


def _orthonormal(vectors: np.ndarray) -> np.ndarray:
    """Rows that span the same space, with the directions in which it is longest first."""
    vectors = vectors.astype(np.float64)
    squares, rotation = np.linalg.eigh(vectors @ vectors.T)
    kept = np.flatnonzero(squares > 1e-12 * squares.max(initial=0))[::-1]
    return (rotation[:, kept] / np.sqrt(squares[kept])).T @ vectors
