"""Names for temporary files that must have one, so that those of a killed run can be removed."""

import contextlib
import functools
import os
import platform
import re
import shutil
import uuid
import zlib
from pathlib import Path


def fresh_name(folder: Path, stem: str, one_of_many: bool = False) -> Path:
    """A new name in `folder`. What this machine's ended processes left under `stem` is removed.

    That takes a listing of the folder, which is made only for the first `one_of_many`.
    """
    prefix = f"{stem}-{_machine():08x}-"
    (_sweep_once if one_of_many else _sweep)(folder.absolute(), prefix)
    return folder / f"{prefix}{os.getpid()}-{uuid.uuid4().hex[:8]}"


def _sweep(folder: Path, prefix: str) -> None:
    for path in folder.glob(f"{prefix}*"):
        if owner := re.fullmatch(r"([0-9]{1,9})-[0-9a-f]{8}", path.name.removeprefix(prefix)):
            import psutil

            if not psutil.pid_exists(int(owner[1])):
                with contextlib.suppress(OSError):
                    shutil.rmtree(path) if path.is_dir() else path.unlink()


_sweep_once = functools.lru_cache(_sweep)


def _machine() -> int:
    """Tells apart the hosts and containers that share a folder, and number processes alike."""
    space = Path("/proc/self/ns/pid")
    return zlib.crc32(f"{platform.node()} {space.exists() and space.stat().st_ino}".encode())
