"""Choosing a polynomial's degree: the training loss always falls, and the validation loss turns.

Usage: python examples/degree.py
"""

import numpy as np

import covey


def main():
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, 60)
    y = 1 - 2 * x + 0.5 * x**3 + rng.normal(size=len(x))
    curve = covey.PolynomialRegression(degree="auto").fit(x, y)
    losses = zip(curve.degrees_, curve.training_losses_, curve.validation_losses_, strict=True)
    for degree, training, validation in losses:
        print(f"Degree {degree}: training {training:.2f}, validation {validation:.2f}")
    terms = zip(curve.coef_, curve.term_names(["x"]), strict=True)
    print(f"Chosen: {curve.intercept_:.2f}", *(f"{value:+.2f} {name}" for value, name in terms))


if __name__ == "__main__":
    main()
