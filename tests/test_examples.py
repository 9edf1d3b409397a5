import runpy
from pathlib import Path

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
