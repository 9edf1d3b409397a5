"""How the work speeds up with threads, and what a command's first run costs."""

import ctypes
import os
import sys
import tempfile
import threading
import time
from functools import partial

import numba
import numpy as np

import covey
from bench import datasets
from bench.timing import covey_command, duration, race
from covey.runtime.threads import at_most, thread_count


def _jobs():
    mixture, noise = datasets.mixture(200_000, 64, 150), datasets.noise(10**6, 8)
    plain = covey.KMeans(64, init=noise[:64], max_iter=20, tol=0)
    return {
        "Default fit, 200,000 × 64, k=100": partial(covey.KMeans(100).fit, mixture),
        "Default fit, MNIST, k=10": partial(covey.KMeans(10).fit, datasets.mnist()),
        "20 iterations, 1M × 8, k=64": partial(plain.fit, noise),
        "`Labeler.fit`, MNIST": partial(covey.Labeler().fit, datasets.mnist()),
    }


def _on(count, job):
    with at_most(count):
        job()


@numba.njit(nogil=True)
def _sample(holder, sleep, counts):
    while not counts[2]:
        sleep(100)
        counts[int(holder() != 0)] += 1


def gil_share(job):
    """The share of the time on one thread in which the GIL is held, by sampling who holds it."""
    if sys.version_info >= (3, 12):  # Later versions tell a thread only of its own state.
        return ""
    process, counts = ctypes.CDLL(None), np.array([0, 0, 1])
    holder = ctypes.CFUNCTYPE(ctypes.c_size_t)(("_PyThreadState_UncheckedGet", process))
    sleep = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_uint)(("usleep", process))
    _sample(holder, sleep, counts)
    counts[2] = 0
    sampler = threading.Thread(target=_sample, args=(holder, sleep, counts))
    sampler.start()
    _on(1, job)
    counts[2] = 1
    sampler.join()
    return f"{counts[1] / counts[:2].sum():.1%}"


def threads():
    counts = sorted({1, min(2, thread_count()), thread_count()})
    yield "Work", "1 thread", *(f"{count} threads" for count in counts[1:]), "GIL held"
    for work, job in _jobs().items():
        times, _ = race({count: partial(_on, count, job) for count in counts})
        shared = (f"{duration(times[n])} (**{times[1] / times[n]:.2f}x**)" for n in counts[1:])
        yield work, duration(times[1]), *shared, gil_share(job)


def first_runs():
    yield "Command", "First run ever", "The next", "Ratio"
    for command, table, *options in (
        ["cluster", "penguins.csv"],
        ["neighbors", "penguins.csv"],
        ["classify", "penguins.csv", "--target", "species"],
        ["reduce", "penguins.csv"],
        ["regress", "penguins.csv", "--target", "body_mass_g"],
        ["cluster", "winequality-red.csv"],
        ["cluster", "california.csv.gz"],
    ):
        arguments = command, datasets.DATA / "tables" / table, *options
        spent = np.empty((2, 2))
        for attempt in spent:
            with tempfile.TemporaryDirectory() as folder:
                env = os.environ | {"COVEY_CACHE_DIR": folder}
                for run in range(2):
                    start = time.perf_counter()
                    covey_command(*arguments, "-o", f"out{run}", cwd=folder, env=env)
                    attempt[run] = time.perf_counter() - start
        first, later = spent.min(axis=0)
        yield f"`{command} {table}`", duration(first), duration(later), f"{first / later:.1f}x"


TABLES = {"threads": threads, "first": first_runs}
