import numpy as np
import pytest
from sklearn import model_selection, neighbors

import covey
from covey import KNeighborsClassifier, KNeighborsRegressor


@pytest.mark.parametrize("names", [("a", "b"), ("b", "a"), (2, 1), (True, False), (1, "x")])
def test_a_tied_vote_goes_to_the_nearest_of_the_tied_whatever_the_names(names):
    near, far = names
    model = KNeighborsClassifier(4).fit([[1], [2], [3], [4]], [near, far, far, near])
    shares = model.predict_proba([[0]])[0]
    assert model.predict([[0]])[0] == model.classes_[shares.argmax()] == near
    assert sorted(shares) == [0.5, np.nextafter(0.5, 1)]


def test_by_distance_a_query_that_is_a_stored_row_gets_its_class():
    X = [[0], [1e-9], [2e-9]]
    assert KNeighborsClassifier(3, "distance").fit(X, [7, 8, 8]).predict_proba([[0]]).tolist() == [
        [1, 0]
    ]
    assert KNeighborsRegressor(3, "distance").fit(X, [7, 8, 8]).predict([[0]]).tolist() == [7]


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_iris_agrees_with_scikit_learn_where_no_tie_decides(data, metric, weights):
    iris = covey.read(data / "tables/iris.data", target=5)
    X, tested, y, _ = covey.train_test_split(iris.X, iris.y)
    ours = KNeighborsClassifier(5, weights, metric).fit(X, y)
    theirs = neighbors.KNeighborsClassifier(5, weights=weights, metric=metric).fit(X, y)
    (distances, indices), shares = (
        theirs.kneighbors(tested, 30),
        np.sort(theirs.predict_proba(tested)),
    )
    last = abs(distances - distances[:, 4:5]) < 1e-9
    alike = [len(set(y[row[tied]])) == 1 for row, tied in zip(indices, last, strict=True)]
    clear = alike & (shares[:, -1] > shares[:, -2] + 1e-9)
    assert clear.sum() >= 25
    np.testing.assert_array_equal(ours.predict(tested)[clear], theirs.predict(tested)[clear])
    np.testing.assert_allclose(
        ours.predict_proba(tested)[clear], theirs.predict_proba(tested)[clear], atol=1e-6
    )


def test_the_known_scores_on_mnist(data):
    train, test = (
        covey.read(
            data / f"mnist/{part}-images-idx3-ubyte.gz",
            target=data / f"mnist/{part}-labels-idx1-ubyte.gz",
        )
        for part in ("train", "t10k")
    )
    assert KNeighborsClassifier(1).fit(train.X, train.y).score(test.X, test.y) == 0.9691
    few = [covey.run_classify(train, k, test=test, per_class=100).best.accuracy for k in (1, 5)]
    assert few == [0.8731, 0.8712]


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_auto_takes_the_best_k_by_leave_one_out(weights):
    X, labels, _ = covey.make_blobs(60, 2, 2, spread=9)
    values = np.c_[X[:, 0] ** 2, labels]
    for kind, y, scoring in (
        (KNeighborsClassifier, labels, "accuracy"),
        (KNeighborsRegressor, values, "neg_mean_squared_error"),
    ):
        model, folds = kind("auto", weights).fit(X, y), model_selection.LeaveOneOut()
        for k in 1, 4, 30:
            scores = model_selection.cross_val_score(
                kind(k, weights), X, y, cv=folds, scoring=scoring
            )
            assert model.leave_one_out_[k - 1] == pytest.approx(scores.mean())
        np.testing.assert_array_equal(
            model.predict(X),
            kind(1 + int(model.leave_one_out_.argmax()), weights).fit(X, y).predict(X),
        )


def test_the_regressor_is_scikit_learns():
    X, y = np.split(np.random.default_rng(0).normal(size=(200, 5)), [3], axis=1)
    ours, theirs = (
        kind(4, weights="distance").fit(X[50:], y[50:])
        for kind in (KNeighborsRegressor, neighbors.KNeighborsRegressor)
    )
    np.testing.assert_allclose(ours.predict(X[:50]), theirs.predict(X[:50]))
    assert ours.score(X[:50], y[:50]) == pytest.approx(theirs.score(X[:50], y[:50]))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, 1, 1], "one class only"),
        ([1, 2], "each of 3 rows"),
        (["a", None, "b"], r"y\[1\] is missing"),
        ([0.1, 0.2, 0.3], "continuous"),
    ],
)
def test_bad_classes_are_named(y, message):
    with pytest.raises(covey.InputError, match=message):
        KNeighborsClassifier(1).fit(np.eye(3), y)
