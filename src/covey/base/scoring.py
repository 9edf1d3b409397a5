"""Holding rows out, and scoring the answers on them."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from covey.base.settings import as_seed
from covey.base.targets import as_column, as_values, encode, target_columns
from covey.base.validation import as_weights
from covey.runtime.errors import InputError
from covey.runtime.limits import refuse_above
from covey.runtime.spans import cached_spans

# A matrix for this many classes takes 8 GiB.
MOST_MATRIX_CLASSES = 2**15


class Split(NamedTuple):
    """Row numbers, in order."""

    train: np.ndarray
    test: np.ndarray


def stratified_split(y: ArrayLike, test_size: float = 0.2, random_state: Any = 0) -> Split:
    """Hold out the same share of each class, as near as can be. Each keeps a training row."""
    if not (isinstance(test_size, float) and 0 < test_size < 1):
        raise InputError(f"test_size is {test_size!r}. It must be a share between 0 and 1.")
    codes = encode(as_column(y))[1]
    order = np.random.default_rng(as_seed(random_state)).permutation(len(codes))
    order = order[
        codes.astype(np.min_scalar_type(codes.max(initial=0)))[order].argsort(kind="stable")
    ]
    sizes = np.bincount(codes)
    starts = sizes.cumsum() - sizes
    held = np.floor(sizes * test_size + 1e-9).astype(int).clip(max=sizes - 1)
    # The rows left over go to the classes that rounding cost most, and then by the draw.
    queue = np.lexsort((order[starts], held - sizes * test_size))
    queue = queue[held[queue] < sizes[queue] - 1]
    held[queue[: math.ceil(len(codes) * test_size - 1e-9) - held.sum()]] += 1
    if not held.any():
        raise InputError(
            "No class has two rows, so none can be held out. Give more rows, or fewer classes."
        )
    in_test = np.arange(len(codes)) - np.repeat(starts, sizes) < np.repeat(held, sizes)
    tested = np.zeros(len(codes), bool)
    tested[order[in_test]] = True
    return Split(np.flatnonzero(~tested), np.flatnonzero(tested))


def train_test_split(X: Any, y: Any, test_size: float = 0.2, random_state: Any = 0) -> list[Any]:
    """`X_train, X_test, y_train, y_test`, by `stratified_split`."""
    split = stratified_split(as_column(y, len(X)), test_size, random_state)
    takers = (
        getattr(a, "iloc", np.asarray(a) if isinstance(a, list | tuple) else a) for a in (X, y)
    )
    return [
        taker.take(rows, 0) if type(taker) is np.ndarray else taker[rows]
        for taker in takers
        for rows in split
    ]


def accuracy(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The share of answers that are right. With several targets, all of a row's must be."""
    truths, answers = target_columns(y_true), target_columns(y_pred)
    if len(truths) != len(answers):
        raise InputError(
            f"y has {len(truths)} targets, and the answers {len(answers)}. Make them agree."
        )
    right = np.all(
        [np.equal(*_together(*pair)[1:]) for pair in zip(truths, answers, strict=True)], 0
    )
    return float(np.average(right, weights=_weights(sample_weight, len(right))))


class Confusions(NamedTuple):
    """Each pair of a true class and an answer that occurs, in order, as places in `classes`."""

    classes: np.ndarray
    truth: np.ndarray
    answer: np.ndarray
    counts: np.ndarray


def confusions(y_true: ArrayLike, y_pred: ArrayLike) -> Confusions:
    """The cells of the confusion matrix that are not 0. It suits any number of classes."""
    classes, truth, given = _together(y_true, y_pred)
    cells, counts = np.unique(truth * len(classes) + given, return_counts=True)
    return Confusions(classes, *np.divmod(cells, len(classes)), counts)


def confusion_matrix(y_true: ArrayLike, y_pred: ArrayLike) -> np.ndarray:
    """Counts by true class (rows) and answer (columns), over the sorted classes of both."""
    classes, truth, given = _together(y_true, y_pred)
    advice = "Count the pairs that occur instead, as collections.Counter(zip(y_true, y_pred)) does."
    refuse_above(len(classes), MOST_MATRIX_CLASSES, "The confusion matrix", "classes", advice)
    cells = np.bincount(truth * len(classes) + given, minlength=len(classes) ** 2)
    return cells.reshape(len(classes), -1)


def r_squared(
    y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None
) -> float:
    """The share of the target's variance that the answers explain, averaged over targets."""
    truth = as_values(y_true)
    missed = mean_squared_errors(truth, y_pred, sample_weight)
    first = np.broadcast_to(truth[:1], truth.shape)
    mean = first[0] + _average(np.subtract, truth, first, sample_weight).reshape(truth.shape[1:])
    variance = _average(_squared_gaps, truth, np.broadcast_to(mean, truth.shape), sample_weight)
    return float(1 - np.divide(missed, variance, out=np.sign(missed), where=variance > 0).mean())


def mean_squared_errors(
    y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None
) -> np.ndarray:
    """One for each target."""
    given = as_values(y_pred, name="y_pred")
    truth = as_values(y_true, len(given))
    if truth.size != given.size:
        raise InputError(
            f"y has shape {truth.shape}, but the answers have {given.shape}. Make them agree."
        )
    return _average(_squared_gaps, truth, given.reshape(truth.shape), sample_weight)


def _squared_gaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.square(first - second)


def _average(
    of: Callable[..., np.ndarray], first: np.ndarray, second: np.ndarray, given: ArrayLike | None
) -> np.ndarray:
    """The weighted mean of each column of `of(first, second)`, a stretch of rows at a time."""
    weights, total = _weights(given, len(first)), np.zeros(first[0].size)
    for span in cached_spans(len(first), len(total)):
        values = of(first[span], second[span]).reshape(-1, len(total))
        total += values.sum(axis=0) if weights is None else weights[span] @ values
    return total / (len(first) if weights is None else weights.sum())


def _weights(given: ArrayLike | None, count: int) -> np.ndarray | None:
    return None if given is None else as_weights(given, count)


def _together(y_true: ArrayLike, y_pred: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    given = as_column(y_pred, name="y_pred")
    truth = as_column(y_true, len(given))
    if not len(truth):
        raise InputError("y has no rows. Give it at least one.")
    if (
        isinstance(truth[0], str) != isinstance(given[0], str)
        and "O" not in truth.dtype.kind + given.dtype.kind
    ):
        raise InputError(
            "One set of labels is text and the other numbers. Give both the same type."
        )
    classes, codes = encode(np.concatenate([truth, given]))
    return classes, codes[: len(truth)], codes[len(truth) :]
