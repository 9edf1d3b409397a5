"""The real default models, which are downloaded if they are not on this machine."""

import zipfile

import numpy as np
import polars as pl
import pytest
from tiny_models import own_cache, transformers  # noqa: F401

import covey
from covey.pretrained.hub import ENGLISH_MODEL, MULTILINGUAL_MODEL, find_model

pytestmark = pytest.mark.usefixtures("own_cache", "transformers")


def nearest_agree(vectors, kinds):
    nearest = covey.NearestNeighbors(1).fit(vectors).kneighbors()[1][:, 0]
    return np.mean(np.array(kinds)[nearest] == kinds)


def test_questions_find_others_of_their_kind(data, transformers):  # noqa: F811
    questions = pl.read_csv(data / "text/banking77-train.csv.gz")[:1500:4]
    vectors = covey.embed(questions["text"])
    assert nearest_agree(vectors, questions["category"].to_numpy()) > 0.9

    folder = find_model(ENGLISH_MODEL).folder
    tokens = transformers.AutoTokenizer.from_pretrained(folder)(
        questions["text"][:20].to_list(), padding=True, return_tensors="pt"
    )
    states = transformers.AutoModel.from_pretrained(folder)(**tokens).last_hidden_state
    plain = (states * tokens["attention_mask"][..., None]).sum(1).detach().numpy()
    assert ((plain * vectors[:20]).sum(axis=1) / np.linalg.norm(plain, axis=1)).min() > 0.999


def test_flowers_find_others_of_their_kind(data, tmp_path):
    with zipfile.ZipFile(data / "images/flowers.zip") as archive:
        names = sorted(name for name in archive.namelist() if name.endswith(".jpg"))[::4]
        archive.extractall(tmp_path / "flowers", names)
    vectors = covey.embed([tmp_path / "flowers" / name for name in names])
    assert nearest_agree(vectors, [name.split("/")[0] for name in names]) > 0.85


@pytest.mark.usefixtures("data")
def test_a_command_takes_the_multilingual_model_for_other_languages():
    texts = ["Meine Karte ist weg", "我的卡丢了", "Wie wird das Wetter?", "天气怎么样"]
    found = covey.run_neighbors(pl.DataFrame({"text": texts}), 1, embed=True)
    assert found.pairs["neighbor"].to_list() == [1, 0, 3, 2]
    assert MULTILINGUAL_MODEL in " ".join(found.summary())
