"""Input validation for targets: classes of any type, or numbers."""

import warnings
from typing import Any

import numpy as np

from covey.base.conversion import as_numbers, in_this_process, is_sparse
from covey.base.dask_input import is_dask
from covey.base.validation import as_blocks, values_for
from covey.runtime import spill
from covey.runtime.errors import DataConversionWarning, InputError, familiar
from covey.runtime.spans import spans


def as_column(y: Any, count: int | None = None, name: str = "y") -> np.ndarray:
    """One label for each row, none of them missing."""
    labels = in_this_process(required(y), name)
    if (
        labels.dtype.kind == "U"
        and isinstance(y, list | tuple)
        and not all(isinstance(label, str) for label in y)
    ):
        labels = np.array(y, object)  # NumPy would turn 1 into "1".
    labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    if labels.ndim != 1 or count not in (None, len(labels)):
        each = "row" if count is None else f"of {count:,} rows"
        raise InputError(f"{name} has shape {labels.shape}. Give one label for each {each}.")
    gaps = ~np.isfinite(labels) if labels.dtype.kind == "f" else np.zeros(1, bool)
    if labels.dtype.kind == "O":
        gaps = np.array([label is None or label != label for label in map(_plain, labels)], bool)
    if gaps.any():
        raise InputError(
            f"{name}[{gaps.argmax()}] is missing, NaN or infinity. Give it a label, or leave the"
            " row out."
        )
    return labels


def _plain(label: Any) -> Any:
    """pandas' own missing value cannot be compared."""
    return None if type(label).__name__ == "NAType" else label


def encode(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels in order, and each label's place among them."""
    if (
        labels.dtype.kind in "iu"
        and len(labels) > 1000
        and 0 <= labels.min() <= labels.max() < 2**16
    ):
        present = label_counts(labels, int(labels.max()) + 1) > 0
        return np.flatnonzero(present).astype(labels.dtype), spill.taken(
            present.cumsum() - 1, labels
        )
    if labels.dtype.kind != "O":
        classes = np.unique(np.concatenate([np.unique(labels[s]) for s in spans(len(labels), 32)]))
        return classes, spill.mapped(classes.searchsorted, labels)
    distinct = set(labels.tolist())
    try:
        ordered = sorted(distinct)
    except TypeError:
        ordered = sorted(distinct, key=repr)
    places = {label: place for place, label in enumerate(ordered)}
    return np.fromiter(ordered, object), np.fromiter(map(places.__getitem__, labels), np.intp)


def label_counts(labels: Any, k: int) -> np.ndarray:
    """How many rows have each label. They are counted where they are."""
    if is_dask(labels):
        return np.asarray(np.bincount(labels, minlength=k))
    return sum(
        (
            np.bincount(labels[s].astype(np.intp, copy=False), minlength=k)
            for s in spans(len(labels), 8)
        ),
        np.zeros(k, int),
    )


def as_classes(y: Any, count: int, least: int = 2) -> tuple[np.ndarray, np.ndarray]:
    """The classes, at `least` so many, and each row's place among them."""
    classes, codes = encode(as_column(y, count))
    if not is_single(y):
        message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel()."
        warnings.warn(familiar(DataConversionWarning, message), stacklevel=3)
    if len(classes) < least:
        raise InputError(f'y has one class only, "{classes[0]}". Give rows of two classes or more.')
    if classes.dtype.kind == "f" and (classes % 1).any() and 2 * len(classes) > count:
        raise InputError("Unknown label type: y is continuous. Give classes, or use a regressor.")
    return classes, codes


def as_values(y: Any, count: int | None = None, name: str = "y") -> np.ndarray:
    """A number, or a row of them, for each row, in float64."""
    values = values_for(as_numbers(required(y), name), count, name)
    as_blocks(values if values.ndim == 2 else values[:, None], name)
    return spill.copy(values, np.float64)


def target_columns(y: Any) -> list[Any]:
    """Each of several targets on its own. One target is left as it is."""
    if is_single(required(y)):
        return [y]
    table = in_this_process(y.toarray() if is_sparse(y) else y, "y")
    return list(table.T) if table.ndim == 2 and table.shape[1] > 1 else [y]


def required(y: Any) -> Any:
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    return y


def is_single(y: Any) -> bool:
    """Whether the targets are one number for each row, and not a row of them."""
    return (y.ndim if hasattr(y, "ndim") else in_this_process(y, "y").ndim) == 1
