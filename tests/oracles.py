"""The naive float64 answers, and data that is hard on a screen."""

import numpy as np
from hypothesis import strategies as st


def unit(X):
    X = X.astype(np.float64)
    lengths = np.linalg.norm(X, axis=1, keepdims=True)
    return X / np.where(lengths > 0, lengths, 1)


def squared_distances(X, Y, cosine=False):
    A, B = (unit(M) if cosine else M.astype(np.float64) for M in (X, Y))
    squared = np.array([np.square(row - B).sum(axis=1) for row in A])
    if cosine:
        squared[~A.any(axis=1)] = squared[:, ~B.any(axis=1)] = 2
    return squared


def lloyd(X, centres, iterations, weights=None):
    """Textbook Lloyd. Gives each iteration's labels, centres and loss, until one empties."""
    X, weights = X.astype(np.float64), np.ones(len(X)) if weights is None else weights
    labels = squared_distances(X, centres).argmin(axis=1)
    for _ in range(iterations):
        if not np.bincount(labels, weights, len(centres)).all():
            return
        members = [labels == j for j in range(len(centres))]
        centres = np.array([np.average(X[m], axis=0, weights=weights[m]) for m in members])
        squared = squared_distances(X, centres)
        labels = squared.argmin(axis=1)
        yield labels, centres, (weights * squared.min(axis=1)).sum()


KINDS = {
    "plain": lambda X, rng: X,
    "offset": lambda X, rng: X + 10_000,
    "huge offset": lambda X, rng: X + 1e9,
    "mixed scales": lambda X, rng: X * 10.0 ** rng.integers(-6, 7, X.shape[1]),
    "mixed rows": lambda X, rng: X * 10.0 ** rng.integers(-15, 16, (len(X), 1)),
    "duplicates": lambda X, rng: X[rng.integers(max(1, len(X) // 8), size=len(X))],
    "near ties": lambda X, rng: np.round(X) + 1e-6 * rng.normal(size=X.shape),
    "ties": lambda X, rng: np.round(X),
    "pixels": lambda X, rng: (100 + 40 * X).round().clip(0, 255) / 255,
    "stray pixels": lambda X, rng: (9 * X).round() + 900.5 * (rng.random(X.shape) < 2e-4),
    "sparse": lambda X, rng: X * (rng.random(X.shape) < 0.05),
    "tight groups": lambda X, rng: 1e4 * X[rng.integers(min(4, len(X)), size=len(X))] + X,
    "outlier": lambda X, rng: X * np.where(rng.random((len(X), 1)) < 0.02, 1e36, 1),
    "tiny": lambda X, rng: X * 1e-36,
    "vast": lambda X, rng: X * 1e36,
}


@st.composite
def hostile(draw, most_rows=400, widths=(1, 2, 3, 8, 16, 17, 31, 32, 33, 70, 130)):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = int(rng.integers(2, most_rows)), int(rng.choice(widths))
    if rng.random() < 0.15:
        return rng.integers(rng.choice([2, 256]), size=shape).astype(np.uint8)
    X = KINDS[rng.choice(list(KINDS))](rng.normal(size=shape), rng)
    if rng.random() < 0.5:
        return X.astype(np.float32)
    return X * rng.choice([1, 1, 1, 1e-100, 1e80])
