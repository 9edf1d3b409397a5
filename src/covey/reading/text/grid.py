"""The first lines of a table, and what each of them could be: names, units, a title or data.

The columns of numbers and dates are found from the lower lines. Each line is then judged by what
it has in those columns.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple, TypeVar

from covey.reading.text.dates import format_of
from covey.reading.text.spelling import UNIT, is_missing, spelling_of, value_of

T = TypeVar("T", int, str)

# Of a wider table, this many columns at each end tell enough.
_ENDS = 24
_PLAIN = re.compile(r"-?[0-9]+([.,][0-9]+)?").fullmatch
_LABEL = re.compile(
    rf"({UNIT}|(?-i:[AVWKNJCF])|deg ?[CF]?|degrees?|units?|count|avg|smp|max|tot|std|int(eger)?"
    r"|float|double|number|numeric|real|date(time)?)[-^]?[123²³]?"
    r"(( ?/ ?|[ ·*])\w{1,4}[-^]?[123²³]?){0,3}"
    r"|\(.+\)|\[.+\]|\{.+\}|\w.+\?|\w{1,5}/\w{2,5}|[ymdh]{2,4}([-/.: ][ymdhs]{2,4})+"
    rf"|(.+ in |({UNIT}) )\w+|percent|utc",
    re.IGNORECASE | re.DOTALL,
).fullmatch
_ALSO_A_WORD = re.compile(r"(?i)\w|bar|in|min|max|days?|years?|count|real|date|ha").fullmatch


class Line(NamedTuple):
    """A row of the file that is not empty. `number` counts lines from 1."""

    number: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in map(str.strip, self.cells) if cell]


def commonest(values: Iterable[T]) -> T:
    counts = Counter(values)
    return max(counts, key=lambda value: (counts[value], value))


def sort_of(cell: str) -> str:
    """`missing`, `word`, `date`, or `number` followed by its unit."""
    if _PLAIN(cell):
        return "number"
    if is_missing(cell):
        return "missing"
    if found := spelling_of(cell):
        return f"number{found.unit or ''}"
    return "date" if format_of(cell) else "word"


def is_sentence(cell: str) -> bool:
    words = cell.split(maxsplit=12)
    closed = len(words) > 1 and cell.endswith((".", "!", "?"))
    return closed or sum(word.strip("\"'(")[:1].isalpha() for word in words) > 3


class Grid:
    """`kinds` has a letter for each line and each column of numbers or dates, which are `typed`.

    It is `v` for a value like the column's others, `m` for missing, `w` for anything else, and a
    space where the line is too short.
    """

    def __init__(self, lines: Sequence[Line], na: Sequence[str] = ()) -> None:
        self.lines, half = lines, len(lines) // 2
        self.width = commonest(len(line.cells) for line in lines[half:])
        self.filled = [sum(map(bool, map(str.strip, line.cells))) for line in lines]
        self.usual = commonest(self.filled[half:])
        self.sort = cache(lambda cell: "missing" if cell.strip() in na else sort_of(cell))
        seen = [j for j in range(self.width) if j < _ENDS or j >= self.width - _ENDS]
        sorts = {j: Counter(map(self.sort, self.column(j, half))) for j in seen}
        self.typed: dict[int, str] = {}
        self.texts: list[int] = []
        for j, counts in sorts.items():
            words, _ = counts.pop("word", 0), counts.pop("missing", 0)
            if counts.total() > words:
                self.typed[j] = commonest(counts.elements())
            elif words:
                self.texts.append(j)
        self.kinds = ["".join(self._kind(line, j) for j in self.typed) for line in lines]

    def column(self, j: int, start: int) -> list[str]:
        return [line.cells[j] for line in self.lines[start:] if j < len(line.cells)]

    def _kind(self, line: Line, j: int) -> str:
        if j >= len(line.cells):
            return " "
        sort = self.sort(line.cells[j])
        alike = sort == self.typed[j] or (sort == "number" and self.typed[j] != "date")
        return "m" if sort == "missing" else "v" if alike else "w"

    def first_full(self) -> int:
        last = len(self.lines) - 1
        return next(i for i in range(last + 1) if self.is_full(i) or i == last)

    def follows_gap(self, i: int) -> bool:
        above = self.lines[i - 1]
        between = self.lines[i].number - above.number - 1
        return between > 0 and between > sum(cell.count("\n") for cell in above.cells)

    def is_full(self, i: int) -> bool:
        """Whether the line has about as many cells as the table, and is no comment."""
        cells = self.lines[i].cells
        if cells[0] == "#" and len(cells) not in (self.width, self.width + 1):
            return False
        if cells[0].startswith("# ") and len(cells) != self.width:
            return False
        least = self.width if self.width == 2 and self.follows_gap_below(i) else self.width - 1
        return len(cells) >= least and (2 * self.filled[i] > self.usual or self._is_sparse_names(i))

    def follows_gap_below(self, i: int) -> bool:
        return i + 1 < len(self.lines) and self.follows_gap(i + 1)

    def _is_sparse_names(self, i: int) -> bool:
        """Such as `,x` above an index and one column."""
        return self.width == 2 and self.filled[i] == 1 and self.kinds[i][-1:] == "w"

    def is_wordy(self, i: int) -> bool:
        return self.kinds[i].count("w") > self.kinds[i].count("v") or not self.typed

    def is_data(self, i: int) -> bool:
        return "v" in self.kinds[i] and " " not in self.kinds[i] and not self.is_wordy(i)

    def recurs(self, i: int) -> bool:
        """Whether one of the line's words is found again further down its column."""
        cells = self.lines[i].cells
        others = [line for line in self.lines[i + 1 :] if line.cells != cells]
        return any(
            self.sort(cells[j]) == "word" and any(o.cells[j : j + 1] == [cells[j]] for o in others)
            for j in (*self.texts, *self.typed)
            if j < len(cells)
        )

    def is_like_the_rest(self, i: int) -> bool:
        """In a table of words alone: whether the line has a common value, or is a sentence too."""
        line = self.lines[i]
        others = [other.cells for other in self.lines[i + 1 :] if other.cells != line.cells]
        sentences = []
        for j in self.texts if len(line.cells) == self.width else []:
            cell, below = line.cells[j].strip(), [row[j].strip() for row in others if j < len(row)]
            if cell and below.count(cell) > 1:
                return True
            if 2 * sum(map(is_sentence, below)) > len(below):
                asks = cell.endswith("?") and not any(other.endswith("?") for other in below)
                sentences.append(is_sentence(cell) and not asks)
        return bool(sentences) and all(sentences)

    def is_heading(self, i: int) -> bool:
        """Whether the line has all the marks of column names, and none of a row of data."""
        line, kinds = self.lines[i], self.kinds[i]
        if not self.is_full(i) or len(set(line.filled)) < self.filled[i] or self.recurs(i):
            return False
        if not self.is_wordy(i):
            return self.is_numbered(i) is True
        named = kinds[1:] if not line.cells[0].strip() and 0 in self.typed else kinds
        return "m" not in named and self.filled[i] >= self.usual - 1

    def is_annotation(self, i: int, top: int) -> bool:
        """Whether a line under the names in line `top` is a rule, units or questions."""
        cells, names = self.lines[i].cells, self.lines[top].cells
        if all(re.fullmatch(r"[-=+: ]*|[0-9]+[snd]", cell) for cell in cells) and not self.is_data(
            i
        ):
            return True  # A rule, or widths and types as the US Geological Survey writes them.
        pairs = list(zip(self.typed, self.kinds[i], strict=True))
        words = [j for j, kind in pairs if kind == "w"]
        texts = [cells[j].strip() for j in self.texts if j < len(cells)]
        below = {cell.strip() for j in self.texts for cell in self.column(j, i + 1)}
        values = [cells[j].strip() for j, kind in pairs if kind == "v"]
        if set(values) - {"1"} or len(values) >= len(words) or (below - {""}) & set(texts):
            return False  # A ratio's unit is 1.
        labels = [
            cells[j].strip()
            for j in words
            if _LABEL(cells[j].strip())
            or _squeezed(cells[j : j + 1]) == _squeezed(names[j : j + 1])
        ]
        telling = not all(map(_ALSO_A_WORD, labels))
        labelled = 3 * len(labels) >= len(words) if telling else 2 * len(labels) > len(words)
        unnamed = bool(texts) and all(map(is_missing, texts)) and "" not in below
        phrases = {cells[j] for j in words if len(cells[j].split()) > 2}
        return labelled or unnamed or len(phrases) == len(self.typed) > 1

    def is_numbered(self, i: int) -> bool | None:
        """Whether a line of numbers is names: years, 0 1 2 3, or a scale. None if it may be."""
        names = self._numbers(i)
        if len(set(names.values())) < len(names):
            return False
        below = [self._numbers(row) for row in range(i + 1, min(i + 21, len(self.lines)))]
        values = [value for row in below for value in row.values()]
        if not names or not values or "m" in self.kinds[i][1:]:
            return False
        numbers, cells = list(names.values()), self.lines[i].cells
        whole = all(cells[j].strip().isdigit() for j in names)
        fractions = any(value % 1 for value in values)
        labelled = "w" in self.kinds[i] or not cells[0].strip() or self._is_odd_label(i)
        steps = {b - a for a, b in pairwise(numbers)}
        if whole and all(map(_is_year, numbers)):
            unlike = not any(1000 < value < 4000 for value in values)
            evenly = len(numbers) > 2 and len(steps) == 1
            if len(numbers) == 1 and unlike and len(cells) > 1:
                return labelled or None
            if len(numbers) > 1 and unlike:
                return True
            if evenly and 2 * sum(map(_is_year, values)) < len(values):
                return True
        if len(numbers) < 2:
            return False
        count, ordered = len(numbers), _is_ordered(numbers)
        rising = sum(len(row) == count and _is_ordered(list(row.values())) for row in below)
        if ordered and count >= 8 and (not rising or (steps == {1} and whole and fractions)):
            return True
        if whole and numbers == list(range(count)):
            return fractions or labelled or (None if count > 3 else False)
        columns = {j: [row[j] for row in below if j in row] for j in names}
        # Each of these is rare in a row of data, given enough rows to compare it with.
        enough = len(below) >= 5
        scale = ordered and count > 2 and 3 * rising <= len(below)
        even = scale and count > 3 and len(steps) == 1
        rounder = enough and whole and all(any(v % 1 for v in row.values()) for row in below)
        beyond = enough and all(_is_outside(v, columns[j], 0) for j, v in names.items())
        far = enough and all(_is_outside(v, columns[j], 3) for j, v in names.items())
        if labelled:
            return scale or far or (ordered and count > 2 and (len(steps) == 1 or rounder))
        if (scale and count > 3 and (far or rounder or (even and beyond))) or (
            ordered and whole and far
        ):
            return True
        return None if far or (enough and even) or (scale and rounder and beyond) else False

    def _is_odd_label(self, i: int) -> bool:
        """Such as `sample` above s0, s1 and s2."""
        cells = self.lines[i].cells
        return len(self.lines) > i + 3 and any(
            re.fullmatch(r"\D+", cells[j])
            and all(re.search(r"\d", c) for c in self.column(j, i + 1))
            for j in self.texts[:1]
            if j < len(cells)
        )

    def _numbers(self, i: int) -> dict[int, float]:
        cells = self.lines[i].cells
        found = {j: value_of(cells[j]) for j in list(self.typed)[:_ENDS] if j < len(cells)}
        return {j: value for j, value in found.items() if value is not None}

    def grouped_names(self, i: int) -> list[str] | None:
        """Names made of two lines, if line `i` groups columns whose own names are not enough."""
        if not 0 <= i < len(self.lines) - 2 or self.follows_gap(i + 1):
            return None
        upper, lower = ([cell.strip() for cell in line.cells] for line in self.lines[i : i + 2])
        years = all(map(_is_year, self._numbers(i + 1).values())) and self.is_wordy(i)
        if len(upper) != len(lower) or not self.typed or ("v" in self.kinds[i + 1] and not years):
            return None
        groups = list(upper)
        for j in range(1, len(groups)):
            groups[j] = groups[j] or (groups[j - 1] if lower[j] else "")
        shared = [j for j in self.typed if 0 < j < len(groups) and groups[j - 1] == groups[j] != ""]
        if not shared or len(set(groups)) < 2 or any(is_missing(lower[j]) for j in shared):
            return None
        unnamed = any(group and not own for group, own in zip(upper, lower, strict=True))
        if len(set(filter(None, lower))) == self.filled[i + 1] and not unnamed:
            return None
        pairs = zip(groups, lower, strict=True)
        names = [" ".join(dict.fromkeys(filter(None, pair))) for pair in pairs]
        return names if len(set(filter(None, names))) == sum(map(bool, names)) else None


def _squeezed(cells: list[str]) -> str:
    return re.sub(r"[\W_]", "", "".join(cells)).casefold()


def _is_ordered(values: list[float]) -> bool:
    return all(a < b for a, b in pairwise(values)) or all(a > b for a, b in pairwise(values))


def _is_outside(value: float, others: list[float], ranges: int) -> bool:
    """Whether the value is further from the others than so many times their range."""
    low, high = min(others, default=value), max(others, default=value)
    return high > low and not low - ranges * (high - low) <= value <= high + ranges * (high - low)


def _is_year(value: float) -> bool:
    return value % 1 == 0 and 1800 <= value <= 2200
