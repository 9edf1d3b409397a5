"""Where a table starts and ends in a grid of cells, and which line has its names.

The header is the first full line that is not part of a title. Units and questions under it are
passed over, and every other line is data. A line that could be a title or data is never dropped:
the reader stops and asks.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from typing import NoReturn

import polars as pl

from covey.reading.guesses import Guesses
from covey.reading.options import ReadOptions
from covey.reading.table import Cells, Table, folded, unique_names
from covey.reading.text.grid import Grid, Line, commonest, is_sentence, sort_of
from covey.reading.text.spelling import is_missing, is_number, quoted, unguarded
from covey.runtime import limits
from covey.runtime.arguments import argument
from covey.runtime.errors import InputError

LOOKED_AT = 120
_MOST_COMMENTS = 10_000
_COMMENT = re.compile(r"#(#|\s|$)").match
_REMARK = re.compile(
    r"(?i)#\s|\*+ ?\w|©|(sources?|notes?|quelle) ?:|\(\d+ rows?( affected)?\)"
).match


@dataclass(frozen=True)
class Layout:
    """`names` are as typed, or empty. The data starts at `lines[start]`.

    `heading` has the cells of the names' line and of those under it, which are passed over wherever
    they come again. `hint` is advice for a first row of data that has no numbers.
    """

    names: list[str]
    start: int
    heading: list[list[str]]
    notes: list[str] = field(default_factory=list)
    hint: str = ""

    @property
    def headed(self) -> bool:
        return bool(self.heading)

    @property
    def repeats(self) -> list[list[str]]:
        """In a single column, a cell that equals the name is as likely a value."""
        return self.heading if len(self.names) > 1 else []

    def cells(self, name: str, frame: pl.DataFrame, place: Callable[[int], str]) -> Cells:
        if not frame.height:
            raise _no_rows(name)
        names = frame.columns = unique_names(self.names)
        unnamed = {made for made, typed in zip(names, self.names, strict=True) if not typed}
        table = Table(name, frame, self.headed, place, unnamed, notes=list(self.notes))
        beneath = {"beneath": max(0, len(self.heading) - 1)}
        return Cells(table, set(names), untyped=True, hint=self.hint, layout=beneath)


def head_of(lines: Iterator[Line], options: ReadOptions) -> list[Line]:
    """Enough lines to find the layout: any comments, those above a given header, and some more."""
    head, last = [], max(options.header_lines() or [0])
    for line in lines:
        head.append(line)
        if line.number >= last and not (_COMMENT(line.cells[0]) and len(head) < _MOST_COMMENTS):
            break
    return head + list(islice(lines, LOOKED_AT - 1))


def find_layout(name: str, lines: Sequence[Line], options: ReadOptions, known: Guesses) -> Layout:
    if not lines:
        raise InputError(f"{name} has no rows. Check how it was saved or exported.")
    widest = max(len(line.cells) for line in lines)
    limits.refuse_above(widest, limits.MOST_TABLE_COLUMNS, name, "columns", "Save it as .npy.")
    said = options.header_lines()
    if said:
        skipped = next((i for i, line in enumerate(lines) if line.number == said[0]), -1)
        if skipped < 0:
            raise InputError(
                f"{name} has no names on line {said[0]}. Give the line that has them with"
                f" {argument('header')}, or say {argument('header', 'no')}."
            )
    else:
        comments = next((i for i, line in enumerate(lines) if not _COMMENT(line.cells[0])), 0)
        skipped = max(0, comments - 1)
    grid = Grid(lines[skipped:], options.missing_words() or known.na or ())
    finder = _Finder(name, grid)
    top, headed = (0, True) if said else finder.top(options.has_header(), known)
    if not headed:
        notes = _passed_over(grid.lines[top].number) if skipped + top else []
        width = commonest(len(line.cells) for line in grid.lines[top:])
        return Layout([""] * width, skipped + top, [], notes)

    grouped = None if said or finder.recognised else grid.grouped_names(top)
    start = top + (2 if grouped else 1)
    if said and len(said) > 1:
        start = sum(line.number <= said[1] for line in grid.lines)
    else:
        start = finder.first_row(top, start, known.beneath if finder.recognised else 0)
    if start >= len(grid.lines):
        raise _no_rows(name)
    names = _names(grouped or grid.lines[top].cells, grid.lines[start:])
    notes = _passed_over(grid.lines[top].number) if skipped + top else []
    notes += finder.notes(top, start, grouped is not None, guessed=options.header is None)
    heading = [line.cells for line in grid.lines[top:start]]
    return Layout(names, skipped + start, heading, notes, finder.hint(top, start))


def closing_remarks(lines: Sequence[Line], layout: Layout) -> int:
    """How many of the last lines are notes under the table, such as its source."""
    count, width = 0, len(layout.names)
    for i in reversed(range(1, len(lines)) if width > 1 else []):
        cells, filled = lines[i].cells, lines[i].filled
        marked = _REMARK(filled[0]) and (len(filled) == 1 or len(cells) != width)
        named = [j for j, name in enumerate(layout.names) if name]
        aside = bool(named) and not "".join(cells[: named[-1] + 1]).strip()
        if not (marked or aside) and (len(filled) > 1 or sort_of(filled[0]) != "word"):
            break
        spaced = lines[i].number > lines[i - 1].number + 1 and not _is_double_spaced(lines[:i])
        prose = " " in filled[0] if len(cells) < width else is_sentence(filled[0])
        if marked or (spaced and (prose or aside)):
            count = len(lines) - i
    return count


def remarks_note(first: Line) -> str:
    return f"Passed over the notes under the table, from {quoted(first.filled[0])} on."


def _is_double_spaced(lines: Sequence[Line]) -> bool:
    return len(lines) > 2 and lines[-1].number - lines[-3].number > 3


def as_text(name: str, rows: Sequence[Line], layout: Layout) -> pl.DataFrame:
    """Rows of data as columns of text, with null for an empty cell."""
    width = len(layout.names)
    needed = max((i + 1 for i, typed in enumerate(layout.names) if typed), default=width)
    for number, cells in rows:
        if len(cells) != width:
            if len(cells) < needed or "".join(cells[width:]).strip():
                raise InputError(
                    f"{name}, line {number}: the table has {needed} columns, but the row that"
                    f" starts {quoted(cells[0])} has {len(cells)}. The file may be cut off. Fix or"
                    " delete the line."
                )
            cells[:] = (cells + [""] * width)[:width]
    columns = zip(*(line.cells for line in rows), strict=True)
    return pl.DataFrame(
        [
            pl.Series(str(i), [c or None for c in cells], pl.String)
            for i, cells in enumerate(columns)
        ]
    )


def _no_rows(name: str) -> InputError:
    return InputError(
        f"{name} has column names and no rows. If those are data, say {argument('header', 'no')}."
    )


def _passed_over(number: int) -> list[str]:
    return [f"Passed over what is above the table, which starts on line {number}."]


def _names(cells: list[str], rows: Sequence[Line]) -> list[str]:
    names = [unguarded(cell.strip()) for cell in cells]
    width = commonest(len(line.cells) for line in rows)
    if (names[0] == "#" or names[0].endswith(":")) and len(names) == width + 1:
        names = names[1:]  # As NumPy and NIST write a header.
    elif names[0].startswith("# ") and not names[0].startswith("# of "):
        names[0] = names[0][2:]
    if len(names) == width - 1 and any(line.cells[-1].strip() for line in rows[:9]):
        names.insert(0, "")  # R writes no name above its row names.
    return names + [""] * (width - len(names))


class _Finder:
    """Finds the top of the table in a grid. `recognised` says that it has a fitted file's names."""

    def __init__(self, name: str, grid: Grid) -> None:
        self.name, self.grid, self.lines = name, grid, grid.lines
        self.recognised = False

    def top(self, headed: bool | None, known: Guesses) -> tuple[int, bool]:
        """The table's first line, and whether that is names."""
        grid = self.grid
        if headed is False:
            return self._first_of_headless(grid.first_full()), False
        if known.headed and (top := self._line_with(known.names)) is not None:
            self.recognised = True
            return top, True
        top = self._past_title(grid.first_full())
        if top and grid.grouped_names(top - 1):
            top -= 1
        if headed is None:
            headed = self._is_names(top, known)
        if not headed:
            top = self._first_of_headless(top)
            self._refuse_other_width(top)
        self._refuse_table_above(top)
        return top, headed

    def first_row(self, top: int, start: int, expected: int) -> int:
        """Past the lines of units and questions. The fitted file had `expected` of them."""
        while start < len(self.lines) - 1:
            sorts = map(self.grid.sort, self.lines[start].cells)
            same = start - top <= expected and all(sort in ("word", "missing") for sort in sorts)
            if not (same or self.grid.is_annotation(start, top)):
                break
            start += 1
        return start

    def notes(self, top: int, start: int, grouped: bool, guessed: bool) -> list[str]:
        first, last = self.lines[top].number, self.lines[start - 1].number
        if grouped:
            return [f"Made the names from lines {first} to {last}."]
        notes = []
        if guessed and not self.recognised and "v" in self.grid.kinds[top]:
            notes.append(
                f"Took line {first} as the names; {argument('header', 'no')} keeps it as data."
            )
        if start > top + 1:
            below = self.lines[top + 1].number
            span = f"line {last}" if below == last else f"lines {below} to {last}"
            notes.append(f"Passed over {span}, as units or remarks under the names.")
        return notes

    def hint(self, top: int, start: int) -> str:
        if "v" in self.grid.kinds[start] or start == len(self.lines) - 1:
            return ""
        first, own = self.lines[top].number, self.lines[start].number
        return (
            f" (if that line has the names, say {argument('header', own)}; if it has units, say"
            f" {argument('header', f'{first}-{own}')})"
        )

    def _line_with(self, names: list[str]) -> int | None:
        wanted = set(map(folded, names))
        candidates = [i for i in range(len(self.lines)) if not i or not self.grid.is_data(i - 1)]
        shared = {
            i: len(wanted.intersection(map(folded, unique_names(self.lines[i].cells))))
            for i in candidates[:20]
        }
        best = max(shared, key=shared.__getitem__)
        most = 2 * shared[best] > self.grid.filled[best]
        return best if most and self.grid.is_full(best) else None

    def _past_title(self, top: int) -> int:
        """A full line is a title or a detail of the export if a heading follows it."""
        grid = self.grid
        for i in range(top + 1, len(self.lines) - 1 if grid.typed else 0):
            above, spaced = range(top, i), grid.follows_gap(i)
            if not (spaced or all(map(self._is_poor, above))):
                continue
            if self.lines[i].cells == self.lines[top].cells or not grid.is_heading(i):
                continue
            if self._may_have_units(top, i) and grid.is_annotation(i, top):
                continue
            if all(self._is_detail(j, j == top) for j in above):
                if not (spaced and grid.follows_gap(i + 1)) or self._is_poor(top):
                    top = i
            elif spaced and grid.is_wordy(i) and any(map(grid.is_data, above)):
                self._refuse(
                    i,
                    "a second table seems to start here, under other rows of data",
                    f"Give each table a file of its own, or read this one with"
                    f" {argument('header', self.lines[i].number)}.",
                )
        return top

    def _may_have_units(self, top: int, i: int) -> bool:
        """Whether line `top` is as good as names as line `i`, which may then hold its units."""
        grid, line = self.grid, self.lines[top]
        merged = len(set(line.filled)) < grid.filled[top] == grid.filled[i]
        return len(line.cells) == grid.width and grid.filled[top] >= grid.filled[i] and not merged

    def _is_poor(self, i: int) -> bool:
        """Whether a line lacks something that column names have."""
        grid, line = self.grid, self.lines[i]
        if grid.is_data(i):
            return self._is_detail(i, False)
        names = line.cells[1:] if line.cells[0] == "#" else line.cells
        gaps = "m" in grid.kinds[i][1:] or len(names) not in (grid.width - 1, grid.width)
        values = sum(grid.sort(cell) not in ("word", "missing") for cell in line.cells[:99])
        return gaps or values > 0 or len(set(line.filled)) < grid.filled[i]

    def _is_detail(self, i: int, first: bool) -> bool:
        """Such as a title, or `Rows,344`."""
        grid, line = self.grid, self.lines[i]
        if grid.sort(line.filled[0]) != "word":
            return False
        pair = grid.filled[i] <= 2 and (grid.usual > 2 or "w" in grid.kinds[i])
        return pair or len(line.cells) != grid.width or (first and not grid.is_data(i))

    def _is_names(self, top: int, known: Guesses) -> bool:
        grid, kinds = self.grid, self.grid.kinds[top]
        if known.headed is False and "w" not in kinds:
            return False
        if self._stands_apart(top) or (not grid.typed and grid.is_like_the_rest(top)):
            return False
        if grid.is_wordy(top) or grid.grouped_names(top):
            return True
        numbered = grid.is_numbered(top)
        if numbered is None:
            self._refuse(top, "this could be column names that are numbers, or data")
        if not numbered and "w" in kinds:
            cell = self.lines[top].cells[list(grid.typed)[kinds.index("w")]]
            self._refuse(top, f"there are numbers, and {quoted(cell)} where a number belongs")
        return numbered

    def _stands_apart(self, i: int) -> bool:
        """Whether a line of words has another width than the table, and a gap under it."""
        grid = self.grid
        other = grid.width not in (len(self.lines[i].cells), grid.filled[i])
        return other and grid.follows_gap_below(i) and "w" in grid.kinds[i]

    def _first_of_headless(self, top: int) -> int:
        grid = self.grid
        while self._stands_apart(top):
            top += 1
        for i in range(top):
            cells = self.lines[i].cells
            sparse = len(cells) == grid.width and "w" not in grid.kinds[i]
            adjoining = not any(map(grid.follows_gap, range(i + 1, top + 1)))
            if all(is_number(cell) or is_missing(cell) for cell in cells) or (sparse and adjoining):
                return i
        return top

    def _refuse_other_width(self, top: int) -> None:
        above = self.lines[top - 1].cells if top and not self.grid.follows_gap(top) else []
        if 2 < len(above) != self.grid.width and not above[0].startswith("#"):
            self._refuse(
                top - 1,
                f"there are {len(above)} cells, but the rows below have {self.grid.width}",
                f"Fix the line, or pass over it with {argument('header', 'no')}.",
            )

    def _refuse_table_above(self, top: int) -> None:
        """Three lines in a row with numbers in the same columns are no title.

        With one column they may be details such as `Rows,344`, unless names stand above them.
        """

        def numbers(i: int) -> list[int]:
            cells = self.lines[i].cells
            return (
                [] if cells[0].startswith("#") else [j for j, c in enumerate(cells) if is_number(c)]
            )

        for columns, run in groupby(range(top), numbers):
            first, *others = run
            rows = [self.lines[i] for i in (first, *others)]
            opens = first == 1 or (first > 1 and self.grid.follows_gap(first - 1))
            named = opens and len(self.lines[first - 1].filled) == len(rows[0].filled)
            closes = first + len(rows) == top or self.grid.follows_gap(first + len(rows))
            if len(rows) > 2 and (len(columns) > 1 or (columns and named and closes)):
                raise InputError(
                    f"{self.name}, line {rows[0].number}: there are rows of numbers above the table"
                    f" that starts on line {self.lines[top].number}. Give each table a file of its"
                    f" own, or pass over them with {self._option_for(top)}."
                )

    def _option_for(self, top: int) -> str:
        return argument("header", self.lines[top].number if self.grid.is_wordy(top) else "no")

    def _refuse(self, i: int, problem: str, advice: str = "") -> NoReturn:
        line = self.lines[i]
        advice = advice or (
            f"Say {argument('header', line.number)} if it is the names, or"
            f" {argument('header', 'no')} if it is data."
        )
        raise InputError(
            f"{self.name}, line {line.number} ({quoted(', '.join(line.cells))}): {problem}."
            f" {advice}"
        )
