"""All the squared distances between wide rows, from a matrix product.

About a centre among the points, D = |u|² + |v|² - 2 u·v takes a third of the operations of the
direct differences. For d columns its rounding error is under (d + 8) 2⁻⁵² (|u|² + |v|²). Where that
could be more than `TOLERANCE` of D, the pair is measured directly instead. A row is thus at
distance exactly 0 from itself. The centre is made of the points' own values, so whole numbers give
exact sums. An entry depends on its row and on the points, and not on the other rows, except that
a few rows against very many points are measured directly.
"""

import numpy as np

from covey.engine.linalg.products import centred_lines, line_room, panels_of
from covey.engine.rows import SQUARED, Rows, as_rows, paired_distances, squared_distance
from covey.engine.search.pairs import all_distances
from covey.engine.simd import tile
from covey.engine.simd import vectors as v
from covey.engine.simd.team import Team, shared
from covey.engine.simd.tile import HEIGHT
from covey.engine.simd.vectors import LANES
from covey.runtime import spill
from covey.runtime.spans import strided

TOLERANCE = 1e-11
# With fewer points, or fewer columns, the direct differences are as quick (bench/thresholds.py).
# With more columns, nearly every entry would be measured again.
LEAST_POINTS = 32
WIDTHS = range(32, 20_000)
_VERY_MANY = 4096
_UNDERFLOW = 2.0**-900


def close_distances(
    rows: Rows, points: Rows, metric: int = SQUARED, root: bool = False
) -> np.ndarray:
    """As `all_distances`, but squared distances are right only to within `TOLERANCE`."""
    (count, width), total = rows.values.shape, len(points.values)
    few = total < LEAST_POINTS or (count < LANES // 2 and total > _VERY_MANY)
    if metric != SQUARED or few or width not in WIDTHS:
        return all_distances(rows, points, metric, root)
    sample = points.take(strided(total, 15)).to_float64()
    centre = np.sort(sample, axis=0)[len(sample) // 2]
    if 8 * count < total:
        # The fewer side is the cheaper one to lay out, and the order of the two changes no bit.
        return spill.copy(_by_products(points, rows, centre, root).T)
    return _by_products(rows, points, centre, root)


def _by_products(rows: Rows, points: Rows, centre: np.ndarray, root: bool) -> np.ndarray:
    (count, width), total = rows.values.shape, len(points.values)
    # Bytes are multiplied as int16, two columns to a word, which is quicker and as exact.
    whole = tile.FAST_SHORTS and not rows.unit and rows.values.dtype == points.values.dtype == "u1"
    dtype, word = (np.int16, np.int32) if whole else (np.float64, np.float64)
    origin, panels = np.r_[centre, np.zeros(-width % LANES)], panels_of(points, centre, dtype)
    if whole:
        pairs = np.pad(panels, ((0, 0), (0, width % 2), (0, 0))).reshape(len(panels), -1, 2, LANES)
        panels = spill.copy(pairs.transpose(0, 1, 3, 2)).view(word)[..., 0]
    squares = _squares(rows, centre), np.r_[_squares(points, centre), np.zeros(LANES)]
    out = spill.empty((count, total))
    team = Team(count, rows.cost + len(panels) * (5 + 0.3 * width))
    lines = line_room(team.size, width, dtype)
    sides = rows, points, origin, panels, lines, lines.view(word), *squares
    team.run(_multiply, *sides, root, out)
    return out


def _squares(rows: Rows, centre: np.ndarray) -> np.ndarray:
    """Infinite for a unit row of zeros, so that its pairs are measured directly."""
    ids = spill.full(len(rows.values), 0, np.int32)
    squares = paired_distances(rows, as_rows(centre[None]), ids)
    if rows.unit:
        squares[rows.factors == 0] = np.inf
    return squares


@shared
def _multiply(
    rows: Rows,
    points: Rows,
    origin: np.ndarray,
    panels: np.ndarray,
    all_lines: np.ndarray,
    all_words: np.ndarray,
    row_squares: np.ndarray,
    point_squares: np.ndarray,
    root: bool,
    out: np.ndarray,
    start: int,
    stop: int,
    seat: int,
) -> None:
    lines, words = all_lines[seat], all_words[seat]
    least_share = (rows.values.shape[1] + 8) * 2.0**-52 / TOLERANCE
    for top in range(start, stop, len(lines)):
        count = min(len(lines), stop - top)
        centred_lines(rows, top, count, origin, lines)
        for p in range(len(panels)):
            left = min(LANES, out.shape[1] - p * LANES)
            theirs, present = v.load(point_squares, p * LANES), (1 << left) - 1
            for first in range(0, count, HEIGHT):
                products = tile.row_products(panels[p], words, first, left)
                for s in range(min(HEIGHT, count - first)):
                    i = top + first + s
                    both = theirs + row_squares[i]
                    found = both - v.convert(products[s], np.float64) * 2
                    v.store_first(out, (i, p * LANES), v.root(found) if root else found, left)
                    doubtful = present & ~v.bits(both * least_share + _UNDERFLOW < found)
                    while doubtful:
                        j = p * LANES + v.lowest_bit(doubtful)
                        exact = squared_distance(rows, i, points, j)
                        out[i, j] = np.sqrt(exact) if root else exact
                        doubtful &= doubtful - 1
