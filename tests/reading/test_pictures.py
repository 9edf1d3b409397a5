import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import covey
from covey.reading.formats import read_album
from covey.runtime import limits

# 32 by 16 pixels: the left half is (200, 30, 30), and the right (30, 30, 200).
HEIC = Path(__file__).parent / "files/red-blue.heic"
RAMP = np.arange(256).reshape(16, 16)


@pytest.fixture
def album(tmp_path):
    for name, shade in ("cat/2.png", 20), ("cat/10.png", 30), ("dog/1.PNG", 40):
        (tmp_path / "album" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (6, 4), shade).save(tmp_path / "album" / name)
    (tmp_path / "album/.DS_Store").write_text("junk")
    return tmp_path / "album"


def saved(picture, format, **options):
    picture.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def test_subfolders_name_the_classes_in_a_folder_or_a_zip(album, tmp_path, table):
    with zipfile.ZipFile(tmp_path / "album.zip", "w") as archive:
        for file in album.rglob("*"):
            archive.write(file, file.relative_to(tmp_path))
    for source in album, tmp_path / "album.zip":
        data = covey.read(source)
        assert (data.X[:, 0].tolist(), data.y.tolist()) == ([20, 30, 40], ["cat", "cat", "dog"])
        assert data.image_shape == (4, 6)
        for originals in table(source).originals, read_album(source):
            assert originals.contents(1) == (album / "cat/10.png").read_bytes()
            assert originals.picture(2).getpixel((0, 0)) == 40


def test_unequal_pictures_are_brought_to_one_size(album):
    Image.new("RGBA", (300, 200), (255, 0, 0, 0)).save(album / "dog/2.png")
    data = covey.read(album)
    assert (data.image_shape, data.X[:, 1].tolist()) == ((64, 64, 3), [20, 30, 40, 255])
    assert covey.read(album, size="8x12").image_shape == (8, 12, 3)


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_a_damaged_picture_is_named_and_passed_over(album, table):
    (album / "cat/1.jpg").write_text("not a picture")
    (album / "dog/3.tif").write_bytes(saved(Image.new("L", (6, 4)), "TIFF")[:30])
    (album / "dog/4.heic").write_bytes(HEIC.read_bytes()[:-60])
    assert len(read_album(album)) == 6
    found = table(album)
    assert found.values[:, 0, 0].tolist() == [20, 30, 40]
    assert found.originals.contents(0) == (album / "cat/2.png").read_bytes()
    assert "cat/1.jpg, dog/3.tif and dog/4.heic. album, cat/1.jpg is cut off" in found.notes[0]


def test_with_no_picture_left_the_reason_is_the_error(album, monkeypatch):
    monkeypatch.setattr(limits, "MOST_PIXELS", 20)
    with pytest.raises(covey.InputError, match=r"cat/2\.png has more than 20 pixels"):
        covey.read(album)


def test_heic_avif_and_bigtiff_alone_or_in_a_folder(table, tmp_path):
    halves = np.repeat([[(200, 30, 30), (30, 30, 200)]], 16, 0).repeat(16, 1).astype(np.uint8)
    picture = Image.fromarray(halves)
    files = {"a.avif": saved(picture, "AVIF"), "b.tif": saved(picture, "TIFF", big_tiff=True)}
    for name, contents in (files | {"c.HEIC": HEIC.read_bytes()}).items():
        assert abs(table(contents, name).values.astype(int) - halves).mean() < 6
    assert table(tmp_path).values.shape == (3, 16, 32, 3)


@pytest.mark.parametrize(
    "values",
    [
        (RAMP / 255).astype(np.float32),
        RAMP.astype(np.int32),
        (RAMP * 257).astype(np.uint16),
        (RAMP * 16 - 1000).astype(np.int32),
    ],
    ids=["float", "int32", "uint16", "signed"],
)
def test_a_tiff_keeps_its_tones(table, values):
    np.testing.assert_array_equal(
        table(saved(Image.fromarray(values), "TIFF"), "a").values[0], RAMP
    )


def test_a_folder_and_the_next_one_share_a_scale_of_tones(table, tmp_path):
    for name, top in ("a.tif", 1000), ("b.tif", 2000):
        Image.fromarray((RAMP * top / 255).astype(np.float32)).save(tmp_path / name)
    fitted = table(tmp_path)
    assert fitted.values.max(axis=(1, 2)).tolist() == [128, 255]
    assert table(tmp_path / "a.tif", like=fitted).values.max() == 128


def test_each_page_is_a_row_but_a_thumbnail_or_a_frame_is_not(table):
    first, *pages = [Image.new("L", (6, 4), shade) for shade in (10, 20, 30)]
    found = table(saved(first, "TIFF", save_all=True, append_images=pages), "a.tif")
    assert found.values[:, 0, 0].tolist() == [10, 20, 30]
    assert found.listing.frame[2, "file"] == "a.tif#page=3"
    pages[0].encoderinfo = {"tiffinfo": {254: 1}}
    with_thumbnail = saved(first, "TIFF", save_all=True, append_images=pages[:1])
    assert len(table(with_thumbnail, "b.tif").values) == 1
    assert len(covey.quantize(Image.open(io.BytesIO(with_thumbnail)), 2).palette) == 1
    found = table(saved(first, "GIF", save_all=True, append_images=pages), "a.gif")
    assert (len(found.values), "first frame" in found.notes[0]) == (1, True)


def test_the_faces(data):
    faces = covey.read(data / "faces/att_faces.zip")
    assert (faces.X.shape, faces.image_shape, len(set(faces.y))) == ((400, 10304), (112, 92), 40)
