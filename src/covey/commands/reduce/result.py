"""A file's main directions."""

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
from covey.runtime.wording import counted, percent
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
        noun, of = (
            ("component", "variance")
            if self.method == "pca"
            else ("discriminant", "separation of the classes")
        )
        text = (
            f"{counted(len(kept), noun)} of {counted(width, 'feature')}"
            f" {'holds' if len(kept) == 1 else 'hold'} {percent(kept.sum(), 1)} of the {of}."
        )
        if self.method == "pca":
            text += f" It takes {self.counts[0.95]:,} for 95%, and {self.counts[0.99]:,} for 99%."
        if self.separation and self.separation.accuracy is not None:
            text += (
                f" LDA gives {percent(self.separation.accuracy, 1)} of held-out rows the right"
                f" class, against {percent(self.separation.baseline, 1)} for always guessing the"
                " commonest."
            )
        return text

    def remarks(self) -> list[str]:
        lines = [*self.warnings, *self.prepared.describe()]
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
        numbers = set(self.data.columns) & set(self.model.preparation.sources)
        own = {c.name: c for c in self.data.table if c.name not in numbers}
        others = pl.DataFrame([*own.values(), *(c for c in self.data.targets if c.name not in own)])
        return {
            PROJECTED: rows_writer(self.data, self.answers, others),
            COMPONENTS: table_writer(
                axes.select("component", "share", pl.exclude("component", "share"))
            ),
            MODEL_FILE: model_writer(self.model),
            **super().writers(),
        }
