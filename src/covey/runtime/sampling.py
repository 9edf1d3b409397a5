"""The sample that summaries, reports and rules of thumb look at."""

import numpy as np


def sampled_rows(count: int, most: int) -> np.ndarray:
    """All rows, or one at random from each of `most` equal stretches, in order.

    It is the same on every run, and takes no memory that grows with `count`. An even stride would
    miss most of a pattern that repeats, such as the hours of the day.
    """
    if count <= most:
        return np.arange(count)
    edges = np.arange(most + 1) * count // most
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])
