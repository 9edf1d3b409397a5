"""How everything is timed: in turns, in one run, the best of a few."""

import math
import statistics
import subprocess
import sys
import time

import psutil
from numba.core import event

ROUNDS = 5
SECONDS_EACH = 2
# Idle OpenMP and BLAS threads spin for a while, and would slow whoever comes next.
REST = 0.15
QUICK = 0.03


def race(contenders, calls=1, seconds=SECONDS_EACH, rounds=ROUNDS):
    """Each contender's best time for a call, and its last result.

    All have the same budget of `seconds`, so slow ones get fewer rounds.
    """
    times, results = {name: [] for name in contenders}, {}
    for _ in range(rounds):
        for name, run in contenders.items():
            if sum(times[name]) < seconds:
                spent, results[name] = _timed(run, calls)
                times[name].append(spent)
    return {name: min(spent) / calls for name, spent in times.items()}, results


def _timed(run, calls):
    """One turn, which is the best of three tries if they are quick.

    A try in which Numba compiled does not count, as first runs have a table of their own.
    """
    time.sleep(REST)
    tries, excused = [], 0
    while not tries or (len(tries) < 3 and min(tries) < QUICK):
        with event.install_recorder("numba:compile") as compiled:
            start = time.perf_counter()
            for _ in range(calls):
                result = run()
            spent = time.perf_counter() - start
        if compiled.buffer and excused < 2:
            excused += 1
        else:
            tries.append(spent)
    return min(tries), result


def ratio(times):
    """How many times faster Covey is than the fastest of the others."""
    return min(spent for name, spent in times.items() if name != "Covey") / times["Covey"]


def cells(times, names):
    """Times in the order of `names`, and then the ratio."""
    return *(
        duration(times[name]) if name in times else "" for name in names
    ), f"**{ratio(times):.2f}x**"


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{1000 * seconds:.3g} ms"


def median(ratios):
    return f"**{statistics.median(ratios):.2f}x**"


def geometric_mean(ratios):
    return f"**{math.prod(ratios) ** (1 / len(ratios)):.2f}x**"


def python(*arguments, **settings):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True, **settings).stdout


def covey_command(*arguments, **settings):
    return python("-m", "covey", *arguments, **settings)


def watched(*arguments, **settings):
    """The seconds that Python takes, and its peak megabytes apart from the page cache."""
    start, peak = time.perf_counter(), 0
    command = [sys.executable, *map(str, arguments)]
    run = psutil.Popen(command, stdout=subprocess.DEVNULL, **settings)
    while run.poll() is None:
        used = run.memory_info()
        peak = max(peak, used.rss - used.shared)
        time.sleep(0.005)
    if run.returncode:
        raise RuntimeError(f"{arguments} failed")
    return time.perf_counter() - start, peak / 1e6


def best_runs(runs, seconds=60):
    """Each one's best time of up to three, taken in turns, and its highest peak."""
    found = [[] for _ in runs]
    for _ in range(3):
        for arguments, own in zip(runs, found, strict=True):
            if sum(spent for spent, _ in own) < seconds:
                own.append(watched(*arguments))
    return [min(own)[0] for own in found], [max(peak for _, peak in own) for own in found]


def extra_memory(setup, work):
    """The megabytes that `work` adds to a fresh process's peak resident memory (Linux)."""
    program = f"""
import covey, numpy as np, re
from bench import datasets
def megabytes(field):
    return int(re.search(field + r":\\s+(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e6
{setup}
open("/proc/self/clear_refs", "w").write("5")
before = megabytes("VmRSS")
{work}
print(megabytes("VmHWM") - before)
"""
    python("-c", program)
    return float(python("-c", program))
