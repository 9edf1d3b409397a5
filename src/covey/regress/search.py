"""Choosing a polynomial's degree and ridge penalty, from one pass over the rows.

Terms are in order of degree, so the factor for a lower degree is the corner of the highest's. Each
fold is factored once; the others' factors merge into its training set, and its own gives the loss.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from covey.base.rounding import Rounding
from covey.engine.blocks.draws import repeated, shuffled_window
from covey.engine.blocks.local import Block, Blocks
from covey.engine.linalg.factors import factor_of, factoring_cost, merged, triangular
from covey.regress.terms import Basis
from covey.runtime.spans import cached_spans

FOLDS = 5
# A term of which this little lies outside the earlier ones is one that the rows cannot support.
_UNSUPPORTED = 1e-9
# Losses this far below the targets' variance are rounding.
_EXACT = 1e-20


@dataclass(frozen=True)
class Choice:
    """The chosen degree and penalty. For each of `degrees`, the losses are at its best penalty."""

    degree: int
    alpha: float
    degrees: np.ndarray
    training: np.ndarray
    validation: np.ndarray


def whole_factor(basis: Basis, data: Blocks, offset: np.ndarray) -> np.ndarray:
    """Of the terms, and the targets less `offset`: without their mean, they keep their digits."""

    def matrix(block: Block) -> np.ndarray:
        return np.hstack([basis.values(block.rows.values)[0], block.targets - offset])

    return factor_of(data, matrix, len(basis.powers))


def fold_factors(
    basis: Basis, data: Blocks, offset: np.ndarray, rng: np.random.Generator
) -> tuple[list[np.ndarray], list[int]]:
    """`whole_factor` for each of up to `FOLDS` random parts of the rows, and their sizes."""
    count, width = min(FOLDS, data.count), len(basis.powers)
    pattern = (shuffled_window(data.count, rng) % count).astype(np.int8)

    def of_range(part: Block) -> list[np.ndarray]:
        folds, factors = repeated(pattern, part.span), []
        for fold in range(count):
            rows = np.flatnonzero(folds == fold)
            X, Y = part.rows.values[rows], part.targets[rows] - offset
            blocks = (
                np.hstack([basis.values(X[s])[0], Y[s]]) for s in cached_spans(len(rows), width)
            )
            factors.append(triangular(blocks) if len(rows) else np.empty((0, width + len(offset))))
        return factors

    factors = data.fold(
        of_range, lambda a, b: list(map(merged, a, b)), factoring_cost(width), 8 * count * width**2
    )
    times, rest = divmod(data.count, len(pattern))
    sizes = times * np.bincount(pattern) + np.bincount(pattern[:rest], minlength=count)
    return factors, sizes.tolist()


def supported(
    factor: np.ndarray, powers: np.ndarray, rounding: Rounding, scale: np.ndarray
) -> tuple[np.ndarray, list[int]]:
    """The terms that are not combinations of earlier ones, and those that are but for rounding.

    A term's multiples go with it. The inputs were multiplied by `scale`.
    """
    count, inputs, mass_root = len(powers), len(scale), abs(factor[0, 0])
    # Row i of `found` is the i-th orthonormal vector, and of `parts` how much of each input it has.
    found, parts = np.empty((count, len(factor))), np.empty((count, inputs))
    kept, rounded = list[int](), list[int]()
    for term, column in enumerate(factor.T[:count]):
        if rounded and (powers[term] >= powers[rounded]).all(axis=1).any():
            continue
        rest, earlier, part = column, found[: len(kept)], np.eye(1, inputs, term - 1)[0]
        for _ in range(2):
            along = earlier @ rest
            rest, part = rest - along @ earlier, part - along @ parts[: len(kept)]
        if (length := np.linalg.norm(rest)) <= _UNSUPPORTED * np.linalg.norm(column):
            continue
        # Powers are taken of the rounded input, so its own rounding does not disturb them.
        direction = part if term <= inputs else np.where(powers[term], 0, part)
        if rounding.explains(direction, scale, length / mass_root):
            rounded.append(term)
        else:
            found[len(kept)], parts[len(kept)] = rest / length, part / length
            kept.append(term)
    return np.array(kept), rounded


def varying(factor: np.ndarray, powers: np.ndarray, rounding: Rounding) -> np.ndarray:
    """The constant, and the terms that vary. A ridge can share an effect among dependent ones."""
    columns = factor[:, : len(powers)]
    varies = np.linalg.norm(columns[1:], axis=0) > _UNSUPPORTED * np.linalg.norm(columns, axis=0)
    return np.r_[0, np.flatnonzero(varies & ~powers[:, rounding.constant].any(axis=1))]


def term_variances(factor: np.ndarray, count: int) -> np.ndarray:
    """Below the constant's row, a factor is that of the centred columns."""
    return np.square(factor[1:]).sum(axis=0) / count


