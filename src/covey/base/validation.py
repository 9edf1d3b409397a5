"""Input validation for rows, weights and labels. Each is checked once, and trusted from then on."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from covey.base import dask_input
from covey.base.conversion import as_numbers, column_names, is_sparse, place_of
from covey.base.ownership import is_settled
from covey.engine.blocks.local import Block, Blocks, widest
from covey.engine.linalg.extent import Extent, extent
from covey.engine.rows import as_rows
from covey.runtime import spill
from covey.runtime.errors import InputError
from covey.runtime.limits import (
    LARGEST_VALUE,
    LARGEST_WEIGHT,
    MOST_COLUMNS,
)
from covey.runtime.spans import spans

_ALL_ZERO = "sample_weight is all zero. Give at least one row a weight above zero."


def as_blocks(
    given: Any,
    name: str = "X",
    *,
    unit: bool = False,
    weights: Any = None,
    targets: Any = None,
    late: bool = False,
    keep: bool = False,
    gaps: bool = False,
) -> Blocks:
    """A matrix of finite numbers, a row for each item. More dimensions are flattened.

    A Dask array or frame stays on the current client's workers. `late` leaves the values to be
    checked by the first method of `Blocks` that is called, which must be one that does so. With
    `keep`, nothing that the caller does to `given` later changes the rows. `gaps` lets NaN
    through.
    """
    if is_sparse(given):
        check_shape(given.shape, name)
    client = dask_input.client_of(given)
    array = dask_input.as_array(given, client) if client else as_numbers(given, name)
    count, width = check_shape(array.shape, name)
    if keep and not (dask_input.is_dask(given) or is_sparse(given) or is_settled(given)):
        array = spill.copy(array, as_rows(array[:0].reshape(0, width)).values.dtype)
    arrays: list[Any] = [
        array.reshape(count, width),
        None if weights is None else _weights_for(_beside(weights, "sample_weight", client), count),
        None if targets is None else values_for(_beside(targets, "y", client), count, "y"),
    ]
    make = partial(_checked, name, column_names(given), unit, gaps)
    if client:
        data = dask_input.on_workers(client, arrays, make)
    else:
        data = Blocks(*make(0, *arrays))
        if not late:
            data.checked()
    if not data.counted:
        raise InputError(_ALL_ZERO)
    return data


def check_shape(shape: tuple[int, ...], name: str) -> tuple[int, int]:
    """The number of rows, and of values in each."""
    if shape and not shape[0]:
        raise InputError(f"{name} has no rows. Give it at least one.")
    if len(shape) < 2:
        raise InputError(
            f"{name} has shape {shape}, but needs rows and columns. Reshape your data with "
            "reshape(-1, 1) if it is one column, or reshape(1, -1) if it is one row."
        )
    count, width = shape[0], math.prod(shape[1:])
    if not 0 < width <= MOST_COLUMNS:
        raise InputError(
            f"{name} has {width:,} feature(s) (shape={shape}) while a minimum of 1 is"
            f" required. It may have up to {MOST_COLUMNS:,} columns."
        )
    return count, width


def _beside(given: Any, name: str, client: Any) -> Any:
    if client and dask_input.is_dask(given):
        return dask_input.as_array(given, client)
    return as_numbers(given, name)


def _checked(
    name: str,
    names: list[str] | None,
    unit: bool,
    gaps: bool,
    start: int,
    values: np.ndarray,
    weights: np.ndarray | None = None,
    targets: np.ndarray | None = None,
) -> tuple[Block, Callable[[], Extent]]:
    """The rows from `start` on, and what checks and measures their values."""
    rows = as_rows(as_numbers(values, name))
    measure = partial(_measured, name, names, start, rows.values, gaps)
    if unit:
        measure = partial(Extent, *measure())
    block = Block(start, as_rows(rows.values, unit=True) if unit else rows)
    if weights is not None:
        block.weights = _checked_weights(as_numbers(weights, "sample_weight"), start)
    if targets is not None:
        block.targets = spill.copy(as_numbers(targets, "y").reshape(len(targets), -1), np.float64)
        _measured("y", None, start, block.targets)
    return block, measure


def _measured(
    name: str, names: list[str] | None, start: int, values: np.ndarray, gaps: bool = False
) -> Extent:
    if (sizes := extent(values)).largest <= LARGEST_VALUE:
        return sizes
    if not gaps:
        raise _bad_value(name, names, start, values)
    return widest(
        _measured(
            name, names, start + span.start, np.where(np.isnan(some := values[span]), 0, some)
        )
        for span in spans(len(values), 16 * values.shape[1])
    )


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


def _bad_value(name: str, names: list[str] | None, start: int, matrix: np.ndarray) -> InputError:
    limit = np.float64(LARGEST_VALUE)
    row = int(spill.mapped(lambda some: (abs(some) <= limit).all(axis=1), matrix).argmin())
    column = int(np.argmin(np.abs(matrix[row]) <= limit))
    return unusable_value(place_of(name, names, (start + row, column)), matrix[row, column])


def unusable_value(place: str, value: float) -> InputError:
    if np.isnan(value):
        return InputError(f"{place} is NaN. Fill in missing values, or leave their rows out.")
    if np.isinf(value):
        return InputError(f"{place} is infinity. Replace it, or leave its row out.")
    return InputError(
        f"{place} is {value:g}, so large that sums of squares overflow. "
        f"Rescale the data to within ±{LARGEST_VALUE:g}."
    )
