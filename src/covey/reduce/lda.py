"""Linear discriminants (Fisher 1936): the directions that part classes most, for their scatter.

They maximise wᵀBw / wᵀSw, for the covariances B between and S within the classes. Columns are
scaled to the same deviation within classes, and S is shrunk to (1 - a) S + a I. Whitening by that
turns the problem into an SVD of the class means. With few rows, a is the oracle approximation of
Chen et al. (2010). Otherwise it is just enough that a column with no variance inside the classes
counts as the best of all, and is not dropped.
"""

from collections.abc import Iterable
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from covey.base.conversion import as_numbers
from covey.base.estimator import by_rows, float_type
from covey.base.rounding import Rounding
from covey.base.scoring import accuracy
from covey.base.settings import finite_number, whole_number
from covey.base.targets import as_classes, label_counts
from covey.base.transformer import Transformer
from covey.base.validation import as_blocks
from covey.engine.blocks.local import Blocks
from covey.reduce.spectrum import with_fixed_signs
from covey.runtime import memory, spill
from covey.runtime.errors import InputError

_LEAST_SHRINKAGE = 1e-9
# `shrinkage="auto"` shrinks with fewer rows than this to a column.
_AMPLE_ROWS = 3


class LinearDiscriminantAnalysis(Transformer):
    """Projects on the directions that part the classes, and classifies by them.

    Args:
        n_components: How many directions `transform` keeps. At most one fewer than the classes.
        shrinkage: From 0 to 1. `"auto"` shrinks when there are few rows for the columns.
        priors: The classes' shares. The default is those of the rows.
        store_covariance: Whether to keep `covariance_`, within the classes and before shrinking.
        solver, tol: As in scikit-learn. They change no result. Any solver but `"svd"` keeps
            `covariance_`.

    Attributes:
        directions_: Unit rows, best first. The largest entry of each is positive.
        separations_: Along each, the variance between classes over that within them.
        explained_variance_ratio_: Each direction's share of all the separation.
        classes_, priors_, means_, mean_, shrinkage_: What was fitted.
    """

    _kind = "classifier"
    _saved = (
        "directions_",
        "separations_",
        "explained_variance_ratio_",
        "slopes_",
        "offsets_",
        "classes_",
        "priors_",
        "means_",
        "mean_",
        "shrinkage_",
        "covariance_",
    )

    def __init__(
        self,
        n_components: int | None = None,
        shrinkage: float | str | None = "auto",
        *,
        priors: ArrayLike | None = None,
        store_covariance: bool = False,
        solver: str = "svd",
        tol: float = 1e-4,
    ) -> None:
        self.n_components = n_components
        self.shrinkage = shrinkage
        self.priors, self.store_covariance = priors, store_covariance
        self.solver, self.tol = solver, tol

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Find the directions that part the classes `y`."""
        data = as_blocks(X).local()
        classes, codes = as_classes(y, data.count)
        count = self._count(len(classes), data.width)
        sizes = label_counts(codes, len(classes))
        means, within = _scatter(data, codes, sizes)
        priors = self._priors(sizes)
        vars(self).pop("covariance_", None)
        if self.store_covariance or self.solver != "svd":
            self.covariance_ = (
                within.T @ within if data.count < data.width else within
            ) / data.count
        mean = means[0] + priors @ (means - means[0])
        inside = np.square(within).sum(axis=0) if data.count < data.width else np.diag(within)
        inside, gaps = inside / data.count, means - mean
        rounding = Rounding(data, mean, inside + sizes @ np.square(gaps) / data.count)
        stds = np.sqrt(np.maximum(inside, 1e-6 * (priors @ np.square(gaps))))
        stds[rounding.constant | (stds == 0)] = np.inf
        variances, axes = _eigenpairs(within, stds, data.count, self.shrinkage == "auto")
        noise = rounding.variance_along(axes / stds, variances)
        gaps = _without_noise(gaps / stds, priors, axes[noise > variances], noise.max(initial=0))
        shrinkage = self._shrinkage(variances, np.isfinite(stds).sum(), data.count - len(classes))
        floor = max(shrinkage, _LEAST_SHRINKAGE)
        corrections = ((1 - shrinkage) * variances + floor) ** -0.5 - floor**-0.5

        def whitened(rows: np.ndarray) -> np.ndarray:
            return rows * floor**-0.5 + (rows @ axes.T * corrections) @ axes

        centres = whitened(gaps)
        _, singular_values, right_vectors = np.linalg.svd(
            centres * np.sqrt(priors)[:, None], full_matrices=False
        )
        directions = whitened(right_vectors[:count]) / stds
        lengths = np.linalg.norm(directions, axis=1, keepdims=True)
        self.directions_ = with_fixed_signs(directions / np.where(lengths > 0, lengths, 1))
        self.separations_ = singular_values[:count] ** 2
        self.explained_variance_ratio_ = self.separations_ / (np.square(singular_values).sum() or 1)
        self.slopes_ = whitened(centres) / stds
        self.offsets_ = np.log(priors) - np.square(centres).sum(axis=1) / 2
        self.classes_, self.priors_, self.means_, self.mean_ = classes, priors, means, mean
        self.shrinkage_ = shrinkage
        self._remember_columns(X, data.width)
        return self

    @by_rows
    def _transform(self, X: ArrayLike) -> np.ndarray:
        return self._like_training(X, late=True).project(
            self.mean_, self.directions_, float_type(X)
        )

    def _names_out(self, names: list[str]) -> list[str]:
        return self._numbered(len(self.directions_))

    @property
    def scalings_(self) -> np.ndarray:
        """`directions_` as columns, so that `transform` is `(X - xbar_) @ scalings_`."""
        self._check_fitted()
        return self.directions_.T

    @property
    def xbar_(self) -> np.ndarray:
        """scikit-learn's name for `mean_`."""
        self._check_fitted()
        return self.mean_

    @property
    def coef_(self) -> np.ndarray:
        """The slopes of `decision_function`."""
        self._check_fitted()
        return _contrasted(self.slopes_.T).T

    @property
    def intercept_(self) -> np.ndarray:
        """`decision_function` at the origin."""
        self._check_fitted()
        return _contrasted(self.offsets_ - self.slopes_ @ self.mean_)

    @by_rows
    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Each class's log-odds, but for a constant. With two classes, those of the second."""
        scores = _contrasted(self._scores(X))
        return scores[:, 0] if len(self.classes_) == 2 else scores

    @by_rows
    def predict(self, X: ArrayLike) -> np.ndarray:
        """Each row's likeliest class."""
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    @by_rows
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Each class's chance, for each row."""
        return np.exp(self.predict_log_proba(X))

    @by_rows
    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        """The logarithm of `predict_proba`, which does not underflow."""
        scores = self._scores(X)
        scores -= scores.max(axis=1, keepdims=True)
        return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy."""
        return accuracy(y, self.predict(X), sample_weight)

    def _scores(self, X: ArrayLike) -> np.ndarray:
        return (
            self._like_training(X, late=True).project(self.mean_, self.slopes_, np.float64)
            + self.offsets_
        )

    def _priors(self, sizes: np.ndarray) -> np.ndarray:
        shares = sizes if self.priors is None else as_numbers(self.priors, "priors")
        if shares.shape != sizes.shape or not ((shares > 0) & np.isfinite(shares)).all():
            raise InputError(f"priors needs a number above 0 for each of {len(sizes)} classes.")
        return shares / shares.sum()

    def _count(self, classes: int, width: int) -> int:
        most = min(classes - 1, width)
        if self.n_components is not None and whole_number(self.n_components, "n_components") > most:
            raise InputError(
                f"{self.n_components} components were asked for, but {classes} classes in {width} "
                f"columns have only {most}. Ask for {most} or fewer."
            )
        return self.n_components or most

    def _shrinkage(self, variances: np.ndarray, width: int, freedom: int) -> float:
        if self.shrinkage != "auto":
            given = finite_number(self.shrinkage or 0, "shrinkage")
            if given > 1:
                raise InputError(f'shrinkage is {given}. Give a number from 0 to 1, or "auto".')
            return given
        if freedom >= _AMPLE_ROWS * width:
            return 0.0
        trace, squares = variances.sum(), np.square(variances).sum()
        excess = (freedom + 1 - 2 / width) * (squares - trace**2 / width)
        return float(min(1, ((1 - 2 / width) * squares + trace**2) / excess)) if excess > 0 else 1.0


def fit_coded(
    lda: LinearDiscriminantAnalysis, X: ArrayLike, codes: np.ndarray, classes: np.ndarray
) -> LinearDiscriminantAnalysis:
    """Fit on each row's place among `classes`, which spares an array of labels as long as X."""
    lda.classes_ = classes[lda.fit(X, codes).classes_]
    return lda


