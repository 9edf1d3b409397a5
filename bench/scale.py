"""Data that outgrows memory, and k-means on a local Dask cluster beside dask-ml."""

import math
import tempfile
import time
from pathlib import Path

import dask.array as da
import dask_ml.cluster
import distributed
import numpy as np
import psutil

import covey
from bench import datasets
from bench.timing import best_runs, duration, race
from covey.runtime import spill

WIDTH, K, ITERATIONS = 32, 100, 20
_CHUNK = 250_000


def _chunk(number):
    return datasets.mixture(_CHUNK, WIDTH, K, seed=2 * number)


def _write(path, rows):
    with path.open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (rows, WIDTH)}
        np.lib.format.write_array_header_1_0(file, header)
        for number in range(math.ceil(rows / _CHUNK)):
            file.write(_chunk(number)[: rows - number * _CHUNK].data)
    return path


def streaming():
    yield "Work", "Time", "Peak memory", "Against the row above"
    with tempfile.TemporaryDirectory(dir=spill.folder()) as folder:
        small, large = (_write(Path(folder, f"{n}.npy"), n) for n in (3_125_000, 31_250_000))
        command = "-m", "covey", "cluster", large, "-k", K, "-o", Path(folder, "out"), "--force"
        fit = (
            "import covey, numpy, sys; X = numpy.load(sys.argv[1], mmap_mode='r')\n"
            "with covey.memory_limit('1GB'):"
            f" covey.KMeans({K}, X[:{K}], max_iter={ITERATIONS}, tol=0).fit(X)"
        )
        pairs = {
            (f"`covey cluster -k {K}` on 4 GB, in memory", "The same with `--memory 1GB`"): [
                command,
                (*command, "--memory", "1GB"),
            ],
            (f"{ITERATIONS} iterations within 1GB, 3.1M rows", "The same on 31M rows"): [
                ("-c", fit, path) for path in (small, large)
            ],
        }
        for names, runs in pairs.items():
            times, peaks = best_runs(runs)
            ratios = "", f"**{times[1] / times[0]:.2f}x** the time"
            for name, spent, peak, ratio in zip(names, times, peaks, ratios, strict=True):
                yield name, duration(spent), f"{peak:,.0f} MB", ratio


def _cluster():
    cores = len(psutil.Process().cpu_affinity())
    return distributed.Client(n_workers=cores, threads_per_worker=1, dashboard_address=None)


def _spread(client, rows):
    chunks = ((_CHUNK,) * (rows // _CHUNK), (WIDTH,))
    made = da.map_blocks(
        lambda block_id: _chunk(block_id[0]), chunks=chunks, meta=np.empty((0, 0), "f4")
    )
    distributed.wait(kept := client.persist(made))
    return kept


def dask():
    with _cluster() as client:
        X = _spread(client, 10_000_000)
        rows, settings = X.compute(), {"init": _chunk(0)[:K], "max_iter": ITERATIONS, "tol": 0}
        times = race(
            {
                "Covey": lambda: covey.KMeans(K, **settings).fit(X).n_iter_,
                "in memory": lambda: covey.KMeans(K, **settings).fit(rows).n_iter_,
                "dask-ml": lambda: dask_ml.cluster.KMeans(K, **settings).fit(X).n_iter_,
            },
            seconds=30,
        )[0]
    yield f"{ITERATIONS} iterations of 10M × {WIDTH}, k={K}", "Time", "Over Covey's on Dask"
    for name, title in (
        ("Covey", "Covey on Dask"),
        ("in memory", "Covey in memory"),
        ("dask-ml",) * 2,
    ):
        yield title, duration(times[name]), f"**{times[name] / times['Covey']:.2f}x**"


def traffic():
    def sent():
        return psutil.net_io_counters(pernic=True)["lo"].bytes_sent, time.perf_counter()

    yield "Rows", "Bytes in an iteration", "Time of an iteration"
    with _cluster() as client:
        for rows in 1_000_000, 10_000_000:
            marks, model = [], covey.KMeans(K, _chunk(0)[:K], max_iter=ITERATIONS + 1, tol=0)
            model.fit(_spread(client, rows), progress=lambda *_, m=marks: m.append(sent()))
            moved, spent = np.subtract(marks[-1], marks[0]) / (len(marks) - 1)
            yield f"{rows:,}", f"{moved / 1000:,.0f} kB", duration(spent)


TABLES = {"streaming": streaming, "dask": dask, "traffic": traffic}
