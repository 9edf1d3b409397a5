"""A file's main directions."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from covey.commands.reduce import COMPONENTS, PROJECTED
from covey.commands.reduce.separation import MOST_SCORED, Separation
from covey.commands.result import Reported
from covey.commands.tables import rows_writer
from covey.model.model import Model
from covey.model.saving import model_writer
from covey.prepare.dataset import Dataset
from covey.prepare.prepared import Prepared
from covey.reading.table import unique_names
from covey.reduce.pca import PCA
from covey.runtime.wording import counted, percent, series
from covey.store.earlier import MODEL_FILE
from covey.store.result_tables import beside, table_writer
from covey.store.results import Writer

SHARES = 0.95, 0.99


@dataclass(frozen=True)
class Reduction(Reported):
    """`full` has every principal component, and `row` is the one that the report rebuilds."""

    prepared: Prepared
    model: Model
    answers: pl.DataFrame
    method: str
    axes: np.ndarray
    full: PCA
    separation: Separation | None
    row: int
    warnings: list[str]

    @property
    def data(self) -> Dataset:
        return self.prepared.data

    @property
    def feature_names(self) -> list[str]:
        return self.model.preparation.feature_names

    @cached_property
    def counts(self) -> dict[float, int]:
        """How many principal components keep each of `SHARES` of the variance."""
        return {share: self.full.truncated(share).n_components_ for share in SHARES}

    def headline(self) -> str:
        kept, width = self.model.estimator.explained_variance_ratio_, len(self.feature_names)
        count, verb = (
            (f"{len(kept):,} new columns", "keep") if kept[1:].size else ("One new column", "keeps")
        )
        what = "varies from row to row" if self.method == "pca" else "tells the classes apart"
        text = f"{count}, in place of {width:,}, {verb} {percent(kept.sum(), 1)} of what {what}."
        if self.data.headed and not self.data.image_shape and (names := self._leading_columns()):
            text += f" {'The first' if kept[1:].size else 'It'} is mostly {series(names)}."
        if self.separation and self.separation.accuracy is not None:
            text += (
                f" LDA gives {percent(self.separation.accuracy, 1)} of held-out rows the right"
                f" class, against {percent(self.separation.baseline, 1)} for always guessing the"
                " commonest."
            )
        return text

    def _leading_columns(self) -> list[str]:
        """Up to three columns that make up most of the first axis, if so few do."""
        weights = Counter[str]()
        for source, weight in zip(self.model.preparation.sources, self.axes[0], strict=True):
            weights[source] += weight**2
        leading = weights.most_common(3)
        leading = [(name, weight) for name, weight in leading if 3 * weight > leading[0][1]]
        most = 2 * sum(weight for _, weight in leading) > weights.total()
        return [name for name, _ in leading] if most and len(weights) > 1 else []

    def remarks(self) -> list[str]:
        lines = [*self.warnings, *self.prepared.describe()]
        if self.method == "pca":
            usual = counted(self.counts[0.95], "component")
            lines.insert(0, f"It takes {usual} for 95%, and {self.counts[0.99]:,} for 99%.")
        if self.separation and len(self.separation.labelled) > MOST_SCORED:
            lines.append(f"Gains and accuracy are measured on a sample of {MOST_SCORED:,} rows.")
        return lines

    def summary(self) -> list[str]:
        return [
            f"{self.data.name}: {counted(len(self.data), 'row')}. {self.headline()}",
            *self.remarks(),
        ]

    def to_dict(self) -> dict[str, Any]:
        estimator = self.model.estimator
        figures = self.prepared.to_dict() | {
            "method": self.method,
            "components": len(self.axes),
            "explained_variance_ratio": estimator.explained_variance_ratio_.tolist(),
            "components_for_95": self.counts[0.95],
            "components_for_99": self.counts[0.99],
            "warnings": self.warnings,
        }
        if self.method == "pca":
            figures["explained_variance"] = estimator.explained_variance_.tolist()
        if self.separation:
            figures["information_gain"] = dict(
                zip(self.feature_names, self.separation.gains.tolist(), strict=True)
            )
            figures["lda_accuracy"] = self.separation.accuracy
        return figures

    def writers(self) -> dict[str, Writer]:
        shares = self.model.estimator.explained_variance_ratio_
        about = pl.DataFrame({"component": self.answers.columns[: len(shares)], "share": shares})
        axes = beside(
            pl.from_numpy(self.axes, unique_names(self.feature_names), orient="row"), about
        )
        return {
            PROJECTED: projected_writer(self.prepared, self.answers),
            COMPONENTS: table_writer(
                axes.select("component", "share", pl.exclude("component", "share"))
            ),
            MODEL_FILE: model_writer(self.model),
            **super().writers(),
        }


def projected_writer(prepared: Prepared, answers: pl.DataFrame) -> Writer:
    """The new columns, beside those of the file that they do not replace."""
    data = prepared.data
    numbers = set(data.columns) & set(prepared.preparation.sources)
    own = {column.name: column for column in data.table if column.name not in numbers}
    others = pl.DataFrame([*own.values(), *(c for c in data.targets if c.name not in own)])
    return rows_writer(data, answers, others)
