"""A fitted polynomial, written out for people."""

import re

import numpy as np

from covey.regress.polynomial import PolynomialRegression, input_scaling
from covey.regress.terms import term_names

MOST_TERMS = 15
MOST_DIGITS = 14


def equation(fit: PolynomialRegression, target: int, names: list[str], spread: float) -> str:
    """With enough digits to give the fitted values, against the target's `spread`.

    If raw powers cancel too much for that, it is written about the middle of each input.
    """
    values, powers = (
        np.r_[fit.intercept_[target], fit.coef_[target]],
        np.pad(fit.powers_, ((1, 0), (0, 0))),
    )
    with np.errstate(all="ignore"):
        largest = np.prod(np.maximum(abs(fit.low_), abs(fit.high_)) ** powers, axis=1)
        digits = int(
            np.fmin(99, 4 + np.log10(np.maximum(10, abs(values) @ largest / (spread or 1))))
        )
    if digits > MOST_DIGITS:
        centre, scale = input_scaling(fit)
        values, digits = fit.basis_coef_[:, target] * np.prod(scale**powers, axis=1), 8
        names = [
            f"({name} {_signed(-middle, 17)})" for name, middle in zip(names, centre, strict=True)
        ]
    terms = ["", *(f" × {term}" for term in term_names(fit.powers_, names))]
    parts = [
        _signed(value, digits) + term for value, term in zip(values, terms, strict=True) if value
    ]
    more = f" … and {len(parts) - MOST_TERMS} more terms" * (len(parts) > MOST_TERMS)
    return (re.sub(r"^\+ |(?<=^-) ", "", " ".join(parts[:MOST_TERMS])) or "0") + more


def _signed(value: float, digits: int) -> str:
    return f"{'-' if value < 0 else '+'} {abs(value):.{digits}g}"
