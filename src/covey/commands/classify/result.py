"""How well the classes were learnt."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from covey.base.scoring import confusion_matrix
from covey.base.targets import encode
from covey.commands.classify import CONFUSION, PREDICTIONS
from covey.commands.result import Reported
from covey.commands.tables import rows_writer
from covey.model.answers import label_column
from covey.model.model import Model
from covey.model.saving import model_writer
from covey.prepare.examples import Examples
from covey.prepare.prepared import Prepared
from covey.reading.table import unique_names
from covey.runtime.wording import counted, percent, text_table
from covey.store.earlier import MODEL_FILE
from covey.store.result_tables import table_writer
from covey.store.results import Writer

HELD_OUT = 0.2


@dataclass(frozen=True)
class Trial:
    """One metric, weighting and number of components, fitted and tested.

    `by_k` is the test accuracy for each k, and `training` the leave-one-out accuracy.
    `neighbours` are the test rows' nearest among the training rows.
    """

    model: Model
    tested: Prepared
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

    train: Examples
    test: Examples
    trials: list[Trial]
    best: Trial
    warnings: list[str]

    @property
    def model(self) -> Model:
        return self.best.model

    @cached_property
    def baseline(self) -> tuple[Any, float]:
        """The commonest training class, and the accuracy of always guessing it."""
        knn = self.model.estimator
        commonest = knn.classes_[np.bincount(knn.codes_).argmax()]
        return commonest, float(np.mean(self.test.y == commonest))

    @cached_property
    def confusion(self) -> tuple[list[str], np.ndarray]:
        classes = encode(np.concatenate([self.test.y, self.best.predicted]))[0]
        return [str(name) for name in classes], confusion_matrix(self.test.y, self.best.predicted)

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
                "actual": label_column(self.test.y),
                "predicted": label_column(best.predicted),
                "confidence": best.confidence,
            }
        )
        answers = best.tested.for_each_row(answers)
        if data is self.train.data:
            parts = pl.repeat("unused", len(data), eager=True)
            parts = parts.scatter(self.train.rows, "train").scatter(self.test.rows, "test")
            answers = answers.with_columns(part=parts)
        classes, counts = self.confusion
        names = unique_names(["actual", *classes])
        confusion = pl.from_numpy(counts, names[1:], orient="row").insert_column(
            0, pl.Series("actual", classes)
        )
        return {
            PREDICTIONS: rows_writer(data, best.tested.flagged(answers)),
            CONFUSION: table_writer(confusion),
            MODEL_FILE: model_writer(self.model),
            **super().writers(),
        }
