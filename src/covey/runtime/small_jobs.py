"""When a job is too small to be worth compiling kernels for.

Compiling the search takes a second or two, which is most of a command's first run on a small table.
So a command may spend a little time on plain methods that compile little and give the same bits.
The library never does: a program that lives long should compile at its first call, not a later one.
"""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from contextvars import ContextVar

# In nanoseconds, for each purpose. Every later run pays it too, so it is a tenth of a start-up
# (bench/cores.py).
ALLOWANCE = 60_000_000

_spent: ContextVar[defaultdict[str, float] | None] = ContextVar("spent", default=None)


@contextlib.contextmanager
def sparing_the_compiler() -> Iterator[None]:
    token = _spent.set(defaultdict(float))
    try:
        yield
    finally:
        _spent.reset(token)


def time_spent() -> defaultdict[str, float] | None:
    """The nanoseconds given to plain methods so far, by purpose. None unless they may be used."""
    return _spent.get()
