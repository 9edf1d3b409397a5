"""A long k-means on a file keeps its place, so that the same command goes on after a kill."""

import contextlib
import hashlib
import os
import time
from pathlib import Path
from typing import Any

import numpy as np

import covey
from covey.cluster.kmeans import Checkpoint
from covey.cluster.lloyd import Stage
from covey.reading.source import files_under
from covey.runtime.cache import cache_root
from covey.runtime.errors import InputError
from covey.runtime.spans import strided
from covey.store.models import load_model, write_model
from covey.store.results import write_file

EVERY_SECONDS = 5.0
KEPT_DAYS = 30


class StoredCheckpoint(Checkpoint):
    """For these files as they are now, and these settings. Failing to keep it is no error."""

    def __init__(self, paths: tuple[Path, ...], rows: np.ndarray, settings: Any) -> None:
        super().__init__()
        self._path, self._due = None, time.monotonic() + EVERY_SECONDS
        if paths and all(path.is_file() or path.is_dir() for path in paths):
            self._path = cache_root() / "checkpoints" / _key(paths, rows, settings)
            with contextlib.suppress(InputError):
                stored = load_model(self._path, lambda name: object)
                self.stages = {seed: Stage(*stage) for seed, stage in stored.items()}
        self.resumed = bool(self.stages)

    def keep(self, seed: int, stage: Stage) -> None:
        super().keep(seed, stage)
        if not self._path or time.monotonic() < self._due:
            return
        with contextlib.suppress(InputError, OSError):
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            for other in self._path.parent.iterdir():
                if other.stat().st_mtime < time.time() - KEPT_DAYS * 86_400:
                    other.unlink()
            write_file(self._path, lambda draft: write_model(draft, self.stages, lambda _: False))
        self._due = time.monotonic() + EVERY_SECONDS

    def discard(self) -> None:
        with contextlib.suppress(OSError):
            if self._path:
                self._path.unlink()


def _key(paths: tuple[Path, ...], rows: np.ndarray, settings: Any) -> str:
    files = [
        file
        for path in paths
        for file in (
            [path / name for name in sorted(files_under(path))] if path.is_dir() else [path]
        )
    ]
    states = [(file.resolve(), *_state(file)) for file in files]
    digest = hashlib.sha256(repr((covey.__version__, states, settings, rows.shape)).encode())
    digest.update(np.ascontiguousarray(rows[strided(len(rows), 64)]).data)
    return digest.hexdigest()[:32]


def _state(file: Path) -> tuple[int, ...]:
    found = os.lstat(file.resolve()) if file.exists() else os.lstat(file)
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns
