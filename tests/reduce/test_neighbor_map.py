import numpy as np
import pytest
from sklearn.manifold import trustworthiness

import covey
from covey.reduce import neighbor_map as module
from covey.reduce.neighbor_map import neighbor_map


def test_groups_that_two_components_mix_lie_apart_on_the_map():
    rng = np.random.default_rng(0)
    groups = np.arange(600) % 20
    X = 6 * np.eye(30)[groups] + rng.normal(size=(600, 30)) * 0.7

    def agreement(points):
        return np.mean(groups == groups[covey.NearestNeighbors(5).fit(points).kneighbors()[1]].T)

    points, flat = neighbor_map(X), covey.PCA(2).fit_transform(X)
    assert agreement(points) > 0.97 > 0.7 > agreement(flat)
    assert trustworthiness(X, points) > 0.97


def test_a_seed_gives_one_map_on_any_number_of_threads(use_threads, monkeypatch):
    monkeypatch.setattr(module, "STEPS", 10)
    X, maps = covey.make_blobs(5000, 4, 3)[0], []
    for threads in 1, 3:
        use_threads(threads)
        maps.append(neighbor_map(X, random_state=1))
    assert np.array_equal(*maps)
    assert not np.array_equal(maps[0], neighbor_map(X, random_state=2))


def test_forces_are_the_gradient_of_the_loss():
    rng = np.random.default_rng(0)
    points, partners, shifts = rng.normal(size=(2, 7)), rng.integers(7, size=(3, 7)), [2, 5]

    def loss(point, i):
        near = np.square(points[:, partners[:, i]].T - point).sum(axis=1)
        far = np.square(points[:, (i + np.array(shifts)) % 7].T - point).sum(axis=1)
        push = np.log((far + 1) / (far + module.SOFTENING)).sum() / (1 - module.SOFTENING)
        return (np.log1p(near).sum() + 3 * push) / 2

    slopes = [
        [(loss(p - step, i) - loss(p + step, i)) / 2e-6 for i, p in enumerate(points.T)]
        for step in 1e-6 * np.eye(2)
    ]
    forces = module._forces(np.tile(points, 2), np.array(shifts), 3, (0, partners))
    assert forces == pytest.approx(np.array(slopes), abs=1e-6)


@pytest.mark.parametrize("X", [[[1.0, 2]], [[1.0], [2]], np.ones((30, 4)), np.eye(3) * 1e100])
def test_few_or_equal_rows_get_finite_places(X):
    points = neighbor_map(X)
    assert points.shape == (len(X), 2)
    assert np.isfinite(points).all()
