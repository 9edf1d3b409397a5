"""What is new in a file's rows, for a model that was fitted on another file."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from covey.prepare.columns import Columns
from covey.prepare.preparation import Preparation
from covey.runtime import chunks
from covey.runtime.wording import counted, series


@dataclass(frozen=True)
class Unusual:
    """Unseen categories, and values far outside the fitted range.

    Attributes:
        judged: Whether the model knows what is usual in any column.
        rows: For each column that has unusual values, which rows have them.
        mostly: The columns in which most values are unusual.
    """

    judged: bool
    rows: dict[str, np.ndarray]
    mostly: list[str]

    @classmethod
    def of(cls, preparation: Preparation, rows: Columns) -> "Unusual":
        found: dict[str, np.ndarray] = {}
        shifted = set()
        for encoder in preparation.encoders:
            found |= encoder.unusual(rows)
            shifted |= set(encoder.shifted(rows))
        some = {name: unusual for name, unusual in found.items() if unusual.any()}
        shifted |= {name for name, marks in some.items() if 2 * np.count_nonzero(marks) > len(rows)}
        return cls(bool(found), some, [name for name in found if name in shifted])

    @property
    def counts(self) -> dict[str, int]:
        return {name: int(np.count_nonzero(marks)) for name, marks in self.rows.items()}

    def added_to(self, answers: pl.DataFrame) -> pl.DataFrame:
        """With the column `unusual`, which names those in which a row has something new."""
        if not self.judged:
            return answers

        def named(span: slice) -> pl.Expr:
            names = [pl.when(pl.Series(m[span])).then(pl.lit(n)) for n, m in self.rows.items()]
            joined = pl.concat_str(names or [pl.lit("")], separator="; ", ignore_nulls=True)
            return joined.replace("", None)

        spans = chunks.spans(len(answers), answers.width + len(self.rows))
        return chunks.stacked(answers[span].with_columns(unusual=named(span)) for span in spans)

    def alarms(self) -> list[str]:
        if not self.mostly:
            return []
        names = series([f'"{name}"' for name in self.mostly])
        return [
            f"Do not trust these answers yet: most values of {names} are unusual for this model."
            " Check that the units and the spelling are those of the file that it was fitted on."
        ]

    def remarks(self) -> list[str]:
        if not self.rows:
            return []
        counts = [f'"{name}" in {counted(count, "row")}' for name, count in self.counts.items()]
        return [
            "Unusual, as a value that the model has not seen or one far outside its range:"
            f" {series(counts)}."
        ]
