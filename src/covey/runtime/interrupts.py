"""What must be tidied if the process is told to stop at once.

Ctrl-C in Python raises an exception, which the compiler's callbacks can swallow. So the command
runs these steps from its signal handler and exits, and does not wait for an exception to arrive.
"""

import contextlib
from collections.abc import Callable, Iterator

_pending: list[Callable[[], object]] = []


@contextlib.contextmanager
def on_interrupt(step: Callable[[], object]) -> Iterator[None]:
    _pending.append(step)
    try:
        yield
    finally:
        _pending.remove(step)


def tidy_up() -> None:
    for step in reversed(_pending):
        with contextlib.suppress(Exception):
            step()
