"""What makes a row that row, so that it is found again after the data grows or is reordered.

A table's row is known by its cells, a photo by its path and the digest of its file, and an array's
row by the digest of its values. A row whose cells have changed is a different row.
"""

import hashlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from covey.prepare.dataset import Dataset
from covey.reading.table import Table

Cells = dict[str, str | None]

# The row of a wider table is known by one digest of its numbers, and by its text.
MOST_CELLS = 200
DIGEST = "(sha256)"


@dataclass(frozen=True)
class Sighting:
    """Where a row was last seen, and its cells."""

    row: int
    cells: Cells


def comparable(column: pl.Series) -> pl.Series:
    """Cells as text, with one spelling for each number, whichever type the column was given."""
    text = column.cast(pl.String).str.strip_chars()
    number = (text.cast(pl.Float64, strict=False) + 0.0).cast(pl.String).str.strip_suffix(".0")
    # Whole numbers are compared digit by digit, as long ones do not fit in a float.
    digits = text.str.extract(r"^\+?0*([0-9]+)$")
    return digits.fill_null(number).fill_null(text).replace(["", "NaN"], None).alias(column.name)


def is_counter(column: pl.Series) -> bool:
    """Whether a column only numbers the rows, and so may be numbered afresh with each export."""
    return bool((column.cast(pl.Float64, strict=False).diff()[1:] == 1).all(ignore_nulls=False))


