"""Columns that are constant or dependent but for rounding are treated as exactly so."""

import numpy as np
import pytest

import covey
from covey.base.rounding import Survey

TYPES = [("f8", "f8"), ("f4", "f4"), ("f4", "f8")]


def shares(own, held, total=1.0):
    """Two real columns, and a total of shares."""
    rng = np.random.default_rng(0)
    parts = (rng.dirichlet(np.ones(7), 300) * total).astype(own)
    X = np.c_[rng.normal(size=(300, 2)).astype(own), parts.sum(axis=1)].astype(held)
    assert np.ptp(X[:, 2]) > 0
    return X


def temperatures(own, held, offset=20):
    """Celsius, a column on a tiny scale, and Fahrenheit."""
    rng = np.random.default_rng(0)
    celsius = rng.normal(offset, 8, 300).astype(own)
    other = rng.normal(0, 1e-9, 300)
    return np.c_[celsius, other, celsius * 1.8 + 32].astype(held)


def noisy(values):
    return values + np.random.default_rng(1).normal(size=len(values))


@pytest.mark.parametrize(("own", "held", "total"), [*((*t, 1) for t in TYPES), ("f8", "f8", 1e20)])
def test_a_total_of_shares_is_constant(own, held, total):
    X = shares(own, held, total)
    exact, y = X * [1, 1, 0], noisy(X[:, 0])
    assert Survey.of(X).constant.tolist() == [False, False, True]
    batched, pca = covey.StandardScaler(), covey.PCA()
    for batch in X[:1], X[1:-1], X[-1:]:
        batched.partial_fit(batch)
        pca.partial_fit(batch)
    for scaler in covey.StandardScaler().fit(X), batched:
        assert (scaler.var_[2], scaler.scale_[2]) == (0, 1)
        assert not scaler.transform(X)[:, 2].any()
    for found in covey.PCA().fit(X), pca:
        assert found.explained_variance_ == pytest.approx(
            covey.PCA().fit(exact).explained_variance_
        )
        assert found.explained_variance_[2] == 0
    lda = covey.LinearDiscriminantAnalysis
    assert lda().fit(X, y > 0).coef_ == pytest.approx(lda().fit(exact, y > 0).coef_)
    wanted = np.r_[covey.LinearRegression().fit(X[:, :2], y).coef_, 0]
    for model in covey.LinearRegression(), covey.PolynomialRegression(1):
        with pytest.warns(covey.DependenceWarning, match=r"others: x2\."):
            assert model.fit(X, y).coef_ == pytest.approx(wanted)
    for sign in 1, -1:
        assert covey.LinearRegression(positive=True).fit(X, sign * y).coef_[2] == 0
    assert abs(covey.LinearRegression(solver="gradient_descent").fit(X, y).coef_[2]) < 10


@pytest.mark.parametrize(
    "column",
    [
        1e15 + np.arange(300.0) % 3,
        1e9 + 64 * (np.arange(300.0) % 3),
        1.7e9 + np.linspace(0, 0.01, 300),
        np.linspace(0, 3, 300, dtype="f4") + 1_000_000,
        np.r_[np.full(299, 30_000), 30_001].astype("i2"),
        np.r_[np.full(299, 1.1), 1.100003].astype("f4"),
        np.linspace(0, 1e-100, 300),
    ],
)
def test_small_but_real_differences_count(column):
    X, centred = column[:, None], column - column[0].astype(float)
    assert covey.StandardScaler().fit_transform(X).std() == pytest.approx(1, rel=1e-2)
    assert covey.PCA().fit(X).explained_variance_[0] == pytest.approx(centred.var(ddof=1), 1e-6, 0)
    assert covey.LinearRegression().fit(X, 2 * centred).coef_[0] == pytest.approx(2)


@pytest.mark.parametrize(
    ("own", "held", "offset"),
    [("f4", "f4", 20), ("f4", "f8", 20), ("f4", "f8", 1e5), ("f8", "f8", 1e11)],
)
def test_columns_that_agree_but_for_rounding_are_dependent(own, held, offset):
    X = temperatures(own, held, offset)
    y = noisy(2 * (X[:, 0] - offset) + 1e9 * X[:, 1])
    slope, other = covey.LinearRegression().fit(X[:, :2], y).coef_
    wanted = [slope / 4.24, other, slope * 1.8 / 4.24]
    for model in covey.LinearRegression(), covey.PolynomialRegression(1):
        with pytest.warns(covey.DependenceWarning, match=r"others: x0, x2\."):
            assert model.fit(X, y).coef_ == pytest.approx(wanted, rel=1e-3)
        assert model.score(X, y) > 0.99
    with pytest.warns(covey.DependenceWarning, match=r"others: x2\."):
        curve = covey.PolynomialRegression(2).fit(X, y)
    assert not curve.coef_[curve.powers_[:, 2] > 0].any()
    pca = covey.PCA(whiten=True).fit(X[:, [0, 2]])
    assert not pca.transform(X[:, [0, 2]])[:, 1].any()
    lda = covey.LinearDiscriminantAnalysis().fit(X, y > 0)
    assert lda.coef_[0, 0] == pytest.approx(1.8 * lda.coef_[0, 2], rel=1e-2)


def test_float64_keeps_a_difference_that_float32_could_not_hold():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 1)) + [0, 1e-9] * rng.normal(size=(100, 1))
    assert covey.LinearRegression().fit(X, X @ [1, 2]).coef_ == pytest.approx([1, 2], rel=1e-5)


@pytest.mark.parametrize("model", [covey.LinearRegression(), covey.PolynomialRegression(1)])
def test_values_too_small_to_compute_with_are_refused(model):
    X = np.random.default_rng(0).normal(size=(30, 2)) * [1e-300, 1e-310]
    with pytest.raises(covey.InputError, match="Rescale"):
        model.fit(X, np.arange(30) % 2)
