"""When a job is too small to be worth compiling kernels for.

Compiling the search takes a second or two, which is most of a command's first run on a small table.
So a command may spend a little time on plain methods that need no compiler and give the same bits.
The library never does: a program that lives long should compile at its first call, not a later one.
"""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass

# In nanoseconds: about a tenth of a command's start-up (bench/kmeans.py, first runs).
ALLOWANCE = 80_000_000


@dataclass
class _Allowance:
    left: float


_allowance: ContextVar[_Allowance | None] = ContextVar("allowance", default=None)


@contextlib.contextmanager
def sparing_the_compiler() -> Iterator[None]:
    token = _allowance.set(_Allowance(ALLOWANCE))
    try:
        yield
    finally:
        _allowance.reset(token)


def plain_will_do(nanoseconds: float) -> bool:
    """Whether to use a plain method that takes this long. After one no, the answer stays no."""
    allowance = _allowance.get()
    if allowance is None:
        return False
    allowance.left -= nanoseconds
    return allowance.left >= 0
