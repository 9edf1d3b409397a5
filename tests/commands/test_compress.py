import io
import os
import sys
from pathlib import Path

import numpy as np
import png
import pytest
from PIL import Image, PngImagePlugin

import covey
from covey.commands.compress.plan import make_plan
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
    assert "force=True" in str(covey.run_compress(tmp_path, tmp_path / "out").outcomes[0])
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
    jpeg, kept = map(str, result.outcomes)
    assert ("smaller already as JPEG" in jpeg, "give colors=256" in jpeg) == (True, True)
    assert "would grow from" in kept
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


def compressed(path, **settings):
    (outcome,) = covey.run_compress(path, colors=256, **settings).outcomes
    with Image.open(outcome.target) as picture:
        return str(outcome), picture.convert("RGBA").convert("L")


RAMP = np.arange(256).reshape(16, 16)


@pytest.mark.parametrize("values", [np.float32(RAMP / 255), np.int32(RAMP), np.int32(RAMP - 99)])
def test_a_tiff_of_any_sample_type_keeps_its_tones(tmp_path, values):
    Image.fromarray(values).save(tmp_path / "a.tif")
    picture = compressed(tmp_path / "a.tif")[1]
    assert np.array_equal(picture, RAMP)
    assert "dpi" not in picture.info


@pytest.mark.parametrize(("mode", "channels"), [("L", 1), ("LA", 2), ("RGB", 3)])
def test_dropping_low_bits_is_not_called_lossless(tmp_path, mode, channels):
    rows = (RAMP * 250).repeat(channels, axis=1).tolist()
    png.from_array(rows, f"{mode};16").save(tmp_path / "a.png")
    assert compressed(tmp_path / "a.png")[0].endswith(" dB")


def test_sixteen_bits_that_hold_only_eight_lose_nothing(tmp_path):
    Image.fromarray(np.uint16(RAMP * 257)).save(tmp_path / "a.png")
    assert compressed(tmp_path / "a.png")[0].endswith("lossless")


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif"])
@pytest.mark.parametrize(("orientation", "expected"), [(1, (144, 300)), (6, (300, 144))])
def test_the_resolution_is_kept_and_turns_with_the_picture(tmp_path, name, orientation, expected):
    exif = Image.Exif()
    exif[0x0112] = orientation
    NOISE.save(tmp_path / name, dpi=(144, 300), exif=exif)
    picture = compressed(tmp_path / name)[1]
    assert picture.info["dpi"] == pytest.approx(expected, abs=0.02)
    assert picture.size == ((80, 60) if orientation == 1 else (60, 80))


def test_the_headline_and_notes_account_for_every_file(tmp_path):
    NOISE.save(tmp_path / "a.bmp")
    NOISE.save(tmp_path / "pages.tif", save_all=True, append_images=[NOISE])
    for name in "photo.cr3", "notes.txt", ".hidden":
        (tmp_path / name).write_text("x")
    result = covey.run_compress(tmp_path)
    saved = 1 - (tmp_path / "a-covey.png").stat().st_size / (tmp_path / "a.bmp").stat().st_size
    assert result.headline().startswith(f"{saved:.0%} smaller: 1 of 2 pictures")
    assert "has several pages" in str(result.outcomes[1])
    assert result.notes() == ["Passed over 2 files of other kinds: notes.txt and photo.cr3."]


def test_a_picture_on_standard_input_is_not_replaced(tmp_path, monkeypatch):
    NOISE.save(path := tmp_path / "a.png")
    with io.TextIOWrapper(path.open("rb")) as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert "is an input" in str(covey.run_compress("-", path, force=True).outcomes[0])


def test_numbering_equal_names_takes_a_few_steps_for_each(monkeypatch):
    steps = []
    monkeypatch.setattr(os.path, "realpath", lambda path: steps.append(path) or str(path))
    plan = make_plan([Path(f"f/{n}/a.png") for n in range(500)] + [Path("a-2.png")], Path("out"))
    names = [target.name for _, target in plan.pairs]
    assert names == ["a.png", *(f"a-{n}.png" for n in range(2, 501)), "a-2-2.png"]
    assert len(steps) < 4 * 500
