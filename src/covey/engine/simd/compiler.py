"""How kernels are compiled, and where their machine code is kept between runs.

Numba's own cache raises in a read-only install, breaks on a truncated file, and misses an edit
to a callee in another file. Here each signature has one checksummed file, written atomically,
in a folder named after the source of every module that holds compiled code. A file that cannot
be read or written costs a compilation, and nothing more.
"""

import contextlib
import functools
import hashlib
import logging
import pickle
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, compiler, serialize

from covey.runtime.cache import cache_root

log = logging.getLogger("covey.compiler")

# Without Numba's runtime a kernel cannot allocate, and pays for no reference counting.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls. It runs without the GIL and allocates nothing."""
    dispatcher: Any = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = _Cache(f"{function.__module__}.{function.__qualname__}")
    return dispatcher


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call, into their bodies."""
    compiled: Callable[..., Any] = numba.njit(
        forceinline=True, no_cpython_wrapper=True, **_OPTIONS
    )(function)
    return compiled


@functools.cache
def _folder() -> Path:
    versions = (sys.version, numba.__version__, llvmlite.__version__, numba.config.BOUNDSCHECK)
    digest = hashlib.sha256(repr(versions).encode())
    for path in sorted(Path(__file__).parents[2].rglob("*.py")):
        source = path.read_bytes()
        if "engine" in path.parts[-3:-1] or b"simd.compiler" in source:
            digest.update(source)
    return cache_root() / digest.hexdigest()[:16]


class _Cache(caching.NullCache):
    def __init__(self, name: str) -> None:
        self._name = name

    def _path(self, signature: Any, codegen: Any) -> Path:
        key = hashlib.sha256(repr((signature, codegen.magic_tuple())).encode())
        return _folder() / f"{self._name}-{key.hexdigest()[:16]}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with contextlib.suppress(OSError):
            stored = self._path(sig, target_context.codegen()).read_bytes()
            checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if hashlib.sha256(code).digest() == checksum:
                return compiler.CompileResult._rebuild(target_context, *pickle.loads(code))
        log.info("compiling %s", self._name)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        code = serialize.dumps(cres._reduce())
        path = self._path(sig, cres.codegen)
        draft = path.with_name(uuid.uuid4().hex)
        with contextlib.suppress(OSError):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                draft.write_bytes(hashlib.sha256(code).digest() + code)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
