"""Taking the lattice out of columns that have only a few values.

Counts, ratings and one-hot columns put rows on a grid, and the empty space between its points looks
like ground between groups. So each such value is spread evenly over its own cell of the grid.
Groups that differ in several columns at once, or by much more than one step, stay apart.
"""

import numpy as np

MOST_LEVELS = 16
# With so few different rows, each is a group in its own right.
FEWEST_ROWS = 10
# A cell reaches at most this many of its shorter steps towards a far neighbour.
_REACH = 1.5


def dithered(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`rows` themselves if no column is discrete. Bytes are pixels, and are left alone."""
    if rows.dtype == np.uint8:
        return rows
    head = np.sort(rows[: 4 * MOST_LEVELS], axis=0)
    likely = np.count_nonzero(np.diff(head, axis=0), axis=0) < MOST_LEVELS
    levels = {j: np.unique(rows[:, j]) for j in np.flatnonzero(likely)}
    most = min(MOST_LEVELS, len(rows) // 4)
    levels = {j: values for j, values in levels.items() if 1 < len(values) <= most}
    if not levels or len(np.unique(rows, axis=0)) <= FEWEST_ROWS:
        return rows
    spread = rows.astype(np.float64)
    for j, values in levels.items():
        steps = np.diff(values)
        below, above = np.r_[steps[0], steps], np.r_[steps, steps[-1]]
        reach = _REACH * np.minimum(below, above)
        low, high = values - np.minimum(below / 2, reach), values + np.minimum(above / 2, reach)
        places = values.searchsorted(rows[:, j])
        spread[:, j] = rng.uniform(low[places], high[places])
    return spread
