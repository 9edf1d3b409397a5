"""Reading new rows with the columns that a model was fitted on."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from covey.prepare import features
from covey.prepare.dataset import Dataset
from covey.prepare.options import Choosing
from covey.prepare.reader import as_dataset
from covey.reading.formats import Array, read_table
from covey.reading.options import ReadOptions
from covey.reading.table import Table
from covey.runtime.errors import InputError
from covey.runtime.wording import series


@dataclass(frozen=True)
class FittedColumns:
    """The columns that a model uses, and how their file was read.

    `columns` are at `positions` among `width` columns. `named` says whether to go by the names.
    """

    columns: list[str]
    positions: list[int]
    width: int
    named: bool
    image_shape: tuple[int, ...] | None = None
    guesses: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, data: Dataset, columns: list[str]) -> "FittedColumns":
        places = {name: place for place, name in enumerate(data.source_columns)}
        positions = [places[name] for name in columns]
        return cls(
            columns, positions, len(places), data.headed, data.image_shape, data.source.guesses
        )

    def read(self, source: Any, numeric: list[str], target: Any, reading: ReadOptions) -> Dataset:
        """Find the columns in `source`: by name if both files have names, or else by position."""
        data = source if isinstance(source, Dataset) else self._read(source, target, reading)
        notes = list(data.notes)
        if isinstance(data.source, Table):
            aliases = dict(zip(self.columns, self._matched(data, notes), strict=True))
            chosen = [aliases[name] for name in numeric]
            _check_numbers(data.source, chosen)
        else:
            if len(numeric) < len(self.columns) and not self.image_shape:
                raise InputError(
                    f"{data.name} is an array, and the model needs text columns. Give it a table."
                )
            names = data.source_columns if len(data.source_columns) == self.width else data.chosen
            chosen = [names[place] for place in self._by_position(data.name, len(names))]
            aliases = dict(zip(self.columns, chosen, strict=True))
        left_out = {
            name: why if why != features.EXCLUDED else features.TEXT
            for name, why in data.left_out.items()
            if name not in chosen
        }
        return replace(
            data,
            chosen=chosen,
            asked=True,
            aliases=aliases,
            left_out=left_out,
            notes=notes,
            image_shape=self.image_shape,
        )

    def _read(self, source: Any, target: Any, reading: ReadOptions) -> Dataset:
        shape = self.image_shape
        reading = replace(reading, size=reading.size or (shape and shape[:2]))
        found = read_table(source, reading, self.guesses)
        if isinstance(found, Table):
            return as_dataset(found, target, Choosing(exclude=found.frame.columns), reading)
        return as_dataset(_with_channels(found, shape), target, Choosing(), reading)

    def _matched(self, data: Dataset, notes: list[str]) -> list[str]:
        names = data.source_columns
        if not (self.named and data.headed):
            if len(names) != self.width:
                names = [name for name in names if name not in data.targets]
            if data.headed or self.named:
                notes.append("Columns were matched by position, as only one side has names.")
            return [names[place] for place in self._by_position(data.name, len(names))]
        find = features.ColumnFinder(names)
        found = {name: find(name) or "" for name in self.columns}
        if missing := [f'"{name}"' for name, match in found.items() if not match]:
            raise InputError(
                f"{data.name} lacks columns that the model needs: {series(missing)}. Add them."
            )
        return list(found.values())

    def _by_position(self, name: str, width: int) -> list[int]:
        """Either all of the fitted file's columns are there, or its features alone, in order."""
        if width == self.width:
            return self.positions
        if width == len(self.positions):
            ranks: list[int] = np.argsort(np.argsort(self.positions)).tolist()
            return ranks
        either = ""
        if self.width != len(self.positions):
            either = f", or all {self.width:,} columns that it was fitted on"
        raise InputError(
            f"{name} has {width:,} columns, and there are no names to match them by. "
            f"The model needs its {len(self.positions):,} features{either}."
        )


def _check_numbers(table: Table, names: list[str]) -> None:
    wanted = set(names)
    for column in table.frame:
        name = column.name
        if name not in wanted or name in table.codes or not column.count():
            continue
        if name in table.faults or not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
            place = table.cell(column.is_not_null().arg_max() or 0, name)
            problem = (table.doubts | table.faults).get(name, f"{place}: this is not a number")
            raise InputError(f"{problem}. The model needs numbers in this column.")


def _with_channels(array: Array, shape: tuple[int, ...] | None) -> Array:
    """Grey pictures for a model of grey ones, and colour for colour."""
    pictures = array.values
    if not (array.listing and shape) or (shape[2:] == (3,)) == (pictures.ndim == 4):
        return array
    if pictures.ndim == 3:
        return replace(array, values=np.stack([pictures] * 3, axis=3))
    return replace(array, values=(pictures @ [0.299, 0.587, 0.114]).round().astype(np.uint8))
