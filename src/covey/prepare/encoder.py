"""What each kind of column must provide. `plan.KINDS` lists the kinds.

An encoder is a frozen dataclass, whose fields are its saved state. A field that is added later
needs a default that gives the earlier behaviour.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, ClassVar, Self

import numpy as np

from covey.prepare.columns import Columns
from covey.prepare.dataset import Dataset, Work
from covey.prepare.options import Preparing
from covey.reading.formats import Array
from covey.reading.options import ReadOptions
from covey.reading.table import Table


class Purpose(Enum):
    """What the matrix is for."""

    GROUPING = auto()  # Clusters, components and the label graph.
    SEARCH = auto()
    PREDICTING = auto()  # By distances, or by discriminants.
    EQUATION = auto()  # Coefficients in the file's own units.


@dataclass(frozen=True)
class Request:
    """`asked` says whether the user named the columns, or nothing else could be used.

    `unit` is the standard deviation of a typical column of numbers, once they are prepared.
    `mixed` says whether columns of more than one kind are in use.
    """

    purpose: Purpose
    options: Preparing
    asked: bool = False
    unit: float = 1.0
    mixed: bool = False

    @property
    def supervised(self) -> bool:
        return self.purpose in (Purpose.PREDICTING, Purpose.EQUATION)

    @property
    def linear(self) -> bool:
        return self.purpose is Purpose.EQUATION

    @property
    def keeps_gaps(self) -> bool:
        """Whether a gap is information, and neither dropped nor filled with the mean."""
        return self.options.missing == "auto"

    def least_rows(self, count: int) -> int:
        """A value that fewer of `count` rows have is rare."""
        return self.options.rare or int(np.clip(count // 400, 1, 10)) + int(count >= 100)


@dataclass(frozen=True)
class Encoder(ABC):
    """Turns some columns of a table into columns of the prepared matrix, and back."""

    columns: list[str]
    #: Whether this kind is what the option `embed` asks for.
    pretrained: ClassVar[bool] = False

    @classmethod
    def own_source(
        cls, source: Any, reading: ReadOptions, options: Preparing, work: Work
    ) -> Array | None:
        """The source, if this kind takes the whole of it and reads it in a way of its own."""
        return None

    def own_source_again(
        self, source: Any, reading: ReadOptions, work: Work
    ) -> Dataset | Table | Array | None:
        """The same for new rows, which then have no columns to be matched."""
        return None

    @classmethod
    @abstractmethod
    def claims(cls, rows: Columns, names: list[str], request: Request) -> list[str]:
        """Those of `names` that are of this kind. Earlier kinds have taken theirs."""

    @classmethod
    def passed_over(
        cls, rows: Columns, names: list[str], others: list[str], request: Request
    ) -> dict[str, str]:
        """Which of its columns do not serve this purpose, and why. `others` are in use."""
        return {}

    @classmethod
    @abstractmethod
    def fit(cls, rows: Columns, names: list[str], request: Request) -> list[Self]:
        """One encoder for all these columns, or one for each."""

    @property
    @abstractmethod
    def feature_names(self) -> list[str]: ...

    @abstractmethod
    def encode(self, rows: Columns) -> np.ndarray:
        """A row for each row. NaN marks a gap that is to be filled from the row's other columns."""

    @classmethod
    @abstractmethod
    def describe(cls, encoders: list[Self]) -> list[str]:
        """What was done to the columns of all the encoders of this kind, for the summary."""

    def used(self) -> str | None:
        """What the summary says in place of the list of the columns in use."""
        return None

    @property
    def sources(self) -> list[str]:
        """The column that each feature came from."""
        return self.columns[:1] * len(self.feature_names)

    @property
    def numeric_columns(self) -> list[str]:
        """Those in which another file must have numbers too."""
        return []

    @property
    def unit(self) -> float | None:
        """See `Request.unit`."""
        return None

    def restore(self, encoded: np.ndarray) -> np.ndarray:
        """Encoded rows, such as centres, in the file's own units."""
        return encoded

    def gap_counts(self, rows: Columns) -> np.ndarray | None:
        return rows.gap_counts(self.columns)

    def unusual(self, rows: Columns) -> dict[str, np.ndarray]:
        """For each column that can be judged, which rows are unlike those that were fitted on."""
        return {}

    def shifted(self, rows: Columns) -> list[str]:
        """The columns that as a whole are unlike the fitted ones, though each cell may be usual."""
        return []
