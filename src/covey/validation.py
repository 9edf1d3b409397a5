"""The door: what callers pass in is checked here once, and trusted from then on."""

import math
import numbers
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import numpy as np

from covey import dask_input
from covey.engine import memory, spill
from covey.engine.blocks import Block, Blocks
from covey.engine.extent import Extent, extent
from covey.engine.rows import as_rows
from covey.engine.threads import thread_count
from covey.errors import InputError, NotNumbersError
from covey.limits import (
    LARGEST_VALUE,
    LARGEST_WEIGHT,
    MOST_COLUMNS,
    MOST_SPARSE_VALUES,
    refuse_above,
)

_ALL_ZERO = "sample_weight is all zero. Give at least one row a weight above zero."


def as_numbers(given: Any, name: str) -> np.ndarray:
    """An array of real numbers, of any shape. Its values have not been looked at."""
    if type(given) is np.ndarray and given.dtype.kind in "biuf":
        return given
    if hasattr(given, "tocsr"):
        given = _dense(given, name)
    if np.ma.is_masked(given):
        raise InputError(f"{name} has masked values. Fill them, or leave their rows out.")
    try:
        array = dask_input.computed(given) if dask_input.is_dask(given) else np.asarray(given)
    except ValueError as error:
        raise InputError(f"{name} has rows of unequal lengths. Give each the same.") from error
    if array.dtype.kind == "c":
        raise InputError(
            f"Complex data not supported: pass the real and imaginary parts of {name}."
        )
    if array.dtype.kind in "biuf":
        return array
    detail = ""
    if array.dtype.kind == "O" and not any(isinstance(cell, str | bytes) for cell in array.flat):
        try:
            return array.astype(np.float64)
        except (TypeError, ValueError) as error:
            detail = f" ({error})"
    for index, cell in np.ndenumerate(array):
        if not isinstance(cell, numbers.Real | np.bool_):
            raise NotNumbersError(
                f"{_place(name, column_names(given), index)}: {str(cell)!r} is not a"
                f" number{detail}. Fix the value, or leave its column out."
            )
    return array.astype(np.float64)


def _dense(sparse: Any, name: str) -> np.ndarray:
    advice = (
        "Covey makes it dense, so first reduce its columns, as scikit-learn's TruncatedSVD does."
    )
    refuse_above(
        math.prod(sparse.shape), MOST_SPARSE_VALUES, f"{name}, a sparse matrix,", "cells", advice
    )
    if sparse.ndim != 2:
        return sparse.toarray()
    rows, count = sparse.tocsr(), sparse.shape[0]
    return spill.joined((rows[s].toarray() for s in memory.pieces(count, 8 * rows.shape[1])), count)


def as_blocks(
    given: Any,
    name: str = "X",
    *,
    unit: bool = False,
    weights: Any = None,
    targets: Any = None,
    late: bool = False,
) -> Blocks:
    """A matrix of finite numbers, a row for each item. More dimensions are flattened.

    A Dask array or frame stays on the current client's workers. `late` leaves the values to be
    checked by `Blocks.moments` or `Blocks.project`, one of which must come first.
    """
    client = dask_input.client_of(given)
    array = dask_input.as_array(given, client) if client else as_numbers(given, name)
    if array.ndim and not len(array):
        raise InputError(f"{name} has no rows. Give it at least one.")
    if array.ndim < 2:
        raise InputError(
            f"{name} has shape {array.shape}, but needs rows and columns. Reshape your data with "
            "reshape(-1, 1) if it is one column, or reshape(1, -1) if it is one row."
        )
    count, width = len(array), math.prod(array.shape[1:])
    if not 0 < width <= MOST_COLUMNS:
        raise InputError(
            f"{name} has {width:,} feature(s) (shape={array.shape}) while a minimum of 1 is"
            f" required. It may have up to {MOST_COLUMNS:,} columns."
        )
    arrays: list[Any] = [
        array.reshape(count, width),
        None if weights is None else _weights_for(_beside(weights, "sample_weight", client), count),
        None if targets is None else values_for(_beside(targets, "y", client), count, "y"),
    ]
    make = partial(_checked, name, column_names(given), unit)
    if client:
        from covey.engine.spread import SpreadBlocks

        data: Blocks = SpreadBlocks(client, arrays, make)
    else:
        data = Blocks(*make(0, *arrays))
        if not late:
            data.checked()
    if not data.counted:
        raise InputError(_ALL_ZERO)
    return data


def _beside(given: Any, name: str, client: Any) -> Any:
    if client and dask_input.is_dask(given):
        return dask_input.as_array(given, client)
    return as_numbers(given, name)


def _checked(
    name: str,
    names: list[str] | None,
    unit: bool,
    start: int,
    values: np.ndarray,
    weights: np.ndarray | None = None,
    targets: np.ndarray | None = None,
) -> tuple[Block, Callable[[], Extent]]:
    """The rows from `start` on, and what checks and measures their values."""
    rows = as_rows(as_numbers(values, name))
    measure = partial(_measured, name, names, start, rows.values)
    if unit:
        measure = partial(Extent, *measure())
    block = Block(start, as_rows(rows.values, unit=True) if unit else rows)
    if weights is not None:
        block.weights = _checked_weights(as_numbers(weights, "sample_weight"), start)
    if targets is not None:
        block.targets = spill.copy(as_numbers(targets, "y").reshape(len(targets), -1), np.float64)
        _measured("y", None, start, block.targets)
    return block, measure


def _measured(name: str, names: list[str] | None, start: int, values: np.ndarray) -> Extent:
    if (sizes := extent(values)).largest > LARGEST_VALUE:
        raise _bad_value(name, names, start, values)
    return sizes


