"""`covey label --truth`: how well a few answers would do, measured with known labels."""

import copy
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from covey.base.settings import whole_number
from covey.commands.label import SCORES
from covey.commands.label.pile import Pile
from covey.commands.result import Reported
from covey.labeling.labeler import Labeler
from covey.prepare.examples import read_test_classes
from covey.prepare.options import Choosing, Preparing, Projecting
from covey.prepare.reader import read_dataset
from covey.prepare.targets import class_column
from covey.reading.options import ReadOptions
from covey.report.charts import Plot
from covey.report.page import Grid, Report, Section
from covey.runtime.arguments import argument, with_groups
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
    scores: list[Score]
    tested_on: str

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
            *self.pile.prepared.describe(),
        ]

    def to_dict(self) -> dict[str, Any]:
        return self.pile.prepared.to_dict() | {"scores": [asdict(score) for score in self.scores]}

    def writers(self) -> dict[str, Writer]:
        return {SCORES: table_writer(pl.DataFrame(self.scores)), **super().writers()}


def _report(trial: LabelTrial) -> Report:
    scores = (
        pl.DataFrame(trial.scores)
        .with_columns(pl.col("accuracy") * 100)
        .sort("answers", maintain_order=True)
    )
    plot = Plot.over("", ("answers", scores["answers"]), ("accuracy, %", scores["accuracy"]))
    for group, part in enumerate(scores.partition_by("method")):
        plot.line(part["answers"], part["accuracy"], group, part[0, "method"])
    return Report(
        f"Labelling {trial.pile.data.name}",
        trial.headline(),
        [Section("Accuracy by answers", [plot, Grid(*trial.table())])],
    )


@with_groups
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
    preparing: Preparing,
    projecting: Projecting,
    choosing: Choosing,
    reading: ReadOptions,
) -> LabelTrial:
    """Answer each budget's questions from `truth`, and score on `test` or the other rows."""
    if features is not None and test is not None:
        raise InputError(
            f"{argument('features')} has none for the rows of {argument('test')}."
            " Give one or the other."
        )
    data = read_dataset(source, truth, choosing, reading, preparing, progress)
    pile = Pile.of(data, features, preparing, projecting, reading)
    column, preparation = class_column(data, "truth")[pile.rows], pile.prepared.preparation
    if column.null_count():
        raise InputError(
            f"{pile.data.name}, {pile.data.place(pile.rows[column.is_null().arg_true()[0]])} has no"
            f" label. {argument('truth')} needs one for each row."
        )
    labels, most = column.to_numpy(), len(pile.rows) - (test is None)
    if max(whole_number(count, argument("budget")) for count in budget) > most:
        raise InputError(
            f"{argument('budget')} is {max(budget):,}, but only {most:,} rows can be asked about."
            " Lower it."
        )
    tested = None
    if test is not None:
        tested = read_test_classes(test, test_target, data, preparation, reading)

    def accuracy(labeler: Labeler, asked: np.ndarray) -> float:
        if tested is None:
            return float(np.delete(labeler.labels_ == labels, asked).mean())
        return float(np.mean(labeler.predict(preparation.matrix(tested.columns)) == tested.y))

    methods: dict[str, dict[str, Any]] = {"graph": {}, "centres": {"method": "centres"}}
    if min(len(labels), pile.points[0].size) > COMPONENTS:
        methods[f"centres, PCA-{COMPONENTS}"] = {"method": "centres", "pca": COMPONENTS}
    scores = []
    for name, settings in methods.items():
        found = np.zeros((whole_number(repeats, argument("repeats")), len(budget), 2))
        for repeat in range(repeats):
            progress(f"Trying {name}", repeat, repeats)
            start = time.perf_counter()
            fitted = Labeler(**settings, random_state=seed + repeat, device=data.work.device).fit(
                pile.points
            )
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
    paths = pile.paths + (tested.data.paths if tested else ())
    return LabelTrial(
        pile, scores, tested.data.name if tested else "the other rows", inputs=paths, draw=_report
    )
