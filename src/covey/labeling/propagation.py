"""Propagating answers along the graph.

U = (I - αS)⁻¹ Y, for the answers Y, says how much of each class reaches each row (Zhou et al.
2004). As in Poisson learning (Calder et al. 2020), each answer is centred, so that a class gains
nothing from merely being answered more often.
"""

import math

import numpy as np

from covey.labeling.graph import Graph
from covey.reduce.lda import LinearDiscriminantAnalysis

ALPHA = 0.99
# With many answers for the rows, each need not travel as far: 1 - α is this times their share.
_NEARNESS = 3
# Less than this is within the solver's error.
_FAINT = 1e-6
# On a long thin graph, labels are handed on up to this many times, at half the confidence each.
_RELAYS = 20
_SURE, _SHRINKAGE = 0.85, 0.5


def propagate(
    graph: Graph, rows: np.ndarray, codes: np.ndarray, classes: int, voting_steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's class and its confidence. A row that nothing reaches gets -1 and 0.

    With `voting_steps`, each row then takes the commonest class within that many steps of it, as
    in one round of the MBO scheme (Garcia-Cardona et al. 2014). That straightens ragged boundaries.
    """
    found, confidence = np.full(len(graph.degrees), -1), np.zeros(len(graph.degrees))
    alpha = float(np.clip(1 - _NEARNESS * len(rows) / len(found), 0.3, ALPHA))
    for relay in range(_RELAYS):
        amounts = _diffuse(graph, rows, codes, classes, alpha).clip(0)
        totals = amounts.sum(axis=1)
        fresh = np.flatnonzero((totals > _FAINT) & (found < 0))
        shares = amounts[fresh] / totals[fresh, None]
        scores = shares - (0 if relay else np.bincount(codes, minlength=classes) / len(codes))
        scores[shares == 0] = -1
        found[fresh] = scores.argmax(axis=1)
        if voting_steps and not relay:
            found[rows] = codes
            votes = graph.smoothed(found[:, None] == np.arange(classes), voting_steps)[fresh]
            found[fresh] = np.where(shares > 0, votes, -1).argmax(axis=1)
            found[rows] = codes
        confidence[fresh] = _margins(shares, found[fresh]) / 2**relay
        if not len(fresh) or not graph.leads_out_of(found >= 0):
            break
        rows = np.flatnonzero(found >= 0)
        codes = found[rows]
    return found, confidence


def settle_doubts(points: np.ndarray, codes: np.ndarray, confidence: np.ndarray) -> None:
    """Let a linear boundary, fitted to all labels, decide the doubtful rows, in place.

    With few columns that boundary is well known, and straighter than one through a sparse graph.
    """
    if len(np.unique(codes)) > 1 and (doubtful := (confidence > 0) & (confidence < _SURE)).any():
        for _ in range(3):
            lda = LinearDiscriminantAnalysis(shrinkage=_SHRINKAGE).fit(points, codes)
            settled = lda.predict(points[doubtful])
            confidence[doubtful] = np.where(settled == codes[doubtful], confidence[doubtful], 0.5)
            codes[doubtful] = settled


def _margins(shares: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The chosen class's share of what it and its strongest rival bring."""
    places = np.arange(len(chosen)), chosen
    own = shares[places]
    shares[places] = 0
    return own / (own + shares.max(axis=1, initial=0))


def _diffuse(
    graph: Graph, rows: np.ndarray, codes: np.ndarray, classes: int, alpha: float
) -> np.ndarray:
    """Solve U = αSU + Y by Chebyshev's iteration (Golub and Varga 1961)."""
    current, before, weight = graph.columns(classes), graph.columns(classes), 2.0
    current[rows, codes] = 1
    for _ in range(round(6 / math.sqrt(1 - alpha))):
        weight = 1 / (1 - alpha**2 * weight / 4)
        graph.step(current, before, weight * alpha, 0, 1 - weight)
        before[rows, codes] += weight
        current, before = before, current
    return current[:, :classes]
