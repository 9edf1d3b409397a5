import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import linear_model, preprocessing

import covey
from covey import LinearRegression, PolynomialRegression
from covey.regress import direct
from covey.regress.inverse import Inverse

DEGREES = {"Norris": 1, "Pontius": 2, "Filip": 10, **{f"Wampler{i}": 5 for i in range(1, 6)}}


@pytest.mark.parametrize("name", [*DEGREES, "NoInt1", "NoInt2", "Longley"])
def test_the_nist_problems_get_13_digits(data, name):
    path = data / f"nist/{name}.dat"
    certified, errors = np.array(
        re.findall(r"^ *B\d+ +(\S+) +(\S+)", path.read_text(), re.MULTILINE), float
    ).T
    table = np.loadtxt(path, skiprows=60)
    model = (
        PolynomialRegression(DEGREES[name])
        if name in DEGREES
        else LinearRegression(fit_intercept=name == "Longley")
    )
    model.fit(table[:, 1:], table[:, 0])
    np.testing.assert_allclose(
        np.r_[model.intercept_, model.coef_][-len(certified) :], certified, 1e-13
    )
    np.testing.assert_allclose(
        np.r_[model.intercept_stderr_, model.coef_stderr_][-len(errors) :],
        errors,
        1e-7,
        1e-14 * (not errors.any()),
    )


@given(
    st.integers(0, 999),
    st.sampled_from([0, 0.1, 30]),
    st.booleans(),
    st.booleans(),
    st.booleans(),
    st.sampled_from([(60, 4), (9, 30)]),
)
def test_every_route_gives_scikit_learns_answer(seed, alpha, intercept, weighted, large, shape):
    rng = np.random.default_rng(seed)
    X, Y, weights = (
        rng.normal(3, size=shape),
        rng.normal(size=(shape[0], 2)),
        rng.random(shape[0]) if weighted else None,
    )
    alpha = alpha or float(shape[0] < shape[1])
    theirs = linear_model.Ridge(alpha, fit_intercept=intercept, solver="svd").fit(X, Y, weights)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(direct, "ALWAYS_REFINED", 0 if large else 1e9)
        ours = LinearRegression(alpha, intercept).fit(X, Y, weights)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-10)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-10)


def test_the_quick_route_has_the_careful_routes_coefficients_and_errors(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50_001, 5)) * [1e-9, 1, 1e9, 5, 1] + [0, 1e6, 0, 0, 7]
    y = X @ [1e9, 2, 3e-9, 4, 5] + rng.normal(size=len(X))
    quick = LinearRegression().fit(X, y)
    monkeypatch.setattr(direct, "WELL_CONDITIONED", 0)
    careful = LinearRegression().fit(X, y)
    np.testing.assert_allclose(quick.coef_, careful.coef_, 1e-11)
    np.testing.assert_allclose(quick.coef_stderr_, careful.coef_stderr_, 1e-8)


@pytest.mark.parametrize("rows", [3, 40, 60_000])
def test_dependent_columns_are_named_and_get_the_least_norm(rows):
    a, b, c, y = np.random.default_rng(0).integers(-50, 50, (4, rows)) * 1.0
    frame = pd.DataFrame({"a": a, "b": b, "c": c, "sum": a + 2 * b, "flat": 0.1})
    with pytest.warns(covey.DependenceWarning, match="a, b, sum, flat" if rows > 3 else "a, b, c"):
        model = LinearRegression().fit(frame, y)
    np.testing.assert_allclose(
        model.coef_, np.linalg.pinv(frame - frame.mean(), 1e-10) @ (y - y.mean()), atol=1e-10
    )


def test_the_gradient_is_the_losss_by_finite_differences():
    X, Y, theta = (
        np.random.default_rng(0).normal(size=shape) for shape in ((20, 3), (20, 2), (3, 2))
    )
    nudges = 1e-6 * np.eye(6).reshape(6, 3, 2)
    slopes = [
        (covey.squared_loss(X, Y, theta + h) - covey.squared_loss(X, Y, theta - h)) / 2e-6
        for h in nudges
    ]
    np.testing.assert_allclose(covey.squared_loss_gradient(X, Y, theta).ravel(), slopes, atol=1e-8)


