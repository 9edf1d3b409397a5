"""How much memory the work may take, and so how large a piece of it is.

Half of a limit is for what is kept, and the rest for the few pieces that are being worked on.
What would go past that half is put on disk (`spill`). No result depends on any of this.
"""

import contextlib
import functools
import re
from collections.abc import Iterator
from contextvars import ContextVar

from covey.runtime.container import control_folders
from covey.runtime.errors import InputError

# Python with its libraries loaded takes about half of this.
LEAST_LIMIT = 400_000_000
LARGEST_PIECE = 2**27
_PIECES_A_LIMIT = 32
_UNITS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}

_limit: ContextVar[int | None] = ContextVar("limit", default=None)
_reserve = [0.0]


@contextlib.contextmanager
def memory_limit(size: int | str | None) -> Iterator[None]:
    """Keep the process within this many bytes, such as `"1GB"`, apart from the page cache.

    Without a limit, Covey goes to disk when the machine or its container runs short.
    """
    token = _limit.set(_limit.get() if size is None else _as_bytes(size))
    try:
        yield
    finally:
        _limit.reset(token)


def current_limit() -> int | None:
    return _limit.get()


def piece_bytes() -> int:
    return min(LARGEST_PIECE, (_limit.get() or _whole()) // _PIECES_A_LIMIT)


def fits(size: int) -> bool:
    """Whether this many more bytes may be kept in memory."""
    if size < piece_bytes() >> 10:
        return True
    # Asking the system takes as long as filling a megabyte, so a yes leaves a piece in reserve.
    if not _limit.get() and size <= _reserve[0]:
        _reserve[0] -= size
        return True
    import psutil

    own = psutil.Process().memory_info()
    taken = own.rss - getattr(own, "shared", 0)
    if (limit := _limit.get()) and taken + size > limit // 2:
        return False
    free = min(psutil.virtual_memory().available, _whole() - taken)
    room = 0.6 * (free - 8 * piece_bytes()) - size
    _reserve[0] = min(room, piece_bytes())
    return bool(room >= 0)


@functools.cache
def _whole() -> int:
    """The most that a container lets the process have."""
    sizes = [2**60]
    for folder in control_folders("memory"):
        for name in "memory.max", "memory.limit_in_bytes":
            with contextlib.suppress(OSError, ValueError):
                sizes.append(int((folder / name).read_text()))
    return min(sizes)


def _as_bytes(size: int | str) -> int:
    found = re.fullmatch(r" *([0-9]{1,18}(?:\.[0-9]+)?) *([kmgt]?)(i?)b? *", str(size).lower())
    if not found:
        raise InputError(f'The memory limit is "{size}". Give a size such as 1GB or 800MB.')
    count = int(float(found[1]) * (1024 if found[3] else 1000) ** _UNITS[found[2]])
    if count < LEAST_LIMIT:
        raise InputError(
            f"The memory limit is {count:,} bytes, and Covey needs {LEAST_LIMIT // 10**6}MB to"
            " run. Give at least that, with its unit."
        )
    return count
