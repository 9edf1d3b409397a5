import numpy as np
import pytest

from covey.runtime import spans
from covey.runtime.memory import memory_limit


@pytest.mark.parametrize("count", [0, 1, 99, 100, 101])
def test_spans_cover_each_row_once_within_the_budget(count):
    found = spans.spans(count, 8, budget=400)
    assert [row for span in found for row in range(span.start, span.stop)] == list(range(count))
    assert max(span.stop - span.start for span in found) == min(count, 50)


def test_the_memory_limit_moves_no_cut_that_a_sum_depends_on():
    def cuts():
        return spans.steady_spans(10**7, 9), spans.cached_spans(10**5, 9), spans.range_rows(9)

    free, pieces = cuts(), spans.spans(10**7, 72)
    with memory_limit("400MB"):
        assert cuts() == free
        assert len(spans.spans(10**7, 72)) > len(pieces)


@pytest.mark.parametrize("count", [1, 64, 65, 1000])
def test_a_strided_sample_is_as_large_as_allowed_to_within_half(count):
    assert min(count, 33) <= len(np.arange(count)[spans.strided(count, 64)]) <= 64
