import numpy as np
import polars as pl
import pytest
from PIL import Image
from tiny_models import own_cache, picture_model, text_model  # noqa: F401

import covey
from covey.text.language import is_english

pytestmark = pytest.mark.usefixtures("own_cache")

CUSTOMERS = """customer_id,name,address,spent
C1,John Smith,12 High Street,30
C2,Jon Smith,12 High St.,41
C3,Maria García,"4 Calle Mayor, Madrid",12
C4,Maria Garcia,4 Calle Major Madrid,99
C5,Anna Müller,Hauptstraße 5,55
C6,Ana Mueller,Hauptstr. 5,20
C7,Wei Zhang,88 Nanjing Road,7
C8,Wei Zhang,,7
"""
SUBJECTS = [
    ["card", "lost", "stolen", "wallet", "blocked"],
    ["exchange", "rate", "euro", "currency", "abroad"],
    ["password", "login", "forgot", "reset", "locked"],
]


def tickets(count=150, seed=0):
    rng, kinds = np.random.default_rng(seed), np.arange(count) % 3
    texts = [" ".join(["please", "help", *rng.choice(SUBJECTS[kind], 5)]) for kind in kinds]
    return pl.DataFrame({"text": texts, "minutes": rng.normal(size=count), "kind": kinds})


def photos(folder, count=12):
    rng = np.random.default_rng(0)
    for i in range(count):
        colour, size = [(200, 20, 20), (20, 20, 200)][i % 2], (20 + i, 30, 3)
        (place := folder / ["red", "blue"][i % 2]).mkdir(parents=True, exist_ok=True)
        pixels = (colour + rng.integers(20, size=size)).astype(np.uint8)
        Image.fromarray(pixels).save(place / f"{i}.png")
    return folder


def test_misspelt_customers_find_each_other_even_with_a_gap(write):
    found = covey.run_neighbors(write(CUSTOMERS), 1, columns="name,address")
    assert found.pairs["neighbor"].to_list() == [1, 0, 3, 2, 5, 4, 7, 6]
    assert not found.pairs["exact"].any()
    assert found.data.ids.name == "customer_id"


def test_prose_is_carried_along_unless_it_is_named_or_all_there_is():
    frame = tickets().drop("kind")

    def used(source, **options):
        return covey.run_cluster(source, 3, **options).model.preparation.columns.columns

    assert used(frame) == ["minutes"]
    assert used(frame, columns="text") == ["text"]
    codes = pl.Series("code", [f"T{i}x" for i in range(150)])
    assert used(frame.select("text", codes)) == ["text"]


def test_clusters_of_text_are_named_by_their_words():
    frame = tickets()
    found = covey.run_cluster(frame, 3, columns="text")
    assert len(found.topics) == 3
    for topic in found.topics:
        assert set(topic.words) == set(SUBJECTS[frame[topic.rows[0], "kind"]])
        assert any(topic.name in line for line in found.summary())


def test_beside_numbers_a_text_weighs_as_a_few_of_them():
    variances = covey.run_cluster(tickets(), 3, columns="text,minutes").prepared.matrix.var(axis=0)
    assert 1.5 < variances[1:].sum() / variances[0] < 3


def test_a_saved_model_classifies_new_texts_and_takes_a_missing_one(tmp_path):
    fitted = covey.run_classify(tickets(), target="kind", columns="text").model
    covey.save(fitted, tmp_path / "model.covey")
    new = tickets(30, seed=1).extend(pl.DataFrame({"text": [None], "minutes": 0.0, "kind": [0]}))
    answers = covey.load(tmp_path / "model.covey").answers(new)
    assert answers.equals(fitted.answers(new))
    assert answers[:30, 0].to_list() == new["kind"][:30].to_list()


