import json
import os
from pathlib import Path

import pytest
from browser import page  # noqa: F401
from hypothesis import HealthCheck, settings
from large import no_room  # noqa: F401

from covey.engine.search import nearest, tracker
from covey.runtime import threads

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("COVEY_EXAMPLES", "60")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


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
def fast_paths(monkeypatch):
    """Send small inputs through the screen, the bounds and the pool, as if they were large."""
    monkeypatch.setattr(nearest, "WORTH_SCREENING", 0)
    monkeypatch.setattr(tracker, "WORTH_BOUNDING", 0)
    monkeypatch.setattr(threads, "WORTH_SHARING", 5000)


@pytest.fixture
def use_threads(monkeypatch):
    """Run on any number of threads, whatever the machine has."""

    def use(count):
        monkeypatch.setattr(threads, "_cores", lambda: count)
        monkeypatch.delenv("COVEY_THREADS", raising=False)
        threads._pool.cache_clear()

    yield use
    threads._pool.cache_clear()


@pytest.fixture
def write(tmp_path):
    def write(contents, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    return write
