"""Least squares to the last digit.

A factor of the centred columns, scaled to one length, gives an approximate inverse of AᵀA: from
the correlations if they are well conditioned, and else from the triangular factor. Then

    θ ← θ + (AᵀA + P)⁻¹ (Aᵀ(y - Aθ) - Pθ),    for the ridge penalties P,

is repeated with θ, the residuals and their products in double-double (Björck 1967), until it
stops changing. A large problem that is well conditioned needs no such repeats.
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from covey.engine.blocks.local import NO_TARGETS, UNWEIGHTED, Block, Blocks
from covey.engine.linalg.doubled import add, multiply, two_sum
from covey.engine.linalg.factors import Axes, correlation_axes
from covey.engine.linalg.merging import Moments
from covey.engine.linalg.moments import moments_cost
from covey.engine.linalg.products import correlate
from covey.engine.simd.compiler import kernel
from covey.regress.inverse import Inverse
from covey.regress.problem import Fit, Problem, checked_rounding, own_columns
from covey.runtime.spans import cached_spans

# Up to this many products, refining is too cheap to skip. Above, it is skipped if the plain
# answer has about 11 digits: if the condition number, and the signal against the noise, allow.
ALWAYS_REFINED = 200_000
WELL_CONDITIONED = 300
# Below this condition number, cross-products give the standard errors 13 digits too.
_EVEN = 30
_LEAST_NOISE = 1e-6
_MOST_STEPS = 12

_Products = tuple[Moments, Moments, np.ndarray]
_Sums = tuple[np.ndarray, np.ndarray]
_exact = np.vectorize(Fraction, otypes=[object])


def solve(problem: Problem, penalties: np.ndarray) -> Fit:
    data, width, skip = problem.data, problem.width, int(problem.intercept)
    large = data.count * problem.targets * width > ALWAYS_REFINED
    plain = problem.columns is own_columns and problem.intercept and not data.weighted
    reduced = _by_products(data, penalties) if plain and data.count > width else None
    if not reduced or not (large or reduced.inverse.condition < _EVEN):
        data.checked()
        reduced = _by_factor(problem, penalties)
    centre, inverse, products, whole = reduced
    slopes = inverse.times(products)
    squares = whole - (slopes * (products + penalties[:, None] * slopes)).sum(axis=0)
    if large and inverse.condition < WELL_CONDITIONED and (squares >= _LEAST_NOISE * whole).all():
        coefficients = np.vstack([centre[width:] - centre[:width] @ slopes, slopes])
    else:
        coefficients, squares = _refined(problem, centre, inverse, penalties, slopes)

    freedom, slope_root = data.counted - inverse.rank - skip, inverse.root()
    root = np.zeros((width + 1, slope_root.shape[1] + 1))
    root[0, 0], root[0, 1:], root[1:, 1:] = (
        skip / data.mass**0.5,
        -centre[:width] @ slope_root,
        slope_root,
    )
    variances = squares / freedom if freedom > 0 else np.full_like(squares, np.nan)
    return Fit(coefficients, root, variances, inverse.rank, inverse.dependent)


class _Reduced(NamedTuple):
    """About `centre`: the inverse for the columns A, then AᵀY, and each target's sum of squares."""

    centre: np.ndarray
    inverse: Inverse
    products: np.ndarray
    whole: np.ndarray


def _by_products(data: Blocks, penalties: np.ndarray) -> _Reduced | None:
    cost = moments_cost(data.width, cross=True) * (1 + 8 * data.target_count / data.width)
    with np.errstate(all="ignore"):
        about, targets, products = data.fold(_products, _merged, cost, 8 * data.width**2)
    data.check_if_large(about.origin, about.shift, np.diag(about.squares))
    rounding = checked_rounding(data, about.mean, np.diag(about.squares) / data.count)
    inverse = None if penalties.any() else Inverse.by_cholesky(about.squares)
    if inverse and rounding.could_explain(0.5 / inverse.condition):
        inverse = None
    if not inverse and (axes := correlation_axes(data, about)):
        inverse = Inverse.of_axes(axes, penalties, rounding)
    centre = np.concatenate([about.mean, targets.mean])
    return _Reduced(centre, inverse, products, targets.squares) if inverse else None


def _products(part: Block) -> _Products:
    about, targets = part.moments(cross=True), part.target_moments()
    return about, targets, correlate(part.rows, about.mean, targets.centre(part.targets))


def _merged(one: _Products, other: _Products) -> _Products:
    weight = one[0].count * other[0].count / (one[0].count + other[0].count)
    between = np.outer(weight * one[0].gap_to(other[0]), one[1].gap_to(other[1]))
    return one[0].merge(other[0]), one[1].merge(other[1]), one[2] + other[2] + between


