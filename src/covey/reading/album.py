"""The pictures of a folder, a zip or a file, listed but not decoded. Subfolders name classes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import polars as pl
from PIL import Image

from covey.reading.pictures import SUFFIXES, decode_picture, is_hidden, open_picture, tiff_pages
from covey.reading.source import Source, archive_errors, natural_order, open_archive, readable
from covey.reading.table import Table
from covey.runtime.errors import InputError
from covey.runtime.wording import series


class Entry(NamedTuple):
    """`page` counts from 0, and is None for a file of one picture."""

    file: str
    page: int | None = None

    def __str__(self) -> str:
        file = self.file.encode(errors="replace").decode()
        return file if self.page is None else f"{file}#page={self.page + 1}"


@dataclass(frozen=True)
class Album:
    """Pictures by number, in the natural order of their files. Any thread may read them."""

    name: str
    entries: list[Entry]
    read_file: Callable[[str], bytes]
    notes: list[str]

    def __len__(self) -> int:
        return len(self.entries)

    @cached_property
    def listing(self) -> Table:
        """The column `file`, and `class` if the files lie in several folders."""
        files = list(map(str, self.entries))
        folders = [PurePosixPath(file).parent.parts for file in files]
        levels = zip(*folders, strict=False)
        shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
        classes = ["/".join(folder[shared:]) or None for folder in folders]
        columns = {"file": files, "class": classes} if any(classes) else {"file": files}
        return Table(self.name, pl.DataFrame(columns), headed=True, notes=list(self.notes))

    def label(self, i: int) -> str:
        """A picture's name in a message."""
        entry = self.entries[i]
        return str(entry) if entry.file == self.name else f"{self.name}, {entry}"

    def contents(self, i: int) -> bytes:
        """The bytes of the picture's file."""
        return self.read_file(self.entries[i].file)

    def opened(self, i: int) -> Image.Image:
        return open_picture(self.label(i), self.contents(i), self.entries[i].page or 0)

    def picture(self, i: int, least: int | None = None) -> Image.Image:
        """Upright 8-bit grey or RGB, as `decode_picture` gives it."""
        return decode_picture(self.label(i), self.opened(i), least)

    def without(self, failed: dict[int, str]) -> "Album":
        """The album less the pictures that could not be read, given with their errors."""
        if not failed:
            return self
        if len(failed) == len(self):
            raise InputError(failed[0])
        names = series([str(self.entries[i]) for i in sorted(failed)], most=5)
        note = f"Passed over what could not be read: {names}. {failed[min(failed)]}"
        entries = [entry for i, entry in enumerate(self.entries) if i not in failed]
        return replace(self, entries=entries, notes=[*self.notes, note])


def folder_album(folder: Path, members: list[str]) -> Album:
    folder = folder.absolute()

    def read_file(member: str) -> bytes:
        with readable(folder / member):
            return (folder / member).read_bytes()

    return _listed(folder.name, members, read_file)


def archive_album(source: Source) -> Album:
    name, archive = source.name, open_archive(source)

    def read_file(member: str) -> bytes:
        with archive_errors(f"{name}, {member}"):
            return archive.read(member)

    return _listed(name, archive.namelist(), read_file)


def file_album(source: Source) -> Album:
    data = source.data[:]
    return Album(source.name, _entries(source.name, data), lambda _: data, [])


def _listed(name: str, members: Iterable[str], read_file: Callable[[str], bytes]) -> Album:
    visible = [m for m in members if not (is_hidden(m) or m.endswith("/"))]
    files = [m for m in visible if PurePosixPath(m).suffix.lower() in SUFFIXES]
    if not files:
        raise InputError(f"{name} has no pictures. Covey reads {', '.join(sorted(SUFFIXES))}.")
    entries = []
    for file in sorted(files, key=natural_order):
        try:
            paged = file.lower().endswith((".tif", ".tiff"))
            entries += _entries(file, read_file(file)) if paged else [Entry(file)]
        except InputError:
            entries.append(Entry(file))  # It is named when it fails to decode.
    others = len(visible) - len(files)
    notes = [f"Files passed over, as they are not pictures: {others:,}."] if others else []
    return Album(name, entries, read_file, notes)


def _entries(file: str, data: bytes) -> list[Entry]:
    pages = tiff_pages(file, data)
    return [Entry(file)] if pages == [0] else [Entry(file, page) for page in pages]