class RowIdentity:
    """Describes the rows of one data set, and finds rows in it that were described earlier.

    A table's cells are taken as they were read, which no choice of columns changes, or else
    `as_written`, which is how result files have them.
    """

    def __init__(self, data: Dataset, as_written: bool = False) -> None:
        self._data, self.count = data, len(data)
        self._is_photos = data.originals is not None
        self._is_array = not (data.is_table or self._is_photos)
        own = data.table.select("file") if self._is_photos else data.table
        if isinstance(data.source, Table) and not as_written:
            own = data.source.frame
        self._own = pl.DataFrame() if self._is_array else own
        self._numbers = pl.DataFrame()
        if self._own.width > MOST_CELLS:
            self._numbers = own.select(pl.selectors.numeric())
            self._own = own.drop(self._numbers.columns)
        self._names = self._own.columns
        if self._is_array or self._is_photos or self._numbers.width:
            self._names = [*self._names, DIGEST]

    def describe(self, rows: Sequence[int]) -> list[Sighting]:
        cells = self._cells(self._names, np.array(rows, int)).rows(named=True)
        return [Sighting(*pair) for pair in zip(rows, cells, strict=True)]

    @cached_property
    def order(self) -> str:
        """A digest that changes when any row number comes to mean another row."""
        digest = hashlib.sha256()
        if self._is_array:
            digest.update(np.ascontiguousarray(self._data.X).reshape(-1).view(np.uint8).data)
        for frame in self._own, self._numbers:
            for part in frame.iter_slices() if frame.width else ():
                digest.update(part.write_csv(include_header=False).encode())
        return digest.hexdigest()

    def find(self, wanted: Mapping[int, Sighting]) -> dict[int, int]:
        """The present row of each of `wanted` that is still there. No row is given twice."""
        layouts: dict[tuple[str, ...], dict[int, Sighting]] = defaultdict(dict)
        for key, sighting in wanted.items():
            layouts[tuple(sighting.cells)][key] = sighting
        found: dict[int, int] = {}
        for names, sightings in reversed(layouts.items()):
            matched = self._matching_names(names)
            if 2 * len(matched) > len(names):
                self._find(sightings, matched, len(matched) == len(names), found)
        return found

    def find_copied(self, copy: pl.DataFrame, rows: Sequence[int]) -> dict[int, int]:
        """The present number of each of `rows`, from a copy of some of their columns."""
        written = RowIdentity(self._data, as_written=True)
        shared = [name for name in copy.columns if name in written._own]
        names = written._matching_names(shared or (copy.columns if self._data.is_table else []))
        found: dict[int, int] = {}
        if names:
            cells = pl.DataFrame(comparable(copy[name]) for name in names).rows(named=True)
            wanted = {row: Sighting(row, own) for row, own in zip(rows, cells, strict=True)}
            written._find(wanted, names, False, found)
        return found

    def _matching_names(self, names: Sequence[str]) -> dict[str, str]:
        """Each earlier column's name now. One that was renamed is known by its position."""
        if len(names) == len(self._names):
            gone = [name for name in names if name not in self._names]
            renamed = dict(zip(gone, (n for n in self._names if n not in names), strict=True))
            return {name: renamed.get(name, name) for name in names}
        return {name: name for name in names if name in self._names}

    def _find(
        self, wanted: dict[int, Sighting], names: dict[str, str], whole: bool, found: dict[int, int]
    ) -> None:
        in_place = self._compare_in_place(wanted, names)
        taken = set(found.values())
        unmoved = {key: wanted[key].row for key, same in in_place.items() if same}
        if len(set(unmoved.values()) - taken) == len(wanted):
            found |= unmoved
            return
        self._search(wanted, names, whole, found)
        # A photo may be renamed, and a counter numbered afresh.
        lasting = {
            old: new
            for old, new in names.items()
            if new == DIGEST or not (self._is_photos or is_counter(self._own[new]))
        }
        if lasting and lasting != names:
            loose = wanted if self._is_photos else _maybe_renumbered(wanted, found)
            self._search(loose, lasting, False, found)
        # A cell may have become a gap, or ceased to be one, through the codes for missing values.
        if all(found[key] == wanted[key].row for key in wanted if key in found):
            taken = set(found.values())
            for key in in_place.keys() - found.keys():
                if wanted[key].row not in taken:
                    found[key] = wanted[key].row
                    taken.add(found[key])

    def _compare_in_place(
        self, wanted: dict[int, Sighting], names: dict[str, str]
    ) -> dict[int, bool]:
        """True for a row that is as it was, and False for one that differs only by gaps."""
        keys = [key for key, sighting in wanted.items() if sighting.row < self.count]
        rows = np.array([wanted[key].row for key in keys], int)
        verdicts = {}
        for key, now in zip(keys, self._cells(list(names.values()), rows).rows(), strict=True):
            pairs = [(wanted[key].cells[name], cell) for name, cell in zip(names, now, strict=True)]
            differing = [pair for pair in pairs if pair[0] != pair[1]]
            if 2 * len(differing) < len(pairs) and all(None in pair for pair in differing):
                verdicts[key] = not differing
        return verdicts

    def _search(
        self, wanted: dict[int, Sighting], names: dict[str, str], whole: bool, found: dict[int, int]
    ) -> None:
        """Match by these columns. Equal rows are told apart only if these are all the columns."""
        sought = {
            key: tuple(sighting.cells[name] for name in names)
            for key, sighting in wanted.items()
            if key not in found
        }
        if not sought:
            return
        rows, columns = np.arange(self.count), list(names.values())
        for place, name in enumerate(columns):
            values = pl.Series([cells[place] for cells in sought.values()], dtype=pl.String)
            column = self._cells([name], rows).to_series()
            rows = rows[column.is_in(values.implode(), nulls_equal=True).to_numpy()]
        candidates, taken = defaultdict(list), set(found.values())
        for row, cells in zip(rows.tolist(), self._cells(columns, rows).rows(), strict=True):
            if row not in taken:
                candidates[cells].append(row)
        for key, cells in sought.items():
            if len(candidates[cells]) == 1:
                found[key] = candidates[cells].pop()
        # Among equal rows, expect the shift that the nearest earlier row has had.
        shift = 0
        for key in sorted(wanted, key=lambda key: wanted[key].row):
            if whole and key not in found and (equal := candidates[sought[key]]):
                place = bisect_left(equal, wanted[key].row + shift)
                found[key] = equal.pop(min(place, len(equal) - 1))
            shift = found[key] - wanted[key].row if key in found else shift

    def _cells(self, names: list[str], rows: np.ndarray) -> pl.DataFrame:
        return pl.DataFrame(
            pl.Series(name, [self._digest(row) for row in rows.tolist()], pl.String)
            if name not in self._own
            else comparable(self._own[name].gather(rows))
            for name in names
        )

    def _digest(self, row: int) -> str:
        if self._data.originals is not None:
            return hashlib.sha256(self._data.originals.contents(row)).hexdigest()
        values = self._data.X[row] if self._is_array else self._numbers.row(row)
        return hashlib.sha256(np.array(values, np.float64).tobytes()).hexdigest()


def _maybe_renumbered(wanted: dict[int, Sighting], found: dict[int, int]) -> dict[int, Sighting]:
    """Those that were not found, unless most rows below them have kept their counter's value.

    In that case the counter is a true id, and a row that is equal but for it is another row.
    """
    loose, balance = {}, 0
    for key in sorted(wanted, key=lambda key: -wanted[key].row):
        if key not in found and balance <= 0:
            loose[key] = wanted[key]
        balance += 1 if key in found else -1
    return loose
