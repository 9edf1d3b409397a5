import dataclasses
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors import safe_open
from stored_models import KINDS, LABELS, X, answers

import covey
from covey.base.estimator import Estimator
from covey.store import models

STORED = Path(__file__).parents[1] / "stored"
FILES = sorted(STORED.glob("format-*/*.covey"))


def reloaded(model, folder):
    covey.save(model, folder / "again.covey")
    return covey.load(folder / "again.covey")


def estimators_in(thing):
    """Every estimator in a model, however deeply it is held."""
    if isinstance(thing, Estimator):
        yield thing
    if isinstance(thing, Estimator) or dataclasses.is_dataclass(thing):
        thing = list(vars(thing).values())
    for part in thing if isinstance(thing, list | tuple) else ():
        yield from estimators_in(part)


def public(estimator):
    return {name for name in vars(estimator) if not name.startswith("_")}


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_model_answers_as_it_did_and_has_all_its_attributes(kind, tmp_path):
    model = KINDS[kind]()
    loaded = reloaded(model, tmp_path)
    assert type(loaded) is type(model)
    assert answers(loaded, kind) == answers(model, kind)
    assert [(repr(part), public(part)) for part in sorted(estimators_in(loaded), key=repr)] == [
        (repr(part), public(part)) for part in sorted(estimators_in(model), key=repr)
    ]


def test_every_kind_is_stored_in_the_present_format():
    assert {file.stem for file in FILES if file.parent.name == f"format-{models.FORMAT}"} == set(
        KINDS
    )


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_a_stored_file_opens_whole_and_can_be_saved_again(file, tmp_path):
    kind, loaded = file.stem, covey.load(file)
    expected = json.loads(file.with_name("answers.json").read_text())[kind]
    found = answers(loaded, kind)
    for row, wanted in zip(found, expected, strict=True):
        assert row == pytest.approx(wanted)
    assert answers(reloaded(loaded, tmp_path), kind) == found
    for part in estimators_in(loaded):
        assert repr(type(part)(**part.get_params(deep=False))) == repr(part)
        if hasattr(part, "transform"):
            rows = part.transform(np.ones((2, part.n_features_in_)))
            assert rows.shape == (2, len(part.get_feature_names_out()))
    if isinstance(loaded, Estimator):
        assert public(loaded) == public(KINDS[kind]())


@pytest.mark.parametrize(
    "labels",
    [
        [7, 3, 5],
        [0.5, "b", 2],
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)]),
        pd.date_range("2020-01-01", periods=3),
        pd.interval_range(0, 3),
    ],
)
def test_columns_are_matched_by_labels_of_any_type_after_loading(labels, tmp_path):
    frame = pd.DataFrame(X, columns=labels)
    model = covey.KMeans(3).fit(frame)
    for either in model, reloaded(model, tmp_path):
        assert np.array_equal(either.predict(frame.iloc[:, [2, 0, 1]]), model.labels_)


def test_the_kind_of_output_is_kept(tmp_path):
    model = covey.PCA(2).set_output(transform="pandas").fit(X)
    pd.testing.assert_frame_equal(reloaded(model, tmp_path).transform(X), model.transform(X))


@pytest.mark.parametrize(
    "classes",
    [
        np.array(["2020-01-01", "2021-06-30", "2022-01-01"], "M8[D]"),
        np.fromiter([("a", 1), ("a", 2), ("b", 1)], object),
        np.array([1, 2, 2**63 + 1], np.uint64),
    ],
)
def test_classes_keep_their_type(classes, tmp_path):
    model = covey.KNeighborsClassifier(1).fit(X, classes[LABELS])
    found = reloaded(model, tmp_path).predict(X)
    assert (found.dtype, found.tolist()) == (classes.dtype, classes[LABELS].tolist())


@pytest.mark.parametrize("generator", [np.random.RandomState, np.random.default_rng])
def test_a_generator_goes_on_from_where_it_was(generator, tmp_path):
    model = covey.KMeans(9, init="random", max_iter=1, random_state=generator(1)).fit(X)
    loaded = reloaded(model, tmp_path)
    assert np.array_equal(loaded.fit(X).cluster_centers_, model.fit(X).cluster_centers_)


