"""`covey reduce`: a file's main directions, and its rows along them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covey.base.scoring import stratified_split
from covey.base.settings import one_of
from covey.commands.neighbors.run import checked_row
from covey.commands.result import Reported
from covey.model.answers import answer_rows
from covey.model.model import Model
from covey.prepare.classes import checked_classes, class_column, look_alike_classes
from covey.prepare.dataset import Dataset
from covey.prepare.preparation import Preparation
from covey.prepare.reader import read
from covey.prepare.workers import shared
from covey.reading.table import unique_names
from covey.reduce.gain import information_gain
from covey.reduce.lda import LinearDiscriminantAnalysis
from covey.reduce.pca import PCA
from covey.report.page import Report
from covey.report.views import shown_rows
from covey.runtime import chunks, spill
from covey.runtime.errors import InputError
from covey.runtime.progress import Progress, silent
from covey.runtime.wording import counted, percent
from covey.store.result_tables import beside, table_writer
from covey.store.results import Writer

DEFAULT_SHARE = 0.95
# Information gain and the held-out accuracy are measured on at most this many rows.
MOST_SCORED = 500_000
SHARES = 0.95, 0.99


@dataclass(frozen=True)
class Separation:
    """How the classes part.

    `rows` are the prepared rows that have one, and `codes` their places in `lda.classes_`.
    `accuracy` is LDA's on a held-out fifth, if the classes are large enough to hold one out.
    """

    rows: np.ndarray
    codes: np.ndarray
    lda: LinearDiscriminantAnalysis
    gains: np.ndarray
    accuracy: float | None
    baseline: float


@dataclass(frozen=True)
class Reduction(Reported):
    """`full` has every principal component, and `row` is the one that the report rebuilds."""

    data: Dataset
    model: Model
    answers: pl.DataFrame
    usable: np.ndarray
    prepared: np.ndarray
    full: PCA
    separation: Separation | None
    row: int
    warnings: list[str]

    @property
    def inputs(self) -> tuple[Path, ...]:
        return self.data.paths

    @property
    def method(self) -> str:
        return "pca" if isinstance(self.model.estimator, PCA) else "lda"

    @property
    def axes(self) -> np.ndarray:
        estimator = self.model.estimator
        return estimator.components_ if self.method == "pca" else estimator.directions_

    @cached_property
    def counts(self) -> dict[float, int]:
        """How many principal components keep each of `SHARES` of the variance."""
        return {share: self.full.truncated(share).n_components_ for share in SHARES}

    def headline(self) -> str:
        kept, width = self.model.estimator.explained_variance_ratio_, self.data.X.shape[1]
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
        lines = [*self.warnings, *self.model.preparation.describe(self.data)]
        if gappy := len(self.data) - len(self.prepared):
            lines.append(f"Flagged and left empty, for missing values: {counted(gappy, 'row')}.")
        if self.separation and len(self.separation.rows) > MOST_SCORED:
            lines.append(f"Gains and accuracy are measured on a sample of {MOST_SCORED:,} rows.")
        return lines

    def summary(self) -> list[str]:
        return [
            f"{self.data.name}: {counted(len(self.data), 'row')}. {self.headline()}",
            *self.remarks(),
        ]

    def to_dict(self) -> dict[str, Any]:
        estimator = self.model.estimator
        figures = self.model.preparation.to_dict(self.data) | {
            "method": self.method,
            "components": len(self.axes),
            "explained_variance_ratio": estimator.explained_variance_ratio_.tolist(),
            "components_for_95": self.counts[0.95],
            "components_for_99": self.counts[0.99],
            "incomplete_rows": len(self.data) - len(self.prepared),
            "warnings": self.warnings,
        }
        if self.method == "pca":
            figures["explained_variance"] = estimator.explained_variance_.tolist()
        if self.separation:
            figures["information_gain"] = dict(
                zip(self.data.feature_names, self.separation.gains.tolist(), strict=True)
            )
            figures["lda_accuracy"] = self.separation.accuracy
        return figures

    def writers(self) -> dict[str, Writer]:
        shares = self.model.estimator.explained_variance_ratio_
        about = pl.DataFrame({"component": self.answers.columns[: len(shares)], "share": shares})
        axes = beside(
            pl.from_numpy(self.axes, unique_names(self.data.feature_names), orient="row"), about
        )
        own = {c.name: c for c in self.data.table if c.name not in self.data.columns}
        others = pl.DataFrame([*own.values(), *(c for c in self.data.targets if c.name not in own)])
        return {
            "projected.csv": table_writer(self.answers, others),
            "components.csv": table_writer(
                axes.select("component", "share", pl.exclude("component", "share"))
            ),
            **self.model.writer(),
            **super().writers(),
        }

    def report(self) -> Report:
        from covey.commands.reduce.report import reduce_report

        return reduce_report(self)


def run_reduce(
    source: Any,
    components: int | float | str | None = None,
    *,
    method: str = "pca",
    whiten: bool = False,
    row: int | None = None,
    scale: bool | None = None,
    missing: str = "skip",
    seed: int = 0,
    progress: Progress = silent,
    **reading: Any,
) -> Reduction:
    """Project on `components`: a count, a share of the variance, or `"all"`.

    By default PCA keeps 95% of the variance, and LDA every discriminant.
    """
    by_pca = one_of(method, "--method", ("pca", "lda")) == "pca"
    if not by_pca and (whiten or isinstance(components, float)):
        raise InputError(
            "--whiten and a share of the variance are for PCA. Give LDA a count of --components."
        )
    progress("Reading", 0, None)
    data = read(source, **reading)
    preparation = Preparation.fit(data, scale, missing)
    usable = preparation.usable(data)
    shown = int(usable.argmax()) if row is None else checked_row(data, usable, row)
    Z = preparation.prepared(data, usable)
    wanted: Any = (
        None
        if components == "all"
        else DEFAULT_SHARE
        if components is None and by_pca
        else components
    )
    progress("Finding the components", 0, None)
    full = PCA().fit(shared(Z))
    estimator: Any = full.truncated(wanted).set_params(whiten=whiten) if by_pca else None

    separation, warnings = None, []
    if data.targets.width or not by_pca:
        progress("Parting the classes", 0, None)
        every = class_column(data)
        column = chunks.stacked(every[s].filter(usable[s]) for s in chunks.spans(len(every)))
        try:
            classes = checked_classes(data, column)
        except InputError as error:
            if not by_pca:
                raise
            warnings.append(f"The target was left out of the features, and is not used: {error}")
        else:
            separation = _separate(Z, column, classes, None if by_pca else wanted, seed)
            estimator, warnings = estimator or separation.lda, look_alike_classes(column)
    model = Model(estimator, preparation, data.targets.columns)
    return Reduction(
        data,
        model,
        answer_rows(model, data, usable, Z),
        usable,
        Z,
        full,
        separation,
        shown,
        warnings,
    )


def _separate(
    Z: np.ndarray, column: pl.Series, classes: pl.Series, count: int | None, seed: int
) -> Separation:
    labelled = chunks.to_array(column.is_not_null())
    found = (classes.search_sorted(part.drop_nulls()).to_numpy() for part in chunks.slices(column))
    X, codes = spill.subset(Z, labelled), spill.joined(found, column.count())
    lda = LinearDiscriminantAnalysis(count).fit(X, codes)
    accuracy, baseline, scored = None, float(lda.priors_.max()), codes
    if len(codes) > MOST_SCORED:
        sample = shown_rows(len(codes), MOST_SCORED)
        X, scored = spill.taken(X, sample), codes[sample]
    several = bool(np.ptp(scored))
    if len(scored) >= 2 * len(classes) and several:
        train, test = stratified_split(scored, random_state=seed)
        trial = LinearDiscriminantAnalysis().fit(spill.taken(X, train), scored[train])
        accuracy = trial.score(spill.taken(X, test), scored[test])
        baseline = float(np.mean(scored[test] == lda.priors_.argmax()))
    gains = information_gain(X, scored) if several else np.zeros(X.shape[1])
    lda.classes_ = classes.to_numpy()
    return Separation(spill.where(labelled), codes, lda, gains, accuracy, baseline)
