"""What `read` returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

_LOOKED_AT = 200_000


@dataclass(frozen=True)
class Dataset:
    """A file's rows: the features as a matrix, and everything else beside them.

    Attributes:
        name: The file's name, for messages.
        X: A row for each row of the file, with NaN where a cell is missing.
        feature_names: A name for each column of `X`. Those of an array are made up.
        table: All of the file's own columns. For pictures, their files; for an array, `row`.
        image_shape: Height, width and any channels, if rows are pictures.
        targets: The columns, or the file, that `target` named.
        source_columns: The names of all columns that could have been features.
        columns: The columns of `table` that `X` was made from. Empty for an array.
        categories: The values of each text column that was one-hot encoded.
        left_out: Why each other column is not a feature.
        headed: Whether the names came from the file.
        decimal: The decimal mark, if it was given.
        notes: What the reader decided that its user should know.
        place: Where a row, counted from 0, is in the file, such as `line 14`.
        paths: The files that were read.
    """

    name: str
    X: np.ndarray
    feature_names: list[str]
    table: pl.DataFrame
    image_shape: tuple[int, ...] | None = None
    targets: pl.DataFrame = field(default_factory=pl.DataFrame)
    source_columns: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    categories: dict[str, list[str]] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    headed: bool = False
    decimal: str | None = None
    notes: list[str] = field(default_factory=list)
    place: Callable[[int], str] = "row {}".format
    paths: tuple[Path, ...] = ()

    @property
    def y(self) -> np.ndarray | None:
        """The target as an array: one column if there is one target."""
        if not self.targets.width:
            return None
        return self.targets.to_numpy() if self.targets.width > 1 else self.targets[:, 0].to_numpy()

    @cached_property
    def ids(self) -> pl.Series | None:
        """The first column that is not a feature and names each row, if there is one."""
        if not self.columns:
            return self.table.get_column("file", default=None)
        candidates = (
            self.table[name]
            for name, why in self.left_out.items()
            if why in ("ids", "row ids", "codes", "text")
        )
        most = min(len(self), _LOOKED_AT)
        return next((c for c in candidates if c.head(most).n_unique() > 0.7 * most), None)

    def __len__(self) -> int:
        return len(self.X)

    def __repr__(self) -> str:
        return f"<Dataset {self.name}: {len(self):,} rows, {self.X.shape[1]:,} features>"
