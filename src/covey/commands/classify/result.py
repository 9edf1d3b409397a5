"""How well the classes were learnt."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from covey.base.scoring import Confusions, confusions
from covey.commands.classify import CONFUSION, PREDICTIONS
from covey.commands.classify.methods import LDA, NAMES, PLAIN, WEIGHTED, Candidate
from covey.commands.result import Reported
from covey.commands.tables import rows_writer
from covey.model.answers import label_column
from covey.model.drivers import Driver, drivers_in_words
from covey.model.model import Model
from covey.model.saving import model_writer
from covey.prepare.examples import Examples
from covey.prepare.prepared import Prepared
from covey.reading.table import unique_names
from covey.runtime.wording import counted, percent, series, text_table
from covey.store.earlier import MODEL_FILE
from covey.store.result_tables import table_writer
from covey.store.results import Writer

HELD_OUT = 0.2
# With more classes, the confusions are listed by the pairs that occur, and not as a matrix.
MOST_IN_A_MATRIX = 1000
# A class is rare if it has under this share of the rows that an average class has.
RARE = 0.5


@dataclass(frozen=True)
class Trial:
    """One method with its settings, fitted and tested.

    Attributes:
        candidates: The methods that it was chosen from, if it was.
        k: None for LDA.
        by_k, training: For plain neighbours, each k's accuracy on the test rows, and on the
            training rows by leave-one-out.
    """

    model: Model
    tested: Prepared
    method: str
    candidates: list[Candidate]
    k: int | None
    predicted: np.ndarray
    confidence: np.ndarray
    accuracy: float
    by_k: np.ndarray | None
    training: np.ndarray | None
    drivers: list[Driver]
    seconds: float

    @property
    def pca(self) -> int:
        pca = self.model.preparation.pca
        return pca.n_components_ if pca else 0

    @property
    def training_accuracy(self) -> float:
        return 0.0 if self.training is None or not self.k else float(self.training[self.k - 1])

    def nearest(self, places: np.ndarray, most: int) -> np.ndarray:
        """For some test rows, the places of their nearest training rows. LDA has none."""
        if not self.k:
            return np.zeros((len(places), 0), int)
        found = self.model.estimator.kneighbors(self.tested.matrix[places], min(most, self.k))
        return np.asarray(found[1])

    def to_dict(self) -> dict[str, Any]:
        settings = self.model.estimator.get_params(deep=False)
        return {
            "method": self.method,
            "metric": settings.get("metric"),
            "weights": settings.get("weights"),
            "pca": self.pca,
            "k": self.k,
            "accuracy": self.accuracy,
            "seconds": self.seconds,
        }


@dataclass(frozen=True)
class Classification(Reported):
    """`best` is the one of `trials` that did best on the training rows.

    `class_sizes` counts the training rows of each class.
    """

    train: Examples
    test: Examples
    trials: list[Trial]
    best: Trial
    class_sizes: dict[Any, int]
    warnings: list[str]

    @property
    def model(self) -> Model:
        return self.best.model

    @property
    def method(self) -> str:
        return self.best.method

    @property
    def drivers(self) -> list[Driver]:
        return self.best.drivers

    @cached_property
    def answers(self) -> pl.DataFrame:
        """`actual`, `predicted` and `confidence` for each row of the tested file, or nulls."""
        columns = {
            "actual": label_column(self.test.y),
            "predicted": label_column(self.best.predicted),
            "confidence": self.best.confidence,
        }
        return self.best.tested.for_each_row(pl.DataFrame(columns))

    @cached_property
    def baseline(self) -> tuple[Any, float]:
        """The commonest training class, and the accuracy of always guessing it."""
        commonest = max(self.class_sizes, key=self.class_sizes.__getitem__)
        return commonest, float(np.mean(self.test.y == commonest))

    @cached_property
    def confusions(self) -> Confusions:
        return confusions(self.test.y, self.best.predicted)

    @cached_property
    def recalls(self) -> pl.DataFrame:
        """For each class that has test rows: how many, the share found, and whether it is rare."""
        classes, truth, answer, counts = self.confusions
        rows = np.bincount(truth, counts, len(classes))
        right = np.bincount(truth, counts * (truth == answer), len(classes))
        sizes = np.array([self.class_sizes.get(name, 0) for name in classes.tolist()])
        columns = {
            "class": self._class_names,
            "rows": rows.astype(int),
            "recall": right / np.maximum(rows, 1),
            "rare": sizes < RARE * len(self.train) / len(self.class_sizes),
        }
        return pl.DataFrame(columns).filter(pl.col("rows") > 0)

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
                "kept" if trial is self.best else "",
            ]
            for trial in self.trials
            for f in [trial.to_dict()]
        ]
        return ["metric", "weights", "components", "k", "accuracy", "seconds", ""], rows

    def compared(self) -> tuple[list[str], list[list[str]]]:
        """The methods that were tried on the training rows."""
        rows = [
            [NAMES[c.method], percent(c.accuracy, 1), "kept" if c.method == self.method else ""]
            for c in self.best.candidates
        ]
        return ["method", "accuracy on the training rows, cross-validated", ""], rows

    def findings(self) -> list[str]:
        """The recall of the rare classes, worst first, and the columns that count."""
        rare = self.recalls.filter("rare").sort("recall", maintain_order=True)
        found = [
            f'"{name}" {percent(recall)} of {counted(rows, "row")}'
            for name, rows, recall, _ in rare.iter_rows()
        ]
        lines = [f"Found, of the rare classes (recall): {series(found)}."] if found else []
        return lines + drivers_in_words(self.drivers)

    def remarks(self) -> list[str]:
        data, classes = self.train.data, counted(len(self.class_sizes), "class", "classes")
        learnt = f"Learnt {classes} from {counted(len(self.train), 'row')} of {data.name}"
        if self.test.data is data:
            learnt += f"; {percent(HELD_OUT)} of each class was held out to test on"
        lines = [f"{learnt}.", *self._choice(), self._settings()]
        if len(self.trials) > 1:
            lines.append(
                "The variant that was kept has the best leave-one-out accuracy on the training"
                " rows."
            )
        return [*lines, *self.warnings, *self.model.preparation.describe(data)]

    def summary(self) -> list[str]:
        table = text_table(*self.comparison(), left=2) if len(self.trials) > 1 else []
        return [self.headline(), *table, *self.findings(), *self.remarks()]

    def to_dict(self) -> dict[str, Any]:
        table, as_matrix = self._confusion_table, len(self._class_names) <= MOST_IN_A_MATRIX
        return (
            self.model.preparation.to_dict(self.train.data)
            | self.best.to_dict()
            | {
                "train_rows": len(self.train),
                "test_rows": len(self.test),
                "baseline": self.baseline[1],
                "classes": self._class_names,
                "confusion": table[:, 1:].to_numpy().tolist() if as_matrix else None,
                **({} if as_matrix else {"confusion_pairs": table.rows()}),
                "recall": dict(self.recalls.select("class", "recall").iter_rows()),
                "rare_classes": self.recalls.filter("rare")["class"].to_list(),
                "drivers": [asdict(driver) for driver in self.drivers],
                "methods": {c.method: c.accuracy for c in self.best.candidates},
                "variants": [trial.to_dict() for trial in self.trials],
                "warnings": self.warnings,
            }
        )

    def writers(self) -> dict[str, Writer]:
        data, best, answers = self.test.data, self.best, self.answers
        if data is self.train.data:
            parts = pl.repeat("unused", len(data), eager=True)
            parts = parts.scatter(self.train.rows, "train").scatter(self.test.rows, "test")
            answers = answers.with_columns(part=parts)
        return {
            PREDICTIONS: rows_writer(data, best.tested.flagged(answers)),
            CONFUSION: table_writer(self._confusion_table),
            MODEL_FILE: model_writer(self.model),
            **super().writers(),
        }

    def _choice(self) -> list[str]:
        if not (tried := self.best.candidates):
            return []
        scores = series([f"{NAMES[c.method]} {percent(c.accuracy, 1)}" for c in tried])
        line = f"Chose {NAMES[self.method]}. Cross-validated on the training rows: {scores}."
        if max(tried, key=lambda c: (c.accuracy, c.method == self.method)).method != self.method:
            line += " The choice goes by how near a method's chances are to the truth."
        return [line]

    def _settings(self) -> str:
        given = self.model.estimator.get_params(deep=False)
        if self.method == LDA:
            return "A row gets its likeliest class by linear discriminants."
        if self.method == WEIGHTED:
            return (
                f"k = {self.best.k}; {given['metric']} distance, with a learnt weight for each"
                " column; nearer rows count more."
            )
        space = "" if self.method == PLAIN else " between discriminants"
        chosen = self.method == PLAIN and given["n_neighbors"] == "auto"
        return (
            f"k = {self.best.k}{', chosen by leave-one-out' if chosen else ''};"
            f" {given['metric']} distance{space}; {given['weights']} weights."
        )

    @cached_property
    def _class_names(self) -> list[str]:
        return [str(name) for name in self.confusions.classes]

    @cached_property
    def _confusion_table(self) -> pl.DataFrame:
        _, truth, answer, counts = self.confusions
        names = pl.Series("actual", self._class_names)
        if len(names) > MOST_IN_A_MATRIX:
            return pl.DataFrame(
                {"actual": names[truth], "predicted": names[answer], "rows": counts}
            )
        matrix = np.zeros((len(names), len(names)), int)
        matrix[truth, answer] = counts
        head = unique_names(["actual", *self._class_names])[1:]
        return pl.from_numpy(matrix, head, orient="row").insert_column(0, names)
