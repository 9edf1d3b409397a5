"""The door: what callers pass in is checked here once, and trusted from then on."""

import math
import numbers
from collections.abc import Collection
from typing import Any

import numpy as np

from covey.engine.blocks import UNWEIGHTED, Blocks
from covey.engine.extent import extent
from covey.engine.rows import as_rows
from covey.errors import InputError
from covey.limits import LARGEST_VALUE, LARGEST_WEIGHT, MOST_COLUMNS


def as_numbers(given: Any, name: str) -> np.ndarray:
    """An array of real numbers, of any shape. Its values have not been looked at."""
    if hasattr(given, "tocsr"):
        raise InputError(f"{name} is a sparse matrix. Pass {name}.toarray() instead.")
    if np.ma.is_masked(given):
        raise InputError(f"{name} has masked values. Fill them, or leave their rows out.")
    try:
        array = np.asarray(given)
    except ValueError as error:
        raise InputError(f"{name} has rows of unequal lengths. Give each the same.") from error
    if array.dtype.kind == "c":
        raise InputError(
            f"Complex data not supported: pass the real and imaginary parts of {name}."
        )
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind == "O" and not any(isinstance(cell, str | bytes) for cell in array.flat):
        try:
            return array.astype(np.float64)
        except (TypeError, ValueError):
            pass
    for index, cell in np.ndenumerate(array):
        if not isinstance(cell, numbers.Real | np.bool_):
            raise InputError(
                f"{_place(given, name, index)}: {str(cell)!r} is not a number. "
                "Fix the value, or leave its column out."
            )
    return array.astype(np.float64)


def as_blocks(given: Any, name: str = "X", *, unit: bool = False, weights: Any = None) -> Blocks:
    """A matrix of finite numbers, a row for each item. More dimensions are flattened."""
    array = as_numbers(given, name)
    if array.ndim and not len(array):
        raise InputError(f"{name} has no rows. Give it at least one.")
    if array.ndim < 2:
        raise InputError(
            f"{name} has shape {array.shape}, but needs rows and columns. Reshape your data with "
            "reshape(-1, 1) if it is one column, or reshape(1, -1) if it is one row."
        )
    width = math.prod(array.shape[1:])
    if not 0 < width <= MOST_COLUMNS:
        raise InputError(f"{name} has {width:,} columns. It needs from 1 to {MOST_COLUMNS:,}.")
    rows = as_rows(array.reshape(len(array), width))
    sizes = extent(rows.values)
    if sizes.largest > LARGEST_VALUE:
        raise _bad_value(given, name, rows.values)
    if unit:
        rows = as_rows(rows.values, unit=True)
    return Blocks(rows, sizes, UNWEIGHTED if weights is None else as_weights(weights, len(array)))


def as_weights(given: Any, count: int) -> np.ndarray:
    """One weight for each row: none negative, and not all zero."""
    weights = as_numbers(given, "sample_weight").astype(np.float64)
    if weights.ndim == 0:
        weights = np.full(count, weights)
    if weights.shape != (count,):
        raise InputError(
            f"sample_weight has shape {weights.shape}. Give one weight for each of {count:,} rows."
        )
    wrong = np.flatnonzero(~((weights >= 0) & (weights <= LARGEST_WEIGHT)))
    if len(wrong):
        raise InputError(
            f"sample_weight[{wrong[0]}] is {weights[wrong[0]]}. "
            f"Weights must be from 0 to {LARGEST_WEIGHT:g}."
        )
    if not weights.any():
        raise InputError("sample_weight is all zero. Give at least one row a weight above zero.")
    return weights


def as_labels(given: Any, count: int, groups: int) -> np.ndarray:
    """One group number for each row, each below `groups`."""
    labels = as_numbers(given, "labels")
    if labels.shape != (count,):
        raise InputError(f"labels has shape {labels.shape}. Give one for each of {count:,} rows.")
    wrong = np.flatnonzero(~((labels >= 0) & (labels < groups) & (labels == np.floor(labels))))
    if len(wrong):
        raise InputError(
            f"labels[{wrong[0]}] is {labels[wrong[0]]}. "
            f"Labels must be whole numbers from 0 to {groups - 1}."
        )
    return labels.astype(np.int32)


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


def column_names(given: Any) -> list[str] | None:
    """A frame's column names, if all of them are text."""
    names = list(getattr(given, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def _place(given: Any, name: str, index: tuple[int, ...]) -> str:
    if len(index) != 2:
        return f"{name}{list(index)}"
    names = column_names(given)
    column = f'"{names[index[1]]}"' if names else index[1]
    return f"{name}, row {index[0]}, column {column}"


def _bad_value(given: Any, name: str, matrix: np.ndarray) -> InputError:
    limit = np.float64(LARGEST_VALUE)
    row = int(np.argmin((matrix.max(axis=1) <= limit) & (matrix.min(axis=1) >= -limit)))
    column = int(np.argmin(np.abs(matrix[row]) <= limit))
    value, place = matrix[row, column], _place(given, name, (row, column))
    if np.isnan(value):
        return InputError(f"{place} is NaN. Fill in missing values, or leave their rows out.")
    if np.isinf(value):
        return InputError(f"{place} is infinity. Replace it, or leave its row out.")
    return InputError(
        f"{place} is {value:g}, so large that sums of squares overflow. "
        f"Rescale the data to within ±{LARGEST_VALUE:g}."
    )