def _contrasted(by_class: np.ndarray) -> np.ndarray:
    return np.diff(by_class) if by_class.shape[-1] == 2 else by_class


def _scatter(data: Blocks, codes: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The class means, and the cross-products within classes or, if smaller, their factor."""
    wide, means = data.count < data.width, []
    within = np.zeros((min(data.count, data.width), data.width))
    for rows in _members(codes, sizes):
        members = data.take(rows)
        found = members.moments(cross=not wide)
        means.append(found.mean)
        if wide:
            within[rows] = found.centre(members.rows.values)
        else:
            within += found.squares
    return np.array(means), within


def _members(codes: np.ndarray, sizes: np.ndarray) -> Iterable[np.ndarray]:
    """Each class's rows: by one sort, if there is room for it."""
    if memory.fits(16 * len(codes)):
        return np.split(codes.argsort(kind="stable"), sizes.cumsum()[:-1])
    return (spill.where(spill.mapped(partial(np.equal, c), codes)) for c in range(len(sizes)))


def _without_noise(
    gaps: np.ndarray, priors: np.ndarray, faint: np.ndarray, noise: float
) -> np.ndarray:
    """The classes' centred means, less the differences that are only rounding, of variance `noise`.

    Along the `faint` axes there is nothing else within the classes, so they would count the most.
    """
    if not len(faint):
        return gaps
    _, between, vectors = np.linalg.svd(np.sqrt(priors)[:, None] * gaps @ faint.T, False)
    empty = vectors[between**2 <= noise] @ faint
    return gaps - gaps @ empty.T @ empty


def _eigenpairs(
    within: np.ndarray, stds: np.ndarray, count: int, shrunk: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Those of S, with the columns in units of their `stds`."""
    wide = len(within) < within.shape[1]
    if wide and shrunk:  # Shrinking drowns the faint directions, which the rows' products lose.
        scaled = within / stds
        squares, vectors = np.linalg.eigh(scaled @ scaled.T)
        real = squares > 1e-10 * squares[-1]
        return (
            squares[real] / count,
            (vectors[:, real] / np.sqrt(squares[real])).T @ scaled,
        )
    if wide:
        _, singular_values, axes = np.linalg.svd(within / stds, full_matrices=False)
        return singular_values**2 / count, axes
    variances, vectors = np.linalg.eigh(within / stds / stds[:, None] / count)
    return variances.clip(0), vectors.T
