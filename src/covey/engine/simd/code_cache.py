"""Where the kernels' machine code is kept between runs.

Numba's own cache raises in a read-only install, breaks on a truncated file, and misses an edit
to a callee in another file. Here each signature has one checksummed file, written atomically,
in a folder named after the processor and the source of every module that holds compiled code. A
file that cannot be read, loaded or written costs a compilation, and nothing more.
"""

import contextlib
import functools
import hashlib
import logging
import pickle
import sys
import uuid
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, compiler, registry, serialize

from covey.engine.simd import host
from covey.runtime.cache import cache_root

log = logging.getLogger("covey.compiler")

_CHECKSUM_BYTES = hashlib.sha256().digest_size
# Kernels take in constants from any module of these folders.
_KERNEL_FOLDERS = ("simd", "search", "linalg")


class CodeCache(caching.NullCache):  # type: ignore[misc]
    """The compiled signatures of one kernel."""

    def __init__(self, name: str) -> None:
        self._name = name

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            if code := fetch(self._name, sig):
                return compiler.CompileResult._rebuild(target_context, *pickle.loads(code))
        except Exception:
            log.info("the cached %s did not load", self._name, exc_info=True)
        log.info("compiling %s", self._name)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        keep(self._name, sig, serialize.dumps(cres._reduce()))


def fetch(name: str, key: object) -> bytes | None:
    """What `keep` was given for this build of the kernels, if it is still whole."""
    with contextlib.suppress(OSError):
        stored = _path(name, key).read_bytes()
        checksum, contents = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if hashlib.sha256(contents).digest() == checksum:
            return contents
    return None


def keep(name: str, key: object, contents: bytes) -> None:
    with contextlib.suppress(OSError):
        path = _path(name, key)
        draft = path.with_name(uuid.uuid4().hex)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            draft.write_bytes(hashlib.sha256(contents).digest() + contents)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def _path(name: str, key: object) -> Path:
    return _folder() / f"{name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}"


@functools.cache
def _folder() -> Path:
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    target = registry.cpu_target.target_context.codegen().magic_tuple(), sorted(host.FEATURES)
    settings = numba.config.BOUNDSCHECK, numba.config.OPT
    digest = hashlib.sha256(repr((versions, target, settings)).encode())
    for path in sorted(Path(__file__).parents[2].rglob("*.py")):
        source = path.read_bytes()
        if path.parent.name in _KERNEL_FOLDERS or b"covey.engine.simd" in source:
            digest.update(source)
    return cache_root() / digest.hexdigest()[:16]
