"""A table as a file gave it, before any column has been chosen."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

Columns = Callable[[list[str]], list[pl.Series]]

# With more columns of whole numbers than this, they are pixels or counts, and are kept as bytes.
WIDE = 64


@dataclass
class Table:
    """Columns of integers, floats, booleans, dates, times or text, with null where one is missing.

    Attributes:
        headed: Whether the names came from the file.
        place: Where a row, counted from 0, is in the file, such as `line 14`.
        unnamed: Columns whose names were made up.
        notes: What the reader decided that its user should know.
        faults: Why a column that is meant to be numbers cannot be used. It is kept as text.
        doubts: Why a column that is partly numbers or dates was taken for text.
        undecided: Those among the faults and doubts that only lack an option to be read.
        codes: The numbers in a column such as 007, which `frame` keeps as text.
        index: Columns that the format declares to be an index.
        guesses: What was worked out about the text, for reading another file alike.
        paths: The files that were read.
        originals: Gives the columns for `as_typed`, if they are not all those of `frame`.
    """

    name: str
    frame: pl.DataFrame
    headed: bool
    place: Callable[[int], str] = "row {}".format
    unnamed: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)
    doubts: dict[str, str] = field(default_factory=dict)
    codes: dict[str, pl.Series] = field(default_factory=dict)
    undecided: set[str] = field(default_factory=set)
    index: set[str] = field(default_factory=set)
    guesses: dict[str, Any] = field(default_factory=dict)
    paths: tuple[Path, ...] = ()
    originals: Columns | None = None

    def as_typed(self, names: list[str]) -> list[pl.Series]:
        """These columns as they go into results: as text, where a number would be spelt anew."""
        return self.originals(names) if self.originals else [self.frame[name] for name in names]

    def cell(self, row: int, column: str) -> str:
        return f'{self.name}, {self.place(row)}, column "{column}"'


@dataclass
class Cells:
    """What a format's reader hands over: a table in which some text may yet be numbers or dates.

    Attributes:
        textual: The columns that arrived as text, and whose type is to be worked out.
        untyped: Whether this is a text file or a sheet, which has no way to declare a gap or a
            total, and so may have codes and closing rows for them.
        usual_mark: The decimal mark that files of this kind tend to have, if any.
        respelt: Columns that are not the file's own text: numbers that were parsed on the way,
            or a sheet's numbers among text, written so that they read one way only.
        text: Gives the file's own text of those columns.
        parsed_mark: The decimal mark of the numbers that were parsed on the way.
        kept: Typed columns as they were before they were simplified, for the results.
        hint: Advice for a word where a number belongs in the first row.
        layout: What the reader worked out, by the names of the fields of `Guesses`.
    """

    table: Table
    textual: set[str] = field(default_factory=set)
    untyped: bool = False
    usual_mark: str | None = None
    respelt: set[str] = field(default_factory=set)
    text: Columns | None = None
    parsed_mark: str = "."
    kept: dict[str, pl.Series] = field(default_factory=dict)
    hint: str = ""
    layout: dict[str, Any] = field(default_factory=dict)


def is_date(kind: pl.DataType | None) -> bool:
    return kind in (pl.Date, pl.Datetime)


def unique_names(given: list[str]) -> list[str]:
    """A name for each column: `column3` where there is none, and `x_2` for a second `x`."""
    names: dict[str, None] = {}
    copies: dict[str, int] = {}
    for position, text in enumerate(given, 1):
        base = text or f"column{position}"
        if re.fullmatch(r"\*|\^.*\$", text, re.DOTALL):
            base += " "  # Polars would take it for a pattern of names.
        name = base
        while name in names:
            copies[base] = copies.get(base, 1) + 1
            name = f"{base}_{copies[base]}"
        names[name] = None
    return list(names)


def folded(name: str) -> str:
    """A name as it is compared: without letter case, accents' encoding or kinds of space."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()
