import io
import struct

import numpy as np
import pytest
from PIL import Image

from covey.palette.tones import as_tones, tone_range

RAMP = np.arange(256).reshape(16, 16)


def tiff(values, white_is_zero=False):
    """Written by hand, as Pillow writes few of the sample types that it reads."""
    tags = {
        256: values.shape[1],
        257: values.shape[0],
        258: 8 * values.itemsize,
        262: 0 if white_is_zero else 1,
        273: 8,
        279: values.nbytes,
        339: {"u": 1, "i": 2, "f": 3}[values.dtype.kind],
    }
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    head = struct.pack("<2sHI", b"II", 42, 8 + values.nbytes)
    file = head + values.tobytes() + struct.pack("<H", len(tags)) + entries + bytes(4)
    return Image.open(io.BytesIO(file))


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (RAMP / 255, "<f4"),
        (RAMP, "<f4"),
        (RAMP / 50, "<f4"),
        (RAMP * 1e-9, "<f4"),
        (RAMP * 3.5 - 400, "<f4"),
        (RAMP, "<i4"),
        (RAMP * 257, "<i4"),
        (RAMP * 8_000_000 - 10**9, "<i4"),
        (RAMP * 16_843_009, "<u4"),
        (RAMP, "<i2"),
        (RAMP * 16 - 1024, "<i2"),
        (RAMP * 257 - 32768, "<i2"),
        (RAMP * 257, "<u2"),
        (RAMP - 128, "i1"),
        (RAMP, "u1"),
    ],
)
def test_a_ramp_runs_from_black_to_white_in_every_sample_type(values, kind):
    tones, error = as_tones(tiff(values.astype(kind)))
    assert np.array_equal(tones, RAMP)
    assert error < 1e-9


def test_a_usual_range_is_not_stretched_and_a_shared_one_overrules():
    half = tiff(np.float32([[0.2, 0.4, np.nan, np.inf]]))
    assert tone_range(half) == (0, 1)
    assert np.asarray(as_tones(half)[0]).tolist() == [[51, 102, 0, 255]]
    assert np.asarray(as_tones(half, (0, 0.4))[0])[0, 1] == 255


def test_white_can_be_zero_and_a_flat_picture_has_a_tone():
    assert np.array_equal(as_tones(tiff(np.uint16(RAMP * 257), True))[0], 255 - RAMP)
    flat = [as_tones(tiff(np.float32([[value]])))[0].getpixel((0, 0)) for value in (-3, 0, 1e6)]
    assert flat == [0, 0, 255]