def values_for(values: Any, count: int | None, name: str) -> Any:
    """`values`, if they are a number or a row of them for each of `count` rows."""
    if values.ndim not in (1, 2) or count not in (None, len(values)) or 0 in values.shape[1:]:
        each = "row" if count is None else f"of {count:,} rows"
        raise InputError(
            f"{name} has shape {values.shape}. Give one value, or one row, for each {each}."
        )
    return values


def as_weights(given: Any, count: int) -> np.ndarray:
    """One weight for each row: none negative, and not all zero."""
    weights = _checked_weights(_weights_for(as_numbers(given, "sample_weight"), count), 0)
    if not weights.any():
        raise InputError(_ALL_ZERO)
    return weights


def _weights_for(weights: Any, count: int) -> Any:
    if weights.shape not in ((), (count,)):
        raise InputError(
            f"sample_weight has shape {weights.shape}. Give one weight for each of {count:,} rows."
        )
    return np.broadcast_to(weights, (count,))


def _checked_weights(given: np.ndarray, start: int) -> np.ndarray:
    weights = spill.copy(given, np.float64)
    if not 0 <= weights.min() <= weights.max() <= LARGEST_WEIGHT:
        wrong = int(np.argmin((weights >= 0) & (weights <= LARGEST_WEIGHT)))
        raise InputError(
            f"sample_weight[{start + wrong}] is {weights[wrong]}. "
            f"Weights must be from 0 to {LARGEST_WEIGHT:g}."
        )
    return weights


def as_labels(given: Any, count: int, groups: int) -> np.ndarray:
    """One group number for each row, each below `groups`."""
    labels = as_numbers(given, "labels")
    if labels.shape != (count,):
        raise InputError(f"labels has shape {labels.shape}. Give one for each of {count:,} rows.")
    right = spill.mapped(
        lambda some: (some >= 0) & (some < groups) & (some == np.floor(some)), labels
    )
    if not right.all():
        raise InputError(
            f"labels[{right.argmin()}] is {labels[right.argmin()]}. "
            f"Labels must be whole numbers from 0 to {groups - 1}."
        )
    return spill.copy(labels, np.int32)


def whole_number(value: Any, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} is {value!r}. It must be a whole number, {least} or more.")
    return int(value)


def finite_number(value: Any, name: str, least: float = 0) -> float:
    if not isinstance(value, numbers.Real) or not (math.isfinite(value) and float(value) >= least):
        bound = f", {least:g} or more" if math.isfinite(least) else ""
        raise InputError(f"{name} is {value!r}. It must be a number{bound}.")
    return float(value)


def one_of(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(f'"{choice}"' for choice in choices)
        raise InputError(f"{name} is {value!r}. Choose from {listed}.")
    return value


def as_seed(random_state: Any) -> int:
    """A seed from a whole number, a NumPy generator, or None for a fresh one."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    return whole_number(random_state, "random_state", least=0)


def as_threads(n_jobs: Any) -> int:
    """As in joblib, -1 is every core, and -2 all but one."""
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, int | np.integer) or not n_jobs:
        raise InputError(f"n_jobs is {n_jobs!r}. Give a number of threads, or -1 for all.")
    return int(n_jobs) if n_jobs > 0 else max(1, thread_count() + 1 + int(n_jobs))


def column_labels(given: Any) -> list[Any]:
    return list(getattr(given, "columns", ()))


def in_order(given: Any, wanted: list[Any]) -> Any:
    """A frame with the `wanted` columns, by name. Labels that are not text only set the order."""
    labels = column_labels(given)
    if not (labels and wanted) or labels == wanted:
        return given
    lacking, unseen = set(wanted) - set(labels), set(labels) - set(wanted)
    named = all(isinstance(label, str) for label in (*labels, *wanted))
    if lacking and named:
        lists = {"unseen at fit time": unseen, "seen at fit time, yet now missing": lacking}
        raise InputError(
            "The feature names should match those that were passed during fit.\n"
            + "".join(
                f"Feature names {title}:\n" + "".join(f"- {name}\n" for name in sorted(names)[:12])
                for title, names in lists.items()
                if names
            )
            + "Add the missing columns, or rename them."
        )
    if len(set(labels)) < len(labels) or len(set(wanted)) < len(wanted):
        raise InputError("Some columns share a name, so they cannot be matched. Rename them.")
    return given if lacking else given[wanted]


def column_names(given: Any) -> list[str] | None:
    """A frame's column names, if all of them are text."""
    names = column_labels(given)
    return names if names and all(isinstance(name, str) for name in names) else None


def _place(name: str, names: list[str] | None, index: tuple[int, ...]) -> str:
    if len(index) != 2:
        return f"{name}{list(index)}"
    column = f'"{names[index[1]]}"' if names else index[1]
    return f"{name}, row {index[0]}, column {column}"


def _bad_value(name: str, names: list[str] | None, start: int, matrix: np.ndarray) -> InputError:
    limit = np.float64(LARGEST_VALUE)
    row = int(spill.mapped(lambda some: (abs(some) <= limit).all(axis=1), matrix).argmin())
    column = int(np.argmin(np.abs(matrix[row]) <= limit))
    value, place = matrix[row, column], _place(name, names, (start + row, column))
    if np.isnan(value):
        return InputError(f"{place} is NaN. Fill in missing values, or leave their rows out.")
    if np.isinf(value):
        return InputError(f"{place} is infinity. Replace it, or leave its row out.")
    return InputError(
        f"{place} is {value:g}, so large that sums of squares overflow. "
        f"Rescale the data to within ±{LARGEST_VALUE:g}."
    )
