"""Small calls to BLAS and LAPACK that come between passes of our own kernels.

BLAS's threads spin for a while after a call, and would take the cores from the next pass.
"""

import contextlib
import functools
import threading
from collections.abc import Iterator

from threadpoolctl import ThreadpoolController

_controller = functools.cache(ThreadpoolController)
# The setting is the whole process's, so two callers must not restore it out of order.
_lock = threading.RLock()


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    with _lock, _controller().limit(limits=1, user_api="blas"):
        yield
