import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from covey.engine.simd import atomics, team
from covey.engine.simd.team import Team, shared
from covey.runtime import threads


@shared
def visit(visits, seats, start, stop, seat):
    for i in range(start, stop):
        visits[i] += 1
        seats[i] = seat


def visited(count, cost):
    visits, seats, crew = np.zeros(count, np.int64), np.zeros(count, np.int64), Team(count, cost)
    crew.run(visit, visits, seats)
    assert (visits == 1).all()
    assert (seats < crew.size).all()
    return crew.size


def test_each_item_is_done_once_from_a_seat_of_the_team(use_threads):
    use_threads(7)
    rng = np.random.default_rng(0)
    sizes = {visited(int(2 ** rng.uniform(0, 12)), 10 ** rng.uniform(1, 6)) for _ in range(500)}
    assert sizes == set(range(1, 8))
    assert visited(0, 1e9) == 1


@shared
def meet(arrived, start, stop, seat):
    """Wait until two threads are inside, or for some minutes."""
    atomics.add(arrived, 0, 1)
    for _ in range(10**9):
        if atomics.read(arrived, 0) > 1:
            arrived[1 + seat, 0] = 1
            return
        atomics.give_way()


def test_workers_take_part_again_after_python_tasks(use_threads):
    use_threads(2)
    for _ in range(20):
        arrived, together = np.zeros((3, 1), np.int64), threading.Barrier(2, timeout=60)
        Team(2, 1e6).run(meet, arrived)
        assert arrived.ravel().tolist() == [2, 1, 1]
        threads.map_ranges(lambda start, stop, together=together: together.wait(), 2, 1e6)


def test_a_pass_finishes_when_no_worker_is_free(use_threads):
    use_threads(2)
    done = threading.Event()
    threads.submit(done.wait)
    try:
        assert visited(1000, 1e4) == 2
    finally:
        done.set()


def test_several_callers_can_run_at_once(use_threads):
    use_threads(3)
    with ThreadPoolExecutor(4) as callers:
        assert set(callers.map(visited, range(1000, 1200), [1e4] * 200)) == {3}


def test_ctrl_c_stops_a_long_pass_between_rounds_and_the_next_pass_is_whole(
    use_threads, monkeypatch
):
    use_threads(2)
    visited(1000, 1e4)
    visits, lead = np.zeros(1000, np.int64), team._lead
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            team, "_lead", lambda *args: (lead(*args), signal.default_int_handler(2, None))
        )
        Team(1000, 1e6).run(visit, visits, visits.copy())
    assert 0 < visits.sum() * 1e6 <= 2 * threads.LONGEST_CHUNK
    assert visited(1000, 1e4) == 2
