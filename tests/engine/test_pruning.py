import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from oracles import hostile, squared_distances

from covey.engine.rows import as_rows
from covey.engine.search import groups, planning
from covey.engine.search.heap import NOBODY
from covey.engine.search.leading import SCALES, Leading
from covey.engine.search.nearest import Index
from covey.engine.search.plain import plain_distances, plain_nearest
from covey.engine.search.precision import choose_precision
from covey.engine.search.pruning import Pruned
from covey.engine.search.scan import Scan
from covey.runtime.spans import spans

pytestmark = pytest.mark.usefixtures("fast_paths")


def flattened(X):
    """The same kind of rows, with nearly all of their variance in three directions."""
    mixing = np.random.default_rng(0).normal(size=(min(3, X.shape[1]), X.shape[1]))
    return X[:, :3] @ mixing + 1e-4 * X.astype(np.float64)


def leading_of(rows, count):
    precision = choose_precision(rows)
    assume(SCALES[0] < precision.scale < SCALES[1])
    return Leading.of(rows.to_float64()[::2], precision, count)


@given(hostile(150), st.sampled_from([2, 23]), st.booleans())
def test_heads_are_no_farther_apart_than_their_rows_but_for_the_allowance(X, count, flat):
    X = flattened(X) if flat else X
    leading = leading_of(as_rows(X), count)
    heads = leading.heads(as_rows(X)).to_float64()
    squares = np.square(heads).sum(axis=1)
    lower = squared_distances(heads, heads) - 2.0**-100
    lower -= leading.precision.allowance * (squares + squares[:, None])
    screened = np.ix_(squares < 2.0**110, squares < 2.0**110)
    assert (lower[screened] <= squared_distances(X, X)[screened] * leading.scale**2).all()


@given(
    hostile(900),
    st.sampled_from([1, 10, 70]),
    st.sampled_from([0, 2, 23]),
    st.tuples(st.booleans(), st.booleans(), st.booleans(), st.booleans()),
)
def test_pruning_loses_no_neighbour(X, k, directions, switches):
    flat, cosine, limited, same = switches
    X, k = flattened(X) if flat else X.astype(np.float64), min(k, len(X))
    points = as_rows(X, cosine)
    assume(points.factors.all())
    queries = points if same else as_rows(X[::3], cosine)
    limit = np.median(plain_distances(queries.take(slice(1)), points)) if limited else np.inf
    leading = leading_of(points, directions) if directions else None
    pruned = Pruned(Scan(points, 0), leading, groups=1 + len(X) // (400 if k == 1 else 12))
    found, expected = pruned.search(queries, k, limit), plain_nearest(queries, points, k)
    inside = expected.distances <= limit
    np.testing.assert_array_equal(found.indices, np.where(inside, expected.indices, NOBODY))
    np.testing.assert_array_equal(found.distances[inside], expected.distances[inside])
    np.testing.assert_array_equal(pruned.scan.search(queries, k, limit).indices, found.indices)


@pytest.mark.parametrize("kind", ["noise", "flat", 20, 80])
def test_a_long_search_is_pruned_unless_the_rows_are_noise(kind, monkeypatch):
    monkeypatch.setattr(planning, "WORTH_PRUNING", 0)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(9000, 200))
    X = flattened(X) if kind == "flat" else X
    X += 20 * X[rng.integers(kind, size=len(X))] if kind in (20, 80) else 0
    rows = as_rows(X)
    plan = planning.planned(Scan(rows, 0), rows, 5, np.inf)
    assert (plan is not None) == (kind != "noise")
    np.testing.assert_array_equal(
        Index(rows).search(rows, 5).indices[:9], squared_distances(X[:9], X).argsort()[:, :5]
    )


@pytest.mark.parametrize("misleading", [False, True])
def test_a_large_k_is_right_even_if_the_sample_misleads(misleading):
    X = np.random.default_rng(0).normal(size=(1600, 20)).round(1)
    if misleading:
        X[::16] /= 100
    found = Index(as_rows(X)).search(as_rows(X[:40]), 150)
    for got, expected in zip(found, plain_nearest(as_rows(X[:40]), as_rows(X), 150), strict=True):
        np.testing.assert_array_equal(got, expected)


def test_groups_are_the_same_when_the_rows_are_sorted_a_span_at_a_time(monkeypatch):
    X = np.random.default_rng(0).normal(size=(500, 20))
    labels = squared_distances(X, X[:9]).argmin(axis=1)
    monkeypatch.setattr(groups, "spans", lambda count, row_bytes: spans(count, row_bytes, 2000))
    found = groups.grouped(as_rows(X), as_rows(X[:9]))
    np.testing.assert_array_equal(found.order, labels.argsort(kind="stable"))
    np.testing.assert_array_equal(np.diff(found.starts), np.bincount(labels))
