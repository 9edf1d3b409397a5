"""A table as a file gave it, before any column has been chosen."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl


@dataclass
class Table:
    """Columns are numbers, or text that may yet turn out to be numbers.

    Attributes:
        headed: Whether the names came from the file.
        place: Where a row, counted from 0, is in the file, such as `line 14`.
        unnamed: Columns whose names were made up.
        likely_decimal: The mark to assume where no cell tells, if any is safe to.
        faults: Why a column that is mostly numbers cannot be used.
        doubts: The first word in a column that is partly numbers.
        codes: The numbers in a column such as 007, which `frame` keeps as text.
        index: Columns that the format declares to be an index.
        guesses: What was worked out about the text, for reading another file alike.
        paths: The files that were read.
    """

    name: str
    frame: pl.DataFrame
    headed: bool
    place: Callable[[int], str] = "row {}".format
    unnamed: set[str] = field(default_factory=set)
    likely_decimal: str | None = "."
    notes: list[str] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)
    doubts: dict[str, str] = field(default_factory=dict)
    codes: dict[str, pl.Series] = field(default_factory=dict)
    undecided: set[str] = field(default_factory=set)
    index: set[str] = field(default_factory=set)
    guesses: dict[str, Any] = field(default_factory=dict)
    paths: tuple[Path, ...] = ()

    def as_typed(self, names: list[str]) -> list[pl.Series]:
        """These columns as they go into results."""
        return [self.frame[name] for name in names]

    def cell(self, row: int, column: str) -> str:
        return f'{self.name}, {self.place(row)}, column "{column}"'


def unique_names(given: list[str]) -> list[str]:
    """A name for each column: `column3` where there is none, and `x_2` for a second `x`."""
    names: dict[str, None] = {}
    copies: dict[str, int] = {}
    for position, text in enumerate(given, 1):
        # Polars takes `*` and `^…$` for patterns of names.
        name = base = (text or f"column{position}") + " " * bool(
            re.fullmatch(r"\*|\^.*\$", text, re.DOTALL)
        )
        while name in names:
            copies[base] = copies.get(base, 1) + 1
            name = f"{base}_{copies[base]}"
        names[name] = None
    return list(names)


def folded(name: str) -> str:
    """A name as it is compared: without letter case, accents' encoding or kinds of space."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()
