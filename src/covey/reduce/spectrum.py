"""The principal axes of centred rows, with every variance right relative to its own size.

An eigensolver's error is about 1e-16 of the largest eigenvalue, so the quick routes serve only
if the smallest one wanted is not far below that. They are tried in order of cost:

1. For a few axes of a large, wide matrix, the iteration in `krylov`.
2. The eigenvectors of the cross-products, or of the rows' own products if there are fewer rows
   than columns. For large float32 input these two routes are first tried in float32.
3. The eigenvectors of the correlations, which the columns' scales do not trouble.
4. The singular vectors of the triangular factor, with its columns scaled to one length.

The last two give a factor F with FᵀF = CᵀC. Its singular values come from Jacobi's method
(Drmač and Veselić 2008) if they are far apart, as that is accurate under any column scaling.
"""

import contextlib
from dataclasses import dataclass, replace

import numpy as np

from covey.engine.blocks.local import Blocks
from covey.engine.linalg.blas import one_blas_thread
from covey.engine.linalg.factors import TRUSTED, Axes, correlation_axes, factor_of, moments_along
from covey.engine.linalg.merging import Moments
from covey.reduce.krylov import iterating_pays, leading_axes

# A number of axes, or the share of the variance that they must exceed.
Wanted = int | float

# Float32 is tried from this many rows and columns on, or this many products (bench/sweep.py).
_SINGLE_SIZE, _SINGLE_PRODUCTS = 128, 10**8
# Against the largest, an eigenvalue this small has four digits in float32.
_TRUSTED_SINGLE = 2e-3
_GRAM_COLUMNS = 1024
_SPARE_AXES = 8
# SciPy finds only the wanted vectors, but its BLAS threads contend with NumPy's (bench/sweep.py).
_PARTIAL_SIZE = 640
# At these sizes LAPACK would wake its threads, and gain nothing by them.
_UNSHARED_SIZES = range(24, _PARTIAL_SIZE + 1)


@dataclass(frozen=True)
class Spectrum:
    """`squares[i]` is the sum of squares along `axes[i]`, and `total` that along all."""

    squares: np.ndarray
    axes: np.ndarray
    total: float


def principal_axes(data: Blocks, wanted: Wanted) -> tuple[Moments, Spectrum]:
    size = min(data.count, data.width)
    large = size >= _SINGLE_SIZE or (size >= 16 and data.count * data.width**2 > _SINGLE_PRODUCTS)
    single = data.dtype == np.float32 and large and wanted <= size / 2
    if isinstance(wanted, int) and (iterated := _by_iteration(data, wanted, single)):
        return iterated
    if data.count < data.width:
        about = data.moments()
        single = single and wanted >= 1 and _in_single_range(about)
        found = _by_gram(data, about, wanted, single=True) if single else None
        found = found or _by_gram(data, about, wanted)
    else:
        if single:
            about = data.moments(cross=True, single=True)
            if found := _by_single_covariance(data, about, wanted):
                return about, found
        about = data.moments(cross=True)
        found = _by_covariance(about.squares, wanted) or _by_correlation(data, about, wanted)
    return about, found or from_factor(centred_factor(data, about), wanted)


def centred_factor(data: Blocks, about: Moments) -> np.ndarray:
    means = replace(about, squares=about.shift)
    return factor_of(data, lambda block: means.centre(block.rows.values), data.width)


def from_factor(factor: np.ndarray, wanted: Wanted) -> Spectrum:
    """The spectrum of any matrix whose cross-products are the data's."""
    return _of_full_rank(Axes.of_factor(factor).factor(), wanted)


def _leading(
    matrix: np.ndarray, wanted: Wanted, trusted: float = TRUSTED, spare: int = 0
) -> tuple[np.ndarray, np.ndarray] | None:
    """The wanted eigenvalues, falling, and their vectors as rows, if all can be trusted.

    Up to `spare` more follow them.
    """
    size = len(matrix)
    if isinstance(wanted, int) and size > _PARTIAL_SIZE and wanted < size / 4:
        from scipy.linalg import eigh

        values, vectors = eigh(
            matrix.T, subset_by_index=(size - wanted - spare, size - 1), check_finite=False
        )
    else:
        with one_blas_thread() if size in _UNSHARED_SIZES else contextlib.nullcontext():
            values, vectors = np.linalg.eigh(matrix)
    count = count_for(wanted, values[::-1], np.trace(matrix))
    values, vectors = values[::-1][: count + spare], vectors.T[::-1][: count + spare]
    return (values, vectors) if values[count - 1] > trusted * values[0] else None


def count_for(wanted: Wanted, squares: np.ndarray, total: float) -> int:
    if isinstance(wanted, int):
        return wanted
    return max(1, min(len(squares), 1 + int(np.sum(squares.cumsum() <= wanted * total))))


def _by_iteration(data: Blocks, wanted: int, single: bool) -> tuple[Moments, Spectrum] | None:
    tries = [
        one for one in ([True, False] if single else [False]) if iterating_pays(data, wanted, one)
    ]
    if not tries:
        return None
    about = data.moments()
    # The iteration centres on the rounded mean, which adds up to this much along some axis.
    rounding = data.count * np.square(2.0**-53 * about.mean).sum()
    for one in tries:
        if one and not _in_single_range(about):
            continue
        found = leading_axes(data, about, wanted, one, _TRUSTED_SINGLE if one else TRUSTED)
        if found and found[0][-1] > 1e8 * rounding:
            return about, Spectrum(*found, about.squares.sum())
    return None


