"""The bytes of a file, of standard input, or of an archive's members."""

import contextlib
import gzip
import io
import mmap
import sys
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from covey import limits
from covey.errors import InputError

Buffer = bytes | mmap.mmap
_UNPACK_FIRST = "Unpack it first."


@dataclass(frozen=True)
class Source:
    """`data` is mapped from `path` where it can be, and otherwise `path` is None."""

    name: str
    data: Buffer
    path: Path | None = None

    @property
    def suffix(self) -> str:
        return Path(self.name.lower().removesuffix(".gz")).suffix

    @property
    def for_polars(self) -> Path | bytes:
        return self.path or self.data[:]

    def stream(self) -> io.BufferedIOBase:
        return self.path.open("rb") if self.path else io.BytesIO(self.data)


def open_source(path: Path) -> Source:
    """Open a file, or standard input for `-`, and undo gzip."""
    with readable(path):
        if str(path) == "-":
            source = Source("standard input", sys.stdin.buffer.read())
        elif path.is_file() and path.stat().st_size:
            with path.open("rb") as file:
                mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            source = Source(path.name, mapped, path.absolute())
        else:
            source = Source(path.name, path.read_bytes())
    if source.data[:3] == b"\x1f\x8b\x08":
        source = Source(source.name, _gunzip(source))
    if not len(source.data):
        raise InputError(f"{source.name} is empty. Check how it was saved or exported.")
    return source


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


def _gunzip(source: Source) -> bytes:
    unpacked = io.BytesIO()
    with (
        decoding(source.name, "gzip", OSError, EOFError, zlib.error),
        source.stream() as packed,
        gzip.open(packed) as file,
    ):
        while piece := file.read(2**22):
            unpacked.write(piece)
            limit = limits.MOST_UNPACKED_BYTES
            limits.refuse_above(
                unpacked.tell(), limit, source.name, "bytes unpacked", _UNPACK_FIRST
            )
    return unpacked.getvalue()


@contextlib.contextmanager
def open_archive(source: Source) -> Iterator[zipfile.ZipFile]:
    """A zip whose declared sizes are within the limits. No member yields more than it declares."""
    failures = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError
    with (
        decoding(source.name, "a zip archive", *failures),
        source.stream() as file,
        zipfile.ZipFile(file) as archive,
    ):
        members = archive.infolist()
        for amount, limit, what in (
            (len(members), limits.MOST_ARCHIVE_MEMBERS, "files"),
            (sum(m.file_size for m in members), limits.MOST_UNPACKED_BYTES, "bytes unpacked"),
        ):
            limits.refuse_above(amount, limit, source.name, what, _UNPACK_FIRST)
        yield archive
