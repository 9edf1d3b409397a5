import shlex

import pytest

from covey.commands.flags import as_flag


@pytest.mark.parametrize(
    ("name", "value", "typed"),
    [
        ("image_shape", "28x28", "--image-shape 28x28"),
        ("k", 1, "-k 1"),
        ("row", 0, "--row 0"),
        ("output", None, "-o"),
        ("folder", "out", "-o out"),
        ("force", True, "--force"),
        ("scale", False, "--no-scale"),
        ("decimal", ",", "--decimal ,"),
        ("exclude", ["a", "b"], "--exclude a,b"),
    ],
)
def test_an_argument_is_spelt_as_its_flag(name, value, typed):
    assert as_flag(name, value) == typed


@pytest.mark.parametrize("text", ["unit price", "$(date)", "it's", ";", ""])
def test_a_value_stays_one_word_in_a_shell(text):
    assert shlex.split(as_flag("exclude", text)) == ["--exclude", text]
