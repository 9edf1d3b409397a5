"""Least squares to the last digit.

A factor of the centred columns, scaled to one length, gives an approximate inverse of AᵀA: from
the correlations if they are well conditioned, and else from the triangular factor. Then

    θ ← θ + (AᵀA + P)⁻¹ (Aᵀ(y - Aθ) - Pθ),    for the ridge penalties P,

is repeated with θ, the residuals and their products in double-double (Björck 1967), until it
stops changing. A large problem that is well conditioned needs no such repeats.
"""

import operator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from covey.engine.blocks import Block, Blocks
from covey.engine.compiler import kernel
from covey.engine.doubled import add, multiply, two_sum
from covey.engine.factors import Axes, correlation_axes, spans
from covey.engine.products import correlate
from covey.regress.problem import Fit, Problem, own_columns, target_moments

# Up to this many products, refining is too cheap to skip. Above, it is skipped if the plain
# answer has about 11 digits: if the condition number, and the signal against the noise, allow.
ALWAYS_REFINED = 200_000
WELL_CONDITIONED = 300
_LEAST_NOISE = 1e-6
_MOST_STEPS = 12

_Sums = tuple[np.ndarray, np.ndarray]
_exact = np.vectorize(Fraction, otypes=[object])


def solve(problem: Problem, penalties: np.ndarray) -> Fit:
    data, width, skip = problem.data, problem.width, int(problem.intercept)
    large = data.count * problem.targets * width > ALWAYS_REFINED
    plain = problem.columns is own_columns and problem.intercept and not data.weighted
    reduced = _by_products(data) if large and plain and data.count > width else None
    centre, axes, products, whole = reduced or _by_factor(problem)
    inverse, rank = _Inverse(axes, penalties), len(axes.sizes)
    slopes = inverse.times(products)
    squares = whole - (slopes * (products + penalties[:, None] * slopes)).sum(axis=0)
    if large and inverse.condition < WELL_CONDITIONED and (squares >= _LEAST_NOISE * whole).all():
        coefficients = np.vstack([centre[width:] - centre[:width] @ slopes, slopes])
    else:
        coefficients, squares = _refined(problem, centre, inverse, penalties)

    freedom = data.counted - rank - skip
    root = np.column_stack([np.zeros(width), inverse.root()])
    root = np.vstack(
        [np.r_[skip / np.sqrt(problem.data.mass), -centre[:width] @ root[:, 1:]], root]
    )
    variances = squares / freedom if freedom > 0 else np.full_like(squares, np.nan)
    return Fit(coefficients, root, variances, rank, inverse.dependent)


class _Reduced(NamedTuple):
    """About `centre`: a factor of the columns A, then AᵀY, and each target's sum of squares."""

    centre: np.ndarray
    axes: Axes
    products: np.ndarray
    whole: np.ndarray


def _by_products(data: Blocks) -> _Reduced | None:
    about = data.moments(cross=True)
    if not (axes := correlation_axes(data, about)):
        return None
    mean, targets = about.mean, target_moments(data)
    products = data.fold(
        lambda part: correlate(part.rows, mean, targets.centre(part.targets)),
        operator.add,
        3 + data.width * data.target_count / 4,
    )
    return _Reduced(np.r_[mean, targets.mean], axes, products, targets.squares)


def _by_factor(problem: Problem) -> _Reduced:
    skip = int(problem.intercept)
    columns, targets = np.split(problem.factor()[skip:, skip:], [problem.width], axis=1)
    return _Reduced(
        problem.centre, Axes.of_factor(columns), columns.T @ targets, np.square(targets).sum(axis=0)
    )


class _Inverse:
    """Applies (AᵀA + P)⁻¹, or where that does not exist, the inverse that gives the least norm."""

    def __init__(self, axes: Axes, penalties: np.ndarray) -> None:
        self._factor, width = axes.factor(), len(axes.lengths)
        self._penalised = bool(penalties.any())
        if self._penalised and 2 * len(self._factor) < width and not np.ptp(penalties):
            # The answer lies among the few rows, so the other directions need not be factored.
            _, sizes, turns = np.linalg.svd(self._factor, full_matrices=False)
            axes = Axes(np.ones(width), np.sqrt(sizes**2 + penalties[0]), turns)
        elif self._penalised:
            axes = Axes.of_factor(np.vstack([self._factor, np.diag(np.sqrt(penalties))]))
        self.condition = axes.sizes[0] / axes.sizes[-1] if len(axes.sizes) else 1.0
        self._root = _least_norm(axes, (axes.turns * axes.inverse_lengths).T / axes.sizes)
        inside = np.square(axes.turns).sum(axis=0)
        self.dependent = [] if self._penalised else np.flatnonzero(inside < 1 - 1e-9).tolist()

    def times(self, gradient: np.ndarray) -> np.ndarray:
        return self._root @ (self._root.T @ gradient)

    def root(self) -> np.ndarray:
        """K, with KKᵀ the covariance of the slopes under unit noise."""
        return self.times(self._factor.T) if self._penalised else self._root


def _least_norm(axes: Axes, root: np.ndarray) -> np.ndarray:
    """Take out of `root` whatever lies in directions that change no fitted value."""
    tied = np.flatnonzero((np.square(axes.turns).sum(axis=0) < 1 - 1e-9) & (axes.lengths > 0))
    if len(tied):
        _, sizes, turns = np.linalg.svd(axes.turns[:, tied], full_matrices=False)
        spanned = np.linalg.qr((turns[sizes > 0.5] * axes.lengths[tied]).T).Q
        root[tied] = spanned @ (spanned.T @ root[tied])
    return root


def _refined(
    problem: Problem, centre: np.ndarray, inverse: _Inverse, penalties: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients as Fractions, and each target's sum of squared residuals."""
    width, targets = problem.width, problem.targets
    theta, before = np.zeros((2, targets, width + 1)), np.inf
    theta[0, :, width] = centre[width:]
    for _ in range(_MOST_STEPS):
        sums, squares = _residual_sums(problem, centre, theta)
        gradient = (sums[0, :, :width] - penalties * theta[0, :, :width]) + (
            sums[1, :, :width] - penalties * theta[1, :, :width]
        )
        step = np.column_stack(
            [
                inverse.times(gradient.T).T,
                sums[0, :, width] * (problem.intercept / problem.data.mass),
            ]
        )
        _advance(theta.reshape(2, -1), step.ravel())
        size = (
            np.abs(step[:, :width] * gradient).sum()
            + problem.data.mass * np.square(step[:, width]).sum()
        )
        # Steps shrink by a steady factor, so the next one's size is known.
        coming = size * (size / before if before < np.inf else 1)
        if coming <= 1e-44 * squares.sum() or not size or size > before / 4:
            break
        before = size
    exact = (_exact(theta[0]) + _exact(theta[1])).T
    return np.vstack(
        [exact[width] - _exact(centre[:width]) @ exact[:width], exact[:width]]
    ), squares


def _residual_sums(
    problem: Problem, centre: np.ndarray, theta: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    columns = problem.columns

    def of_range(part: Block) -> _Sums:
        found = np.zeros_like(theta), np.zeros(theta.shape[1])
        for span in spans(len(part), theta.shape[2]):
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
