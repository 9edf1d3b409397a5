import json
import os
from pathlib import Path

import pytest
from browser import chromium, page  # noqa: F401
from kernel_setup import fast_paths, use_threads  # noqa: F401
from large import no_room  # noqa: F401


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("COVEY_NO_SKIPS"):
        report.outcome, report.longrepr = (
            "failed",
            f"Skipped under COVEY_NO_SKIPS: {report.longrepr}",
        )
    return report


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("COVEY_DATA"):
        pytest.skip("needs the public data sets: set COVEY_DATA to their folder")
    return Path(os.environ["COVEY_DATA"]).resolve()


@pytest.fixture(scope="session")
def worked(data):
    return json.loads((data.parent / "worked-examples.json").read_text())


@pytest.fixture
def write(tmp_path):
    def write(contents, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    return write
