"""`PolynomialFeatures`: the powers and cross terms of the inputs, as columns."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from covey import limits
from covey.engine.factors import spans
from covey.errors import InputError
from covey.estimator import Estimator, float_type
from covey.regress.terms import Basis, exponents, term_count, term_names
from covey.validation import as_blocks, whole_number


class PolynomialFeatures(Estimator):
    """The ones column first, and then the terms by rising degree, in scikit-learn's order.

    Attributes:
        powers_: For each column that comes out, the power of each input.
    """

    def __init__(self, degree: int = 2) -> None:
        self.degree = degree

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        degree, width = whole_number(self.degree, "degree", least=0), as_blocks(X).width
        self.powers_ = checked_exponents([degree] * width, degree, limits.MOST_EXPANDED_TERMS)
        self._remember_columns(X, width)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        data = self._like_training(X)
        size, what = data.count * len(self.powers_), "values, too many for memory"
        limits.refuse_above(
            size,
            limits.MOST_EXPANDED_VALUES,
            "The expansion",
            what,
            "Lower the degree, or use PolynomialRegression.",
        )
        basis = Basis(self.powers_, np.zeros(data.width), np.ones(data.width))
        out = np.empty((data.count, len(self.powers_)), float_type(X))
        with np.errstate(over="ignore"):
            for span in spans(data.count, 64):
                out[span] = basis.values(data.rows.values[span])[0]
                if not np.isfinite(out[span]).all():
                    raise InputError(
                        f"Powers up to {self.degree} of these values overflow. Scale the columns"
                        " first."
                    )
        return out

    def fit_transform(self, X: ArrayLike, y: object = None) -> np.ndarray:
        return self.fit(X).transform(X)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        return np.array(term_names(self.powers_, self._input_names(input_features)), object)


def checked_exponents(caps: list[int], degree: int, most: int) -> np.ndarray:
    limits.refuse_above(
        degree, limits.MOST_DEGREE, "The polynomial", "degrees", "Lower the degree."
    )
    name = f"Degree {degree} in {len(caps):,} columns"
    limits.refuse_above(
        int(term_count(caps, degree)),
        most,
        name,
        "terms, too many for memory",
        "Lower the degree, or use fewer columns.",
    )
    return exponents(caps, degree, most)
