import numpy as np
import pytest
from oracles import unit
from sklearn import datasets, discriminant_analysis

import covey
from covey import LinearDiscriminantAnalysis as LDA


def test_the_worked_example(worked):
    case = worked["two_classes"]
    Z = covey.StandardScaler(ddof=1).fit_transform(case["X"])
    lda = LDA().fit(Z, case["y"])
    np.testing.assert_allclose(lda.directions_, [case["lda_unit_direction"]], atol=1e-6)
    np.testing.assert_allclose(lda.transform(Z)[:, 0], case["lda_scores"], atol=1e-6)
    np.testing.assert_allclose(
        LDA().fit(case["X"], case["y"]).directions_, [case["lda_unit_direction_raw"]], atol=1e-6
    )


def test_three_classes_agree_with_scikit_learn():
    X, y = datasets.load_wine(return_X_y=True)
    ours, theirs = (
        LDA().fit(X, y),
        discriminant_analysis.LinearDiscriminantAnalysis(solver="eigen").fit(X, y),
    )
    np.testing.assert_allclose(abs(ours.directions_), abs(unit(theirs.scalings_.T[:2])), atol=1e-7)
    np.testing.assert_allclose(ours.explained_variance_ratio_, theirs.explained_variance_ratio_)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("width", [3, 300])
def test_a_feature_with_no_spread_inside_the_classes_is_used(width):
    X, y = np.random.default_rng(0).normal(size=(120, width)), np.arange(120) % 3
    X[:, 1], X[:, 2] = 1e-3 * y, 0.1
    assert LDA().fit(X[:60], y[:60]).score(X[60:], y[60:]) == 1


def test_it_learns_faces_from_fewer_rows_than_pixels(data):
    faces = covey.read(data / "faces/att_faces.zip")
    X, tested, y, truth = covey.train_test_split(faces.X, faces.y)
    lda = LDA().fit(X, y)
    assert lda.score(tested, truth) >= 0.95
    np.testing.assert_allclose(np.linalg.norm(lda.directions_, axis=1), np.ones(39))


def test_bad_input_is_named():
    with pytest.raises(covey.InputError, match="one class only"):
        LDA().fit(np.eye(3), [1, 1, 1])
    with pytest.raises(covey.InputError, match="have only 1"):
        LDA(2).fit(np.eye(3), [1, 1, 2])
