import hashlib
import os
import pickle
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


def test_a_whole_cache_file_that_does_not_load_is_compiled_again(run, tmp_path):
    code = pickle.dumps(("not", "what Numba wrote"))
    assert run() == (25, True)
    for file in (tmp_path / "cache").glob("*/*"):
        file.write_bytes(hashlib.sha256(code).digest() + code)
    assert [run(), run()] == [(25, True), (25, False)]


def test_an_edit_to_a_callee_in_another_file_takes_effect(run, tmp_path):
    assert run() == (25, True)
    vectors = tmp_path / "covey/engine/simd/vectors.py"
    vectors.write_text(vectors.read_text() + "\n# edited\n")
    assert run() == (25, True)


def test_it_runs_with_nowhere_to_write(run, tmp_path):
    (tmp_path / "file").touch()
    before = sorted(tmp_path.rglob("*"))
    assert run(cache=tmp_path / "file/cache") == (25, True)
    assert sorted(tmp_path.rglob("*")) == before
