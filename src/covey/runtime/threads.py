"""One pool of threads that runs kernels over ranges, a bounded chunk at a time.

The caller works beside the pool and returns to Python between chunks, so Ctrl-C is prompt, and a
call finishes even when other callers keep every worker busy. The tasks here are Python functions.
`engine/simd/team.py` shares a single kernel among the same threads without the GIL.
"""

import array
import contextlib
import contextvars
import functools
import math
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from covey.runtime import container
from covey.runtime.errors import InputError

T = TypeVar("T")
Item = TypeVar("Item")

# In nanoseconds of one core. Waking a worker takes about a third of the first.
WORTH_SHARING = 120_000
LONGEST_CHUNK = 20_000_000
CHUNKS_PER_THREAD = 3

#: Goes up when the pool is given Python tasks, so that workers waiting in a kernel come back.
recalls = array.array("q", [0])

_this_thread = threading.local()
_most = contextvars.ContextVar("most", default=2**20)


def thread_count() -> int:
    """The cores that this process may use, capped by `at_most` and by `COVEY_THREADS`.

    Without that, `OMP_NUM_THREADS` caps them in a worker process, as joblib shares cores that way.
    Not so in the main one, where Dask leaves it set to 1 after starting a cluster.
    """
    cap, most = os.environ.get("COVEY_THREADS"), min(_cores(), _most.get())
    if not cap:
        processes = sys.modules.get("multiprocessing")
        worker = processes and getattr(processes, "parent_process", bool)()
        shared = os.environ.get("OMP_NUM_THREADS", "") if worker else ""
        return min(int(shared) or most, most) if shared.isdecimal() else most
    if not cap.isdecimal() or int(cap) < 1:
        raise InputError(f'COVEY_THREADS is "{cap}". Set it to a whole number, 1 or more.')
    return min(int(cap), most)


def map_ranges(
    task: Callable[[int, int], T],
    count: int,
    cost: float,
    per_thread: int = CHUNKS_PER_THREAD,
    patience: int = 1,
) -> list[T]:
    """Call `task(start, stop)` over ranges that cover `range(count)`, and list what it returns.

    `cost` estimates one item's nanoseconds. The ranges depend on it and on the number of
    threads, so a task's results must not depend on where they are cut. A range may take `patience`
    times as long as usual. Inside a task, one range covers everything.
    """
    work = count * cost
    if work < WORTH_SHARING or count < 2 or in_task():
        return [task(0, count)]
    threads = min(thread_count(), count, 1 + int(work / WORTH_SHARING))
    pieces = min(threads * per_thread, max(threads, int(work / WORTH_SHARING)))
    pieces = min(count, max(pieces, threads * math.ceil(work / LONGEST_CHUNK / patience / threads)))
    waiting = deque(range(pieces))
    results: dict[int, T] = {}

    def drain() -> None:
        try:
            _this_thread.in_task = True
            while True:
                try:
                    piece = waiting.popleft()
                except IndexError:
                    return
                results[piece] = task(count * piece // pieces, count * (piece + 1) // pieces)
        finally:
            _this_thread.in_task = False
            waiting.clear()

    helpers = [_pool().submit(contextvars.copy_context().run, drain) for _ in range(threads - 1)]
    recalls[0] += 1
    try:
        drain()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[piece] for piece in range(pieces)]


def map_items(task: Callable[[Item], T], items: Sequence[Item], cost: float) -> list[T]:
    """`task(item)` for each item, in order, on the pool."""
    parts = map_ranges(lambda start, stop: list(map(task, items[start:stop])), len(items), cost)
    return [result for part in parts for result in part]


def submit(task: Callable[[], object]) -> None:
    """Run a task on the pool, without waiting for it."""
    _pool().submit(task)


def in_task() -> bool:
    """Whether this thread is running one of the pieces of `map_ranges`."""
    return getattr(_this_thread, "in_task", False)


@contextlib.contextmanager
def at_most(threads: int) -> Iterator[None]:
    token = _most.set(threads)
    try:
        yield
    finally:
        _most.reset(token)


def _cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(allowed or 1, container.cpu_quota()))


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(1, _cores() - 1), thread_name_prefix="covey")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
