import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import covey
from covey.runtime import container
from covey.runtime.threads import map_ranges, thread_count


def test_ranges_cover_everything_once_and_in_order(use_threads):
    use_threads(7)
    parts = map_ranges(lambda a, b: list(range(a, b)), 1000, 1e6)
    assert len(parts) > 7
    assert [item for part in parts for item in part] == list(range(1000))


def test_an_error_in_a_worker_reaches_the_caller(use_threads):
    use_threads(2)
    failed = threading.Event()

    def task(start, stop):
        if threading.current_thread() is threading.main_thread():
            return failed.wait(10)
        failed.set()
        raise KeyError("in a worker")

    with pytest.raises(KeyError, match="in a worker"):
        map_ranges(task, 100, 1e8)


def test_covey_threads_caps_the_threads(use_threads, monkeypatch):
    use_threads(4)
    for cap, expected in ("1", 1), ("3", 3), ("99", 4):
        monkeypatch.setenv("COVEY_THREADS", cap)
        assert thread_count() == expected
    monkeypatch.setenv("COVEY_THREADS", "many")
    with pytest.raises(covey.InputError, match="COVEY_THREADS"):
        thread_count()


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "20000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 16),
        ("0::/", {"cpu.max": "6400000 100000"}, 16),
        ("0::/pod/job", {"pod/cpu.max": "200000 100000", "pod/job/cpu.max": "max 100000"}, 2),
        ("3:cpu,cpuacct:/docker/1f", {"quota": "400000", "period": "100000"}, 4),
        ("3:cpu,cpuacct:/", {"quota": "-1", "period": "100000"}, 16),
        ("", {}, 16),
    ],
)
def test_threads_follow_a_containers_quota(tmp_path, monkeypatch, membership, files, expected):
    for name, text in (files | {"cgroup": membership}).items():
        path = tmp_path / (
            f"cpu,cpuacct/cpu.cfs_{name}_us" if name in ("quota", "period") else name
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text and text + "\n")
    monkeypatch.setattr(container, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(container, "_MOUNT", tmp_path)
    monkeypatch.setattr(container, "cpu_quota", container.cpu_quota.__wrapped__)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.delenv("COVEY_THREADS", raising=False)
    assert thread_count() == expected


def loss(_=None):
    return covey.KMeans(9).fit(np.random.default_rng(0).normal(size=(20_000, 6))).inertia_


def test_fits_from_several_threads_at_once_are_right():
    with ThreadPoolExecutor(4) as callers:
        assert set(callers.map(loss, range(4))) == {loss()}


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fit_after_a_fork_is_right():
    expected, context = loss(), multiprocessing.get_context("fork")
    answers = context.Queue()
    child = context.Process(target=lambda: answers.put(loss()), daemon=True)
    child.start()
    assert answers.get(timeout=60) == expected
    child.join()
