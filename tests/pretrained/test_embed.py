import json
import os
import sys

import numpy as np
import polars as pl
import pytest
from PIL import Image
from tiny_models import own_cache, picture_model, text_model  # noqa: F401

import covey
from covey.pretrained import embedder
from covey.pretrained.api import embed
from covey.pretrained.hub import find_model

pytestmark = pytest.mark.usefixtures("own_cache")
TEXTS = ["a cat", "the dog", "a bat", "", "far too long " * 40, "x"]
PIXELS = np.random.default_rng(0).integers(256, size=(6, 20, 30, 3), dtype=np.uint8)


@pytest.fixture
def words(tmp_path):
    return text_model(tmp_path / "words")


@pytest.fixture
def sights(tmp_path):
    return picture_model(tmp_path / "sights")


@pytest.fixture
def photos(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for i, pixels in enumerate(PIXELS):
        Image.fromarray(pixels).save(folder / f"{i}.png")
    return folder


@pytest.fixture
def embedded(monkeypatch):
    """The size of each batch that a network is run on."""
    pytest.importorskip("transformers")
    from covey.pretrained import networks

    sizes, original = [], networks._unit_vectors
    monkeypatch.setattr(networks, "_unit_vectors", lambda v: sizes.append(len(v)) or original(v))
    return sizes


def unit(vectors):
    vectors = vectors.detach().numpy()
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def set_modules(folder, pooling, *others):
    kinds = "Transformer", "Pooling", *others
    modules = [{"path": kind, "type": f"sentence_transformers.models.{kind}"} for kind in kinds]
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "Pooling").mkdir()
    (folder / "Pooling/config.json").write_text(json.dumps(pooling))


@pytest.mark.parametrize(
    ("pooling", "pool"),
    [
        (None, lambda tokens: tokens.mean(0)),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda t: t[0]),
        ({"pooling_mode": "max"}, lambda tokens: tokens.amax(0)),
    ],
)
def test_texts_get_the_vectors_of_a_plain_loop(words, pooling, pool):
    from transformers import AutoModel, AutoTokenizer

    if pooling:
        set_modules(words, pooling)
    model, tokenizer = AutoModel.from_pretrained(words), AutoTokenizer.from_pretrained(words)
    inputs = (tokenizer(t, truncation=True, max_length=64, return_tensors="pt") for t in TEXTS)
    expected = [unit(pool(model(**own).last_hidden_state[0])) for own in inputs]
    np.testing.assert_allclose(embed(pl.Series(TEXTS), words), expected, atol=0.01)


@pytest.mark.parametrize("kind", ["dinov2", "vit", "clip"])
def test_pictures_in_any_form_get_the_vectors_of_a_plain_script(tmp_path, photos, kind):
    folder = picture_model(tmp_path / kind, kind)
    from transformers import AutoImageProcessor, AutoModel

    model = AutoModel.from_pretrained(folder)
    pixels = AutoImageProcessor.from_pretrained(folder, backend="pil")(PIXELS, return_tensors="pt")
    if kind == "clip":
        expected = model.get_image_features(**pixels).pooler_output
    else:
        expected = model(**pixels).last_hidden_state[:, 0]
    files = sorted(photos.iterdir())
    images = list(map(Image.fromarray, PIXELS))
    for items in photos, files, list(map(str, files)), PIXELS, PIXELS / 255, images:
        np.testing.assert_allclose(embed(items, folder), unit(expected), atol=0.02)


def test_only_what_is_new_is_embedded(words, embedded, monkeypatch):
    monkeypatch.setattr(embedder, "_WINDOW", 4)
    first = embed([*TEXTS, None, *TEXTS], words)
    assert sum(embedded) == len(TEXTS)
    assert np.isnan(first[6]).all()
    np.testing.assert_array_equal(first[:6], first[7:])
    np.testing.assert_array_equal(embed(["new", *TEXTS], words)[1:], first[:6])
    assert sum(embedded) == len(TEXTS) + 1


def test_photos_are_known_by_content_and_not_by_name(sights, photos, embedded):
    first = embed(photos, sights)
    (photos / "0.png").rename(photos / "9.png")
    Image.fromarray(255 - PIXELS[1]).save(photos / "1.png")
    second = embed(photos, sights)
    assert sum(embedded) == 7
    np.testing.assert_array_equal(second[1:], first[[2, 3, 4, 5, 0]])


def test_each_page_of_a_tiff_has_its_own_vector(sights, tmp_path):
    first, *others = map(Image.fromarray, PIXELS)
    first.save(tmp_path / "pages.tif", save_all=True, append_images=others)
    np.testing.assert_array_equal(embed(tmp_path / "pages.tif", sights), embed(PIXELS, sights))


