"""The bytes of a file, of standard input, or of an archive's members."""

import contextlib
import io
import mmap
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from zlib_ng import gzip_ng, zlib_ng

from covey.runtime import limits, memory, spill
from covey.runtime.errors import InputError

Buffer = bytes | mmap.mmap
# A file of up to this size is read whole and closed. A larger one is mapped.
SMALL_BYTES = 2**26
_UNPACK_FIRST = "Unpack it first."


class MappedFile(mmap.mmap):
    path: Path


class _Reader(io.RawIOBase):
    """A buffer as a file, with a place of its own and no copy."""

    def __init__(self, data: Buffer) -> None:
        self._data, self._place = data, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._place = max(0, offset + (0, self._place, len(self._data))[whence])
        return self._place

    def readinto(self, buffer: Any) -> int:
        part = self._data[self._place : self._place + len(buffer)]
        buffer[: len(part)] = part
        self._place += len(part)
        return len(part)


@dataclass(frozen=True)
class Source:
    """`data` is mapped from `path` where it can be, and otherwise `path` is None."""

    name: str
    data: Buffer
    path: Path | None = None
    stamp: tuple[int, ...] = ()

    @property
    def suffix(self) -> str:
        return Path(self.name.lower().removesuffix(".gz")).suffix

    @property
    def for_polars(self) -> Path | bytes:
        return self.path or self.data[:]

    def stream(self) -> io.BufferedIOBase:
        return io.BufferedReader(_Reader(self.data), 2**16)

    def reopener(self) -> Callable[[], "Source"]:
        """A way to get these bytes again later, which keeps no input file open meanwhile."""
        if self.path is None:
            return lambda: self
        return partial(_reopened, self.path, self.stamp)

    def copied(self) -> "Source":
        """These bytes in memory, where a change to the file cannot reach them, if they fit."""
        if self.path is None or not memory.fits(2 * len(self.data)):
            return self
        with readable(self.path):
            return Source(self.name, self.path.read_bytes())


def _reopened(path: Path, stamp: tuple[int, ...]) -> Source:
    source = open_source(path)
    if source.stamp != stamp:
        raise InputError(f"{path} changed while it was being read. Read it again.")
    return source


def path_of(path: Path) -> Path:
    """A path that is the same file as what is read, even for standard input."""
    return Path("/dev/stdin") if str(path) == "-" and os.path.exists("/dev/stdin") else path


def open_source(path: Path) -> Source:
    """Open a file, or standard input for `-`, and undo gzip."""
    with readable(path):
        if str(path) == "-":
            source = Source("standard input", spill.spooled(_parts(sys.stdin.buffer)))
        elif 0 < (size := path.stat().st_size) <= SMALL_BYTES and memory.fits(4 * size):
            source = Source(path.name, path.read_bytes())
        elif path.is_file() and size:
            with path.open("rb") as file:
                mapped = MappedFile(file.fileno(), 0, access=mmap.ACCESS_READ)
                status = os.fstat(file.fileno())
            mapped.path = path.absolute()
            source = Source(path.name, mapped, mapped.path, (status.st_size, status.st_mtime_ns))
        else:
            with path.open("rb") as file:
                source = Source(path.name, spill.spooled(_parts(file)))
    if source.data[:3] == b"\x1f\x8b\x08":
        source = Source(source.name, spill.spooled(_gunzip(source)))
    if not len(source.data):
        raise InputError(f"{source.name} is empty. Check how it was saved or exported.")
    return source


def files_under(folder: Path) -> list[str]:
    """Every file in a folder and its subfolders, by its path from there."""

    def refuse(error: OSError) -> None:
        with readable(error.filename):
            raise error

    walk = os.walk(folder, onerror=refuse)
    return [
        Path(root, file).relative_to(folder).as_posix() for root, _, files in walk for file in files
    ]


def natural_order(text: str) -> tuple[list[str | int], str]:
    """A key that puts `2.png` before `10.png`."""
    parts = re.split(r"([0-9]+)", text.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], text


@contextlib.contextmanager
def readable(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the name and the folder.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


@contextlib.contextmanager
def decoding(name: str, kind: str, *failures: type[BaseException]) -> Iterator[None]:
    """Turn a library's complaint about a file into one that names the file and the way out."""
    try:
        yield
    except InputError:
        raise
    except failures as error:
        detail = (str(error).splitlines() or [type(error).__name__])[0][:200]
        raise InputError(
            f"{name} is cut off, damaged or not {kind} ({detail}). Get or save it again."
        ) from error


def _parts(file: IO[bytes] | io.BufferedIOBase) -> Iterator[bytes]:
    return iter(partial(file.read, 2**22), b"")


def _gunzip(source: Source) -> Iterator[bytes]:
    """zlib-ng is over twice as fast as zlib."""
    damage: Any = zlib_ng.error  # Its stub calls this class an instance.
    with (
        decoding(source.name, "gzip", OSError, EOFError, damage),
        source.stream() as packed,
        gzip_ng.GzipNGFile(fileobj=packed) as file,  # type: ignore[no-untyped-call]
    ):
        for piece in _parts(file):
            limit = limits.MOST_UNPACKED_BYTES
            limits.refuse_above(file.tell(), limit, source.name, "bytes unpacked", _UNPACK_FIRST)
            yield piece


def archive_errors(name: str) -> contextlib.AbstractContextManager[None]:
    failures = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError
    return decoding(name, "a zip archive", *failures)


def open_archive(source: Source) -> zipfile.ZipFile:
    """A zip whose declared sizes are within the limits. No member yields more than it declares."""
    with archive_errors(source.name):
        archive = zipfile.ZipFile(source.path or source.stream())
    members = archive.infolist()
    for amount, limit, what in (
        (len(members), limits.MOST_ARCHIVE_MEMBERS, "files"),
        (sum(m.file_size for m in members), limits.MOST_UNPACKED_BYTES, "bytes unpacked"),
    ):
        limits.refuse_above(amount, limit, source.name, what, _UNPACK_FIRST)
    return archive
