import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors import safe_open
from stored_models import KINDS, answers

import covey
from covey.store import models

STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_model_answers_as_it_did(kind, tmp_path):
    model = KINDS[kind]()
    covey.save(model, tmp_path / "model.covey")
    loaded = covey.load(tmp_path / "model.covey")
    assert type(loaded) is type(model)
    assert answers(loaded) == answers(model)


@pytest.mark.parametrize("version", range(1, models.FORMAT + 1))
@pytest.mark.parametrize("kind", KINDS)
def test_a_stored_file_still_opens_and_answers_as_it_did(kind, version):
    expected = json.loads((STORED / f"format-{version}/answers.json").read_text())[kind]
    for found, wanted in zip(
        answers(covey.load(STORED / f"format-{version}/{kind}.covey")), expected, strict=True
    ):
        assert found == pytest.approx(wanted)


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
        assert file.metadata()["covey_format"] == "2"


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
        patch.setattr(models, "FORMAT", 3)
        covey.save(covey.KMeans(), tmp_path / "new.covey")
    with pytest.raises(covey.InputError, match=r"format 3.*upgrade"):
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
