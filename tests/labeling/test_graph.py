import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import covey
from covey.labeling import propagation
from covey.labeling.gradients import cell_histograms, cell_shares
from covey.labeling.graph import Graph, closeness


def graph_and_matrix(count, seed):
    X = np.random.default_rng(seed).normal(size=(count, 3))
    distances, neighbours = covey.NearestNeighbors(6).fit(X).kneighbors()
    W = np.zeros((count, count))
    np.put_along_axis(W, neighbours, closeness(distances), 1)
    W += W.T
    return Graph.of(distances, neighbours), W / np.sqrt(np.outer(W.sum(axis=0), W.sum(axis=0)))


@given(st.integers(0, 999), st.sampled_from([0.3, 0.9, 0.99]))
def test_diffusion_solves_the_dense_system(seed, alpha):
    (graph, S), rows = graph_and_matrix(80, seed), np.arange(20)
    expected = np.linalg.solve(np.eye(80) - alpha * S, np.eye(80, 20))
    np.testing.assert_allclose(
        propagation._diffuse(graph, rows, rows, 20, alpha), expected, atol=2e-3 * expected.max()
    )


def test_the_eigenvectors_are_the_dense_matrixs_leading_ones():
    graph, S = graph_and_matrix(900, 0)
    found = graph.eigenvectors(24, np.random.default_rng(0))[:, :12]
    np.testing.assert_allclose(
        np.diag(found.T @ S @ found), np.linalg.eigvalsh(S)[:-13:-1], atol=1e-3
    )


@given(st.integers(1, 30), st.integers(1, 30))
def test_histograms_are_the_naive_sums_of_votes(height, width):
    pictures = np.random.default_rng(0).integers(256, size=(2, height, width))
    padded = np.pad(pictures, ((0, 0), (1, 1), (1, 1)), "edge")
    gradients = (padded[:, 1:-1, 2:] - padded[:, 1:-1, :-2]) + 1j * (
        padded[:, 2:, 1:-1] - padded[:, :-2, 1:-1]
    )
    turned = gradients[..., None] * np.exp(-2j * np.pi * np.arange(8) / 8)
    votes = np.concatenate(
        [np.maximum(turned.real - abs(turned.imag), 0), pictures[..., None]], axis=3
    )
    expected = np.einsum(
        "ay,bx,nyxo->nabo", cell_shares(height), cell_shares(width), votes, optimize=True
    )
    np.testing.assert_allclose(cell_histograms(pictures), expected, 1e-4, 1e-3)


@given(st.integers(0, 999), st.integers(0, 5), st.integers(1, 20))
def test_smoothing_is_a_power_of_the_dense_matrix(seed, steps, width):
    graph, S = graph_and_matrix(50, seed)
    values = np.random.default_rng(seed).normal(size=(50, width))
    np.testing.assert_allclose(
        graph.smoothed(values, steps), np.linalg.matrix_power(S, steps) @ values, atol=1e-5
    )
