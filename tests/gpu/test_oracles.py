"""The engine's own oracle tests, with the GPU's back end in the processor's place."""

import os
from functools import partial

import numpy as np
import pytest
import torch
from cluster import test_kmeans, test_lloyd
from engine import test_nearest
from hypothesis import given, settings
from hypothesis import strategies as st
from neighbors import test_search
from oracles import KINDS, hostile

import covey
from covey.base.device_input import as_blocks_on
from covey.base.metrics import METRICS
from covey.engine.blocks import gpu
from covey.engine.blocks.local import Blocks
from covey.engine.gpu.search import GpuIndex
from covey.engine.gpu.source import Source
from covey.engine.rows import DOT, SQUARED, as_rows
from covey.engine.search.nearest import Index
from covey.runtime.devices import check_device

pytestmark = pytest.mark.usefixtures("only_the_card")


def examples(count):
    """The interpreter is slow, so it gets few. A card compiles anew for each width and type."""
    chosen = "COVEY_EXAMPLES" in os.environ or torch.cuda.is_available()
    return settings() if chosen else settings(max_examples=count)


def body(test):
    return test.hypothesis.inner_test


@pytest.fixture(autouse=True)
def on_the_card(monkeypatch, device, calls):
    def nearest(queries, points, k=1, metric=SQUARED):
        asking, stored = (gpu.from_host(Blocks.of(rows), device) for rows in (queries, points))
        return asking.search(stored.index(metric), k)

    monkeypatch.setattr(test_nearest, "nearest", nearest)
    for module in test_kmeans, test_lloyd:
        monkeypatch.setattr(module, "KMeans", partial(covey.KMeans, device="cuda"))
    monkeypatch.setattr(covey, "NearestNeighbors", partial(covey.NearestNeighbors, device="cuda"))
    yield
    assert calls["pack"], "the test never reached the card"


@examples(20)
@given(hostile(300, widths=(3, 16, 17, 33, 70)), st.sampled_from([1, 2, 10]), st.booleans())
def test_the_screen_loses_no_neighbour(X, k, cosine):
    test = test_nearest.test_the_screen_loses_no_neighbour_and_ties_go_to_the_lowest_index
    body(test)(X[: 300 if k < 10 else 90], k, cosine)


@examples(20)
@given(hostile(400), st.sampled_from([1, 2, 70]))
def test_the_dot_product_loses_no_neighbour(X, k):
    body(test_nearest.test_the_other_metrics_are_the_naive_sums_and_lose_no_neighbour)(X, k, DOT)


@examples(20)
@given(hostile(280), st.sampled_from([1, 2, 9]), st.sampled_from(["euclidean", "cosine", "dot"]))
def test_a_limit_keeps_the_processors_neighbours_even_one_that_is_just_at_it(X, k, name):
    metric, k = METRICS[name], min(k, len(X))
    queries, points = as_rows(X[::23], metric.unit), as_rows(X, metric.unit)
    index = Index(points, metric.summed)
    limit = np.quantile(index.search(queries, k).distances, 0.6, method="lower")
    found = GpuIndex(Source.of(points, torch.device(check_device("cuda"))), metric.summed)
    for ours, theirs in zip(*(i.search(queries, k, limit) for i in (found, index)), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_the_worked_cases_of_search():
    test_nearest.test_float32_rows_far_from_the_origin_get_the_oracles_neighbours(64)
    tiny = as_rows(np.random.default_rng(0).normal(size=(20, 40)) * 1e-200)
    assert not test_nearest.nearest(tiny, tiny).indices.any(), "squares that underflow tie"
    test_nearest.test_a_row_of_zeros_is_at_right_angles_to_all_rows()
    test_search.test_without_a_query_a_row_is_not_its_own_neighbour_even_among_its_copies()


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "dot"])
def test_each_metric_gives_the_naive_distances_in_order(metric):
    test_search.test_each_metric_gives_the_naive_distances_in_order(metric)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "dot"])
def test_a_radius_search_finds_all_that_are_that_close(metric, monkeypatch):
    monkeypatch.setattr(test_search, "X", test_search.X[:140])
    test_search.test_a_radius_search_finds_all_that_are_that_close_and_no_more(metric, 0.05)


@pytest.mark.parametrize("weighted", [False, True])
def test_it_visits_the_labels_and_losses_of_textbook_lloyd(weighted, monkeypatch):
    lloyd = test_lloyd.lloyd
    monkeypatch.setattr(test_lloyd, "lloyd", lambda X, start, _, w: lloyd(X, start, 3, w))
    body(test_lloyd.test_it_visits_the_labels_and_losses_of_textbook_lloyd)(1, 20, 1e4, weighted)


@examples(8)
@given(hostile(60, widths=(3, 17, 33)), st.integers(1, 5), st.sampled_from(["euclidean", "cosine"]))
def test_on_hostile_data_the_labels_belong_to_the_final_centres(X, k, metric):
    test = test_lloyd.test_on_hostile_data_the_labels_belong_to_the_final_centres
    body(test)(X, k, metric, "random")


def test_the_worked_cases_of_empty_clusters():
    test_kmeans.test_an_emptied_cluster_takes_the_row_farthest_from_its_centre()
    test_kmeans.test_three_distinct_rows_give_three_clusters_and_a_warning("random", None)


@pytest.mark.parametrize("kind", KINDS)
def test_labels_distances_and_means_have_the_processors_bits_after_any_moves(kind):
    rng = np.random.default_rng(turn := list(KINDS).index(kind))
    X = KINDS[kind](rng.normal(size=(48, 19)), rng).astype([np.float32, np.float64][turn % 2])
    X[5] *= turn % 4 != 1
    weights = rng.integers(3, size=48) * rng.lognormal(0, 3, 48) if turn % 3 == 1 else None
    found = []
    for device in "cpu", "cuda":
        data = as_blocks_on(device, X, unit=turn % 4 == 1, weights=weights)
        members, sums, centres = data.whole.members(1), data.group_sums(4), X[:4].astype(float)
        members.clear()
        found.append([])
        for moves in {}, {7: 2, 30: 0}, {}:
            members.follow(points := as_rows(centres, data.unit), moves, sums)
            centres = sums.means(points)
            state = members.labels, members.distances(points), centres, sums.counts
            found[-1] += [sums.moves, *(array.tobytes() for array in state)]
    assert found[0] == found[1]
