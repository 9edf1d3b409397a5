"""A few principal axes of a wide matrix, by the block Lanczos method (Golub and Underwood 1977).

The cross-products S = CᵀC are never formed. Each step multiplies 16 vectors by S, in one pass
over the rows, and adds the result to an orthonormal basis. The best axes within that basis are
accepted once each has a residual |Sx - θx| under the tolerance times θ, which proves that θ is as
close as that to an eigenvalue.
"""

import operator

import numpy as np

from covey.engine.blocks.local import Block, Blocks
from covey.engine.linalg.applying import times_products
from covey.engine.linalg.blas import one_blas_thread
from covey.engine.linalg.merging import Moments
from covey.engine.simd.vectors import LANES

_BLOCK = LANES
# Float64 rows are promised 1e-6, but the axes converge more slowly than the variances do.
_TOLERANCE = {np.float32: 8e-5, np.float64: 1e-8}


def iterating_pays(data: Blocks, wanted: int, single: bool) -> bool:
    """Whether the likely steps cost less than the cross-products and their eigenvectors."""
    size = min(data.count, data.width)
    vectors = _BLOCK * _likely_steps(wanted, single)
    direct = data.count * data.width * size + 6 * size**3 * (1 + single)
    return 2 * vectors < size and 7 * data.count * data.width * vectors < direct


def _likely_steps(wanted: int, single: bool) -> int:
    return (12 if single else 18) + wanted // 4


def leading_axes(
    data: Blocks, about: Moments, wanted: int, single: bool, trusted: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """The largest eigenvalues and their vectors as rows, or None if this method cannot tell.

    It cannot if the last is under `trusted` times the first, or it takes thrice the likely steps.
    """
    dtype = np.float32 if single else np.float64
    most = min(3 * _likely_steps(wanted, single), min(data.count, data.width) // _BLOCK - 1)
    basis = _Basis(most, data.width)
    block = np.random.default_rng(0).normal(size=(_BLOCK, data.width))
    due, before = wanted // _BLOCK + 5, (0, 1.0)
    for step in range(1, most + 1):
        block = _times_products(data, about.mean, basis.extend(block), dtype)
        basis.record(block)
        if step < min(due, most):
            continue
        values, axes, residual = basis.best(wanted)
        if not values[-1] > trusted * values[0]:
            return None
        if residual < _TOLERANCE[dtype]:
            return None if _may_hide_more(values) else (values, axes)
        # The residual falls about geometrically, which tells when to look again.
        rate = max(1e-3, np.log(before[1] / residual) / (step - before[0]))
        due = step + int(np.clip(np.log(residual / _TOLERANCE[dtype]) / rate, 1, step))
        before = step, residual
    return None


def _may_hide_more(values: np.ndarray) -> bool:
    """A block finds no more copies of a repeated eigenvalue than it has vectors."""
    return bool((values[_BLOCK - 1 : -1] > (1 - 1e-3) * values[:-_BLOCK]).any())


def _times_products(data: Blocks, mean: np.ndarray, vectors: np.ndarray, dtype: type) -> np.ndarray:
    def of_range(part: Block) -> np.ndarray:
        return times_products(part.rows, mean, vectors, dtype)

    # The products share the threads themselves.
    return data.fold(of_range, operator.add, 0, vectors.nbytes)


class _Basis:
    """Orthonormal vectors Q, their images SQ, and QᵀSQ, which is block tridiagonal."""

    def __init__(self, blocks: int, width: int) -> None:
        self._vectors, self._images = np.empty((2, blocks * _BLOCK, width))
        self._projected = np.zeros((blocks * _BLOCK, blocks * _BLOCK))
        self._new = self._recent = slice(0, 0)

    @one_blas_thread()
    def extend(self, block: np.ndarray) -> np.ndarray:
        """Add the block's new directions. Only rounding ties it to older blocks than two."""
        end = self._new.stop
        for known in self._vectors[self._recent], self._vectors[:end]:
            block = np.linalg.qr((block - (block @ known.T) @ known).T).Q.T
        self._new = slice(end, end + _BLOCK)
        self._recent = slice(max(0, end - _BLOCK), end + _BLOCK)
        self._vectors[self._new] = block
        return block

    @one_blas_thread()
    def record(self, images: np.ndarray) -> None:
        self._images[self._new] = images
        self._projected[self._new, self._recent] = images @ self._vectors[self._recent].T

    @one_blas_thread()
    def best(self, count: int) -> tuple[np.ndarray, np.ndarray, float]:
        """The leading values and axes, and the worst of their relative residuals and overlaps."""
        end = self._new.stop
        values, vectors = np.linalg.eigh(self._projected[:end, :end])
        values, vectors = values[::-1][:count], vectors.T[::-1][:count].copy()
        axes = vectors @ self._vectors[:end]
        with np.errstate(all="ignore"):
            residuals = vectors @ self._images[:end] / values[:, None] - axes
            worst = np.linalg.norm(residuals, axis=1).max()
        return values, axes, max(worst, np.abs(axes @ axes.T - np.eye(count)).max())