@pytest.mark.parametrize("intercept", [True, False])
def test_with_a_rate_it_is_the_textbook_descent(intercept):
    X, Y = np.split(np.random.default_rng(0).normal(1, size=(50, 5)), [3], axis=1)
    with pytest.warns(covey.ConvergenceWarning, match="40 steps"):
        model = LinearRegression(0, intercept, "gradient_descent", 0.05, 40, random_state=3).fit(
            X, Y
        )
    A = np.c_[np.ones(50), X] if intercept else X
    theta, losses = np.random.default_rng(3).standard_normal((A.shape[1], 2)), []
    for _ in range(40):
        theta -= 0.05 * covey.squared_loss_gradient(A, Y, theta)
        losses.append(covey.squared_loss(A, Y, theta))
    np.testing.assert_allclose(model.loss_history_, losses)
    np.testing.assert_allclose(model.predict(X), A @ theta)


@pytest.mark.parametrize("alpha", [0, 50])
def test_without_a_rate_it_reaches_the_direct_answer_on_raw_cars(data, alpha):
    cars = covey.read(data / "tables/auto-mpg.data", target=1)
    X, y = (a[~np.isnan(cars.X).any(axis=1)] for a in (cars.X, cars.y))
    model = LinearRegression(alpha, solver="gradient_descent").fit(X, y)
    np.testing.assert_allclose(model.coef_, LinearRegression(alpha).fit(X, y).coef_, 1e-6)
    assert model.score(X, y) == pytest.approx(0.82, abs=0.005)
    assert (np.diff(model.loss_history_) < 1e-12).all()
    with pytest.raises(covey.InputError, match=r"diverges.*Try 1e-07"):
        LinearRegression(solver="gradient_descent", learning_rate=0.01).fit(X, y)


def test_polynomial_features_are_scikit_learns():
    X = np.random.default_rng(0).normal(size=(9, 3))
    ours, theirs = covey.PolynomialFeatures(4).fit(X), preprocessing.PolynomialFeatures(4).fit(X)
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X))
    assert ours.get_feature_names_out().tolist() == theirs.get_feature_names_out().tolist()


@pytest.mark.parametrize(
    ("model", "X", "y", "message"),
    [
        (LinearRegression(), np.eye(2), ["a", "b"], "'a' is not a number"),
        (LinearRegression(), np.eye(2), [1, np.nan], "row 1.*NaN"),
        (LinearRegression(), np.eye(2), [1, 2, 3], "each of 2 rows"),
        (PolynomialRegression(3), [1, 2, 3, 1], [1, 2, 3, 4], "4 distinct values of x.*only 3"),
        (covey.PolynomialFeatures(9), np.eye(50), None, "too many for memory"),
    ],
)
def test_bad_input_is_named(model, X, y, message):
    with pytest.raises(covey.InputError, match=message):
        model.fit(X, y)


@given(st.integers(1, 200), st.integers(0, 5), st.integers(0, 99))
def test_the_quick_inverse_is_numpys_and_knows_its_condition(width, decades, seed):
    rng = np.random.default_rng(seed)
    turns = np.linalg.qr(rng.normal(size=(width, width))).Q
    A = np.logspace(0, -decades, width)[:, None] * turns * rng.lognormal(0, 5, width)
    lengths = np.linalg.norm(A, axis=0)
    found, condition = Inverse.by_cholesky(A.T @ A), np.linalg.cond(A / lengths)
    if found is None:
        assert condition > 100
    else:
        half, wanted = found.half * lengths[:, None], np.linalg.inv(A / lengths)
        assert abs(half @ half.T - wanted @ wanted.T).max() < 1e-6 * np.linalg.norm(wanted) ** 2
        assert condition / 1.5 < found.condition <= condition * width * 1.001
