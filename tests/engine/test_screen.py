import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from oracles import hostile

from covey.engine.rows import as_rows
from covey.engine.search import packing, screen
from covey.engine.search.plain import plain_distances
from covey.engine.search.precision import BYTE, FLOAT, SHORT, choose_precision
from covey.engine.simd import vectors as v

KINDS = st.sampled_from([FLOAT, SHORT, BYTE, "chosen"])


@numba.njit
def both_bounds(precision, panels, points, ids, lower, upper):
    for p in range(len(lower)):
        screen.lower_bounds(precision, panels.words[p], points, ids, len(points), lower[p])
        for j in range(len(points)):
            v.store(
                upper,
                (p, j),
                screen.upper_bounds(precision, panels.words[p], points, j, v.load(lower, (p, j))),
            )


def bounds(X, Y, kind, cosine=False):
    precision = choose_precision(as_rows(Y, cosine), fine=True)
    precision = precision if kind == "chosen" else precision.with_kind(kind)
    panels = packing.pack_panels(as_rows(X, cosine), precision, np.arange(len(X)))
    points = packing.pack_points(as_rows(Y, cosine), precision)
    lower, upper = np.zeros((2, len(panels.ids), len(Y) + 16, 16), np.float32)
    both_bounds(precision, panels, points, np.arange(len(Y) + 16, dtype=np.int32), lower, upper)
    flat = (
        b.transpose(0, 2, 1).reshape(-1, len(Y) + 16)[: len(X), : len(Y)] for b in (lower, upper)
    )
    # The engine's own unit rows: where all point one way, they differ only in their last bits.
    true = plain_distances(as_rows(X, cosine), as_rows(Y, cosine))
    return *(b.astype(np.float64) for b in flat), true * precision.scale * precision.scale


@given(hostile(150), KINDS, st.booleans())
def test_the_true_distance_lies_between_the_bounds(X, kind, cosine):
    with np.errstate(over="ignore"):
        lower, upper, true = bounds(X, X[::2], kind, cosine)
    assert (lower <= true).all()
    assert (true <= upper).all()


@given(KINDS, st.sampled_from([1, -1]))
def test_the_bounds_hold_when_every_product_is_as_large_as_it_can_be(kind, sign):
    X = np.ones((20, 5000)) * np.where(np.arange(20) % 2, 1, -1)[:, None]
    lower, upper, true = bounds(X, sign * X, kind)
    assert ((lower <= true) & (true <= upper)).all()


def test_the_bounds_are_tight_enough_to_screen_with():
    X = np.random.default_rng(0).normal(size=(100, 64)) + 1e6
    for kind, looseness in (FLOAT, 1e-4), (SHORT, 5e-4), (BYTE, 0.06):
        lower, upper, true = bounds(X[:50], X[50:], kind)
        assert np.median((upper - lower) / true) < looseness


@given(st.integers(0, 2**32), st.sampled_from([1, 5, 16, 32, 70]))
def test_the_bounds_hold_when_a_few_columns_carry_all_the_length(seed, heavy):
    rng = np.random.default_rng(seed)
    X = 1e-3 * rng.normal(size=(20, 70))
    X[:, np.roll(np.arange(70), rng.integers(70))[:heavy]] = rng.choice([-1, 1], heavy)
    X[::2] *= -1
    lower, upper, true = bounds(X, X, BYTE)
    assert ((lower <= true) & (true <= upper)).all()
