"""What the kernels' tests need. `.ci/processors` loads this alone, as a pytest plugin."""

import os

import pytest
from hypothesis import HealthCheck, settings

from covey.engine.search import closest, tracker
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


@pytest.fixture
def fast_paths(monkeypatch):
    """Send small inputs through the screen, the bounds and the pool, as if they were large."""
    monkeypatch.setattr(closest, "WORTH_SCREENING", 0)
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
