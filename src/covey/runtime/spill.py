"""Arrays that live in memory if they fit, and otherwise in a temporary file that is mapped.

The file has no name, so it is gone when the process is, however that ends. Its space is reserved
before it is used: a full disk is then an error here, and not a fault in some kernel.
"""

import contextlib
import itertools
import math
import mmap
import os
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

import numpy as np

from covey.runtime import memory
from covey.runtime.errors import ResourceError
from covey.runtime.spans import spans
from covey.runtime.threads import map_items, map_ranges

# Small arrays share a file of this size, as a process may open only so many.
_SEGMENT_BYTES = 2**30
_FEW = 1024
_RUN_BYTES = 2**19


def empty(shape: int | tuple[int, ...], dtype: Any = np.float64, many: bool = False) -> np.ndarray:
    """An array no larger than a piece is always in memory, unless `many` such are kept at once."""
    count = math.prod(shape) if isinstance(shape, tuple) else shape
    if count <= _FEW:
        return np.empty(shape, dtype)
    size = count * np.dtype(dtype).itemsize
    if not size or (not many and size <= memory.piece_bytes()) or np.dtype(dtype).hasobject:
        return np.empty(shape, dtype)
    if memory.fits(size):
        array = np.empty(shape, dtype)
        if memory.current_limit():
            array.reshape(-1)[:: mmap.PAGESIZE // array.itemsize or 1] = 0  # Now it is counted.
        return array
    return on_disk(size).view(dtype).reshape(shape)


def full(
    shape: int | tuple[int, ...], value: Any, dtype: Any = np.float64, many: bool = False
) -> np.ndarray:
    array = empty(shape, dtype, many)
    array.fill(value)
    return array


def copy(array: np.ndarray, dtype: Any = None, many: bool = False) -> np.ndarray:
    """A C-ordered copy. It is made in short runs of rows, which suits any layout."""
    out = empty(array.shape, dtype or array.dtype, many)
    width = max(1, array.size // max(1, len(array)))
    step = len(array) if array.flags.c_contiguous else max(64, 2**15 // width)

    def task(start: int, stop: int) -> None:
        for first in range(start, stop, max(1, step)):
            span = slice(first, min(first + step, stop))
            out[span] = array[span]

    map_ranges(task, len(array), width)
    return out


def joined(parts: Iterable[Any], count: int) -> Any:
    """Arrays, or tuples of them, one after another. They have `count` rows in all."""
    outs, start = list[np.ndarray](), 0
    for part in parts:
        arrays = part if isinstance(part, tuple) else (part,)
        if len(arrays[0]) == count:
            return part
        outs = outs or [empty((count, *a.shape[1:]), a.dtype) for a in arrays]
        for out, array in zip(outs, arrays, strict=True):
            out[start : start + len(array)] = array
        start += len(arrays[0])
    return tuple(outs) if isinstance(part, tuple) else outs[0]


def mapped(function: Callable[..., Any], *arrays: np.ndarray, row_bytes: int = 0) -> Any:
    """`function(*arrays)`, a piece at a time. It must treat each row on its own."""
    count = len(arrays[0])
    row_bytes = row_bytes or 8 * sum(math.prod(a.shape[1:]) for a in arrays)
    pieces = spans(count, row_bytes)
    return joined((function(*(a[span] for a in arrays)) for span in pieces), count)


def taken(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`array[rows]`, for row numbers."""
    row_bytes = array[:1].nbytes + 8
    if len(rows) * row_bytes <= _RUN_BYTES or array.dtype.hasobject:
        return array[rows]
    out = empty((*rows.shape, *array.shape[1:]), array.dtype)
    pieces = spans(len(rows), row_bytes, _RUN_BYTES)

    def task(span: slice) -> None:
        # `take` is quicker, but would first copy all of an array that is not contiguous.
        out[span] = array.take(rows[span], 0) if array.flags.c_contiguous else array[rows[span]]

    map_items(task, pieces, _RUN_BYTES / 8)
    return out


def subset(array: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The rows where `kept` holds, without a copy if that is all of them."""
    if (count := int(np.count_nonzero(kept))) == len(kept):
        return array
    pieces = spans(len(kept), array[:1].nbytes + 8)
    return joined((array[span][kept[span]] for span in pieces), count)


def where(kept: np.ndarray) -> np.ndarray:
    """The numbers of the rows where `kept` holds."""
    parts = (np.flatnonzero(kept[span]) + span.start for span in spans(len(kept), 16))
    return joined(parts, int(np.count_nonzero(kept)))


def numbers(count: int) -> np.ndarray:
    return joined((np.arange(span.start, span.stop) for span in spans(count, 8)), count)


def spooled(parts: Iterable[bytes]) -> bytes | mmap.mmap:
    """Bytes of unknown length, joined: in memory if they are few, and else in a temporary file."""
    parts, held, size = iter(parts), list[bytes](), 0
    for part in parts:
        held.append(part)
        size += len(part)
        if not memory.fits(2 * size):
            break
    else:
        return b"".join(held)
    with contextlib.ExitStack() as stack:
        with disk_errors():
            file = stack.enter_context(tempfile.TemporaryFile(dir=folder(), buffering=0))
        for part in itertools.chain(held, parts):
            held = []
            _write(file, part)
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def folder() -> str:
    """Where temporary files go. `/tmp` is often memory itself, and `/var/tmp` is not."""
    usual = os.environ.get("TMPDIR") or not os.access("/var/tmp", os.W_OK)
    return tempfile.gettempdir() if usual else "/var/tmp"


@contextlib.contextmanager
def disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ResourceError(
            f"A temporary file could not be written in {folder()}: {error.strerror or error}. Free"
            " some space there, or set TMPDIR to a folder on another disk."
        ) from error


class _Segment(mmap.mmap):
    """A temporary file, filled from the front. It goes when the last array in it does."""

    file: IO[bytes]
    used: int

    @classmethod
    def of(cls, size: int) -> "_Segment":
        file = tempfile.TemporaryFile(dir=folder(), prefix="covey-", buffering=0)  # noqa: SIM115
        try:
            file.truncate(size)
            segment = cls(file.fileno(), size)
        except OSError:
            file.close()
            raise
        with contextlib.suppress(AttributeError, OSError):
            segment.madvise(mmap.MADV_HUGEPAGE)  # Small pages fault anew after each write-back.
        segment.file, segment.used = file, 0
        weakref.finalize(segment, file.close)
        return segment


_filling = threading.local()


def on_disk(size: int) -> np.ndarray:
    """An array of this many bytes in a temporary file."""
    with disk_errors():
        segment = _filling.segment() if getattr(_filling, "owner", 0) == os.getpid() else None
        if size > _SEGMENT_BYTES // 8:
            segment = _Segment.of(size)
        elif segment is None or segment.used + size > len(segment):
            segment = _Segment.of(_SEGMENT_BYTES)
            _filling.owner, _filling.segment = os.getpid(), weakref.ref(segment)
        start = segment.used
        segment.used += size + -size % mmap.PAGESIZE
        if sys.platform == "linux":
            os.posix_fallocate(segment.file.fileno(), start, size)
        else:
            segment.file.seek(start)
            for span in spans(size, 1):
                _write(segment.file, bytes(span.stop - span.start))
    return np.frombuffer(segment, np.uint8, size, start)


def _write(file: IO[bytes], part: Any) -> None:
    left = memoryview(part).cast("B")
    with disk_errors():
        while left:
            left = left[file.write(left) :]
