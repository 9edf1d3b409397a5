"""Trouble with the streams, the names or the working folder gets one line."""

import subprocess
import sys

import pytest
from PIL import Image

LONG = "n" * 300


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("covey --help >/dev/full", "No space left"),
        ("covey describe t.csv --json >/dev/full", "No space left"),
        ("covey compress a.png -o - >/dev/full", "No space left"),
        ("covey describe t.csv >&-", "it is closed"),
        ("covey describe - <&-", "standard input is empty"),
        (f"covey describe {LONG}", "too long"),
        (f"covey describe t.csv -o {LONG}", "too long"),
        (f"covey compress a.png -o {LONG}.png", "too long"),
        ("mkdir gone; cd gone; rmdir ../gone; covey demo", "has been deleted"),
    ],
    ids=lambda text: text[:40],
)
def test_one_line_and_status_2(tmp_path, script, message):
    (tmp_path / "t.csv").write_text("x,y\n1,2\n3,5\n")
    Image.new("L", (4, 4)).save(tmp_path / "a.png")
    command = ["sh", "-c", f'covey() {{ "$0" -m covey "$@"; }}; {script}', sys.executable]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert message in done.stderr
