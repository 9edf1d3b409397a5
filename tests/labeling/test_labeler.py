import numpy as np
import pytest
from sklearn import datasets, metrics

import covey
from covey import Labeler


def taught(X, y, count, **settings):
    labeler = Labeler(**settings).fit(X)
    rows = labeler.suggest(count)
    return labeler.teach(rows, y[rows])


def test_rows_take_their_nearest_centres_label(worked):
    case = worked["label_by_centre"]
    kmeans = covey.KMeans(5, init=case["centres"]).fit(case["centres"])
    labeler = Labeler("centres", kmeans=kmeans).fit(case["X"])
    rows = labeler.suggest(5)
    labeler.teach(rows, np.array(case["centre_labels"])[kmeans.predict(np.array(case["X"])[rows])])
    assert labeler.labels_.tolist() == labeler.predict(case["X"]).tolist() == case["labels"]


def test_ten_answers_label_the_digits_and_low_confidence_marks_the_mistakes(data):
    train, test = (
        covey.read(
            data / f"mnist/{p}-images-idx3-ubyte.gz",
            target=data / f"mnist/{p}-labels-idx1-ubyte.gz",
        )
        for p in ("train", "t10k")
    )
    labeler = taught(train.X.reshape(-1, 28, 28), train.y, 10)
    assert covey.accuracy(test.y, labeler.predict(test.X)) > 0.98
    assert metrics.roc_auc_score(labeler.labels_ == train.y, labeler.confidence_) > 0.85


def test_on_other_data_the_graph_does_as_well_as_centres(data):
    faces, penguins = (
        covey.read(data / "faces/att_faces.zip"),
        covey.read(data / "tables/penguins.csv", target="species"),
    )
    complete, scaled = ~np.isnan(penguins.X).any(axis=1), covey.StandardScaler().fit_transform
    digits, wine = datasets.load_digits(), datasets.load_wine()
    for X, y in (
        (faces.X.reshape(-1, 112, 92), faces.y),
        (digits.images, digits.target),
        (scaled(wine.data), wine.target),
        (scaled(penguins.X[complete]), penguins.y[complete]),
    ):
        graph, centres = (
            np.mean([taught(X, y, count, method=method).labels_ == y for count in (10, 20, 50)])
            for method in ("graph", "centres")
        )
        assert graph >= centres


def test_colour_alone_tells_pictures_apart():
    y = np.arange(60) % 3
    X = (
        np.random.default_rng(0).integers(40, size=(60, 9, 13, 3)) + 200 * np.eye(3)[y, None, None]
    ).astype(np.uint8)
    assert (taught(X, y, 3).labels_ == y).all()


@pytest.mark.parametrize("method", ["graph", "centres"])
def test_an_answer_is_never_overruled_and_can_be_changed(method):
    X, y, _ = covey.make_blobs(300, 2, 3, spread=0.2)
    labeler = taught(X, y, 3, method=method)
    assert (labeler.labels_ == y).all()
    row = labeler.suggest(1)
    for label in "odd", 7:
        assert (labeler.teach(row, [label]).labels_[row[0]], labeler.confidence_[row[0]]) == (
            label,
            1,
        )
    assert (labeler.forget(row).labels_ == y).all()


@pytest.mark.parametrize("method", ["graph", "centres"])
def test_rows_that_no_answer_reaches_have_no_confidence_and_are_asked_about_next(method):
    X, y, _ = covey.make_blobs(3000, 2, 3, spread=0.2)
    labeler = Labeler(method).fit(X)
    rows = labeler.suggest(3)[:1]
    labeler.teach(rows, y[rows])
    np.testing.assert_array_equal(labeler.confidence_ == 0, y != y[rows])
    assert {*y[labeler.suggest(2)], *y[rows]} == {0, 1, 2}


def test_labels_travel_the_length_of_a_thin_line():
    along = np.arange(2000.0)
    labeler = (
        Labeler()
        .fit(np.r_[np.c_[along, 0 * along], np.c_[along, 0 * along + 99]])
        .teach([0, 3999], ["low", "high"])
    )
    assert labeler.labels_.tolist() == ["low"] * 2000 + ["high"] * 2000


@pytest.mark.parametrize("method", ["graph", "centres"])
@pytest.mark.parametrize("X", [np.zeros((9, 2)), np.eye(2), np.ones((700, 3, 3))])
def test_every_row_can_be_asked_about_once(method, X):
    labeler = Labeler(method).fit(X)
    first = labeler.suggest(1)
    rest = labeler.teach(first, ["a"]).suggest(min(20, len(X) - 1))
    assert len({*first, *rest}) == min(21, len(X))


def test_a_bad_answer_or_budget_changes_nothing():
    labeler = Labeler().fit(np.eye(5)).teach([0], ["a"])
    for rows, labels, message in (
        ([1, 5], ["b", "c"], "no row 5"),
        ([-1], ["b"], "no row -1"),
        ([1], [None], "missing"),
        ([1, 2], ["b"], "each of 2"),
    ):
        with pytest.raises(covey.InputError, match=message):
            labeler.teach(rows, labels)
    with pytest.raises(covey.InputError, match="only 4 rows are left"):
        labeler.suggest(5)
    assert labeler.answers_ == {0: "a"}


@pytest.mark.parametrize("method", ["graph", "centres"])
def test_changing_the_rows_after_fitting_changes_nothing(method):
    X, y, _ = covey.make_blobs(300, 2, 3, spread=0.2)
    given = X.copy()
    labeler = Labeler(method).fit(given)
    np.random.default_rng(0).shuffle(given)
    rows = labeler.suggest(3)
    assert (labeler.teach(rows, y[rows]).labels_ == y).all()
    assert (labeler.predict(X) == y).all()


def test_wide_groups_along_one_line_get_a_question_each():
    y = np.arange(600) % 6
    X = np.random.default_rng(0).normal(size=(600, 40)) + 10 * y[:, None]
    assert (taught(X, y, 6).labels_ == y).all()


def test_embeddings_are_compared_by_direction_after_saving_too(tmp_path):
    rng, y = np.random.default_rng(0), np.arange(400) % 8
    X = rng.normal(size=(8, 300))[y] + 2 * rng.normal(size=(400, 300))
    labeler = taught(X[:300], y[:300], 8)
    np.testing.assert_allclose(np.linalg.norm(labeler.points_, axis=1), 1)
    covey.save(labeler, tmp_path / "model.covey")
    labels, confidence = covey.load(tmp_path / "model.covey").predict_with_confidence(X)
    assert (labels == y).all()
    np.testing.assert_array_equal(confidence, labeler.predict_with_confidence(X)[1])
