import tracemalloc
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import hostile

import covey
from covey.engine.rows import DOT, MANHATTAN, SQUARED, as_rows, paired_distances
from covey.engine.search import closest, coverage, plain, self_check, tracker
from covey.engine.search.nearest import nearest
from covey.engine.search.pairs import all_distances, distances_to
from covey.engine.search.plain import plain_distances, plain_nearest, plain_paired
from covey.engine.simd import code_cache
from covey.runtime import small_jobs
from covey.runtime.errors import ResourceError

X = np.random.default_rng(0).normal(size=(400, 20))


@pytest.fixture
def unchecked(monkeypatch):
    """As if no search had passed its check yet. Gives the passes that are then recorded."""
    recorded, fetch, keep = {}, code_cache.fetch, code_cache.keep
    monkeypatch.setattr(self_check, "_passed", set())
    monkeypatch.setattr(
        code_cache, "fetch", lambda n, key: recorded.get(key) if n == "checked" else fetch(n, key)
    )
    monkeypatch.setattr(
        code_cache,
        "keep",
        lambda n, key, text: recorded.update({key: text}) if n == "checked" else keep(n, key, text),
    )
    return recorded


@pytest.mark.usefixtures("fast_paths")
@pytest.mark.parametrize(
    ("module", "name"), [(tracker, "sweep"), (coverage, "_weigh"), (closest, "_screened")]
)
def test_a_miscompiled_kernel_stops_every_fit(unchecked, monkeypatch, module, name):
    right, held = getattr(module, name), []

    def on_other_rows(job, start, stop, args):
        held.append(as_rows(args[1].values[::-1]))
        right(job, start, stop, (args[0], held[-1], *args[2:]))

    monkeypatch.setattr(module, name, on_other_rows)
    for _ in range(2):
        with pytest.raises(ResourceError, match="NUMBA_CPU_NAME"):
            covey.KMeans(5).fit(X)


def test_a_search_is_checked_once_for_each_type_even_across_runs(unchecked):
    tried = []

    def search(queries, points, k):
        tried.append(queries.values.dtype)
        return plain_nearest(queries, points, k)

    for dtype in np.float64, np.float64, np.float32:
        self_check._passed.clear()
        self_check.check_search("search", search, as_rows(X.astype(dtype)), as_rows(X))
    assert tried == [np.float64, np.float32]


def test_a_search_that_misses_a_point_fails_its_check(unchecked):
    def search(queries, points, k):
        return plain_nearest(queries, points.take(slice(-16)), k)

    with pytest.raises(ResourceError, match="cannot be trusted"):
        self_check.check_search("search", search, as_rows(X), as_rows(X))
    assert not unchecked


@given(hostile(70), st.sampled_from([SQUARED, MANHATTAN, DOT]), st.booleans())
def test_the_plain_methods_give_the_kernels_bits(X, metric, unit):
    rows, points = (as_rows(part, unit and metric == SQUARED) for part in (X, X[::2]))
    assert (
        plain_distances(rows, points, metric).tobytes()
        == all_distances(rows, points, metric).tobytes()
    )
    ids = np.arange(len(X), dtype=np.int32) % len(points.values)
    assert (
        plain_paired(rows, points, ids).tobytes() == paired_distances(rows, points, ids).tobytes()
    )
    k = min(3, len(points.values))
    pairs = zip(
        plain_nearest(rows, points, k, metric), nearest(rows, points, k, metric), strict=True
    )
    for found, compiled in pairs:
        np.testing.assert_array_equal(found, compiled)


def test_plain_methods_serve_only_commands_and_only_until_the_kernels_are_compiled(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(code_cache, "_folder", lambda: tmp_path)
    share = 0.4 * small_jobs.ALLOWANCE
    assert not plain.plain_will_do("search", 1)
    for expected in [True, True, False], [False] * 3:
        with small_jobs.sparing_the_compiler():
            assert [plain.plain_will_do("search", share) for _ in range(3)] == expected
            assert not plain.plain_will_do("search", 1)
            assert plain.plain_will_do("start", share)
            assert plain.plain_will_do("search", share, as_rows(X))


@pytest.mark.filterwarnings("ignore::covey.ConvergenceWarning")
@given(hostile(1200), st.sampled_from([1e5, 1e12]), st.sampled_from(["euclidean", "cosine"]))
def test_sparing_the_compiler_changes_no_bit_of_a_fit(X, allowance, metric):
    weights = np.random.default_rng(0).random(len(X))

    def fit():
        return covey.KMeans(min(5, len(X)), metric=metric, max_iter=3).fit(X, None, weights)

    with (
        mock.patch.object(small_jobs, "ALLOWANCE", allowance),
        mock.patch.object(plain, "code_cache", mock.Mock(fetch=lambda *_: None)),
        small_jobs.sparing_the_compiler(),
    ):
        found = fit()
    expected = fit()
    np.testing.assert_array_equal(found.cluster_centers_, expected.cluster_centers_)
    np.testing.assert_array_equal(found.loss_history_, expected.loss_history_)


def test_sparing_the_compiler_makes_no_copy_of_long_rows(tmp_path, monkeypatch):
    rows = as_rows(np.random.default_rng(0).normal(size=(300_000, 8)))
    points = rows.take(slice(6))

    def assign():
        distances_to(rows, points, nearest(rows, points).indices[:, 0])

    assign()
    monkeypatch.setattr(code_cache, "_folder", lambda: tmp_path)
    tracemalloc.start()
    with small_jobs.sparing_the_compiler():
        assign()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.values.nbytes / 2
