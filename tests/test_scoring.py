import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import covey
from covey.base.scoring import confusions


@given(st.lists(st.integers(2, 40), min_size=1, max_size=9), st.sampled_from([0.1, 0.2, 0.25, 0.5]))
def test_a_split_is_seeded_and_holds_out_each_class_in_proportion(sizes, share):
    y = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    train, test = covey.stratified_split(y, share)
    assert sorted([*train, *test]) == list(range(len(y)))
    assert (abs(np.bincount(y[test], minlength=len(sizes)) - share * np.array(sizes)) <= 1).all()
    assert set(y[train]) == set(y)
    np.testing.assert_array_equal(test, covey.stratified_split(y, share).test)


def test_scores_are_scikit_learns():
    truth, given = np.random.default_rng(0).choice(list("abc"), (2, 50))
    assert covey.accuracy(truth, given) == metrics.accuracy_score(truth, given)
    np.testing.assert_array_equal(
        covey.confusion_matrix(truth, given), metrics.confusion_matrix(truth, given)
    )


def test_very_many_classes_are_counted_by_pair_and_refused_as_a_matrix():
    truth = np.arange(100_000).repeat(2)
    found = confusions(truth, truth // 2 * 2)
    assert np.array_equal(found.truth, np.arange(100_000))
    assert np.array_equal(found.answer, np.arange(50_000).repeat(2) * 2)
    assert (found.counts == 2).all()
    with pytest.raises(covey.InputError, match="32,768 classes"):
        covey.confusion_matrix(truth, truth)
