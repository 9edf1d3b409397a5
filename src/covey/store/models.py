"""Model files: arrays in safetensors, and everything else as JSON in its header.

Loading builds only the classes that the caller lists, and runs nothing from the file.
docs/models.md describes the format.
"""

import hashlib
import json
import math
import struct
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from covey.base.conversion import in_this_process, is_sparse
from covey.base.settings import one_of
from covey.base.state import restored, state_of
from covey.reading.source import Source, decoding, open_source
from covey.runtime import memory, spill
from covey.runtime.errors import InputError
from covey.runtime.spans import spans

FORMAT = 3
_DAMAGE = ValueError, KeyError, TypeError, AttributeError, RecursionError, struct.error
_BIT_GENERATORS = "MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"


class _Encoder:
    """Turns a model into JSON's values, and collects its `arrays`."""

    def __init__(self, is_known: Callable[[type], bool]) -> None:
        self.is_known = is_known
        self.arrays: dict[str, np.ndarray] = {}
        self._keys: dict[tuple[Any, ...], str] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic) and value.dtype.kind != "U":
            if value.dtype.kind in "biuf":
                return {"number": self.encode(value.item()), "dtype": value.dtype.name}
            return {"scalar": self._array(np.array([value]))}
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return [self.encode(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": self.encode(list(value))}
        if isinstance(value, dict):
            return {"pairs": [self.encode(list(pair)) for pair in value.items()]}
        if isinstance(value, np.random.RandomState):
            return {"generator": self.encode(value.get_state(legacy=False)), "legacy": True}
        if isinstance(value, np.random.Generator):
            return {"generator": self.encode(dict(value.bit_generator.state)), "legacy": False}
        if self.is_known(type(value)):
            state = {name: self.encode(item) for name, item in state_of(value).items()}
            return {"class": type(value).__name__, "state": state}
        if callable(value):
            raise InputError("A setting that is a function cannot be saved. Use pickle for it.")
        if is_sparse(value):
            rows = value.tocsr()
            parts = self.encode([rows.data, rows.indices, rows.indptr])
            return {"sparse": parts, "shape": list(rows.shape)}
        array = in_this_process(value)
        if array.dtype.kind == "O" and not array.ndim:
            raise _cannot_hold(f"a {type(value).__name__}")
        return self._array(array)

    def _array(self, array: np.ndarray) -> dict[str, Any]:
        kind = array.dtype.kind
        if kind in "UOT":
            items = self.encode(array.ravel().tolist())
            return {"items": items, "text": kind == "U", "shape": list(array.shape)}
        if kind in "Mm":
            return {"times": self._array(array.astype(np.int64)), "dtype": array.dtype.name}
        if kind not in "biuf" or array.itemsize > 8:
            raise _cannot_hold(f"values of the type {array.dtype}")
        if array.ndim == 2 and min(array.shape) > 1 and array.strides[0] < array.strides[1]:
            # BLAS adds in another order for another layout, so the layout is kept.
            return {"transposed": self._array(array.T)}
        array = np.asarray(array, array.dtype.newbyteorder("="), order="C")
        key = self._keys.setdefault(
            (array.ctypes.data, array.shape, array.dtype), str(len(self.arrays))
        )
        self.arrays.setdefault(key, array)
        return {"array": key}


def _cannot_hold(what: str) -> InputError:
    return InputError(f"A model that holds {what} cannot be saved. Use numbers or text.")


def write_model(path: Path, model: object, is_known: Callable[[type], bool]) -> None:
    encoder = _Encoder(is_known)
    text, arrays = json.dumps(encoder.encode(model)), encoder.arrays
    header = {"covey_format": str(FORMAT), "model": text, "sha256": _digest(text, arrays, FORMAT)}
    path.touch()
    mode = path.stat().st_mode  # safetensors would keep the file from everyone but its owner.
    try:
        safetensors.numpy.save_file(arrays, path, header)
        _sort_header(path)
        path.chmod(mode)
    except SafetensorError as error:
        raise OSError(str(error)) from error


def _sort_header(path: Path) -> None:
    """safetensors lists the metadata in a random order, and equal models should be equal files."""
    with path.open("r+b") as file:
        (size,) = struct.unpack("<Q", file.read(8))
        header = json.dumps(json.loads(file.read(size)), sort_keys=True, separators=(",", ":"))
        file.seek(8)
        file.write(header.encode().ljust(size))


def load_model(path: Path, find_class: Callable[[str], type]) -> Any:
    source = open_source(path)
    with decoding(source.name, "a Covey model", SafetensorError, *_DAMAGE):
        data, arrays = source.data, _arrays(source)
        (size,) = struct.unpack_from("<Q", data)
        header = json.loads(data[8 : 8 + size])["__metadata__"]
        if (version := int(header["covey_format"])) > FORMAT:
            raise InputError(
                f"{source.name} is in model format {version}, from a newer Covey. "
                f"This one reads up to format {FORMAT}: upgrade Covey."
            )
        if version < 1 or header["sha256"] != _digest(header["model"], arrays, version):
            raise InputError(
                f"{source.name} was altered or damaged after it was saved. Get or save it again."
            )
        return json.loads(
            header["model"], object_hook=partial(_decoded, arrays, find_class, version)
        )


def _decoded(
    arrays: dict[str, np.ndarray],
    find_class: Callable[[str], type],
    version: int,
    node: dict[str, Any],
) -> Any:
    """What one object of the JSON stands for. Those inside it have been decoded already."""
    match node:
        case {"float": text}:
            return float(text)
        case {"number": value, "dtype": name}:
            return np.dtype(name).type(value) if np.dtype(name).kind in "biuf" else value
        case {"scalar": array}:
            return array[0]
        case {"tuple": items}:
            return tuple(items)
        case {"pairs": pairs}:
            return dict(pairs)
        case {"array": key}:
            return arrays[key]
        case {"transposed": array}:
            return array.T
        case {"times": counts, "dtype": name}:
            return counts.view(name)
        case {"items": items, "text": is_text, "shape": shape}:
            return (np.array(items, str) if is_text else np.fromiter(items, object)).reshape(shape)
        case {"items": items, "text": is_text}:
            return np.array(items, str) if is_text else np.fromiter(items, object)
        case {"sparse": parts, "shape": shape}:
            from scipy.sparse import csr_matrix

            (rows := csr_matrix(tuple(parts), tuple(shape))).check_format()
            return rows
        case {"generator": state, "legacy": legacy}:
            return _generator(state, legacy)
        case {"class": name, "state": state}:
            return _built(find_class(name), state, version)
    return node


def _generator(state: dict[str, Any], legacy: bool) -> np.random.RandomState | np.random.Generator:
    bits = getattr(np.random, one_of(state["bit_generator"], "random_state", _BIT_GENERATORS))()
    if not legacy:
        bits.state = state
        return np.random.Generator(bits)
    (generator := np.random.RandomState(bits)).set_state(state)
    return generator


def _built(kind: type, state: dict[str, Any], version: int) -> Any:
    """A class that no longer exists is found as `dict`, and its state is left to its holder."""
    if kind is dict:
        return state
    if version < FORMAT and hasattr(kind, "_upgraded"):
        state = kind._upgraded(state, version)
    return restored(kind, state)


def _arrays(source: Source) -> dict[str, np.ndarray]:
    if not source.path or memory.fits(2 * len(source.data)):
        return safetensors.numpy.load(source.data[:])
    with safetensors.safe_open(source.path, "numpy") as file:
        return {key: _in_pieces(file, key) for key in file.keys()}  # noqa: SIM118


def _in_pieces(file: Any, key: str) -> np.ndarray:
    shape = (stored := file.get_slice(key)).get_shape()
    if not shape or 0 in shape:
        return file.get_tensor(key)
    pieces = spans(shape[0], 8 * math.prod(shape[1:]))
    return spill.joined((stored[span] for span in pieces), shape[0])


def _digest(text: str, arrays: dict[str, np.ndarray], version: int) -> str:
    digest = hashlib.sha256((text if version < 3 else f"{version} {text}").encode())
    for key, array in sorted(arrays.items()):
        digest.update(f"{key} {array.dtype.name} {list(array.shape)}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
