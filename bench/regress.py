"""Least squares beside scikit-learn, scikit-learn-intelex and NumPy."""

import numpy as np
import sklearnex.linear_model
from sklearn import linear_model, model_selection, pipeline, preprocessing

import covey
from bench import datasets
from bench.timing import cells, race

NAMES = ["Covey", "scikit-learn", "intelex", "NumPy"]


def _fits(X, Y):
    return {
        "Covey": lambda: covey.LinearRegression().fit(X, Y),
        "scikit-learn": lambda: linear_model.LinearRegression().fit(X, Y),
        "intelex": lambda: sklearnex.linear_model.LinearRegression().fit(X, Y),
        "NumPy": lambda: np.linalg.lstsq(X, Y),
    }


def _linear(rows, width, targets, dtype=np.float64):
    X = datasets.mixture(rows, width, 20, dtype)
    return X, X @ datasets.noise(width, targets, dtype) + datasets.noise(rows, targets, dtype, 5)


def _search():
    x = np.random.default_rng(0).uniform(-1, 1, (10**6, 1))
    y = x[:, 0] ** 3 - x[:, 0] + 0.1 * datasets.noise(10**6, 1)[:, 0]
    steps = pipeline.make_pipeline(
        preprocessing.PolynomialFeatures(), linear_model.LinearRegression()
    )
    grid = model_selection.GridSearchCV(
        steps, {"polynomialfeatures__degree": range(1, 10)}, n_jobs=-1
    )
    return {
        "Covey": lambda: covey.PolynomialRegression().fit(x, y),
        "scikit-learn": lambda: grid.fit(x, y),
    }


def _descents(rate=0.01, steps=5000):
    X, Y = _linear(100_000, 6, 1)
    ours = covey.LinearRegression(
        solver="gradient_descent", learning_rate=rate, max_iter=steps
    ).fit(X, Y)

    def plain():
        A, y, losses = np.asfortranarray(np.c_[np.ones(len(X)), X]), Y[:, 0], []
        theta = np.random.default_rng(0).standard_normal(7)
        residuals = A @ theta - y
        for _ in range(steps):
            theta -= rate * (residuals @ A) / len(A)
            residuals = A @ theta - y
            losses.append(residuals @ residuals / (2 * len(A)))
        np.testing.assert_allclose(ours.loss_history_, losses)

    return {"Covey": lambda: ours.fit(X, Y), "NumPy": plain}


def fits():
    digits = np.eye(10, dtype=np.float32)[covey.read(datasets.DIGIT_LABELS).X[:, 0]]
    work = {
        "1M × 50, float64": lambda: _fits(*_linear(10**6, 50, 1)),
        "60,000 × 784, 10 targets, float64": lambda: _fits(*_linear(60_000, 784, 10)),
        "MNIST as float32, 10 targets": lambda: _fits(datasets.mnist(), digits),
        "2,000 × 10": lambda: _fits(*_linear(2000, 10, 1)),
        "The degree search on 1M points": _search,
        "5,000 descent steps on 100,000 × 6": _descents,
    }
    yield "Work", *NAMES, "Ratio"
    for name, contenders in work.items():
        yield name, *cells(race(contenders())[0], NAMES)


TABLES = {"fits": fits}
