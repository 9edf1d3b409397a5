"""The folder for what Covey keeps between runs and can make again."""

import os
from pathlib import Path

import platformdirs


def cache_root() -> Path:
    return Path(os.environ.get("COVEY_CACHE_DIR") or platformdirs.user_cache_dir("covey"))
