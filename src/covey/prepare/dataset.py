"""What `read` returns."""

import copy
import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import polars as pl

from covey.prepare import matrix
from covey.prepare.features import CODES, IDS, NOT_ASKED, ROW_IDS, TEXT, named_as_id, nominal
from covey.reading.formats import Array
from covey.reading.table import Table
from covey.runtime import spill
from covey.runtime.progress import Progress, silent

if TYPE_CHECKING:
    from covey.reading.album import Album

T = TypeVar("T")

_LOOKED_AT = 200_000


@dataclass(frozen=True)
class Work:
    """How slow work on a file's rows is done. `fetch` allows a pretrained model's download."""

    progress: Progress = silent
    device: str = "cpu"
    fetch: bool = False
    _done: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives, which is kept under `key` for the rest of the job."""
        if key not in self._done:
            self._done[key] = make()
        return self._done[key]


@dataclass(frozen=True)
class Dataset:
    """A file's rows: the features as a matrix, and everything else beside them.

    Attributes:
        name: The file's name, for messages.
        X: The file's numbers, a row for each row of the file, with NaN where a cell is missing.
        feature_names: A name for each column of `X`. Those of an array are made up.
        table: All of the file's own columns. For pictures, their files; for an array, `row`.
        image_shape: Height, width and any channels, if rows are pictures.
        targets: The columns, or the file, that `target` named.
        source_columns: The names of all columns that could have been features.
        columns: The columns of `table` that `X` was made from. Empty for an array.
        categories: The values of each text column that is one-hot encoded in `X`.
        left_out: Why each other column is not in `X`.
        headed: Whether the names came from the file.
        notes: What the reader decided that its user should know.
        place: Where a row, counted from 0, is in the file, such as `line 14`.
        paths: The files that were read.
        source: The typed table or the array, as it was read.
        chosen: The columns of `source` that `X` was made from, and `asked` whether by name.
        aliases: This file's name for each column of a model that it was matched to.
    """

    source: Table | Array
    source_columns: list[str]
    chosen: list[str]
    asked: bool = False
    left_out: dict[str, str] = field(default_factory=dict)
    targets: pl.DataFrame = field(default_factory=pl.DataFrame)
    image_shape: tuple[int, ...] | None = None
    notes: list[str] = field(default_factory=list)
    paths: tuple[Path, ...] = ()
    aliases: dict[str, str] = field(default_factory=dict)
    work: Work = field(default_factory=Work)
    _made: Work = field(default_factory=Work, init=False)

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def is_table(self) -> bool:
        return isinstance(self.source, Table)

    @property
    def columns(self) -> list[str]:
        return self.chosen if self.is_table else []

    @property
    def headed(self) -> bool:
        return isinstance(self.source, Table) and self.source.headed

    @property
    def originals(self) -> "Album | None":
        """The pictures' own files, if the rows were read from such."""
        return self.source.originals if isinstance(self.source, Array) else None

    @property
    def place(self) -> Callable[[int], str]:
        return self.source.place if isinstance(self.source, Table) else "row {}".format

    @cached_property
    def X(self) -> np.ndarray:
        if isinstance(self.source, Table) and self.categories:
            return matrix.to_matrix(self.source, self.chosen, self.categories)
        return self.numbers(self.chosen)

    @property
    def y(self) -> np.ndarray | None:
        """The target as an array: one column if there is one target."""
        if not self.targets.width:
            return None
        return self.targets.to_numpy() if self.targets.width > 1 else self.targets[:, 0].to_numpy()

    @cached_property
    def categories(self) -> dict[str, list[str]]:
        if not isinstance(self.source, Table):
            return {}
        return matrix.categories_of(self.source, self.chosen)

    @cached_property
    def feature_names(self) -> list[str]:
        return matrix.feature_names(self.chosen, self.categories)

    @cached_property
    def table(self) -> pl.DataFrame:
        """Numbers that are features are in plain form. All else is as it was typed."""
        if isinstance(self.source, Array):
            listing = self.source.listing
            return listing.frame if listing else pl.DataFrame({"row": spill.numbers(len(self))})
        frame = self.source.frame
        plain = {*self.chosen, *self.targets.columns} - self.nominal.keys()
        carried = [c.name for c in frame if c.name not in plain or not c.dtype.is_numeric()]
        carried += [c.name for c in self.targets if c.dtype == pl.String and c.name in frame]
        typed = self.source.as_typed(list(dict.fromkeys(carried)))
        if self.asked:
            typed += [self.source.codes[name] for name in self.chosen if name in self.source.codes]
        return pl.DataFrame(list({c.name: c for c in frame.get_columns() + typed}.values()))

    @cached_property
    def nominal(self) -> dict[str, str]:
        """The columns of `X` whose numbers measure nothing, such as postcodes, with the reason."""
        if self.asked or not (isinstance(self.source, Table) and self.headed):
            return {}
        chosen = set(self.chosen)
        found = ((c.name, nominal(c)) for c in self.source.frame if c.name in chosen)
        return {name: why for name, why in found if why}

    @cached_property
    def ids(self) -> pl.Series | None:
        """The first column that is not a feature and names each row, if there is one."""
        if not self.is_table:
            return self.table.get_column("file", default=None)
        candidates = (
            self.table[name]
            for name, why in (self.left_out | self.nominal).items()
            if why in (IDS, ROW_IDS, CODES, TEXT) or (why == NOT_ASKED and named_as_id(name))
        )
        most = min(len(self), _LOOKED_AT)
        return next((c for c in candidates if c.head(most).n_unique() > 0.7 * most), None)

    @cached_property
    def captions(self) -> pl.Series | None:
        """What to call each row: its text, if a column of that was named, and else its id."""
        if self.is_table and self.asked:
            for name in self.aliases.values() or self.chosen:
                column = self.table[name]
                head = column.head(_LOOKED_AT)
                if column.dtype == pl.String and 2 * head.n_unique() > len(head):
                    return column
        return self.ids

    def worked_on(self, work: Work) -> "Dataset":
        """A copy with this `work`, which shares all that has been made so far."""
        other = copy.copy(self)
        vars(other)["work"] = work
        return other

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` works out from these rows, which is kept under `key`."""
        return self._made.once(key, make)

    def numbers(self, names: list[str]) -> np.ndarray:
        """These columns of numbers as a matrix."""
        return self.once(("numbers", *names), lambda: self._numbers(names))

    def _numbers(self, names: list[str]) -> np.ndarray:
        if isinstance(self.source, Table):
            return matrix.to_matrix(self.source, names, {})
        values = self.source.values
        values = values.reshape(len(values), math.prod(values.shape[1:]))
        if names == self.source_columns:
            return values
        places = {name: place for place, name in enumerate(self.source_columns)}
        positions = [places[name] for name in names]
        return spill.mapped(lambda rows: rows.take(positions, axis=1), values)

    def __len__(self) -> int:
        return len(self.source.frame if isinstance(self.source, Table) else self.source.values)

    def __repr__(self) -> str:
        return f"<Dataset {self.name}: {len(self):,} rows, {len(self.feature_names):,} features>"
