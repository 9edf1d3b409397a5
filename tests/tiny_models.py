"""Small networks with random weights, saved as a user's own model would be."""

import string

import pytest

_SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


def _transformers():
    transformers = pytest.importorskip("transformers", reason="needs the extra `embed`")
    transformers.set_seed(0)
    return transformers


def text_model(folder):
    transformers = _transformers()
    pieces = [*string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase)]
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *pieces]
    transformers.BertTokenizer({piece: i for i, piece in enumerate(pieces)}).save_pretrained(folder)
    config = transformers.BertConfig(
        vocab_size=len(pieces), intermediate_size=32, max_position_embeddings=64, **_SIZES
    )
    transformers.BertModel(config).save_pretrained(folder)
    return folder


def picture_model(folder, kind="dinov2"):
    transformers, sizes = _transformers(), _SIZES | {"image_size": 16, "patch_size": 8}
    if kind == "dinov2":
        model = transformers.Dinov2Model(transformers.Dinov2Config(**sizes))
    elif kind == "vit":
        model = transformers.ViTForImageClassification(transformers.ViTConfig(**sizes))
    else:
        config = transformers.CLIPConfig(text_config=_SIZES, vision_config=sizes, projection_dim=16)
        model = transformers.CLIPModel(config)
    model.save_pretrained(folder)
    processor = transformers.BitImageProcessorPil(size={"shortest_edge": 16}, crop_size=16)
    processor.save_pretrained(folder)
    return folder


@pytest.fixture
def transformers():
    return _transformers()


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    """An empty folder for embeddings. The compiled kernels stay where they are."""
    monkeypatch.setattr("covey.pretrained.cache.cache_root", lambda: tmp_path / "cache")
    return tmp_path / "cache/embeddings"
