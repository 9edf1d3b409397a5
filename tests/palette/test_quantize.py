import io

import numpy as np
import png
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

import covey
from covey.palette import activity, colours, remap
from covey.palette.indexed import as_rgba


@st.composite
def pictures(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = *rng.integers(1, 70, 2), rng.integers(1, 5)
    values = rng.integers(rng.choice([2, 7, 256]), size=shape) + rng.choice([0, 100])
    if shape[2] % 2 == 0:
        values[..., -1] = np.where(
            rng.random(shape[:2]) < rng.choice([0, 0.5, 0.99]),
            rng.choice([0, 255], shape[:2]),
            values[..., -1],
        )
    return values.clip(0, 255).astype(np.uint8)


def visible(values):
    rgba = as_rgba(values.reshape(*values.shape[:2], -1))
    return rgba * (rgba[..., 3:] > 0)


def decoded(image):
    return np.asarray(Image.open(io.BytesIO(image.to_png())).convert("RGBA"))


def error(before, after):
    """Over a black and a white background."""
    a, b = (
        [c[..., :3] * (c[..., 3:] / 255) + ground * (255.0 - c[..., 3:]) for ground in (0, 1)]
        for c in (before, after)
    )
    return np.mean(np.square(np.subtract(a, b)))


@given(pictures(), st.sampled_from([2, 3, 5, 16, 100, 256]), st.sampled_from([0, 0.5, 1]))
def test_any_picture_gets_exactly_its_colours_and_keeps_opaque_and_clear(values, count, dither):
    image, before = covey.quantize(values, count, dither), visible(values)
    after, distinct = decoded(image), len(np.unique(before.reshape(-1, 4), axis=0))
    np.testing.assert_array_equal(after, visible(image.to_array()))
    assert (
        len(np.unique(after.reshape(-1, 4), axis=0)) == len(image.palette) == min(count, distinct)
    )
    assert (after[before[..., 3] == 255, 3] == 255).all()
    assert not after[before[..., 3] == 0].any()
    assert image.error == pytest.approx(error(before, after), 1e-3, 1e-3)
    if distinct <= count:
        np.testing.assert_array_equal(after, before)


@given(pictures(), st.integers(1, 256))
def test_remapping_finds_the_nearest_entry(values, count):
    pixels = as_rgba(values) | np.uint8([0, 0, 0, 1])
    palette = np.random.default_rng(count).integers(256, size=(count, 4)).astype(np.uint8)
    palette[::2, 3] = 255
    squared = np.square(colours.to_points(pixels)[:, :, None] - colours.to_points(palette)).sum(
        axis=3
    )
    squared[(pixels[..., 3:] == 255) & (palette[:, 3] < 255)] = np.inf
    found = remap.remap(pixels, palette, colours.EVEN, 0, 0, activity.UNWEIGHTED).indices
    np.testing.assert_allclose(
        np.take_along_axis(squared, found[..., None], 2)[..., 0], squared.min(axis=2), 1e-4, 1e-2
    )


def test_dithering_changes_pixels_and_keeps_a_slopes_local_mean():
    slope = np.tile(np.arange(256, dtype=np.uint8), (64, 1))
    plain, dithered = (covey.quantize(slope, 8, dither).to_array() for dither in (0, 1))
    assert (
        abs(dithered.mean(axis=0) - slope[0])[32:-32].mean()
        < abs(plain.mean(axis=0) - slope[0])[32:-32].mean() / 3
    )


def test_hidden_colour_does_not_tint_an_edge():
    values = np.random.default_rng(0).integers(256, size=(40, 256, 4)).astype(np.uint8)
    values[:20], values[20:, :, 3] = (200, 0, 0, 0), 0
    values[:20, :, 3] = np.arange(256)
    palette = covey.quantize(values, 8).palette
    assert abs(palette[palette[:, 3] > 0, :3] - np.array([200, 0, 0])).max() <= 8


@pytest.mark.parametrize(("count", "depth"), [(2, 1), (3, 2), (16, 4), (17, 8)])
def test_the_file_has_the_smallest_bit_depth_and_the_raw_size_is_counted(count, depth):
    image = covey.quantize(np.random.default_rng(0).integers(256, size=(9, 11, 3)), count)
    _, _, rows, info = png.Reader(bytes=image.to_png()).read()
    assert (info["bitdepth"], np.array(list(rows)).tolist()) == (depth, image.indices.tolist())
    assert image.bits == 24 * count + 99 * int(np.ceil(np.log2(count)))


def test_a_photo_gains_from_quality_effort_and_restarts_and_not_from_threads(data, use_threads):
    photo = Image.open(io.BytesIO((data / "images/kodak/kodim23.png").read_bytes()))
    assert [covey.quantize(photo, quality=q, dither=0).psnr for q in (30, 55)] == pytest.approx(
        [27.5, 33.75], abs=1
    )
    fast, best = (
        covey.quantize(photo, 64, 0, effort=effort, n_init=n)
        for effort, n in (("fast", 1), ("max", 2))
    )
    assert best.psnr > fast.psnr
    assert len(best.to_png()) < len(fast.to_png())
    files = set()
    for count in 1, 3:
        use_threads(count)
        files.add(covey.quantize(photo).to_png())
    assert len(files) == 1


def test_all_of_pngsuite_looks_as_another_decoder_says(data):
    files = sorted((data / "images/pngsuite").glob("*.png"))
    assert len(files) == 161
    for file in files:
        reader = png.Reader(bytes=file.read_bytes())
        reader.preamble()
        reader.sbit = None
        width, height, rows, info = reader.asDirect()
        values = np.array(list(rows)).reshape(height, width, -1) * (
            255 / (2 ** info["bitdepth"] - 1)
        )
        expected, image = (
            visible(values.round().astype(np.uint8)),
            covey.quantize(Image.open(io.BytesIO(file.read_bytes())), dither=0),
        )
        assert error(expected, decoded(image)) <= 1.3 * image.error + 1, file.name
        assert image.psnr > 29, file.name
        assert png.Reader(bytes=image.to_png()).read()[3].get("gamma") == info.get("gamma")


def test_photos_come_upright_and_in_their_colours(data):
    def opened(name):
        return Image.open(io.BytesIO((data / "images" / name).read_bytes()))

    upright, *turned = (
        covey.quantize(opened(f"odd/Landscape_{n}.jpg")).to_array() for n in (1, 6, 7)
    )
    assert all(abs(other - upright.astype(int)).mean() < 8 for other in turned)
    cmyk = opened("odd/flower_small.cmyk.jpg")
    profile = cmyk.info.get("icc_profile")
    expected = (
        ImageCms.profileToProfile(
            cmyk, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
        if profile
        else cmyk.convert("RGB")
    )
    assert abs(covey.quantize(cmyk).to_array() - np.asarray(expected, int)).mean() < 5
    phone = opened("large/Ultra_HDR_Samples_Originals_01.jpg")
    result = Image.open(io.BytesIO(covey.quantize(phone, effort="fast").to_png()))
    assert (result.info["icc_profile"], dict(result.getexif())) == (phone.info["icc_profile"], {})


@pytest.mark.parametrize(
    ("image", "settings", "message"),
    [
        (np.eye(3), {"n_colors": 257}, "at most 256"),
        (np.eye(3), {"n_colors": 1}, "2 or more"),
        (np.eye(3), {"dither": 2}, "at most 1"),
        (np.eye(3) * 255, {}, "from 0 to 1"),
        (np.eye(3) * np.nan, {}, "nan"),
        (np.zeros((3, 3, 5)), {}, "shape"),
    ],
)
def test_bad_input_is_named(image, settings, message):
    with pytest.raises(covey.InputError, match=message):
        covey.quantize(image, **settings)
