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


@kernel
def transpose_second(squares):
    v.transpose(squares, 16)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_transpose_turns_one_square(dtype):
    squares = np.arange(48 * 16, dtype=dtype).reshape(3, 16, 16)
    expected = np.array([squares[0], squares[1].T, squares[2]])
    transpose_second(squares.reshape(48, 16))
    np.testing.assert_array_equal(squares, expected)


@kernel
def pack_words(levels, out):
    words = v.splat(np.float32(1))
    for part in range(len(levels)):
        words = v.shift_in(words, v.load(levels, part), 32 // len(levels))
    v.store(out, 0, words)


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32])
def test_shift_in_lays_integers_out_as_an_array_of_them(dtype):
    size, out = np.iinfo(dtype), np.empty(16, np.float32)
    levels = np.random.default_rng(0).integers(size.min, size.max, (32 // size.bits, 16), np.int32)
    pack_words(levels, out)
    np.testing.assert_array_equal(out.view(dtype), levels.T.ravel())


@kernel
def neighbours_of(values, i):
    return values[1, -1], values[i, -1], values[1, i - 1]


def test_only_a_constant_index_counts_from_the_end():
    assert neighbours_of(np.arange(6).reshape(2, 3), 0) == (5, 2, 2)
