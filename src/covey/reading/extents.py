"""How far a workbook's cells reach, found before it is loaded.

python-calamine allocates the whole rectangle around a sheet's values, so one stray cell far from
the table would take gigabytes. The size that a sheet declares often counts formatted cells, or is
wrong, so the cells themselves are scanned.
"""

import re
import zipfile
from collections.abc import Iterator
from pathlib import PurePosixPath
from xml.etree import ElementTree

import polars as pl

from covey.reading.source import Source, archive_errors, decoding, open_archive
from covey.runtime import limits
from covey.runtime.errors import InputError

# A sheet's rectangle may have this many cells, or more if one in `SPARSEST` holds a value.
MOST_SPARSE_CELLS = 4_000_000
SPARSEST = 20

_CELL = (
    r"""<(?:\w+:)?c\s(?:[^>]*\s)?r=["'][A-Z]{1,3}[0-9]{1,9}["'](?:[^>]*[^/>])?>"""
    r"\s*<(?:\w+:)?(?:f|v|is)[\s>]"
)
_ODS_TAG = re.compile(r"<table:(table|table-row|table-cell|covered-table-cell)(\s[^>]*)?>")


class Extents:
    """Of the sheets of an .xlsx or .ods file. The older formats have no room for a far cell."""

    def __init__(self, source: Source) -> None:
        self.name, self.parts, self.has_merges = source.name, dict[str, str](), True
        if source.data[:2] != b"PK":
            return
        self.archive = open_archive(source)
        members = self.archive.namelist()
        unpacked = sum(member.file_size for member in self.archive.infolist())
        advice = "Save it as CSV."
        limits.refuse_above(unpacked, limits.MOST_SHEET_BYTES, self.name, "bytes unpacked", advice)
        if "content.xml" in members:
            self.has_merges = False
            self._refuse_sparse_ods()
        elif {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= set(members):
            with decoding(self.name, "a workbook", ElementTree.ParseError, zipfile.BadZipFile):
                self.parts = self._sheet_parts(members)

    def _sheet_parts(self, members: list[str]) -> dict[str, str]:
        links = ElementTree.fromstring(self.archive.read("xl/_rels/workbook.xml.rels"))
        paths = {link.get("Id"): PurePosixPath("/xl", link.get("Target", "")) for link in links}
        parts = {}
        for sheet in ElementTree.fromstring(self.archive.read("xl/workbook.xml")).iterfind(
            ".//{*}sheet"
        ):
            link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
            if (part := str(paths.get(link))[1:]) in members:
                parts[sheet.get("name", "")] = part
        return parts

    def _text(self, part: str, last: str) -> Iterator[str]:
        """A member in pieces that each end just after a `last`."""
        with archive_errors(self.name), self.archive.open(part) as file:
            rest = ""
            while piece := file.read(2**22):
                text = rest + piece.decode("latin-1")
                end = text.rfind(last) + len(last) if last in text else len(text)
                yield text[:end]
                rest = text[end:]
            yield rest

    def has_cells(self, sheet: str) -> bool:
        pieces = self._text(self.parts[sheet], "c>") if sheet in self.parts else None
        return pieces is None or any(re.search(r"<(\w+:)?(v|is)[\s>]", text) for text in pieces)

    def refuse_sparse(self, sheet: str) -> None:
        if sheet not in self.parts:
            return
        count, corners = 0, []
        for text in self._text(self.parts[sheet], "c>"):
            found = pl.Series([text]).str.extract_all(_CELL)[0]
            places = found.str.extract_groups(r"""\sr=.([A-Z]+)([0-9]+)""").struct.unnest()
            if len(found):
                letters, rows = places[:, 0].unique().to_list(), places[:, 1].cast(pl.Int64)
                corners += [(max(map(_column_number, letters)), int(rows.max()))]
            count += len(found)
        if corners:
            columns, rows_reached = zip(*corners, strict=True)
            self._refuse(f'{self.name}, sheet "{sheet}",', count, max(rows_reached), max(columns))

    def _refuse_sparse_ods(self) -> None:
        """Every sheet is loaded when the file is opened. Rows and cells may stand for many."""
        count = row = column = repeats = height = width = 0
        for text in self._text("content.xml", ">"):
            for tag, attributes in _ODS_TAG.findall(text):
                repeated = re.search(r'-repeated="([0-9]{1,9})"', attributes)
                times = int(repeated[1]) if repeated else 1
                if tag == "table":
                    self._refuse(self.name, count, height, width)
                    count = row = height = width = 0
                elif tag == "table-row":
                    row, column, repeats = row + times, 0, times
                else:
                    column += times
                    if "value-type=" in attributes:
                        count += min(times * repeats, 1000)  # A vast run is no table either.
                        height, width = row, max(width, column)
        self._refuse(self.name, count, height, width)

    def _refuse(self, name: str, count: int, height: int, width: int) -> None:
        if height * width > max(MOST_SPARSE_CELLS, SPARSEST * count):
            raise InputError(
                f"{name} has only {count:,} values, but they reach row {height:,} and column"
                f" {_column_letters(width)}. Delete the stray cells far from the table."
            )


def _column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _column_letters(number: int) -> str:
    return _column_letters((number - 1) // 26) + chr(65 + (number - 1) % 26) if number else ""