def test_a_few_texts_are_enough_to_classify_new_ones_by_discriminants():
    rng = np.random.default_rng(0)
    frame = tickets(120).with_columns(
        text=pl.col("text") + pl.Series(rng.integers(1e6, size=120)).cast(str)
    )
    preparation = covey.run_cluster(frame[:60], 3, columns="text").model.preparation
    vectors = preparation.encoders[0].space.transform(frame["text"])
    lda = covey.LinearDiscriminantAnalysis(shrinkage=0.5).fit(vectors[:60], frame["kind"][:60])
    assert lda.score(vectors[60:], frame["kind"][60:]) > 0.9


def test_like_searches_the_text_whatever_other_columns_there_are():
    frame = tickets()
    for columns in None, "text", "text,minutes":
        found = covey.run_neighbors(frame, like="forgotten pasword", columns=columns)
        assert (frame["kind"].gather(found.pairs["neighbor"]) == 2).all()
    for options, message in (
        ({"like": "a", "columns": "minutes"}, "has none in use"),
        ({"like": " "}, "takes the text"),
        ({"like": "a", "row": 0}, "not both"),
    ):
        with pytest.raises(covey.InputError, match=message):
            covey.run_neighbors(frame, **options)


def test_a_model_of_text_is_saved_by_name_and_revision(tmp_path):
    folder, frame = text_model(tmp_path / "words"), tickets(30)
    frame[0, "text"], frame[1, "text"] = "lost card", "Lost Card"
    found = covey.run_neighbors(frame.drop("kind", "minutes"), 1, model=str(folder))
    assert found.pairs[0, "neighbor"] == 1
    assert 0 < found.pairs[0, "distance"] < 0.01
    covey.save(found.model, saved := tmp_path / "model.covey")
    answers = covey.run_predict(saved, frame[:2]).answers
    assert answers.select("neighbor1", "distance1").rows() == [(0, 0), (1, 0)]
    (folder / "tokenizer_config.json").write_text("{}")
    with pytest.raises(covey.InputError, match="has changed"):
        covey.run_predict(saved, frame)


def test_embedding_needs_text_or_pictures():
    with pytest.raises(covey.InputError, match="is for text and pictures"):
        covey.run_cluster(tickets().drop("text"), 3, embed=True)


def test_photos_are_embedded_from_their_files_and_only_once(tmp_path, monkeypatch):
    model, folder = str(picture_model(tmp_path / "sights")), photos(tmp_path / "photos")
    pixels = covey.read(folder)
    (folder / "red/cut.png").write_bytes((folder / "red/0.png").read_bytes()[:200])
    found = covey.run_cluster(folder, 2, model=model)
    clusters = found.answers["cluster"].to_list()
    assert clusters in ([0] * 6 + [1] * 6, [1] * 6 + [0] * 6)
    assert "red/cut.png" in " ".join(found.summary())
    covey.save(found.model, saved := tmp_path / "model.covey")
    in_memory = pixels.X.reshape(-1, *pixels.image_shape)
    assert covey.run_predict(saved, in_memory).answers["cluster"].to_list() == clusters
    with pytest.raises(covey.InputError, match="holds no pictures"):
        covey.run_predict(saved, np.zeros((2, 16)))

    (folder / "red/cut.png").unlink()
    monkeypatch.setattr("covey.reading.album.Album.picture", None)
    for source in folder, pixels:
        assert covey.run_predict(saved, source).answers["cluster"].to_list() == clusters


def test_the_summary_says_what_pixels_can_find(tmp_path):
    summary = " ".join(covey.run_neighbors(photos(tmp_path / "photos"), 1).summary())
    assert "Pixels find copies" in summary


@pytest.mark.parametrize(
    ("text", "english"),
    [
        ("Why has my card not come?", True),
        ("USB cable 2m black", True),
        ("Meine Karte ist nicht angekommen", False),
        ("Kartu saya tidak sampai", False),
        ("Où est ma carte ?", False),
        ("我的卡还没到", False),
    ],
)
def test_english_is_told_from_other_languages(text, english):
    assert is_english(pl.Series([text, None])) is english
