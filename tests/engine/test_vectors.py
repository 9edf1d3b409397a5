import numpy as np
import pytest

from covey.engine.simd import vectors as v
from covey.engine.simd.compiler import inline, kernel


@kernel
def append_each(flags, listed):
    count = 0
    for first in range(0, len(flags), 16):
        count = v.append_where(listed, count, first, v.load(flags, first) != 0)
    return count


def test_append_where_lists_the_lanes_of_every_mask_in_order():
    flags = (np.arange(2**16)[:, None] >> np.arange(16) & 1).astype(np.int32).ravel()
    listed = np.empty(len(flags) + 16, np.int32)
    np.testing.assert_array_equal(listed[: append_each(flags, listed)], np.flatnonzero(flags))


@kernel
def copy_starts(values, loaded, stored):
    for count in range(17):
        v.store(loaded, count, v.convert(v.load_first(values, 0, count), np.float64))
        v.store_first(stored, count, v.load(values, 0), count)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
def test_partial_loads_and_stores_touch_only_the_first_lanes(dtype):
    values = np.arange(240, 256).astype(dtype)
    loaded, stored = np.ones((17, 16)), np.zeros((17, 16), dtype)
    copy_starts(values, loaded, stored)
    expected = values * (np.arange(16) < np.arange(17)[:, None])
    np.testing.assert_array_equal(loaded, expected)
    np.testing.assert_array_equal(stored, expected)


@inline
def scaled(value, by=2, plus=0):
    return value * by + plus


@kernel
def scaled_three_ways(value):
    return scaled(value), scaled(value, 0.5), scaled(value, plus=1)


def test_an_inline_function_takes_defaults_and_keywords():
    assert scaled_three_ways(3) == (6, 1.5, 7)
