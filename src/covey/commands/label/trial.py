"""`covey label --truth`: how well a few answers would do, measured with known labels."""

import copy
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covey.base.settings import whole_number
from covey.commands.classify.run import read_test
from covey.commands.label.run import Pile
from covey.commands.result import Reported
from covey.labeling.labeler import Labeler
from covey.prepare.classes import class_column
from covey.prepare.preparation import Preparation
from covey.report.charts import Plot
from covey.report.page import Grid, Report, Section
from covey.runtime.errors import InputError
from covey.runtime.progress import Progress, silent
from covey.runtime.wording import counted, percent, text_table
from covey.store.result_tables import table_writer
from covey.store.results import Writer

COMPONENTS = 70


@dataclass(frozen=True)
class Score:
    """Means over the seeds. `seconds` covers fitting, suggesting and teaching."""

    method: str
    answers: int
    accuracy: float
    seconds: float


@dataclass(frozen=True)
class LabelTrial(Reported):
    pile: Pile
    paths: tuple[Path, ...]
    scores: list[Score]
    tested_on: str

    @property
    def inputs(self) -> tuple[Path, ...]:
        return self.paths

    def headline(self) -> str:
        first = self.scores[0]
        return (
            f"With {counted(first.answers, 'answer')}, the graph labels"
            f" {percent(first.accuracy, 1)} of {self.tested_on} rightly."
        )

    def table(self) -> tuple[list[str], list[list[str]]]:
        rows = [
            [s.method, str(s.answers), percent(s.accuracy, 2), f"{s.seconds:.2f}"]
            for s in self.scores
        ]
        return ["method", "answers", "accuracy", "seconds"], rows

    def summary(self) -> list[str]:
        return [
            self.headline(),
            *text_table(*self.table()),
            *self.pile.preparation.describe(self.pile.compared),
        ]

    def to_dict(self) -> dict[str, Any]:
        return self.pile.preparation.to_dict(self.pile.compared) | {
            "scores": [asdict(score) for score in self.scores]
        }

    def writers(self) -> dict[str, Writer]:
        return {"scores.csv": table_writer(pl.DataFrame(self.scores)), **super().writers()}

    def report(self) -> Report:
        scores = (
            pl.DataFrame(self.scores)
            .with_columns(pl.col("accuracy") * 100)
            .sort("answers", maintain_order=True)
        )
        plot = Plot.over("", ("answers", scores["answers"]), ("accuracy, %", scores["accuracy"]))
        for group, part in enumerate(scores.partition_by("method")):
            plot.line(part["answers"], part["accuracy"], group, part[0, "method"])
        return Report(
            f"Labelling {self.pile.data.name}",
            self.headline(),
            [Section("Accuracy by answers", [plot, Grid(*self.table())])],
        )


def run_label_trial(
    source: Any,
    truth: Any,
    budget: Sequence[int] = (10, 20, 50, 100),
    *,
    test: Any = None,
    test_target: Any = None,
    features: Any = None,
    repeats: int = 1,
    seed: int = 0,
    progress: Progress = silent,
    **options: Any,
) -> LabelTrial:
    """Answer each budget's questions from `truth`, and score on `test` or the other rows."""
    if features is not None and test is not None:
        raise InputError("--features has none for the rows of --test. Give one or the other.")
    progress("Reading", 0, None)
    options |= {"target": truth}
    pile = Pile.read(source, features, options)
    column = class_column(pile.data, "--truth")[pile.rows]
    if column.null_count():
        raise InputError(
            f"{pile.data.name}, {pile.data.place(pile.rows[column.is_null().arg_true()[0]])} has no"
            " label. --truth needs one for each row."
        )
    labels, most = column.to_numpy(), len(pile.rows) - (test is None)
    if max(whole_number(count, "--budget") for count in budget) > most:
        raise InputError(
            f"--budget is {max(budget):,}, but only {most:,} rows can be asked about. Lower it."
        )
    tested = None
    if test is not None:
        tested, _ = read_test(
            test, test_target, pile.data, pile.preparation, Preparation.split_options(options)[1]
        )

    def accuracy(labeler: Labeler, asked: np.ndarray) -> float:
        if tested is None:
            return float(np.delete(labeler.labels_ == labels, asked).mean())
        return float(
            np.mean(
                labeler.predict(pile.preparation.transform(tested.data.X[tested.rows]))
                == tested.labels
            )
        )

    methods: dict[str, dict[str, Any]] = {"graph": {}, "centres": {"method": "centres"}}
    if min(len(labels), pile.prepared[0].size) > COMPONENTS:
        methods[f"centres, PCA-{COMPONENTS}"] = {"method": "centres", "pca": COMPONENTS}
    scores = []
    for name, settings in methods.items():
        found = np.zeros((whole_number(repeats, "--repeats"), len(budget), 2))
        for repeat in range(repeats):
            progress(f"Trying {name}", repeat, repeats)
            start = time.perf_counter()
            fitted = Labeler(**settings, random_state=seed + repeat).fit(pile.prepared)
            fitting = time.perf_counter() - start
            for i, count in enumerate(budget):
                start, labeler = time.perf_counter(), copy.copy(fitted)
                asked = labeler.suggest(count)
                labeler.teach(asked, labels[asked])
                seconds = fitting + time.perf_counter() - start
                found[repeat, i] = accuracy(labeler, asked), seconds
        scores += [
            Score(name, count, *means)
            for count, means in zip(budget, found.mean(axis=0).tolist(), strict=True)
        ]
    paths = pile.data.paths + pile.compared.paths + (tested.data.paths if tested else ())
    return LabelTrial(pile, paths, scores, tested.data.name if tested else "the other rows")
