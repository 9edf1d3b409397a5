"""Running a job's heavy steps on a Dask cluster.

The workers map the prepared rows from a file, so a block that is lost can be read again.
"""

import contextlib
import logging
import mmap
import os
from collections.abc import Iterator
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from covey.base.settings import whole_number
from covey.reading.source import MappedFile
from covey.runtime import spill
from covey.runtime.arguments import argument
from covey.runtime.errors import InputError, ResourceError
from covey.runtime.interrupts import on_interrupt
from covey.runtime.leftovers import fresh_name
from covey.runtime.spans import spans
from covey.runtime.threads import thread_count

CONNECT_SECONDS = 3
_HEAD_BYTES = 4096
_SETTINGS = {
    # Queries and models are sent as part of the tasks.
    "distributed.admin.large-graph-warning-threshold": "1GB",
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}

_running: ContextVar[tuple[Any, contextlib.ExitStack] | None] = ContextVar("running", default=None)


@contextlib.contextmanager
def on_cluster(scheduler: str | None = None, workers: int | None = None) -> Iterator[None]:
    """Run jobs on the Dask `scheduler` at this address, or on so many new local `workers`."""
    if scheduler is None and workers is None:
        yield
        return
    if scheduler is not None and workers is not None:
        raise InputError(f"Give {argument('scheduler')} or {argument('workers')}, and not both.")
    try:
        import cryptography  # noqa: F401
        import dask
        import distributed
    except ImportError as error:
        raise InputError(
            f"{argument('scheduler')} and {argument('workers')} need Dask. Install Covey with its"
            " extra:"
            ' pip install "path/to/covey[dask]"'
        ) from error
    with contextlib.ExitStack() as stack:
        stack.enter_context(dask.config.set(_SETTINGS))
        cluster = scheduler or stack.enter_context(_local_cluster(distributed, workers))
        try:
            client = stack.enter_context(distributed.Client(cluster, timeout=CONNECT_SECONDS))
        except (OSError, ValueError, AssertionError) as error:
            raise InputError(
                f"No Dask scheduler answers at {scheduler}. Check the address, which is like"
                " tcp://host:8786, and that `dask scheduler` runs there."
            ) from error
        _check_versions(client)
        stack.callback(_running.reset, _running.set((client, stack)))
        try:
            yield
        except (distributed.KilledWorker, distributed.CancelledError, ConnectionError) as error:
            raise ResourceError(
                f"The Dask cluster stopped answering ({type(error).__name__}). Look at the logs of"
                " its scheduler and workers, and run the command again."
            ) from error


def _check_versions(client: Any) -> None:
    import importlib.metadata

    own = importlib.metadata.version("covey")
    for worker, found in client.run(importlib.metadata.version, "covey", on_error="return").items():
        if found != own:
            raise ResourceError(f"The worker at {worker} lacks Covey {own}. Install it there.")


def _local_cluster(distributed: Any, workers: int | None) -> Any:
    count = whole_number(workers, argument("workers"))
    if count > 4 * thread_count():
        raise InputError(
            f"{argument('workers')} is {count:,}, but there are {thread_count()} cores. Lower it."
        )
    return distributed.LocalCluster(
        n_workers=count,
        threads_per_worker=max(1, thread_count() // count),
        host="127.0.0.1",
        protocol="tls",
        security=True,  # Keys for this run alone: else any user of the machine could run code.
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        memory_limit=0,  # Dask would count the mapped file. Covey goes to disk by itself.
        silence_logs=logging.CRITICAL,
    )


def shared(rows: np.ndarray) -> Any:
    """The rows as a Dask array if a cluster is in use, and else as they are."""
    if (running := _running.get()) is None or not rows.size:
        return rows
    import dask.array

    from covey.engine.blocks.local import block_rows

    client, stack = running
    path, offset = _file_of(rows) or (stack.enter_context(_written(rows)), 0)
    head = _head(path)
    for worker, seen in client.run(_head, path).items():
        if seen != head:
            raise ResourceError(
                f"The worker at {worker} does not see {path}. Keep the input, and the folder that"
                " TMPDIR names, on a disk that every machine has at the same path."
            )
    chunks = dask.array.core.normalize_chunks(
        (block_rows(rows[0].size), *rows.shape[1:]), rows.shape
    )
    read = partial(_read, path, offset, rows.shape, rows.dtype)
    return dask.array.map_blocks(read, chunks=chunks, meta=np.empty((0,) * rows.ndim, rows.dtype))


def _file_of(rows: np.ndarray) -> tuple[Path, int] | None:
    """Where the rows lie, if they are a stretch of an input file."""
    owner: Any = rows
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    if not (isinstance(owner, MappedFile) and rows.flags.c_contiguous):
        return None
    return owner.path, rows.ctypes.data - np.frombuffer(owner, np.uint8).ctypes.data


@contextlib.contextmanager
def _written(rows: np.ndarray) -> Iterator[Path]:
    path = fresh_name(Path(spill.folder()), "covey-rows")
    remove = partial(path.unlink, missing_ok=True)
    try:
        with on_interrupt(remove):
            with spill.disk_errors(), open(path, "xb", opener=partial(os.open, mode=0o600)) as file:
                for span in spans(len(rows), rows[:1].nbytes):
                    file.write(np.ascontiguousarray(rows[span]).data)
            yield path
    finally:
        remove()


def _head(path: Path) -> tuple[int, int, bytes] | None:
    """Enough to tell that another machine has the same file."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        return path.stat().st_size, int(path.stat().st_mtime), file.read(_HEAD_BYTES)
    return None


def _read(
    path: Path, offset: int, shape: tuple[int, ...], dtype: np.dtype, block_info: Any = None
) -> np.ndarray:
    with path.open("rb") as file:
        whole = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return np.ndarray(shape, dtype, whole, offset)[slice(*block_info[None]["array-location"][0])]
