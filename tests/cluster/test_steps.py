import numpy as np
import pytest

import covey


def test_assign_gives_a_tie_to_the_lowest_index(worked):
    case = worked["assign"]
    assert covey.assign(case["X"], case["centres"]).tolist() == case["labels"]


def test_update_gives_the_means(worked):
    case = worked["update"]
    assert covey.update(case["X"], case["labels"]).tolist() == case["centres"]


def test_converged_needs_every_move_strictly_below_the_threshold(worked):
    for case in worked["converged"]:
        assert covey.converged(case["before"], case["after"], case["threshold"]) is case["expect"]


def test_mean_squared_distance(worked):
    case = worked["mean_squared_distance"]
    expected = pytest.approx(case["expect"])
    assert covey.mean_squared_distance(case["X"], case["centres"], case["labels"]) == expected
    assert covey.mean_squared_distance(case["X"], case["centres"]) == expected


def test_the_steps_in_a_loop_are_kmeans():
    X = covey.make_blobs(500, 3, 4, spread=4).X
    centres = X[:4]
    while not covey.converged(centres, moved := covey.update(X, covey.assign(X, centres)), 1e-12):
        centres = moved
    np.testing.assert_array_equal(
        centres, covey.KMeans(4, init=X[:4], tol=0).fit(X).cluster_centers_
    )


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 2, 2], "Cluster 1 has no rows"),
        ([0, -1, 1], r"labels\[1\] is -1"),
        ([0, 0.5, 1], "whole"),
        ([0], "each of 3"),
    ],
)
def test_update_refuses_labels_that_give_no_means(labels, message):
    with pytest.raises(covey.InputError, match=message):
        covey.update(np.eye(3), labels)
