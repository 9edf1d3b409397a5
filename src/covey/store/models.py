"""Model files: arrays in safetensors, and everything else as JSON in its header.

Loading builds only the classes that the caller lists, and runs nothing from the file.
docs/models.md describes the format.
"""

import hashlib
import json
import math
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from covey.base import dask_input
from covey.reading.source import Source, decoding, open_source
from covey.runtime import memory, spill
from covey.runtime.errors import InputError

FORMAT = 2
_DAMAGE = ValueError, KeyError, TypeError, AttributeError, RecursionError, struct.error


def write_model(path: Path, model: object, is_known: Callable[[type], bool]) -> None:
    arrays: dict[str, np.ndarray] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return [encode(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": encode(list(value))}
        if isinstance(value, dict):
            return {"pairs": [[encode(key), encode(item)] for key, item in value.items()]}
        if isinstance(value, np.random.RandomState | np.random.Generator):
            return None  # What it drew is in the fitted attributes.
        if is_known(type(value)):
            state = {name: encode(item) for name, item in vars(value).items() if name[0] != "_"}
            return {"class": type(value).__name__, "state": state}
        if callable(value):
            raise InputError("A setting that is a function cannot be saved. Use pickle for it.")
        array = dask_input.computed(value) if dask_input.is_dask(value) else np.asarray(value)
        if array.dtype.kind in "biuf":
            arrays[key := str(len(arrays))] = np.asarray(
                array, array.dtype.newbyteorder("="), order="C"
            )
            return {"array": key}
        if array.ndim and array.dtype.kind in "UO":
            return {"items": encode(array.tolist()), "text": array.dtype.kind == "U"}
        raise InputError(
            f"A model that holds a {type(value).__name__} cannot be saved. Use numbers or text."
        )

    text = json.dumps(encode(model))
    header = {"covey_format": str(FORMAT), "model": text, "sha256": _digest(text, arrays)}
    path.touch()
    mode = path.stat().st_mode  # safetensors would keep the file from everyone but its owner.
    try:
        safetensors.numpy.save_file(arrays, path, header)
        path.chmod(mode)
    except SafetensorError as error:
        raise OSError(str(error)) from error


def load_model(path: Path, find_class: Callable[[str], type]) -> Any:
    source = open_source(path)
    with decoding(source.name, "a Covey model", SafetensorError, *_DAMAGE):
        data, arrays = source.data, _arrays(source)
        (size,) = struct.unpack_from("<Q", data)
        header = json.loads(data[8 : 8 + size])["__metadata__"]
        if int(header["covey_format"]) > FORMAT:
            raise InputError(
                f"{source.name} is in model format {header['covey_format']}, from a newer Covey. "
                f"This one reads up to format {FORMAT}: upgrade Covey."
            )
        if header["covey_format"] not in ("1", "2") or header["sha256"] != _digest(
            header["model"], arrays
        ):
            raise InputError(
                f"{source.name} was altered or damaged after it was saved. Get or save it again."
            )

        def decode(node: dict[str, Any]) -> Any:
            match node:
                case {"float": text}:
                    return float(text)
                case {"tuple": items}:
                    return tuple(items)
                case {"pairs": pairs}:
                    return dict(pairs)
                case {"array": key}:
                    return arrays[key]
                case {"items": items, "text": is_text}:
                    return np.array(items, str if is_text else object)
                case {"class": name, "state": state}:
                    kind = find_class(name)
                    # Format 1 lacks some of the estimators' settings, and means their defaults.
                    older = header["covey_format"] == "1" and hasattr(kind, "get_params")
                    model: object = kind() if older else object.__new__(kind)
                    vars(model).update({key: item for key, item in state.items() if key[0] != "_"})
                    return model
            return node

        return json.loads(header["model"], object_hook=decode)


def _arrays(source: Source) -> dict[str, np.ndarray]:
    if not source.path or memory.fits(2 * len(source.data)):
        return safetensors.numpy.load(source.data[:])
    with safetensors.safe_open(source.path, "numpy") as file:
        return {key: _in_pieces(file, key) for key in file.keys()}  # noqa: SIM118


def _in_pieces(file: Any, key: str) -> np.ndarray:
    shape = (stored := file.get_slice(key)).get_shape()
    if not shape or 0 in shape:
        return file.get_tensor(key)
    spans = memory.pieces(shape[0], 8 * math.prod(shape[1:]))
    return spill.joined((stored[span] for span in spans), shape[0])


def _digest(text: str, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(text.encode())
    for key, array in sorted(arrays.items()):
        digest.update(f"{key} {array.dtype.name} {list(array.shape)}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
