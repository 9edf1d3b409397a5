"""Least squares with no coefficient below zero (Lawson and Hanson 1974), on the rows' factor."""

import numpy as np

from covey.engine.linalg.factors import Axes
from covey.regress.problem import Fit, Problem


def solve_positive(problem: Problem, penalties: np.ndarray) -> Fit:
    from scipy.optimize import nnls

    skip, width = int(problem.intercept), problem.width
    factor = problem.factor()[skip:, skip:]
    rounding = problem.rounding(factor)
    axes = Axes.of_factor(factor[:, :width])
    if rounding and rounding.could_explain(axes.singular_values.min(initial=1)):
        factor = rounding.removed_from(factor)
    rank = len(Axes.of_factor(factor[:, :width]).singular_values)
    factor = np.vstack([factor, np.sqrt(penalties)[:, None] * np.eye(width, factor.shape[1])])
    column_norms = np.linalg.norm(factor[:, :width], axis=0)
    column_norms[column_norms == 0] = 1
    found = [nnls(factor[:, :width] / column_norms, target)[0] for target in factor[:, width:].T]
    slopes = (found / column_norms).T
    coefficients = np.vstack([problem.centre[width:] - problem.centre[:width] @ slopes, slopes])
    return Fit(coefficients, np.zeros((width + 1, 1)), np.full(problem.targets, np.nan), rank, [])
