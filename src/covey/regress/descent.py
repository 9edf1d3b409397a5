"""Batch gradient descent on the loss ‖Xθ - Y‖² / 2m.

The rows are first reduced to their triangular factor, which has the same loss and gradient at
every θ. So a step costs the same for a million rows as for ten.
"""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from covey.base.targets import as_values
from covey.base.validation import as_blocks
from covey.engine.simd.compiler import kernel
from covey.regress.problem import Fit, Problem
from covey.runtime.errors import ConvergenceWarning, InputError, familiar

# Converged: the gradient, in standardised units, is this small against the targets' deviation.
_SETTLED, _CLOSE_ENOUGH = 1e-11, 1e-5
_PRODUCTS_A_CALL = 2**24


def squared_loss(X: ArrayLike, Y: ArrayLike, theta: ArrayLike) -> float:
    """‖Xθ - Y‖² / 2m, for m rows. For an intercept, give X a column of ones."""
    rows, residuals = _residuals(X, Y, theta)
    return float(np.square(residuals).sum() / (2 * len(rows)))


def squared_loss_gradient(X: ArrayLike, Y: ArrayLike, theta: ArrayLike) -> np.ndarray:
    """Xᵀ(Xθ - Y) / m, in the shape of θ."""
    rows, residuals = _residuals(X, Y, theta)
    return (rows.T @ residuals / len(rows)).reshape(np.shape(theta))


def _residuals(X: ArrayLike, Y: ArrayLike, theta: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    rows = as_blocks(X).rows.values
    targets, given = (
        as_values(Y, len(rows), "Y").reshape(len(rows), -1),
        as_values(theta, rows.shape[1], "theta"),
    )
    if given.size != rows.shape[1] * targets.shape[1]:
        raise InputError(
            f"theta has shape {given.shape}. Give it a column for each of {targets.shape[1]}"
            " targets."
        )
    return rows, rows @ given.reshape(rows.shape[1], -1) - targets


def descend(
    problem: Problem, penalties: np.ndarray, rate: float | None, max_iter: int, seed: int
) -> Fit:
    """With a rate, take `max_iter` plain steps. Without, standardise, and stop on converging."""
    skip, width = int(problem.intercept), problem.width
    size, factor = skip + width, problem.factor()
    if rounding := problem.rounding(factor[skip:, skip:]):
        factor[:, skip + np.flatnonzero(rounding.constant)] = 0
    ridge = np.diag(np.sqrt(penalties)) @ np.eye(width, factor.shape[1], skip)
    factor = np.vstack([factor, ridge[penalties > 0]]) / np.sqrt(problem.data.mass)
    stds = np.linalg.norm(factor, axis=0)
    stds[stds == 0] = 1
    standard = factor / stds

    # The descent is on φ, where θ = back @ φ * stretch + shift.
    back, stretch, shift = (
        np.eye(size),
        np.ones(problem.targets),
        np.zeros((size, problem.targets)),
    )
    back[:skip, skip:], shift[:skip] = -problem.centre[:width], problem.centre[width:]
    if rate is None:
        A, B = standard[:, :size], standard[:, size:]
        back, stretch = back / stds[:size], stds[size:]
    else:
        A, B = (
            factor[:, :size] @ (2 * np.eye(size) - back),
            factor[:, size:] + factor[:, :size] @ shift,
        )
        back, shift = np.eye(size), 0 * shift
    curvature = np.linalg.norm(A, 2) ** 2 or 1.0
    if rate is not None and rate * curvature > 2:
        raise InputError(
            f"The descent diverges at learning_rate={rate:g}. Try {1 / curvature:.2g}, or leave it "
            "out to have the columns scaled and a safe rate worked out."
        )

    phi = np.random.default_rng(seed).standard_normal((size, len(stretch))).T.copy()
    A, targets, losses = np.ascontiguousarray(A), B.T.copy(), np.empty(0)
    step, chunk = (
        rate or 1.8 / curvature,
        max(1, min(4096, _PRODUCTS_A_CALL // (A.size * len(stretch)))),
    )
    pieces = []
    for done in range(0, max_iter, chunk):
        losses = np.zeros(min(chunk, max_iter - done))
        taken = _steps(
            A,
            targets,
            phi,
            stretch**2,
            step,
            -1.0 if rate else _SETTLED**2,
            np.empty_like(targets),
            np.empty(size),
            losses,
        )
        pieces.append(losses[:taken])
        if taken < len(losses):
            break
    left = np.abs(standard[:, :size].T @ ((A @ phi.T - B) * stretch / stds[size:])).max()
    if left > _CLOSE_ENOUGH:
        advice = "Raise max_iter, or leave learning_rate out" if rate else "Raise max_iter"
        warnings.warn(
            familiar(
                ConvergenceWarning,
                f"The descent has not converged after {max_iter:,} steps. {advice}.",
            ),
            stacklevel=4,
        )
    theta = np.vstack([np.zeros((1 - skip, len(stretch))), back @ phi.T * stretch + shift])
    return Fit(
        theta,
        np.zeros((width + 1, 1)),
        np.full(len(stretch), np.nan),
        width,
        [],
        np.concatenate(pieces),
    )


@kernel
def _steps(
    A: np.ndarray,
    targets: np.ndarray,
    phi: np.ndarray,
    weights: np.ndarray,
    rate: float,
    settled: float,
    residuals: np.ndarray,
    gradient: np.ndarray,
    losses: np.ndarray,
) -> int:
    """Record the loss after each step. Returns the steps taken: fewer if the gradient vanishes."""
    for step in range(-1, len(losses)):
        steepness = 0.0
        for t in range(len(phi)):
            if step >= 0:
                gradient[:] = 0
                for i in range(len(A)):
                    for j in range(A.shape[1]):
                        gradient[j] += A[i, j] * residuals[t, i]
                for j in range(A.shape[1]):
                    phi[t, j] -= rate * gradient[j]
                    steepness += gradient[j] ** 2
            for i in range(len(A)):
                residual = -targets[t, i]
                for j in range(A.shape[1]):
                    residual += A[i, j] * phi[t, j]
                residuals[t, i] = residual
                losses[max(step, 0)] += (step >= 0) * weights[t] * residual**2 / 2
        if step >= 0 and steepness <= settled:
            return step + 1
    return len(losses)
