"""From what callers hold, such as lists, frames and sparse matrices, to arrays of numbers."""

import math
import numbers
from typing import Any

import numpy as np

from covey.base import dask_input
from covey.runtime import spill
from covey.runtime.devices import on_host
from covey.runtime.errors import InputError, NotNumbersError
from covey.runtime.limits import MOST_SPARSE_VALUES, refuse_above
from covey.runtime.spans import spans


def as_numbers(given: Any, name: str) -> np.ndarray:
    """An array of real numbers, of any shape. Its values have not been looked at."""
    if type(given) is np.ndarray and given.dtype.kind in "biuf":
        return given
    if is_sparse(given):
        given = _dense(given, name)
    if np.ma.is_masked(given):
        raise InputError(f"{name} has masked values. Fill them, or leave their rows out.")
    array = in_this_process(given, name)
    if array.dtype.kind == "c":
        raise InputError(
            f"Complex data not supported: pass the real and imaginary parts of {name}."
        )
    if array.dtype.kind in "biuf":
        return array
    detail = ""
    if array.dtype.kind == "O" and not any(isinstance(cell, str | bytes) for cell in array.flat):
        if hasattr(given, "isna"):  # pandas' own missing value is no number to NumPy.
            array = np.where(given.isna(), np.nan, array)
        try:
            return array.astype(np.float64)
        except (TypeError, ValueError) as error:
            detail = f" ({error})"
    for index, cell in np.ndenumerate(array):
        if not isinstance(cell, numbers.Real | np.bool_):
            raise NotNumbersError(
                f"{place_of(name, column_names(given), index)}: {str(cell)!r} is not a"
                f" number{detail}. Fix the value, or leave its column out."
            )
    return array.astype(np.float64)


def as_one_column(given: Any) -> Any:
    """A flat list of values as a matrix. Dask's stays where it is."""
    lazy = dask_input.is_dask(given)
    return (dask_input.as_array(given) if lazy else in_this_process(given))[:, None]


def in_this_process(given: Any, name: str = "An array") -> np.ndarray:
    """As a NumPy array of any type, even from Dask or from a GPU."""
    if dask_input.is_dask(given):
        return dask_input.computed(given)
    try:
        return np.asarray(on_host(given))
    except ValueError as error:
        raise InputError(f"{name} has rows of unequal lengths. Give each the same.") from error


def is_picture_shape(shape: tuple[int, ...]) -> bool:
    """Whether a row of this shape has a height, a width and perhaps channels."""
    return len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3, 4))


def is_sparse(given: Any) -> bool:
    """Whether it is one of SciPy's sparse matrices or arrays. Asking does not import SciPy."""
    return hasattr(given, "tocsr")


def _dense(sparse: Any, name: str) -> np.ndarray:
    advice = (
        "It is made dense here, so first reduce its columns, as scikit-learn's TruncatedSVD does."
    )
    refuse_above(
        math.prod(sparse.shape), MOST_SPARSE_VALUES, f"{name}, a sparse matrix,", "cells", advice
    )
    if sparse.ndim != 2:
        return sparse.toarray()
    rows, count = sparse.tocsr(), sparse.shape[0]
    return spill.joined((rows[s].toarray() for s in spans(count, 8 * rows.shape[1])), count)


def column_labels(given: Any) -> list[Any]:
    """A frame's column labels, as values that a model file can hold."""
    return [_plain_label(label) for label in getattr(given, "columns", ())]


def _plain_label(label: Any) -> Any:
    if isinstance(label, tuple):
        return tuple(map(_plain_label, label))
    if isinstance(label, np.number | np.bool_):
        label = label.item()
    if label is None or (isinstance(label, str | int | float) and label == label):
        return label
    return type(label).__name__, str(label)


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
    own = dict(zip(labels, given.columns, strict=True))
    return given if lacking else given[[own[label] for label in wanted]]


def ordered_like(given: Any, labels: list[Any]) -> Any:
    """A frame that has just these columns, in their order. Anything else is left as it is."""
    return in_order(given, labels) if set(column_labels(given)) == set(labels) else given


def column_names(given: Any) -> list[str] | None:
    """A frame's column names, if all of them are text."""
    names = column_labels(given)
    return names if names and all(isinstance(name, str) for name in names) else None


def place_of(name: str, names: list[str] | None, index: tuple[int, ...]) -> str:
    if len(index) != 2:
        return f"{name}{list(index)}"
    column = f'"{names[index[1]]}"' if names else index[1]
    return f"{name}, row {index[0]}, column {column}"