def penalty_factors(powers: np.ndarray, variances: np.ndarray, least_std: np.ndarray) -> np.ndarray:
    """How much more each term is penalised, for inputs that vary less than `least_std`."""
    under = (variances > 0) & (variances < np.square(least_std))
    factors = np.divide(np.square(least_std), variances, out=np.ones(len(under)), where=under)
    return np.exp((powers > 0) @ np.log(factors))


def choose(
    term_degrees: np.ndarray,
    degrees: Sequence[int],
    alphas: Sequence[float],
    whole: np.ndarray,
    count: int,
    folds: list[tuple[np.ndarray, np.ndarray, int]],
    factors: np.ndarray,
) -> Choice:
    """The simplest whose validation loss is within a standard error of the best.

    Factors have the terms and then the targets. A fold is the factor to train on, the factor to
    validate on, and the number of rows in that. `factors` multiply the terms' penalties.
    """
    terms, variances = len(term_degrees), term_variances(whole, count)
    sizes = term_degrees.searchsorted(degrees, "right")

    def fits(factor: np.ndarray, alpha: float) -> list[np.ndarray]:
        # A trace of ridge keeps a fold solvable if it lacks some rare value.
        ridge = np.sqrt((alpha * factors + 1e-24 * count) * variances[:terms])[:, None] * np.eye(
            terms, factor.shape[1]
        )
        R = triangular([np.vstack([factor, ridge])])
        return [np.linalg.solve(R[:size, :size], R[:size, terms:]) for size in sizes]

    def squares(factor: np.ndarray, theta: np.ndarray) -> np.ndarray:
        return np.square(factor[:, : len(theta)] @ theta - factor[:, terms:]).sum(axis=0)

    losses = np.array(
        [
            [
                [squares(held, theta) / rows for theta in fits(train, alpha)]
                for train, held, rows in folds
            ]
            for alpha in alphas
        ]
    )
    # Each target counts by its share of its own variance.
    shares = (losses / np.where(variances[terms:] > 0, variances[terms:], 1)).mean(axis=3)
    means = np.average(shares, axis=1, weights=[rows for *_, rows in folds])
    picks = means.argmin(axis=0)
    columns = np.arange(len(sizes))
    best = means[picks, columns].argmin()
    error = shares[picks[best], :, best].std(ddof=len(folds) > 1) / np.sqrt(len(folds))
    chosen = int(np.argmax(means[picks, columns] <= means.min() + error + _EXACT))
    trained = {pick: fits(whole, alphas[pick]) for pick in set(picks.tolist())}
    training = [squares(whole, trained[pick][i]).mean() / count for i, pick in enumerate(picks)]
    validation = np.average(losses.mean(axis=3), axis=1, weights=[rows for *_, rows in folds])[
        picks, columns
    ]
    return Choice(
        degrees[chosen], alphas[picks[chosen]], np.array(degrees), np.array(training), validation
    )