def _by_factor(problem: Problem, penalties: np.ndarray) -> _Reduced:
    skip = int(problem.intercept)
    columns, targets = np.split(problem.factor()[skip:, skip:], [problem.width], axis=1)
    return _Reduced(
        problem.centre,
        Inverse.of_axes(Axes.of_factor(columns), penalties, problem.rounding(columns)),
        columns.T @ targets,
        np.square(targets).sum(axis=0),
    )


def _refined(
    problem: Problem,
    centre: np.ndarray,
    inverse: Inverse,
    penalties: np.ndarray,
    slopes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients, and the sums of squared residuals. Those of made columns are Fractions."""
    width, targets = problem.width, problem.targets
    theta, before = np.zeros((2, targets, width + 1)), np.inf
    theta[0, :, :width], theta[0, :, width] = slopes.T, centre[width:]
    # Each step leaves about this share of the error's square, until two steps have shown how much.
    shrinking = min(1, (inverse.condition**2 * 1e-13) ** 2)
    for _ in range(_MOST_STEPS):
        sums, squares = _residual_sums(problem, centre, theta)
        gradient = (sums[0, :, :width] - penalties * theta[0, :, :width]) + (
            sums[1, :, :width] - penalties * theta[1, :, :width]
        )
        step = sums[0] * (problem.intercept / problem.data.mass)
        step[:, :width] = inverse.times(gradient.T).T
        _advance(theta.reshape(2, -1), step.ravel())
        size = (
            np.abs(step[:, :width] * gradient).sum()
            + problem.data.mass * np.square(step[:, width]).sum()
        )
        # Steps shrink by a steady factor, so the next one's size is known.
        coming = size * (size / before if before < np.inf else shrinking)
        settled = coming <= 1e-44 * squares.sum() and size <= 1e-17 * squares.sum()
        if settled or not size or size > before / 4:
            break
        before = size
    if problem.columns is own_columns:
        # The intercept is what a row of zeros with the target 0 is missed by.
        sums, zeros = np.zeros_like(theta), np.zeros((1, width))
        given = zeros, NO_TARGETS, np.zeros((1, targets)), UNWEIGHTED
        _residual_products(*given, centre, theta, sums, np.zeros(targets))
        return np.concatenate([0 - sums[0, :, width:], theta[0, :, :width]], axis=1).T, squares
    exact = (_exact(theta[0]) + _exact(theta[1])).T
    return (
        np.vstack([exact[width] - _exact(centre[:width]) @ exact[:width], exact[:width]]),
        squares,
    )


def _residual_sums(
    problem: Problem, centre: np.ndarray, theta: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    columns = problem.columns

    def of_range(part: Block) -> _Sums:
        found = np.zeros_like(theta), np.zeros(theta.shape[1])
        for span in cached_spans(len(part), theta.shape[2]):
            given = *columns(part.rows.values[span]), part.targets[span], part.weights[span]
            _residual_products(*given, centre, theta, *found)
        return found

    return problem.data.fold(of_range, _added, 5 * problem.targets * problem.width, theta.nbytes)


def _added(first: _Sums, second: _Sums) -> _Sums:
    sums = first[0].copy()
    for half in second[0]:
        _advance(sums.reshape(2, -1), half.flatten())
    return sums, first[1] + second[1]


@kernel
def _residual_products(
    high: np.ndarray,
    low: np.ndarray,
    Y: np.ndarray,
    weights: np.ndarray,
    centre: np.ndarray,
    theta: np.ndarray,
    sums: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Add each weighted residual times the centred row, and times 1, to `sums`."""
    width = high.shape[1]
    for i in range(len(high)):
        for t in range(Y.shape[1]):
            value, missed = two_sum(Y[i, t], -theta[0, t, width])
            missed -= theta[1, t, width]
            for j in range(width):
                x = two_sum(high[i, j], -centre[j])
                term = multiply(
                    (x[0], x[1] + (low[i, j] if low.size else 0.0)),
                    (theta[0, t, j], theta[1, t, j]),
                )
                value, error = two_sum(value, -term[0])
                missed += error - term[1]
            residual = two_sum(value, missed)
            weighted = multiply(residual, (weights[i] if weights.size else 1.0, 0.0))
            squares[t] += weighted[0] * residual[0]
            for j in range(width):
                x = two_sum(high[i, j], -centre[j])
                term = multiply((x[0], x[1] + (low[i, j] if low.size else 0.0)), weighted)
                sums[0, t, j], sums[1, t, j] = add((sums[0, t, j], sums[1, t, j]), term)
            sums[0, t, width], sums[1, t, width] = add(
                (sums[0, t, width], sums[1, t, width]), weighted
            )


@kernel
def _advance(theta: np.ndarray, step: np.ndarray) -> None:
    for i in range(len(step)):
        theta[0, i], theta[1, i] = add((theta[0, i], theta[1, i]), (step[i], 0.0))
