import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import covey

PROGRAM = """
import logging, numpy
logging.basicConfig(format="%(message)s")
logging.getLogger("covey.compiler").setLevel(logging.INFO)
from covey.engine.search.pairs import all_distances
from covey.engine.rows import as_rows
print(all_distances(as_rows(numpy.array([[3.0, 4.0]])), as_rows(numpy.zeros((1, 2)))).item())
"""


@pytest.fixture
def run(tmp_path):
    """Run a copy of the package, and give its answer and whether it had to compile."""
    shutil.copytree(Path(covey.__file__).parent, tmp_path / "covey")

    def run(cache=tmp_path / "cache"):
        env = os.environ | {"COVEY_CACHE_DIR": str(cache), "PYTHONDONTWRITEBYTECODE": "1"}
        command = [sys.executable, "-c", PROGRAM]
        done = subprocess.run(
            command, cwd=tmp_path, env=env, capture_output=True, text=True, check=True
        )
        return float(done.stdout), "compiling" in done.stderr

    return run


def test_a_cache_file_cut_short_is_compiled_again_and_mended(run, tmp_path):
    assert [run(), run()] == [(25, True), (25, False)]
    for file in (tmp_path / "cache").glob("*/*"):
        file.write_bytes(file.read_bytes()[:-100])
    assert [run(), run()] == [(25, True), (25, False)]


def test_an_edit_to_a_callee_in_another_file_takes_effect(run, tmp_path):
    assert run() == (25, True)
    vectors = tmp_path / "covey/engine/vectors.py"
    vectors.write_text(vectors.read_text() + "\n# edited\n")
    assert run() == (25, True)


def test_it_runs_with_nowhere_to_write(run, tmp_path):
    (tmp_path / "file").touch()
    before = sorted(tmp_path.rglob("*"))
    assert run(cache=tmp_path / "file/cache") == (25, True)
    assert sorted(tmp_path.rglob("*")) == before


NARROWER = {
    "x86_64": {"avx2": ("x86-64-v3", "+avx,+avx2,+fma,+ssse3"), "sse2": ("x86-64", "")},
}.get(platform.machine(), {"generic": ("generic", "")})


@pytest.mark.parametrize("host", NARROWER)
def test_narrower_vectors_pass_the_same_tests(host):
    name, features = NARROWER[host]
    env = os.environ | {
        "NUMBA_CPU_NAME": name,
        "NUMBA_CPU_FEATURES": features,
        "COVEY_EXAMPLES": "20",
    }
    tests = [
        str(Path(__file__).with_name(f"test_{part}.py"))
        for part in ("screen", "tracker", "moments", "sums")
    ]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-qx", *tests], env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