def _by_single_covariance(data: Blocks, about: Moments, wanted: Wanted) -> Spectrum | None:
    """From products in float32. If those are too coarse, the rows settle the axes in float64.

    That is the Rayleigh-Ritz method, within the axes that were found and a few more. Products that
    are off by E leave each variance off by at most E² over its gap to those that were left out.
    """
    more = _by_covariance(about.squares, wanted, _SPARE_AXES) if _in_single_range(about) else None
    if not more:
        return None
    count = count_for(wanted, more.squares, more.total)
    found = Spectrum(more.squares[:count], more.axes[:count], more.total)
    if _single_is_enough(found, about):
        return found
    error, least = 32 * 2.0**-24 * more.total, found.squares[-1]
    gap = least - more.squares[-1] - 2 * error
    if error / least * error >= 5e-5 * gap or least <= 1e-30 * about.count:
        return None
    within = moments_along(data, about.mean, more.axes, cross=True).squares
    with one_blas_thread():
        squares, rotation = np.linalg.eigh(within)
        return Spectrum(squares[::-1][:count], rotation.T[::-1][:count] @ more.axes, more.total)


def _by_covariance(products: np.ndarray, wanted: Wanted, spare: int = 0) -> Spectrum | None:
    varies = np.diag(products) > 0
    if not varies.any() or wanted > varies.sum():
        return None
    found = _leading(products if varies.all() else products[varies][:, varies], wanted, spare=spare)
    if not found:
        return None
    axes = np.zeros((len(found[0]), len(products)))
    axes[:, varies] = found[1]
    return Spectrum(found[0], axes, np.trace(products))


def _in_single_range(about: Moments) -> bool:
    """Whether the products that matter neither overflow nor underflow in float32."""
    squares = np.diag(about.squares) if about.squares.ndim == 2 else about.squares
    return bool(1e-24 * about.count < squares.max() < 1e30)


def _single_is_enough(found: Spectrum, about: Moments) -> bool:
    """Whether float32's rounding of the products moves each variance by under 1e-4 of itself.

    One product is off by up to about 32 units in the last place, and their common part by 4.
    """
    deviations = abs(found.axes) * np.sqrt(np.diag(about.squares))
    error = 2.0**-24 * np.maximum(4 * deviations.sum(axis=1) ** 2, 32 * (deviations**2).sum(axis=1))
    return bool((error < 1e-4 * found.squares).all() and found.squares[-1] > 1e-30 * about.count)


def _by_gram(data: Blocks, about: Moments, wanted: Wanted, single: bool = False) -> Spectrum | None:
    values, dtype = data.rows.values, np.float32 if single else np.float64
    parts = [slice(start, start + _GRAM_COLUMNS) for start in range(0, data.width, _GRAM_COLUMNS)]
    gram: np.ndarray = np.zeros((data.count, data.count), dtype)
    for part in parts:
        centred: np.ndarray = about.centre(values, part).astype(dtype, copy=False)
        gram += centred @ centred.T
    # Centring leaves n rows in n - 1 dimensions.
    found = _leading(gram, min(wanted, data.count - 1), _TRUSTED_SINGLE if single else TRUSTED)
    if not found:
        return None
    along = np.concatenate(
        [found[1].astype(np.float64) @ about.centre(values, part) for part in parts], axis=1
    )
    squares = found[0]
    if single:
        # The rows themselves, in float64, settle the axes within the space that was found.
        squares, rotation = np.linalg.eigh(along @ along.T)
        squares, along = squares[::-1], rotation.T[::-1].copy() @ along
    return _padded(
        squares,
        along / np.sqrt(squares)[:, None],
        about.squares.sum(),
        max(len(along), int(wanted)),
    )


def _by_correlation(data: Blocks, about: Moments, wanted: Wanted) -> Spectrum | None:
    axes = correlation_axes(data, about)
    return _of_full_rank(axes.factor(), wanted) if axes else None


def _of_full_rank(factor: np.ndarray, wanted: Wanted) -> Spectrum:
    total = np.square(factor).sum()
    _, singular_values, axes = np.linalg.svd(factor, full_matrices=False)
    count = count_for(wanted, singular_values**2, total)
    if len(singular_values) and singular_values[:count][-1] < TRUSTED * singular_values[0]:
        from scipy.linalg.lapack import dgejsv

        # The options ask for full pivoting, the left vectors alone, and no cut-off of small values.
        scaled, left, _, work, _, _ = dgejsv(
            factor.T, joba=2, jobu=0, jobv=3, jobr=0, jobt=0, jobp=0
        )
        singular_values, axes = scaled * (work[0] / work[1]), left.T
    return _padded(singular_values[:count] ** 2, axes[:count], total, count)


def _padded(squares: np.ndarray, axes: np.ndarray, total: float, count: int) -> Spectrum:
    """Add axes of no variance, at right angles to the others, until there are `count`."""
    if count > len(axes):
        extra = np.random.default_rng(0).normal(size=(axes.shape[1], count - len(axes)))
        for _ in range(2):
            extra = np.linalg.qr(extra - axes.T @ (axes @ extra)).Q
        squares, axes = np.pad(squares, (0, count - len(axes))), np.concatenate([axes, extra.T])
    return Spectrum(squares, axes, total)


def with_fixed_signs(axes: np.ndarray) -> np.ndarray:
    """Turn each axis so that its largest entry is positive: the first, if several are as large."""
    magnitudes = abs(axes)
    largest = (magnitudes >= (1 - 1e-9) * magnitudes.max(axis=1, keepdims=True)).argmax(axis=1)
    return axes * np.where(axes[np.arange(len(axes)), largest] < 0, -1, 1)[:, None]
