"""The rows to label."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from covey.prepare.dataset import Dataset
from covey.prepare.encoder import Purpose
from covey.prepare.options import Choosing, Preparing, Projecting
from covey.prepare.prepared import Prepared
from covey.prepare.reader import read_dataset
from covey.reading.options import ReadOptions
from covey.runtime.arguments import argument
from covey.runtime.errors import InputError
from covey.runtime.wording import counted


@dataclass(frozen=True)
class Pile:
    """`data` is what is shown. `prepared` is what is compared, which may be of another file."""

    data: Dataset
    prepared: Prepared
    reading: ReadOptions

    @classmethod
    def of(
        cls,
        data: Dataset,
        features: Any,
        preparing: Preparing,
        projecting: Projecting,
        reading: ReadOptions,
    ) -> "Pile":
        compared = (
            data if features is None else read_dataset(features, None, Choosing(), ReadOptions())
        )
        if len(compared) != len(data):
            raise InputError(
                f"{compared.name} has {counted(len(compared), 'row')}. {argument('features')} needs"
                f" one for each of the {len(data):,} of {data.name}."
            )
        return cls(data, Prepared.fit(compared, Purpose.GROUPING, preparing, projecting), reading)

    @property
    def rows(self) -> np.ndarray:
        return self.prepared.rows

    @property
    def paths(self) -> tuple[Path, ...]:
        return self.data.paths + self.prepared.data.paths

    @property
    def points(self) -> np.ndarray:
        """The prepared rows, shaped as pictures if they are."""
        preparation, matrix = self.prepared.preparation, self.prepared.matrix
        shape = None if preparation.pca else preparation.columns.image_shape
        return matrix.reshape(len(matrix), *(shape or (-1,)))

    def places(self, rows: list[int]) -> np.ndarray:
        """Where those of the file's `rows` that are usable are among the prepared ones."""
        return self.rows.searchsorted([row for row in rows if self.prepared.has(row)])