def test_an_interrupted_run_keeps_what_it_has_done(words, embedded):
    texts = ["a" * length for length in range(1, 21)]

    def interrupt(stage, done, total):
        if done == 12:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        embed(texts, words, progress=interrupt)
    embedded.clear()
    embed(texts, words)
    assert sum(embedded) == 8


def test_the_cache_is_private_and_may_be_damaged_or_unusable(words, embedded, own_cache):  # noqa: F811
    expected = embed(TEXTS, words)
    (file,) = own_cache.iterdir()
    if os.name == "posix":
        assert (own_cache.stat().st_mode & 0o777, file.stat().st_mode & 0o777) == (0o700, 0o600)
    assert b"the dog" not in file.read_bytes()
    file.write_bytes(b"damaged" * 1000)
    for _ in range(2):
        np.testing.assert_array_equal(embed(TEXTS, words), expected)
    assert sum(embedded) == 2 * len(TEXTS)
    file.unlink()
    own_cache.rmdir()
    own_cache.touch()
    np.testing.assert_array_equal(embed(TEXTS, words), expected)


def test_a_changed_model_is_another_revision_with_its_own_vectors(words):
    before, revision = embed(TEXTS, words), find_model(words).revision
    set_modules(words, {"pooling_mode": "cls"})
    assert not np.allclose(embed(TEXTS, words), before, atol=0.05)
    with pytest.raises(covey.InputError, match="has changed"):
        embed(TEXTS, words, revision=revision)


def test_damaged_photos_are_named_and_need_no_network_next_time(sights, photos, monkeypatch):
    for name in "2.png", "4.png":
        (photos / name).write_bytes((photos / "0.png").read_bytes()[:900])
    for _ in range(2):
        with pytest.warns(UserWarning, match=r"rows 2 and 4.*2\.png.*4\.png"):
            found = embed(photos, sights)
        assert np.isnan(found).any(axis=1).tolist() == [False, False, True, False, True, False]
        monkeypatch.setattr("covey.pretrained.networks.PictureNetwork", None)
    with pytest.raises(covey.InputError, match=r"2\.png is cut off"):
        embed([photos / "2.png"], sights)


def test_a_very_thin_picture_is_cut_before_it_is_enlarged(sights):
    strip = np.random.default_rng(0).integers(256, size=(1, 3_000_000), dtype=np.uint8)
    found = embed([strip, strip[:, 1_499_998:1_500_002]], sights)
    np.testing.assert_array_equal(found[0], found[1])


def test_neither_a_pickle_nor_a_models_own_code_is_run(words):
    (words / "own.py").write_text(f"open({str(words / 'ran')!r}, 'w').close()")
    config = json.loads((words / "config.json").read_text())
    config |= {"model_type": "own", "auto_map": {"AutoConfig": "own.A", "AutoModel": "own.B"}}
    (words / "config.json").write_text(json.dumps(config))
    with pytest.raises(covey.InputError, match="custom code"):
        embed(TEXTS, words)
    assert not (words / "ran").exists()
    (words / "model.safetensors").rename(words / "pytorch_model.bin")
    with pytest.raises(covey.InputError, match="never loads a pickle"):
        embed(TEXTS, words)


def test_a_model_that_does_not_suit_is_refused_in_one_line(words, sights):
    def refused(items, model, message):
        with pytest.raises(covey.InputError, match=message) as caught:
            embed(items, model)
        assert "\n" not in str(caught.value)

    refused(TEXTS, sights, "not a model of text")
    refused(PIXELS, words, "not a model of pictures")
    refused(TEXTS, words / "absent", "not a folder")
    refused(TEXTS, "no such/model/name", "neither a folder nor a name")
    set_modules(words, {}, "Dense")
    refused(TEXTS, words, "Dense layer")
    (words / "model.safetensors").write_bytes((sights / "model.safetensors").read_bytes())
    refused(TEXTS, words, "cannot be used for text")


def test_a_model_that_is_not_here_is_fetched_only_if_asked(tmp_path, monkeypatch):
    hub = pytest.importorskip("huggingface_hub")
    monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(covey.InputError, match=r"not on this machine\. Add embed=True"):
        find_model("someone/something", fetch=False)
    with pytest.raises(covey.InputError, match="could not be fetched"):
        embed(TEXTS)


def test_without_the_extra_one_line_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(covey.InputError, match=r"covey\[embed\]"):
        embed(TEXTS)


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ("one text", "put it in a list"),
        ([], "nothing to embed"),
        ([None], "nothing to embed"),
        (["a", 1], "either texts or pictures"),
        (pl.DataFrame({"text": ["a"]}), "one column"),
        (7, "a list"),
    ],
)
def test_other_input_is_refused(items, message):
    with pytest.raises(covey.InputError, match=message):
        embed(items)
