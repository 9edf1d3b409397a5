"""A folder's answers, the labels that follow from them, and the next questions."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covey.commands.label import FILES, LABELS
from covey.commands.label.pile import Pile
from covey.commands.result import Reported
from covey.commands.tables import rows_writer
from covey.labeling.labeler import Labeler
from covey.model.model import Model
from covey.model.saving import load, model_writer
from covey.prepare.targets import look_alike_classes
from covey.report.page import Report
from covey.runtime.arguments import argument
from covey.runtime.errors import InputError
from covey.runtime.wording import counted, series
from covey.store.answer_sheet import QUESTIONS, read_sheet
from covey.store.earlier import MODEL_FILE
from covey.store.journal import Journal, Step
from covey.store.labels_file import noted, read_as_text, take_up_edits
from covey.store.result_tables import beside, table_writer
from covey.store.results import Writer, remove_results, write_results

# The sheet of questions repeats this many of the data's columns.
SHEET_COLUMNS = 10


@dataclass(frozen=True)
class Labelling(Reported):
    """A pile, its answers so far, and the labels that they give.

    `notices` say what has become of earlier answers, and of labels that were changed by hand.
    """

    pile: Pile
    labeler: Labeler
    journal: Journal
    draw_sheet: Callable[[Any, list[int]], Report]
    notices: list[str] = field(default_factory=list)

    @property
    def folder(self) -> Path:
        return self.journal.path.parent

    def answer(self, step: Step) -> None:
        """Record labels, or None for a skip, and infer the rest. A bad one changes nothing."""
        self.journal.record(step)
        self.learn()

    def rename(self, old: str, new: str) -> None:
        """Rename a class, or merge it into another."""
        self.journal.rename(old, new)
        self.learn()

    def take_up_edits(self, force: bool = False) -> None:
        """Take labels that were changed by hand in the folder's `labels.csv` for answers."""
        if notice := take_up_edits(self.journal, force, _agrees_with_model):
            self.notices.append(notice)
        self.learn()

    def learn(self) -> None:
        answers = {
            row: label for row, label in self.journal.answers.items() if self.pile.prepared.has(row)
        }
        wanted = dict(zip(self.pile.places(list(answers)).tolist(), answers.values(), strict=True))
        if gone := self.labeler.answers_.keys() - wanted.keys():
            self.labeler.forget(list(gone))
        if wanted != self.labeler.answers_:
            self.labeler.teach(list(wanted), list(wanted.values()))

    def left(self) -> int:
        return len(self.pile.rows) - len(self.pile.places(list(self.journal.latest)))

    def questions(self, count: int) -> list[int]:
        return self.pile.rows[
            self.labeler.suggest(count, self.pile.places(self.journal.skipped))
        ].tolist()

    def labels(self) -> pl.DataFrame:
        """`label`, `confidence` and `source` for each row of the file."""
        labeler = self.labeler
        if not labeler.answers_:
            raise InputError("There are no answers yet, and so no labels.")
        found = pl.DataFrame({"label": labeler.labels_, "confidence": labeler.confidence_})
        found = self.pile.prepared.for_each_row(found.with_columns(source=pl.lit("inferred")))
        rows, given = list(self.journal.answers), list(self.journal.answers.values())
        marks = {"label": given, "confidence": 1.0, "source": "answered"}
        return pl.DataFrame([found[name].scatter(rows, value) for name, value in marks.items()])  # type: ignore[arg-type]

    def sizes(self) -> dict[str, int]:
        if not self.labeler.answers_:
            return {}
        return dict(self.labels()["label"].drop_nulls().value_counts().sort("label").rows())

    def headline(self) -> str:
        answers, sizes = len(self.journal.answers), self.sizes()
        if not sizes:
            return (
                f"{self.pile.data.name} has {counted(len(self.pile.data), 'row')}, and no answers"
                " yet."
            )
        text = (
            f"{counted(sum(sizes.values()), 'row')} labelled from {counted(answers, 'answer')}, in"
            f" {counted(len(sizes), 'class', 'classes')}."
        )
        if lost := int((self.labeler.confidence_ == 0).sum()):
            text += f" No answer reaches {lost:,} of them: those have the confidence 0."
        return text

    def remarks(self) -> list[str]:
        pile, given = self.pile, pl.Series(list(self.journal.answers.values()), dtype=pl.String)
        return [*self.notices, *look_alike_classes(given), *pile.prepared.describe()]

    def summary(self) -> list[str]:
        sizes = [f"{label} ({count:,})" for label, count in self.sizes().items()]
        classes = [f"Classes: {series(sizes, 20)}."] if sizes else []
        return [self.headline(), *classes, *self.remarks()]

    def to_dict(self) -> dict[str, Any]:
        figures = {
            "method": self.labeler.method,
            "answers": len(self.journal.answers),
            "answers_set_aside": len(self.journal.set_aside),
            "sizes": self.sizes(),
            "notices": self.notices,
        }
        return self.pile.prepared.to_dict() | figures

    def writers(self) -> dict[str, Writer]:
        if not self.labeler.answers_:
            return {}
        labels = self.pile.prepared.flagged(self.labels())
        model = Model(self.labeler, self.pile.prepared.preparation, [])
        return {
            LABELS: rows_writer(self.pile.data, labels),
            MODEL_FILE: model_writer(model),
            **super().writers(),
        }

    def save(
        self, folder: str | os.PathLike[str], force: bool = False, format: str = "csv"
    ) -> list[Path]:
        """Write the results. With no answers left, those in the run's own folder are removed."""
        own = self.journal.path.exists() and Path(folder).resolve() == self.folder.resolve()
        if not own or format != "csv":
            return super().save(folder, force, format)
        self.take_up_edits()
        writers = self.writers()
        if writers:
            writers[LABELS] = noted(writers[LABELS], self.labels()["label"], self.journal)
            write_results(self.folder, writers, self.inputs, force)
        elif force and self.journal.has_had_answers:
            remove_results(self.folder, FILES, self.inputs)
        return [Path(folder, name) for name in writers]

    def read_sheet(self, path: str | os.PathLike[str]) -> None:
        """Take the answers in a table with the columns `row` and `label`."""
        sheet = read_sheet(Path(path), self.pile.reading)
        if not any(sheet.labels.values()):
            raise InputError(f'{sheet.table.name} has no answers. Fill in its column "label".')
        answers, lost = sheet.answers(self.journal)
        self.answer(dict(answers))
        if lost:
            self.notices.append(
                f"Not taken from {sheet.table.name}, as their rows are no longer in the data:"
                f" {counted(lost, 'answer')}."
            )

    def write_sheet(self, count: int, force: bool = False) -> list[Path]:
        """Write the next questions as a table to fill in, and a contact sheet."""
        rows, path, data = self.questions(count), self.folder / QUESTIONS, self.pile.data
        if path.exists() and not force:
            answers, _ = read_sheet(path, self.pile.reading).answers(self.journal)
            if answers.keys() - self.journal.answers.keys():
                raise InputError(
                    f"{path} has answers that were never read. Give it to {argument('answers')},"
                    f" or add {argument('force', True)}."
                )
        asked = pl.DataFrame({"row": rows}).with_columns(label=pl.lit(None, pl.String))
        if data.is_table or data.originals:
            own = data.table[rows, :SHEET_COLUMNS]
            asked = beside(own, asked).select("row", "label", pl.exclude("row", "label"))
        writers: dict[str, Writer] = {
            QUESTIONS: table_writer(asked),
            "questions.html": self.draw_sheet(self, rows).save,
        }
        self.journal.note_asked(rows)
        write_results(self.folder, writers, self.inputs, force=True)
        return [self.folder / name for name in writers]


def _agrees_with_model(path: Path) -> bool:
    """Whether a `labels.csv` of the first release has the labels of the model beside it."""
    table = read_as_text(path)
    if table is None or "label" not in table or not path.with_name(MODEL_FILE).is_file():
        return False
    labels = getattr(load(path.with_name(MODEL_FILE)).estimator, "labels_", ())
    if len(labels) < len(table) and "missing_values" in table:
        if table.filter(pl.col("missing_values") != "0", pl.col("source").is_null())[
            "label"
        ].count():
            return False
        table = table.filter(missing_values="0")
    return np.array_equal(table["label"].to_numpy(), labels)
