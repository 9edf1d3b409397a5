"""A few principal axes of a wide matrix, by the block Lanczos method (Golub and Underwood 1977).

The cross-products S = CᵀC are never formed. Each step multiplies 16 vectors by S, in two passes
over the rows, and adds the result to an orthonormal basis. The best axes within that basis are
accepted once each has a residual |Sx - θx| under the tolerance times θ, which proves that θ is as
close as that to an eigenvalue.
"""

import operator

import numpy as np

from covey.engine.blocks.local import Block, Blocks
from covey.engine.linalg.merging import Moments
from covey.engine.linalg.products import correlate, project

_BLOCK = 16
# Float64 rows are promised 1e-6, but the axes converge more slowly than the variances do.
_TOLERANCE = {np.float32: 5e-5, np.float64: 1e-9}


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
    basis, images = np.empty((2, most * _BLOCK, data.width))
    projected = np.zeros((len(basis), len(basis)))
    block = np.random.default_rng(0).normal(size=(_BLOCK, data.width))
    due, before = wanted // _BLOCK + 5, (0, 1.0)
    for step in range(1, most + 1):
        new, end = slice((step - 1) * _BLOCK, step * _BLOCK), step * _BLOCK
        basis[new] = _orthonormal(block, basis[: new.start])
        images[new] = block = _times_products(data, about.mean, basis[new], dtype)
        projected[new, :end] = block @ basis[:end].T
        if step < min(due, most):
            continue
        values, vectors = np.linalg.eigh(projected[:end, :end])
        values, vectors = values[::-1][:wanted], vectors.T[::-1][:wanted].copy()
        if not values[-1] > trusted * values[0]:
            return None
        axes = vectors @ basis[:end]
        residual = np.linalg.norm(vectors @ images[:end] / values[:, None] - axes, axis=1).max()
        if residual < _TOLERANCE[dtype]:
            apart = np.allclose(axes @ axes.T, np.eye(wanted), rtol=0, atol=1e-9)
            return (values, axes) if apart and not _may_hide_more(values) else None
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
        scores: np.ndarray = np.empty((len(part), _BLOCK), dtype)
        project(part.rows, mean, vectors, scores)
        return correlate(part.rows, mean, scores).T

    # The products share the threads themselves.
    return data.fold(of_range, operator.add, 0, vectors.nbytes)


def _orthonormal(block: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """A second pass removes what rounding left, even of a block that lay within the basis."""
    for _ in range(2):
        block = np.linalg.qr((block - (block @ basis.T) @ basis).T).Q.T
    return block
