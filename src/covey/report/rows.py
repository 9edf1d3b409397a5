"""A data set's rows as a page shows them: their numbers, ids, values and pictures."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from covey.prepare.dataset import Dataset
from covey.report.pictures import Painter, Picture, data_address, encoded, sprite_sheet
from covey.runtime import chunks
from covey.runtime.sampling import sampled_rows
from covey.runtime.threads import map_items

if TYPE_CHECKING:
    from PIL.Image import Image

# What a report holds of one data set, to stay under 5 MB and to open within a second.
MOST_BYTES, MOST_ROWS, MOST_PICTURES, MOST_DOTS = 2_200_000, 10_000, 3500, 3000
MOST_COLUMNS, MOST_UNNAMED_COLUMNS, LONGEST_CELL = 100, 12, 400
LONGEST_NAME = 60
TILE_SIDE = 112
# The tiles of larger files are made from the copies that were compared, as decoding takes long.
MOST_DECODED_BYTES = 200_000_000


def row_name(data: Dataset, row: int) -> str:
    """The row's number, with its id or its file."""
    if data.captions is None or (name := data.captions[int(row)]) is None:
        return str(row)
    if data.originals and len(name) > LONGEST_NAME:
        return f"{row} (…{name[-LONGEST_NAME:]})"
    if str(name).isdecimal():  # A bare number would read as a second row number.
        name = f"{data.captions.name} {name}"
    return f"{row} ({shortened(str(name), LONGEST_NAME)})"


def shortened(text: str, longest: int) -> str:
    """On one line."""
    text = " ".join(text.split())
    return f"{text[:longest]}…" if len(text) > longest else text


def as_text(column: pl.Series, digits: int | None = 7) -> pl.Series:
    if column.dtype.is_float():
        rounded = column.cast(pl.Float64).round_sig_figs(digits) if digits else column
        column = rounded.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String).fill_null("")


class RowBook:
    """Looks rows up for a page.

    Args:
        file: The result file that has every row.
        answers: Columns to show before the data's own, with a row for each of the data's.
        share: How much of a page's room for rows this data set may take.
    """

    def __init__(
        self, data: Dataset, file: str = "", answers: pl.DataFrame | None = None, share: float = 1
    ) -> None:
        self.data, self.file, self._share = data, file, share
        self._answers = pl.DataFrame() if answers is None else answers
        self.has_pictures = bool(data.image_shape or data.originals)
        self.noun = "picture" if self.has_pictures else "row"

    def at(self, rows: ArrayLike) -> "Rows":
        return Rows(self, np.asarray(rows, np.int64))

    @cached_property
    def capacity(self) -> int:
        """How many rows fit in the page."""
        probe = sampled_rows(len(self.data), 24 if self.has_pictures else 200)
        size = len(_as_json(self.contents(probe)).encode(errors="replace")) / len(probe)
        most = MOST_PICTURES if self.has_pictures else MOST_ROWS
        return max(1, int(self._share * min(most, MOST_BYTES / (size + 16))))

    def sample(self, count: int | None = None) -> np.ndarray:
        """The places of the dots to draw, among `count` rows. They leave room for members."""
        room = self.capacity if len(self.data) <= self.capacity else self.capacity * 3 // 5
        return sampled_rows(len(self.data) if count is None else count, min(MOST_DOTS, room) or 1)

    def name(self, row: int) -> str:
        return row_name(self.data, row)

    def own(self, rows: np.ndarray, whole: bool = False) -> pl.DataFrame:
        """The data's own cells as text, with the id first, for rows in rising order."""
        data = self.data
        if data.is_table or data.originals:
            first = [c.name for c in (data.ids, data.captions) if c is not None]
            names = list(dict.fromkeys([*first, *data.table.columns]))
            if data.image_shape:
                pixels = set(data.columns)
                names = [name for name in names if name not in pixels]
            if not whole and len(names) > MOST_COLUMNS:
                aside = [name for name in names if name in data.left_out]
                names = list(dict.fromkeys([*first, *aside, *names]))[:MOST_COLUMNS]
            columns = chunks.rows_at(data.table.select(names), rows).get_columns() if names else []
        else:
            count = 0 if data.image_shape else None if whole else MOST_UNNAMED_COLUMNS
            values = data.X[rows, :count].T
            columns = [pl.Series(*pair) for pair in zip(data.feature_names, values, strict=False)]
        known = {column.name for column in columns}
        columns += [chunks.rows_at(c, rows) for c in data.targets if c.name not in known]
        if whole:
            return pl.DataFrame(as_text(column, None) for column in columns)
        return pl.DataFrame(_cut_cells(as_text(column)) for column in columns)

    def table(self, rows: Sequence[int], whole: bool = False) -> tuple[list[str], list[list[str]]]:
        """The heads and the cells of rows in any order. The first column is the row's number."""
        distinct, places = np.unique(np.asarray(rows, np.int64), return_inverse=True)
        answers = [as_text(chunks.rows_at(column, distinct), 6) for column in self._answers]
        own = self.own(distinct, whole).get_columns()
        ids = own[:1] if self.data.ids is not None and own else []
        columns = [pl.Series("row", distinct).cast(pl.String), *ids, *answers, *own[len(ids) :]]
        cells = zip(*(column.gather(places).to_list() for column in columns), strict=True)
        return [column.name for column in columns], list(map(list, cells))

    def cells_under(self, head: list[str], rows: Sequence[int]) -> list[list[str]]:
        """These rows' cells, under the heads of another file's table."""
        names, table = self.table(rows)
        places = {name: place for place, name in enumerate(names) if place}
        order = [0, *(places.get(self.data.aliases.get(name, name)) for name in head[1:])]
        return [["" if place is None else cells[place] for place in order] for cells in table]

    def image(self, row: int, side: int) -> "Image":
        """The row's picture, from its own file if it has one, with no side longer than `side`."""
        if self.data.originals is None:
            return self.painter.image(self.data.X[row], side)
        image = self.data.originals.picture(int(row), least=side)
        image.thumbnail((side, side))
        return image

    def picture(self, row: int, caption: str | None = None, side: int = 192) -> Picture:
        address = data_address(*encoded(self.image(row, side)))
        return Picture(address, self.name(row) if caption is None else caption)

    @cached_property
    def painter(self) -> Painter:
        assert self.data.image_shape
        return Painter.like(self.data.image_shape, self.data.X)

    def contents(self, rows: np.ndarray) -> dict[str, Any]:
        """What the page's script needs to show these rows."""
        head, cells = self.table(rows.tolist())
        contents: dict[str, Any] = {"head": head, "cells": cells, "file": self.file}
        if self.has_pictures and len(rows):
            contents["sheet"] = sprite_sheet(self._tiles(rows))
        return contents

    def _tiles(self, rows: np.ndarray) -> list[np.ndarray]:
        data = self.data
        if data.image_shape and max(data.image_shape[:2]) <= TILE_SIDE and not self._decodes:
            return list(self.painter.levels(data.X[rows]))
        return map_items(lambda row: np.asarray(self.image(row, TILE_SIDE)), rows.tolist(), 1e6)

    @cached_property
    def _decodes(self) -> bool:
        """Whether the photos' own files are small enough to make the tiles from."""
        if (album := self.data.originals) is None:
            return False
        size = np.mean([len(album.contents(int(row))) for row in sampled_rows(len(album), 8)])
        return bool(size * min(len(album), 1000) <= MOST_DECODED_BYTES)


