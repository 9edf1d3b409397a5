"""What is done to a file's columns before a model sees them: encode, fill gaps, weigh, project."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from covey.base.transformer import transformed
from covey.engine.rows import as_rows
from covey.prepare import upgrade
from covey.prepare.columns import Columns
from covey.prepare.dataset import Dataset, Work
from covey.prepare.encoder import Encoder
from covey.prepare.gaps import Imputer, fill_from_donors
from covey.prepare.matching import FittedColumns
from covey.prepare.numbers import Numbers
from covey.prepare.options import Choosing, Projecting
from covey.prepare.plan import Plan, not_used
from covey.prepare.reader import as_dataset
from covey.prepare.text import TextEncoder, texts_of
from covey.prepare.workers import shared
from covey.reading.options import ReadOptions
from covey.reduce.pca import PCA
from covey.runtime import spill
from covey.runtime.arguments import argument
from covey.runtime.errors import InputError
from covey.runtime.wording import counted, percent, series

# The imputer is fitted on about this many values.
_IMPUTER_VALUES = 2**17


@dataclass(frozen=True)
class Preparation:
    """The fitted steps, which a model keeps.

    Attributes:
        missing: `"skip"` leaves out a row with a gap. `"mean"` and `"flag"` leave the gap to its
            encoder. `"place"` fills it from the row's other columns.
        weights: What each feature is multiplied by, before any projection.
        left_out: Why each other column of the fitted file is not used.
    """

    columns: FittedColumns
    encoders: list[Encoder]
    missing: str = "skip"
    imputer: Imputer | None = None
    weights: np.ndarray | None = None
    pca: PCA | None = None
    left_out: dict[str, str] = field(default_factory=dict)

    @classmethod
    def fit(cls, plan: Plan, rows: Columns, projecting: Projecting | None = None) -> "Preparation":
        """Learn from those of `rows` that are usable."""
        request, missing, encoders = plan.request, _treatment(plan), list[Encoder]()
        rows = usable_rows(plan, rows)
        for kind, names in plan.kinds.items():
            encoders += kind.fit(rows, names, request)
            request = replace(request, unit=encoders[-1].unit or request.unit)
        columns = FittedColumns.of(rows.data, plan.columns)
        fitted = cls(columns, encoders, missing, left_out=plan.left_out)
        if missing == "place" and (fitted._takes_gaps(rows) or fitted.gap_counts(rows) is not None):
            count = int(np.clip(_IMPUTER_VALUES // len(fitted.feature_names), 200, 2000))
            fitted = replace(fitted, imputer=Imputer.fit(fitted.encoded(rows.sample(count))))
        if projecting and (projecting.pca or projecting.whiten):
            pca = PCA(projecting.pca or None, projecting.whiten).fit(shared(fitted.matrix(rows)))
            fitted = replace(fitted, pca=pca)
        return fitted

    @classmethod
    def _upgraded(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        return upgrade.from_format_2(state)

    @cached_property
    def feature_names(self) -> list[str]:
        """Of the encoded columns, before any projection."""
        return [name for encoder in self.encoders for name in encoder.feature_names]

    @cached_property
    def sources(self) -> list[str]:
        """The file's column that each feature came from."""
        return [name for encoder in self.encoders for name in encoder.sources]

    def texts(self, data: Dataset) -> pl.DataFrame:
        """The columns of `data` that are compared as text, under the fitted file's names."""
        names = [e.columns[0] for e in self.encoders if isinstance(e, TextEncoder)]
        return pl.DataFrame([texts_of(Columns(data), name).alias(name) for name in names])

    def read(self, source: Any, target: Any, reading: ReadOptions, work: Work) -> Dataset:
        """Another file, read as the fitted one was."""
        if (own := self.encoders[0].own_source_again(source, reading, work)) is not None:
            data = own if isinstance(own, Dataset) else as_dataset(own, target, Choosing(), reading)
            return data.worked_on(work)
        numeric = [name for encoder in self.encoders for name in encoder.numeric_columns]
        return self.columns.read(source, numeric, target, reading).worked_on(work)

    def gap_counts(self, rows: Columns) -> np.ndarray | None:
        """How many of the cells in use each row lacks. None if no row lacks any."""
        counts = [c for encoder in self.encoders if (c := encoder.gap_counts(rows)) is not None]
        return spill.mapped(lambda *parts: sum(parts), *counts) if counts else None

    def usable(self, rows: Columns) -> Columns:
        """Those that the model can take."""
        missing = "skip" if self.missing == "place" and not self._imputer else self.missing
        return _usable(rows, missing, self.gap_counts(rows), len(self.columns.columns))

    def encoded(self, rows: Columns) -> np.ndarray:
        """The encoders' features side by side, with NaN for the gaps that they leave."""
        parts = [encoder.encode(rows) for encoder in self.encoders]
        return spill.mapped(lambda *sides: np.hstack(sides), *parts) if parts[1:] else parts[0]

    def matrix(self, rows: Columns, donors: np.ndarray | bool = False) -> np.ndarray:
        """Usable rows, as the model sees them.

        Gaps are filled from `donors`, which are encoded rows, or with True from these rows.
        """
        matrix = self.encoded(rows)
        if self._imputer and self.gap_counts(rows) is not None:
            if donors is False:
                matrix = self._imputer.filled(matrix)
            else:
                pool = matrix if donors is True else donors
                matrix = fill_from_donors(matrix, pool, self._imputer)
        if self.weights is not None:
            matrix = spill.mapped(lambda some: some * self.weights, matrix)
        matrix = as_rows(matrix).values
        return transformed(self.pca, matrix) if self.pca and len(matrix) else matrix

    def restore(self, matrix: np.ndarray) -> np.ndarray:
        """The model's rows in the file's own units, a column for each of `feature_names`."""
        matrix = self.pca.inverse_transform(matrix) if self.pca else matrix
        ends = np.cumsum([len(encoder.feature_names) for encoder in self.encoders])
        parts = zip(self.encoders, np.split(matrix, ends[:-1], axis=1), strict=True)
        return np.hstack([encoder.restore(part) for encoder, part in parts])

    def describe(self, data: Dataset) -> list[str]:
        """What was used, what was not, and what was done to it."""
        lines = [*data.notes, self._used(data)]
        if self.left_out:
            lines.append(not_used(self.left_out))
        for kind in dict.fromkeys(type(encoder) for encoder in self.encoders):
            lines += kind.describe([encoder for encoder in self.encoders if type(encoder) is kind])
        if self.missing == "mean" and (gaps := self.gap_counts(Columns(data))) is not None:
            lines.append(f"Filled {counted(int(gaps.sum()), 'missing cell')} with column means.")
        if self.pca:
            noun = "whitened component" if self.pca.whiten else "component"
            kept = percent(self.pca.explained_variance_ratio_.sum(), 1)
            lines.append(
                f"Projected on {counted(self.pca.n_components_, noun)}, with {kept} of the"
                " variance."
            )
        return lines

    def to_dict(self, data: Dataset) -> dict[str, object]:
        return {
            "rows": len(data),
            "features": len(self.feature_names),
            "feature_names": self.feature_names,
            "left_out": self.left_out,
            "scaled": any(isinstance(e, Numbers) and e.scale is not None for e in self.encoders),
            "pca": self.pca.n_components_ if self.pca else 0,
            "notes": data.notes,
        }

    @cached_property
    def _imputer(self) -> Imputer | None:
        """A projection needs whole rows, and can fill gaps itself where nothing else does."""
        if self.imputer or self.missing in ("mean", "flag"):
            return self.imputer
        return Imputer.of(self.pca) if self.pca else None

    def _takes_gaps(self, rows: Columns) -> bool:
        """Next month's table may have gaps where this one has none. Pictures and arrays do not."""
        return rows.data.is_table and not rows.data.image_shape

    def _used(self, data: Dataset) -> str:
        if own := self.encoders[0].used():
            return own
        if shape := self.columns.image_shape:
            line = f"Used the pixels of each {shape[0]} × {shape[1]} picture."
            if data.originals:
                line += f" Pixels find copies, and not subjects: {argument('embed', True)} does."
            return line
        if data.is_table and (data.headed or self.left_out):
            return f"Used: {series(self.columns.columns)}."
        return f"Used {counted(len(self.columns.columns), 'column')}."


def usable_rows(plan: Plan, rows: Columns) -> Columns:
    """Those that a model which follows this plan can be fitted on. There is at least one."""
    missing = _treatment(plan)
    if missing in ("skip", "place"):
        rows = _usable(rows, missing, rows.gap_counts(plan.columns), len(plan.columns))
    if not len(rows):
        raise no_usable_row(rows.data, missing)
    return rows


def no_usable_row(data: Dataset, missing: str) -> InputError:
    if missing != "skip":
        return InputError(f"No row of {data.name} has a value in the columns that are used.")
    return InputError(
        f"Every row of {data.name} has a missing value. Fit with {argument('missing', 'auto')}, or"
        f" leave the emptiest columns out with {argument('exclude')}."
    )


def _treatment(plan: Plan) -> str:
    if not plan.request.keeps_gaps:
        return plan.request.options.missing
    return "flag" if plan.request.supervised else "place"


def _usable(rows: Columns, missing: str, gaps: np.ndarray | None, width: int) -> Columns:
    if gaps is None or missing in ("mean", "flag"):
        return rows
    return rows.where(spill.mapped(lambda some: some < (1 if missing == "skip" else width), gaps))
