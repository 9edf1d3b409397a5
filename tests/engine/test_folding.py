import itertools

from hypothesis import given
from hypothesis import strategies as st

from covey.engine.linalg.folding import combined, fold_ranges


def pair(first, second):
    return first, second


def tree(first, stop):
    """The whole powers of two from the left, each halved down to its leaves, joined in turn."""
    size = 1 << (stop - first).bit_length() - 1
    if size == stop - first:
        return (
            first if size == 1 else (tree(first, first + size // 2), tree(first + size // 2, stop))
        )
    last = stop - (stop & -stop)
    return tree(first, last), tree(last, stop)


@given(st.sets(st.integers(1, 200), min_size=1, max_size=12))
def test_wherever_blocks_are_cut_their_ranges_merge_as_one_tree(ends):
    cuts = [0, *sorted(ends)]
    blocks = [fold_ranges(int, range(a, b), pair, 0, 2**25) for a, b in itertools.pairwise(cuts)]
    assert combined(blocks, pair) == tree(0, cuts[-1])