def test_numbers_keep_their_type_and_arrays_their_layout(tmp_path):
    assert reloaded(covey.LinearRegression().fit(X, LABELS), tmp_path).intercept_.shape == ()
    assert reloaded(covey.KMeans(init=np.asfortranarray(X)), tmp_path).init.flags.f_contiguous


@dataclasses.dataclass(frozen=True)
class Old:
    size: int


@dataclasses.dataclass(frozen=True)
class Grown:
    size: int
    unit: str = "mm"


def test_an_added_field_takes_its_default_and_an_unknown_one_asks_to_upgrade(tmp_path):
    models.write_model(path := tmp_path / "m.covey", Old(3), dataclasses.is_dataclass)
    assert models.load_model(path, lambda name: Grown) == Grown(3, "mm")
    assert models.load_model(path, lambda name: dict) == {"size": 3}
    models.write_model(path, Grown(3), dataclasses.is_dataclass)
    with pytest.raises(covey.InputError, match=r'"unit".*Upgrade'):
        models.load_model(path, lambda name: Old)


def test_settings_and_names_are_kept_in_plain_safetensors(tmp_path):
    frame = pd.DataFrame(np.eye(3), columns=["a", "b", "é"])
    covey.save(
        covey.KMeans(2, init=np.eye(3)[:2], tol=0.5).fit(frame), path := tmp_path / "model.covey"
    )
    loaded = covey.load(path)
    assert (loaded.tol, loaded.init.shape, list(loaded.feature_names_in_)) == (
        0.5,
        (2, 3),
        ["a", "b", "é"],
    )
    with safe_open(path, "numpy") as file:
        assert file.metadata()["covey_format"] == "3"


@given(st.data())
def test_any_cut_or_altered_byte_is_noticed(tmp_path_factory, drawn):
    whole, path = (
        (STORED / "format-2/cluster.covey").read_bytes(),
        tmp_path_factory.mktemp("m") / "m.covey",
    )
    place = drawn.draw(st.integers(0, len(whole) - 1))
    other = drawn.draw(
        st.sampled_from(b'\x00\x01\xff079az"{').filter(lambda byte: byte != whole[place])
    )
    for damaged in whole[:place], whole[:place] + bytes([other]) + whole[place + 1 :]:
        path.write_bytes(damaged)
        with pytest.raises(covey.InputError, match=r"m\.covey"):
            covey.load(path)


def test_a_newer_format_says_to_upgrade(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(models, "FORMAT", 4)
        covey.save(covey.KMeans(), tmp_path / "new.covey")
    with pytest.raises(covey.InputError, match=r"format 4.*upgrade"):
        covey.load(tmp_path / "new.covey")


def test_only_coveys_own_classes_are_built(write):
    class load:
        pass

    with pytest.raises(covey.InputError, match='holds a "load"'):
        models.write_model(path := write(b"", "m.covey"), load(), lambda kind: True)
        covey.load(path)
    with pytest.raises(covey.InputError, match="not a Covey model"):
        covey.load(write(pickle.dumps(covey.KMeans()), "m.covey"))


def test_a_model_may_be_read_by_whoever_may_read_other_new_files(tmp_path):
    covey.save(covey.KMeans(), tmp_path / "model")
    (tmp_path / "other").touch()
    assert (tmp_path / "model").stat().st_mode == (tmp_path / "other").stat().st_mode


def test_equal_models_are_equal_files(tmp_path):
    model = covey.PCA().fit(pd.DataFrame(X, columns=["é", '"\n', "\x7f"]))
    for name in "abcde":
        covey.save(model, tmp_path / name)
    assert len({file.read_bytes() for file in tmp_path.iterdir()}) == 1
    assert covey.load(tmp_path / "a").feature_names_in_.tolist() == ["é", '"\n', "\x7f"]
