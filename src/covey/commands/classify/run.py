"""`covey classify`: learn classes from labelled rows, and test on others.

Scaling, PCA, k and the best of several variants are all chosen on the training rows alone.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covey.base.scoring import confusion_matrix, stratified_split
from covey.base.settings import whole_number
from covey.base.targets import encode
from covey.commands.result import Reported
from covey.model.answers import label_column, spread_out, with_gaps
from covey.model.model import Model
from covey.neighbors.voting import MOST_TRIED, KNeighborsClassifier
from covey.prepare.classes import checked_classes, class_column, look_alike_classes
from covey.prepare.dataset import Dataset
from covey.prepare.matching import read_like
from covey.prepare.preparation import Preparation
from covey.prepare.reader import ReadOptions, read
from covey.reading.table import unique_names
from covey.report.page import Report
from covey.runtime.errors import InputError
from covey.runtime.progress import Progress, silent
from covey.runtime.wording import counted, percent, text_table
from covey.store.result_tables import table_writer
from covey.store.results import Writer

HELD_OUT = 0.2


@dataclass(frozen=True)
class Part:
    """Some rows of a data set, with their true classes."""

    data: Dataset
    rows: np.ndarray
    labels: np.ndarray


@dataclass(frozen=True)
class Trial:
    """One metric, weighting and number of components, fitted and tested.

    `by_k` is the test accuracy for each k, and `training` the leave-one-out accuracy.
    `neighbours` are the test rows' nearest among the training rows.
    """

    model: Model
    k: int
    pca: int
    predicted: np.ndarray
    confidence: np.ndarray
    neighbours: np.ndarray
    by_k: np.ndarray
    training: np.ndarray | None
    seconds: float

    @property
    def accuracy(self) -> float:
        return float(self.by_k[self.k - 1])

    def to_dict(self) -> dict[str, Any]:
        knn = self.model.estimator
        return {
            "metric": knn.metric,
            "weights": knn.weights,
            "pca": self.pca,
            "k": self.k,
            "accuracy": self.accuracy,
            "seconds": self.seconds,
        }


@dataclass(frozen=True)
class Classification(Reported):
    """`best` is the one of `trials` that did best on the training rows."""

    train: Part
    test: Part
    trials: list[Trial]
    best: Trial
    warnings: list[str]

    @property
    def inputs(self) -> tuple[Path, ...]:
        return self.train.data.paths + self.test.data.paths

    @property
    def model(self) -> Model:
        return self.best.model

    @cached_property
    def baseline(self) -> tuple[Any, float]:
        """The commonest training class, and the accuracy of always guessing it."""
        knn = self.model.estimator
        commonest = knn.classes_[np.bincount(knn.codes_).argmax()]
        return commonest, float(np.mean(self.test.labels == commonest))

    @cached_property
    def confusion(self) -> tuple[list[str], np.ndarray]:
        classes = encode(np.concatenate([self.test.labels, self.best.predicted]))[0]
        return [str(name) for name in classes], confusion_matrix(
            self.test.labels, self.best.predicted
        )

    def headline(self) -> str:
        guess, share = self.baseline
        return (
            f"{percent(self.best.accuracy, 2)} of {counted(len(self.test.rows), 'test row')} get"
            " the right "
            f'class. Always guessing "{guess}" gets {percent(share, 2)}.'
        )

    def comparison(self) -> tuple[list[str], list[list[str]]]:
        rows = [
            [
                f["metric"],
                f["weights"],
                str(f["pca"] or "none"),
                str(f["k"]),
                percent(f["accuracy"], 2),
                f"{f['seconds']:.3f}",
                "kept" * (trial is self.best),
            ]
            for trial in self.trials
            for f in [trial.to_dict()]
        ]
        return ["metric", "weights", "components", "k", "accuracy", "seconds", ""], rows

    def remarks(self) -> list[str]:
        knn, data = self.model.estimator, self.train.data
        chosen = ", chosen by leave-one-out" * (knn.n_neighbors == "auto")
        held = f"; {percent(HELD_OUT)} of each class was held out to test on" * (
            self.test.data is data
        )
        lines = [
            (
                f"Learnt {len(knn.classes_)} classes from {counted(len(self.train.rows), 'row')} of"
                f" {data.name}{held}."
            ),
            f"k = {self.best.k}{chosen}; {knn.metric} distance; {knn.weights} weights.",
        ]
        if len(self.trials) > 1:
            lines.append(
                "The variant that was kept has the best leave-one-out accuracy on the training"
                " rows."
            )
        return [*lines, *self.warnings, *self.model.preparation.describe(data)]

    def summary(self) -> list[str]:
        table = text_table(*self.comparison(), left=2) if len(self.trials) > 1 else []
        return [self.headline(), *table, *self.remarks()]

    def to_dict(self) -> dict[str, Any]:
        return (
            self.model.preparation.to_dict(self.train.data)
            | self.best.to_dict()
            | {
                "train_rows": len(self.train.rows),
                "test_rows": len(self.test.rows),
                "baseline": self.baseline[1],
                "classes": self.confusion[0],
                "confusion": self.confusion[1].tolist(),
                "variants": [trial.to_dict() for trial in self.trials],
                "warnings": self.warnings,
            }
        )

    def writers(self) -> dict[str, Writer]:
        data, best = self.test.data, self.best
        answers = pl.DataFrame(
            {
                "actual": label_column(self.test.labels),
                "predicted": label_column(best.predicted),
                "confidence": best.confidence,
            }
        )
        tested = np.isin(np.arange(len(data)), self.test.rows)
        answers = spread_out(answers, tested)
        if data is self.train.data:
            learnt = np.isin(np.arange(len(data)), self.train.rows)
            answers = answers.with_columns(
                part=pl.Series(["unused", "train", "test"]).gather(learnt + 2 * tested)
            )
        classes, counts = self.confusion
        names = unique_names(["actual", *classes])
        confusion = pl.from_numpy(counts, names[1:], orient="row").insert_column(
            0, pl.Series("actual", classes)
        )
        return {
            "predictions.csv": table_writer(with_gaps(answers, data), data.table),
            "confusion.csv": table_writer(confusion),
            **self.model.writer(),
            **super().writers(),
        }

    def report(self) -> Report:
        from covey.commands.classify.report import classify_report

        return classify_report(self)


def run_classify(
    source: Any,
    k: int | str = "auto",
    *,
    test: Any = None,
    test_target: Any = None,
    metric: str | Sequence[str] = "euclidean",
    weights: str | Sequence[str] = "uniform",
    pca: float | Sequence[float] | None = None,
    per_class: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
    **options: Any,
) -> Classification:
    """Learn the `target` and test it: on `test`, or else on a fifth of the rows.

    `metric`, `weights` and `pca` may be lists, to compare. `options` are those of `read`, and
    `scale`, `missing` and `whiten`.
    """
    preparing, reading = Preparation.split_options(options)
    progress("Reading", 0, None)
    data = read(source, **reading)
    plain = Preparation.fit(data, scale=False, missing=preparing.get("missing", "skip"))
    column = class_column(data)
    train, warnings = _labelled(data, column, plain)
    checked_classes(data, column[train.rows])
    if test is None:
        split = stratified_split(train.labels, HELD_OUT, seed)
        train, tested = (Part(data, train.rows[rows], train.labels[rows]) for rows in split)
    else:
        tested, notes = read_test(test, test_target, data, plain, reading)
        warnings += notes
    if per_class is not None:
        first = (
            pl.DataFrame({"label": column[train.rows]})
            .select(pl.int_range(pl.len()).over("label"))
            .to_series()
        )
        kept = (first < whole_number(per_class, "--per-class")).to_numpy()
        train = Part(data, train.rows[kept], train.labels[kept])

    variants = list(product(_several(pca or 0), _several(metric), _several(weights)))
    trials: list[Trial] = []
    for components, name, weighting in variants:
        progress("Fitting and testing", len(trials), len(variants))
        knn = KNeighborsClassifier(k if k == "auto" else whole_number(k, "-k"), weighting, name)
        settings_of_trial = preparing | (
            {"pca": components}
            if components
            else {"whiten": preparing.get("whiten") and pca is None}
        )
        trials.append(
            _trial(knn, train, tested, settings_of_trial, column.name, compare=len(variants) > 1)
        )
    best = max(trials, key=lambda t: 0 if t.training is None else t.training[t.k - 1])
    return Classification(train, tested, trials, best, warnings + look_alike_classes(column))


def read_test(
    source: Any, target: Any, data: Dataset, preparation: Preparation, reading: dict[str, Any]
) -> tuple[Part, list[str]]:
    """The labelled rows of a test file like `data`, and what its user should know of them."""
    settings = ReadOptions(**reading).for_another_file(target or _same_target(data, reading))
    other = read_like(source, preparation.schema, settings)
    labels, textual = class_column(other, "--test-target"), class_column(data).dtype == pl.String
    if labels.dtype == pl.String and not textual:
        raise InputError(
            f"The classes of {other.name} are text, but those of {data.name} are numbers. Make them"
            " agree."
        )
    tested, skipped = _labelled(other, labels.cast(pl.String) if textual else labels, preparation)
    return tested, skipped + other.notes


def _several(given: Any) -> list[Any]:
    return list(dict.fromkeys(given if isinstance(given, list | tuple) else [given]))


def _same_target(data: Dataset, reading: dict[str, Any]) -> Any:
    """The test file has its target where the training file has, unless that was another file."""
    return (
        None
        if len(data.paths) > 1
        else reading.get("target") or (data.targets.columns[0] if data.columns else None)
    )


def _labelled(data: Dataset, column: pl.Series, plain: Preparation) -> tuple[Part, list[str]]:
    rows = np.flatnonzero(plain.usable(data) & column.is_not_null().to_numpy())
    if not len(rows):
        raise InputError(
            f"No row of {data.name} has both a class and all its values. Check --target, or add"
            " --missing mean."
        )
    lost = len(data) - len(rows)
    warning = f"Left out of {data.name}, for a missing class or value: {counted(lost, 'row')}."
    return Part(data, rows, column[rows].to_numpy()), [warning] * bool(lost)


def _trial(
    knn: KNeighborsClassifier,
    train: Part,
    test: Part,
    preparing: dict[str, Any],
    target: str,
    compare: bool,
) -> Trial:
    start = time.perf_counter()
    preparation = Preparation.fit(train.data, rows=train.rows, **preparing)
    knn.fit(preparation.transform(train.data.X[train.rows]), train.labels)
    k = getattr(knn, "n_neighbors_", knn.n_neighbors)
    distances, indices = knn.kneighbors(
        preparation.transform(test.data.X[test.rows]), max(k, min(MOST_TRIED, len(train.rows)))
    )
    by_k = (knn.vote(distances, indices)[0] == test.labels[:, None]).mean(axis=0)
    predicted, confidence = knn.vote(distances[:, :k], indices[:, :k])
    seconds = time.perf_counter() - start
    training = getattr(knn, "leave_one_out_", None)
    if training is None and compare and k < len(train.rows):
        training = knn.leave_one_out(k)
    components = preparation.pca.n_components_ if preparation.pca else 0
    model = Model(knn, preparation, [target])
    return Trial(
        model, k, components, predicted[:, -1], confidence, indices[:, :k], by_k, training, seconds
    )
