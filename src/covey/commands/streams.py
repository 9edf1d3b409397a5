"""Standard streams that are closed, full or no longer read end a command with one line."""

import errno
import io
import os
import sys
from typing import Any

from covey.runtime.errors import ResourceError

_CLOSED = errno.EBADF, errno.EPIPE


class _StandardOutput(io.FileIO):
    """Beneath the buffer, so that it serves text, pictures and Typer's help alike."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            # What is still buffered must go somewhere, or Python complains again as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            reason = "it is closed" if error.errno in _CLOSED else error.strerror
            raise ResourceError(f"Standard output could not be written: {reason}.") from error


def guard_streams() -> None:
    """Python gives None for a closed stream, and the next file opened would take its number."""
    for name, access, mode in (
        ("stdin", os.O_RDONLY, "r"),
        ("stdout", os.O_RDONLY, "w"),  # So that writing to it fails.
        ("stderr", os.O_WRONLY, "w"),
    ):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode, closefd=False))
    if not sys.stdout.isatty():
        raw = _StandardOutput(sys.stdout.fileno(), "w", closefd=False)
        sys.stdout = io.TextIOWrapper(
            io.BufferedWriter(raw),
            sys.stdout.encoding,
            sys.stdout.errors,
            line_buffering=bool(os.environ.get("PYTHONUNBUFFERED")),
        )
