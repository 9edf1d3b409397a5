"""Raw powers and cross terms of rows, each as an earlier term times an input.

In the usual order, a run of terms is one input times a run of the degree below. So a row is made
with a few vector products, in float64 whatever it is given out in.
"""

import numpy as np

from covey.engine.rows import Rows
from covey.engine.simd import vectors as v
from covey.engine.simd.compiler import kernel
from covey.engine.simd.vectors import LANES
from covey.regress.terms import earlier_terms, exponents
from covey.runtime.threads import map_ranges


def monomials(rows: Rows, powers: np.ndarray, out: np.ndarray) -> bool:
    """Fill `out`, and say whether it is all finite. `powers` may lack the lowest degrees."""
    degrees = powers.sum(axis=1)
    ones = int(degrees[0] == 0)
    lower = exponents(
        powers.max(axis=0).tolist(),
        int(degrees[ones:].min(initial=2**30)) - 1 if len(powers) > ones else 0,
        2**62,
    )
    earlier, inputs = earlier_terms(np.concatenate([lower, powers[ones:]]))[:, 1:]
    starts = np.ones(len(inputs) + 1, bool)
    starts[1:-1] = (earlier[1:] != earlier[:-1] + 1) | (inputs[1:] != inputs[:-1])
    cuts = starts.nonzero()[0]
    firsts = cuts[:-1]
    runs = np.array([firsts + 1, cuts[1:] - firsts, earlier[firsts], inputs[firsts]]).T

    def task(start: int, stop: int) -> bool:
        line = np.ones(1 + len(inputs) + LANES)
        return _expand(
            rows, np.ascontiguousarray(runs), len(lower) - ones, ones, line, out, start, stop
        )

    return all(map_ranges(task, len(out), 3 * len(runs) + len(powers)))


@kernel
def _expand(
    rows: Rows,
    runs: np.ndarray,
    skipped: int,
    ones: int,
    line: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
) -> bool:
    finite, width = True, out.shape[1]
    for i in range(start, stop):
        for run in range(len(runs)):
            first, count, earlier = runs[run, 0], runs[run, 1], runs[run, 2]
            value = np.float64(rows.values[i, runs[run, 3]])
            for step in range(np.uint64(count)):
                line[np.uint64(first) + step] = line[np.uint64(earlier) + step] * value
        for column in range(0, width, LANES):
            terms = v.convert(v.load_first(line, skipped + column, width - column), out.dtype)
            finite &= v.bits(v.absolute(terms) < np.inf) == v.ALL_LANES
            v.store_first(out, (i, column), terms, width - column)
        if ones:
            out[i, 0] = 1
    return finite
