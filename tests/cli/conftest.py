import subprocess
import sys

import pytest


@pytest.fixture
def covey_command(tmp_path):
    """Run the command in an empty folder, and check its exit status."""

    def run(*arguments, status=0, **settings):
        command = [sys.executable, "-m", "covey", *map(str, arguments)]
        done = subprocess.run(
            command, cwd=tmp_path, capture_output=True, encoding="utf-8", **settings
        )
        assert done.returncode == status, done.stderr
        return done

    return run
