import numpy as np
from hypothesis import given
from oracles import hostile
from scipy.stats import entropy

import covey


def gain(y, groups):
    def bits(labels):
        return entropy(np.bincount(labels), base=2)

    return bits(y) - sum(np.mean(groups == g) * bits(y[groups == g]) for g in np.unique(groups))


@given(hostile(25, widths=(1, 3)))
def test_it_is_the_naive_gain(X):
    y = np.random.default_rng(0).permutation(len(X)) % 3
    best = [max(gain(y, column <= value) for value in column) for column in X.T]
    np.testing.assert_allclose(covey.information_gain(X, y), best, atol=1e-12)
    np.testing.assert_allclose(
        covey.information_gain(X, y, "value"), [gain(y, c) for c in X.T], atol=1e-12
    )


def test_the_worked_example(worked):
    case = worked["two_classes"]
    for split, key in ("threshold", "best_threshold"), ("value", "per_distinct_value"):
        np.testing.assert_allclose(
            covey.information_gain(case["X"], case["y"], split),
            case[f"information_gain_bits_{key}"],
        )
