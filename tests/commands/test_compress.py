import numpy as np
import pytest
from PIL import Image, PngImagePlugin

import covey
from covey.runtime import limits

NOISE = Image.fromarray(np.random.default_rng(0).integers(256, size=(60, 80, 3), dtype=np.uint8))


def statuses(result):
    return {outcome.source.name: outcome.status for outcome in result.outcomes}


def test_no_input_is_replaced_and_no_two_share_an_output(tmp_path):
    for name in "a.png", "A.bmp":
        NOISE.save(tmp_path / name)
    before = (tmp_path / "a.png").read_bytes()
    for _ in range(2):
        result = covey.run_compress(tmp_path, tmp_path / "out", force=True)
        assert [outcome.target.name for outcome in result.outcomes] == ["A.png", "a-2.png"]
    assert "--force" in str(covey.run_compress(tmp_path, tmp_path / "out").outcomes[0])
    assert "is an input" in str(
        covey.run_compress(tmp_path / "a.png", tmp_path, force=True).outcomes[0]
    )
    assert (tmp_path / "a.png").read_bytes() == before
    assert "the palette" in result.report().html


def test_nothing_grows_unless_colors_is_given_and_no_metadata_is_kept(tmp_path):
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif[0x0112], exif[0x013B] = 6, "secret"
    text.add_text("Author", "secret")
    slope = Image.fromarray(
        np.dstack([*np.indices((200, 256)), np.zeros((200, 256))]).astype(np.uint8)
    )
    slope.save(tmp_path / "small.png", exif=exif, pnginfo=text)
    NOISE.save(tmp_path / "rough.jpg", quality=5)
    result = covey.run_compress(tmp_path)
    assert statuses(result) == {"rough.jpg": "skipped", "small.png": "kept"}
    assert all("would grow from" in str(outcome) for outcome in result.outcomes)
    assert b"secret" not in (tmp_path / "small-covey.png").read_bytes()
    with Image.open(tmp_path / "small-covey.png") as kept:
        assert (kept.tobytes(), dict(kept.getexif())) == (slope.tobytes(), {0x0112: 6})
    assert set(statuses(covey.run_compress(tmp_path, colors=256, force=True)).values()) == {
        "compressed"
    }


def test_a_bad_or_vast_file_is_reported_and_the_rest_go_on(tmp_path, monkeypatch):
    NOISE.save(tmp_path / "good.png")
    NOISE.resize((200, 200)).save(tmp_path / "vast.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "good.png").read_bytes()[:5000])
    monkeypatch.setattr(limits, "MOST_PIXELS", 10_000)
    cut, good, vast = covey.run_compress(tmp_path).outcomes
    assert (good.status, "cut off" in cut.message, "10,000 pixels" in vast.message) == (
        "compressed",
        True,
        True,
    )
    with pytest.raises(covey.InputError, match="effort is"):
        covey.run_compress(tmp_path, effort="more")


def test_every_public_picture_gives_one_no_larger_or_a_reason(data, tmp_path):
    result = covey.run_compress(data / "images", tmp_path, effort="fast")
    failed = {o.source.name: o.message for o in result.outcomes if o.status == "failed"}
    assert sorted(failed) == ["ball.png", "rotating-squares.gif"]
    assert all(name in message and "animation" in message for name, message in failed.items())
    assert len(result.written) > 175
    assert all(o.target.stat().st_size <= o.source.stat().st_size for o in result.written)