@dataclass(frozen=True)
class Rows:
    """Rows that a part of the page leads to."""

    book: RowBook
    numbers: np.ndarray


@dataclass(frozen=True)
class Members:
    """A list that opens at a click: `rows` of the `total`, each with a word such as `typical`."""

    title: str
    rows: Rows
    total: int
    marks: Sequence[str] = ()

    @classmethod
    def of(cls, title: str, book: RowBook, rows: Sequence[int]) -> "Members":
        return cls(title, book.at(rows), len(rows))


class RowIndex:
    """Collects the rows that a page's parts lead to while it is written."""

    def __init__(self) -> None:
        self._books: dict[RowBook, list[np.ndarray]] = {}
        self._lists: dict[int, dict[str, Any]] = {}

    @property
    def has_rows(self) -> bool:
        return bool(self._books)

    def refer(self, rows: Rows) -> int:
        """Have these rows in the page, and give the number of their book."""
        self._books.setdefault(rows.book, []).append(rows.numbers)
        return list(self._books).index(rows.book)

    def add_list(self, members: Members) -> int:
        """Have this list in the page, and give its number."""
        if id(members) not in self._lists:
            self._lists[id(members)] = {
                "number": len(self._lists),
                "title": members.title,
                "book": self.refer(members.rows),
                "rows": members.rows.numbers.tolist(),
                "marks": members.marks,
                "total": members.total,
            }
        return self._lists[id(members)]["number"]

    def json(self) -> str:
        books = [book.contents(np.unique(np.concatenate(r))) for book, r in self._books.items()]
        return _as_json({"books": books, "lists": [*self._lists.values()]})


def _as_json(value: Any) -> str:
    """Safe inside a script element, as it has no `<`."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def _cut_cells(text: pl.Series) -> pl.Series:
    long = text.str.len_chars() > LONGEST_CELL
    return (text.str.head(LONGEST_CELL) + "…").zip_with(long, text) if long.any() else text
