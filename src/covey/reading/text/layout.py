"""Where a table starts in a grid of cells, and whether its first row is names.

The columns of numbers are found from the lower rows. The data starts at the first row that has
numbers there, and the header is the nearest row above with words there. What is above that is a
title. Whatever could be either is refused, and never dropped.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from covey.reading.table import Table, unique_names
from covey.reading.text.spelling import is_missing, is_number, quoted, unguarded
from covey.runtime import limits
from covey.runtime.errors import InputError

LOOKED_AT = 120
_SAY_WHICH = "Give the line of the column names with --header, or say --header no."


class Line(NamedTuple):
    """A row of the file that is not empty. `number` counts lines from 1."""

    number: int
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    """`names` are as typed, or empty. The data starts at `lines[start]`."""

    names: list[str]
    headed: bool
    start: int
    notes: list[str]

    def table(self, name: str, frame: pl.DataFrame, place: Callable[[int], str]) -> Table:
        names = unique_names(self.names)
        frame.columns = names
        unnamed = {made for made, typed in zip(names, self.names, strict=True) if not typed}
        return Table(name, frame, self.headed, place, unnamed, notes=list(self.notes))


def find_layout(name: str, lines: Sequence[Line], header: str | int | bool | None) -> Layout:
    if not lines:
        raise InputError(f"{name} has no rows. Check how it was saved or exported.")
    limits.refuse_above(
        max(len(line.cells) for line in lines[:LOOKED_AT]),
        limits.MOST_TABLE_COLUMNS,
        name,
        "columns",
        "Save it as .npy.",
    )
    grid = _Grid(name, lines[:LOOKED_AT])
    said = str(header).lower()
    notes = []
    if said in ("no", "false", "0") or (said == "none" and header is not None):
        top, start = None, grid.first_full()
    elif said in ("yes", "true"):
        top = grid.first_full()
        start = top + 1
    elif header is None:
        top, start = grid.guess()
        if top is not None and any(is_number(cell) for cell in lines[top].cells):
            notes.append(
                f"Took line {lines[top].number} as the names; --header no keeps it as data."
            )
    else:
        top = next((i for i, line in enumerate(lines) if str(line.number) == said), -1)
        if top < 0:
            raise InputError(f'--header is "{header}", and {name} has no such line. {_SAY_WHICH}')
        start = top + 1
    if top is not None and start < len(lines):
        start += all(re.fullmatch(" *-* *", cell) for cell in lines[start].cells)  # A rule.
    if start >= len(lines):
        raise InputError(
            f"{name} has column names and no rows. If those are data, say --header no."
        )
    if first := (start if top is None else top):
        notes.append(
            f"Passed over what is above the table, which starts on line {lines[first].number}."
        )
    names = [] if top is None else [unguarded(cell.strip()) for cell in lines[top].cells]
    width = _commonest([len(line.cells) for line in lines[start : start + LOOKED_AT]])
    if names and (names[0].startswith("# ") or (names[0] == "#" and len(names) > width)):
        names = [names[0][2:]] * (names[0] != "#") + names[1:]  # As NumPy writes a header.
    if len(names) == width - 1 and any(line.cells[-1].strip() for line in lines[start : start + 9]):
        names.insert(0, "")  # R writes no name above its row names.
    return Layout(names + [""] * (width - len(names)), top is not None, start, notes)


def as_text(name: str, rows: Sequence[Line], layout: Layout, unit: str = "line") -> pl.DataFrame:
    """Rows of data as columns of text. Each must have a cell for each name."""
    width = len(layout.names)
    needed = max((i + 1 for i, typed in enumerate(layout.names) if typed), default=width)
    for number, cells in rows:
        if len(cells) != width:
            if len(cells) < needed or "".join(cells[width:]).strip():
                raise InputError(
                    f"{name}, {unit} {number}: the table has {needed} columns, but the row that"
                    f" starts {quoted(cells[0])} has {len(cells)}. The file may be cut off. Fix or"
                    " delete the line, or name the separator with --delimiter."
                )
            cells[:] = (cells + [""] * width)[:width]
    columns = zip(*(line.cells for line in rows), strict=True)
    return pl.DataFrame([pl.Series(str(i), cells, pl.String) for i, cells in enumerate(columns)])


def _commonest(values: list[int]) -> int:
    counts = Counter(values)
    return max(counts, key=lambda value: (counts[value], value))


class _Grid:
    """The first lines, with each cell's kind: `n` for a number, `m` for missing, `t` for text."""

    def __init__(self, name: str, lines: Sequence[Line]) -> None:
        self.name, self.lines = name, lines
        known = {cell for line in lines for cell in line.cells}
        kind = {c: "m" if is_missing(c) else "n" if is_number(c) else "t" for c in known}
        half = len(lines) // 2
        self.width = _commonest([len(line.cells) for line in lines[half:]])
        kinds = ["".join(map(kind.__getitem__, line.cells)).ljust(self.width) for line in lines]
        columns = zip(*kinds[half:], strict=False)
        self.numeric = [i for i, cells in enumerate(columns) if cells.count("n") > cells.count("t")]
        self.kinds = ["".join(row[i] for i in self.numeric) for row in kinds]
        self.filled = [sum(map(bool, map(str.strip, line.cells))) for line in lines]
        self.usual = _commonest(self.filled[half:])

    def first_full(self) -> int:
        return next(
            i for i in range(len(self.lines)) if self._is_full(i) or i == len(self.lines) - 1
        )

    def guess(self) -> tuple[int | None, int]:
        """The header's index, if there is one, and the first row of data."""
        first = next((i for i in range(len(self.lines)) if self._is_data(i)), None)
        if first is None:
            return self.first_full(), self.first_full() + 1
        top = next((i for i in reversed(range(first)) if self._is_names(i)), None)
        if top is None or self._gap_between(top, first):
            if self._numbered_names(first):
                return first, first + 1
            if top is not None and len(self.lines[top].cells) < self.width:
                top = None
        if top is None:
            return None, self._headless_start(first)
        stacked = top and self._is_names(top - 1) and not self._gap_between(top - 1, top)
        if stacked and self.filled[top - 1] >= self.filled[top]:
            above = self.lines[top - 1].number
            self._refuse(
                top,
                f"this has words where numbers belong, but so has line {above}, and either could be"
                " the column names",
            )
        return top, top + 1

    def _is_full(self, i: int) -> bool:
        return len(self.lines[i].cells) >= self.width - 1 and 2 * self.filled[i] > self.usual

    def _is_names(self, i: int) -> bool:
        cells = self.lines[i].cells
        comment = cells[0] == "#" and len(cells) not in (self.width, self.width + 1)
        words = self.kinds[i].count("t") > self.kinds[i].count("n")
        return words and self._is_full(i) and not comment

    def _gap_between(self, above: int, below: int) -> bool:
        return self.lines[below].number - self.lines[above].number > below - above

    def _is_data(self, i: int) -> bool:
        if "n" not in self.kinds[i] or self._is_names(i) or " " in self.kinds[i]:
            return False
        # Details of an export, such as "Rows,344", come before an empty line and the real names.
        later = range(i + 1, min(i + 10, len(self.lines) - 1))
        return not any(
            self._gap_between(j - 1, j) and self._is_names(j) and "n" in self.kinds[j + 1]
            for j in later
            if self.filled[i] <= 2
        )

    def _numbered_names(self, i: int) -> bool:
        """Whether a row of numbers is a header: years, 0 1 2 3, or a long, ordered scale."""
        names, cells = self._numbers(i), self.lines[i].cells
        below = [self._numbers(j) for j in range(i + 1, min(i + 11, len(self.lines)))]
        values = [value for row in below for value in row]
        if not names or not values:
            return False
        whole = all(cell.strip().isdigit() or not is_number(cell) for cell in cells)
        fractions = any(value % 1 for value in values)
        if whole and all(map(_is_year, names)) and len(set(names)) == len(names):
            unlike = not any(1000 < value < 4000 for value in values)
            if len(names) == 1 and unlike and len(cells) > 1:
                self._refuse(i, "this could be column names with a year among them, or data")
            evenly = len(names) > 2 and len({b - a for a, b in pairwise(sorted(names))}) == 1
            if len(names) > 1 and (
                unlike or (evenly and 2 * sum(map(_is_year, values)) < len(values))
            ):
                return True
        if len(names) >= 8 and _ordered(names):
            counts = whole and all(b - a == 1 for a, b in pairwise(names))
            return (counts and fractions) or not any(
                len(row) == len(names) and _ordered(row) for row in below
            )
        if whole and len(names) > 1 and names == list(range(len(names))):
            if len(names) > 3 and not fractions and cells[0]:
                self._refuse(i, "this could be numbered column names, or data")
            return fractions or not cells[0]
        return False

    def _numbers(self, i: int) -> list[float]:
        cells = [
            self.lines[i].cells[j].strip()
            for j, k in zip(self.numeric, self.kinds[i], strict=True)
            if k == "n"
        ]
        return [
            float(c.replace(",", ".")) for c in cells if re.fullmatch(r"-?[0-9]*[.,]?[0-9]+", c)
        ]

    def _headless_start(self, first: int) -> int:
        if "t" in self.kinds[first]:
            cell = self.lines[first].cells[self.numeric[self.kinds[first].index("t")]]
            self._refuse(first, f"there are numbers, and {quoted(cell)} where a number belongs")
        while first and len(self.lines[first - 1].cells) == self.width and self._is_full(first - 1):
            first -= 1
        for i in range(first):
            if all(is_number(cell) or is_missing(cell) for cell in self.lines[i].cells):
                return i
        above = (
            self.lines[first - 1].cells if first and not self._gap_between(first - 1, first) else []
        )
        if 2 < len(above) != self.width and not above[0].startswith("#"):
            self._refuse(
                first - 1, f"there are {len(above)} cells, but the rows below have {self.width}"
            )
        return first

    def _refuse(self, i: int, problem: str) -> None:
        line = self.lines[i]
        raise InputError(
            f"{self.name}, line {line.number} ({quoted(', '.join(line.cells))}): {problem}."
            f" {_SAY_WHICH}"
        )


def _ordered(values: list[float]) -> bool:
    return all(a < b for a, b in pairwise(values)) or all(a > b for a, b in pairwise(values))


def _is_year(value: float) -> bool:
    return value % 1 == 0 and 1800 <= value <= 2200
