"""Names for temporary files that must have one, so that those of a killed run can be removed."""

import contextlib
import os
import platform
import re
import shutil
import uuid
import zlib
from pathlib import Path


def fresh_name(folder: Path, stem: str) -> Path:
    """A new name in `folder`. What this machine's ended processes left under `stem` is removed."""
    prefix = f"{stem}-{_machine():08x}-"
    for path in folder.glob(f"{prefix}*"):
        if owner := re.fullmatch(r"([0-9]{1,9})-[0-9a-f]{8}", path.name.removeprefix(prefix)):
            import psutil

            if not psutil.pid_exists(int(owner[1])):
                with contextlib.suppress(OSError):
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
    return folder / f"{prefix}{os.getpid()}-{uuid.uuid4().hex[:8]}"


def _machine() -> int:
    """Tells apart the hosts and containers that share a folder, and number processes alike."""
    space = Path("/proc/self/ns/pid")
    return zlib.crc32(f"{platform.node()} {space.exists() and space.stat().st_ino}".encode())
