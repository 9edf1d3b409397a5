"""The limits that Linux's control groups put on this process, as they do in a container."""

import contextlib
import functools
import math
from pathlib import Path

_MEMBERSHIP = Path("/proc/self/cgroup")
_MOUNT = Path("/sys/fs/cgroup")


def control_folders(controller: str) -> list[Path]:
    """The folders of this process's control group and of those above it, in versions 1 and 2."""
    folders = []
    with contextlib.suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = Path(group.lstrip("/"))
                folders += [_MOUNT / controllers / folder for folder in (own, *own.parents)]
    return folders


@functools.cache
def cpu_quota() -> float:
    """How many cores' worth of time the process may use. Without a quota, it is infinite."""
    quotas = [math.inf]
    for folder in control_folders("cpu"):
        for names in ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]:
            # No quota is written as "max" in version 2, and as -1 in version 1.
            with contextlib.suppress(OSError, ValueError):
                quota, period = map(int, " ".join((folder / n).read_text() for n in names).split())
                if quota > 0:
                    quotas.append(quota / period)
    return min(quotas)
