import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from sklearn import decomposition, neighbors, pipeline, preprocessing

import covey

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_faces_study_agrees_with_scikit_learn(data, tmp_path, capsys):
    study, file = runpy.run_path(EXAMPLES / "faces.py"), data / "faces/lfw20.npz"
    study["main"](file, tmp_path)
    printed = dict(line.split(": ") for line in capsys.readouterr().out.splitlines())
    X, X_test, y, y_test = study["split"](covey.read(file, target="target"))
    for name, whiten in ("pixels", None), ("PCA-100", False), ("whitened PCA-100", True):
        steps = [
            preprocessing.StandardScaler(),
            decomposition.PCA(100, whiten=bool(whiten), svd_solver="arpack"),
        ]
        peer = pipeline.make_pipeline(
            *steps * (whiten is not None), neighbors.KNeighborsClassifier(1)
        )
        assert printed[f"1-NN on {name}"] == f"{peer.fit(X, y).score(X_test, y_test):.3f}"
    assert int(printed["Components for 95% of the variance"]) == pytest.approx(228, abs=8)
    assert sum(int(printed[f"Cluster {i}"].split()[0]) for i in range(10)) == len(X) == 1547
    assert (tmp_path / "clusters.html").read_text().count("<img") == 30


@pytest.fixture
def study(capsys):
    """Run an example, and give the numbers on each line that it prints, by the line's title."""

    def run(name, *arguments):
        runpy.run_path(EXAMPLES / f"{name}.py")["main"](*arguments)
        lines = (line.split(": ") for line in capsys.readouterr().out.splitlines())
        return {
            title: [float(n) for n in re.findall(r"-?\d+\.?\d*", text)] for title, text in lines
        }

    return run


def test_the_steps_fall_to_the_loss_of_k_means(study, tmp_path):
    *losses, whole = study("kmeans_steps", tmp_path).values()
    assert losses == sorted(losses, reverse=True)
    assert losses[0] > losses[-1] == whole
    assert (tmp_path / "steps.html").read_text().count("<figcaption") == len(losses)


def test_more_colours_are_truer_and_larger(study, data, tmp_path):
    found = study("photo_colours", min((data / "images/kodak").glob("*.png")), tmp_path)
    assert len(found) == len(list(tmp_path.glob("*.png"))) == 8
    assert (np.diff(list(found.values()), axis=0) > 0).all()


def test_pca_costs_the_digits_little_and_the_graph_gains_much(study, data):
    files = (data / f"mnist/t10k-{part}-ubyte.gz" for part in ("images-idx3", "labels-idx1"))
    plain, reduced, graph = (figures[0] for figures in study("digits", *files).values())
    assert 0.65 < min(plain, reduced) <= max(plain, reduced) < 0.95 < graph


def test_a_few_neighbours_know_an_iris_better_than_most_of_them(study, data):
    found = study("iris", data / "tables/iris.data")
    assert found["euclidean, k=5"][0] > max(0.9, found["euclidean, k=75"][0])


def test_the_cubic_is_found(study):
    np.testing.assert_allclose(study("degree")["Chosen"], [1, -2, 0, 2, 0.5, 3], atol=0.4)
