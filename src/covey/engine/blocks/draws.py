"""Random rows by their numbers in the whole data, in memory that does not grow with it."""

import numpy as np

_WINDOW = 2**20


def some_rows(count: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `size` different rows, in no order."""
    if count <= max(size, _WINDOW):
        return rng.permutation(count)[:size]
    return rng.choice(count, size, replace=False)


def fixed_sample(count: int, size: int) -> np.ndarray:
    """Up to `size` different rows in rising order, which are the same on every run."""
    return np.sort(some_rows(count, size, np.random.default_rng(0)))


def shuffled_window(count: int, rng: np.random.Generator) -> np.ndarray:
    """A shuffle of all the rows, or of a million that stand for each million in turn."""
    return rng.permutation(min(count, _WINDOW))


def repeated(pattern: np.ndarray, span: slice) -> np.ndarray:
    """What falls to these rows, if `pattern` is repeated down all of them."""
    return pattern[np.arange(span.start, span.stop) % len(pattern)]
