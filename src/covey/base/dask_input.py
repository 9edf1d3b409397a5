"""Dask's arrays and frames as input. Dask is imported only once one has been given."""

import math
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from covey.runtime import spill

if TYPE_CHECKING:
    from covey.engine.blocks.local import Blocks


def is_dask(given: Any) -> bool:
    return hasattr(given, "__dask_keys__")


def client_of(given: Any) -> Any:
    """The current `distributed` client, if there is one and `given` is Dask's."""
    if not (is_dask(given) and "distributed" in sys.modules):
        return None
    try:
        return sys.modules["distributed"].get_client()
    except ValueError:
        return None


def as_array(given: Any, client: Any = None) -> Any:
    """A Dask array whose shape is known. Rows that must be counted are kept on the workers."""
    array = _array(given)
    if not math.isnan(array.size):
        return array
    return (client.persist(array) if client else array[...]).compute_chunk_sizes()


def computed(given: Any) -> np.ndarray:
    """All of it in this process: on disk, if it does not fit."""
    array = as_array(given, client := client_of(given))
    if not array.ndim or not array.size:
        return np.asarray(array)
    if not client:
        array.store(out := spill.empty(array.shape, array.dtype), lock=False, scheduler="threads")
        return out
    array = client.persist(array)
    return spill.joined(
        (np.asarray(array.blocks[i]) for i in range(array.numblocks[0])), len(array)
    )


def lazily(function: Callable[[np.ndarray], np.ndarray], given: Any) -> Any:
    """A Dask array of `function`'s answers for these rows."""
    from covey.engine.blocks.dask import mapped_rows

    array = _array(given)
    if array.ndim != 2:
        array = as_array(array)
        array = array.reshape(len(array), math.prod(array.shape[1:]))
    return mapped_rows(function, array)


def on_workers(client: Any, arrays: list[Any], make: Callable[..., Any]) -> "Blocks":
    """A matrix and what goes beside it, as blocks that `make` checks on the client's workers."""
    from covey.engine.blocks.dask import DaskBlocks

    return DaskBlocks(client, arrays, make)


def _array(given: Any) -> Any:
    return given.to_dask_array() if hasattr(given, "to_dask_array") else given
