"""`PolynomialFeatures`: the powers and cross terms of the inputs, as columns."""

import math
from functools import reduce
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from covey.base.conversion import is_sparse
from covey.base.estimator import by_rows, float_type
from covey.base.settings import one_of, whole_number
from covey.base.sparse_input import as_sparse_blocks, sparse_like
from covey.base.transformer import Transformer
from covey.base.validation import as_blocks
from covey.engine.blocks.local import Blocks
from covey.regress.monomials import monomials
from covey.regress.terms import exponents, term_count, term_names
from covey.runtime import limits, spill
from covey.runtime.errors import InputError
from covey.runtime.spans import spans


class PolynomialFeatures(Transformer):
    """The ones column first, and then the terms by rising degree, in scikit-learn's order.

    A sparse matrix stays sparse.

    Args:
        degree: The highest degree, or a pair of the lowest and the highest.
        interaction_only: Whether to leave out terms with a power above 1.
        include_bias: Whether there is a column of ones.
        order: The layout of the output, `"C"` or `"F"`.

    Attributes:
        powers_: For each column that comes out, the power of each input.
    """

    _saved = ("powers_",)

    def __init__(
        self,
        degree: int | tuple[int, int] = 2,
        *,
        interaction_only: bool = False,
        include_bias: bool = True,
        order: str = "C",
    ) -> None:
        self.degree, self.interaction_only = degree, interaction_only
        self.include_bias, self.order = include_bias, order

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """List the terms. `y` is ignored."""
        pair = isinstance(self.degree, tuple | list) and len(self.degree) == 2
        given: Any = self.degree if pair else (0, self.degree)
        low, high = (whole_number(degree, "degree", least=0) for degree in given)
        one_of(self.order, "order", ("C", "F"))
        width, cap = self._read(X).width, 1 if self.interaction_only else high
        powers = checked_exponents([cap] * width, high, limits.MOST_EXPANDED_TERMS)
        degrees = powers.sum(axis=1)
        self.powers_ = powers[np.where(degrees > 0, degrees >= low, bool(self.include_bias))]
        if low > high or not len(self.powers_):
            raise InputError(f"degree is {self.degree!r}, which leaves no terms. Raise it.")
        self._remember_columns(X, width)
        return self

    @property
    def n_output_features_(self) -> int:
        """How many columns come out."""
        self._check_fitted()
        return len(self.powers_)

    @by_rows
    def _transform(self, X: ArrayLike) -> np.ndarray:
        data = self._like_training(X)
        if is_sparse(X):
            return self._expand_sparse(data.values, X)
        self._check_size(data.count * len(self.powers_))
        out = spill.empty((data.count, len(self.powers_)), float_type(X))
        if not monomials(data.rows, self.powers_, out):
            raise self._overflow()
        return np.asfortranarray(out) if self.order == "F" else out

    def _expand_sparse(self, matrix: Any, like: Any) -> Any:
        from scipy import sparse

        degrees = self.powers_.sum(axis=1)
        # For each degree, a row for each of its terms, with the inputs that are multiplied.
        factors = [
            (
                np.nonzero(powers := self.powers_[degrees == d])[1].repeat(powers[powers > 0])
            ).reshape(-1, d)
            for d in np.unique(degrees[degrees > 0])
        ]

        def expand(rows: Any) -> Any:
            parts = [reduce(lambda a, b: a.multiply(b), (rows[:, j] for j in f.T)) for f in factors]
            ones = [] if degrees[0] else [sparse.csr_matrix(np.ones((rows.shape[0], 1)))]
            return sparse.hstack(ones + parts, "csr")

        row_bytes = 24 * len(degrees) * matrix.nnz / math.prod(matrix.shape)
        pieces, size = [], 0
        for span in spans(matrix.shape[0], row_bytes):
            pieces.append(expand(matrix[span].tocsc()))
            self._check_size(size := size + pieces[-1].nnz)
        with np.errstate(over="ignore"):
            out = sparse_like(sparse.vstack(pieces, "csr").astype(float_type(like)), like)
        if not np.isfinite(out.data).all():
            raise self._overflow()
        return out

    @staticmethod
    def _check_size(size: int) -> None:
        limits.refuse_above(
            size,
            limits.MOST_EXPANDED_VALUES,
            "The expansion",
            "values, too many for memory",
            "Lower the degree, or use PolynomialRegression.",
        )

    def _overflow(self) -> InputError:
        return InputError(
            f"Powers up to {self.degree} of these values overflow. Scale the columns first."
        )

    def _read(self, X: Any, **how: Any) -> Blocks:
        return (as_sparse_blocks if is_sparse(X) else as_blocks)(X, **how)

    def _names_out(self, names: list[str]) -> list[str]:
        return term_names(self.powers_, names)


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
