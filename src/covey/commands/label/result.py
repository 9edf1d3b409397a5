"""A folder's answers, the labels that follow from them, and the next questions."""

import os
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from covey.commands.label import LABELS
from covey.commands.label.pile import Pile
from covey.commands.result import Reported
from covey.commands.tables import rows_writer
from covey.labeling.labeler import Labeler
from covey.model.model import Model
from covey.model.saving import model_writer
from covey.prepare.targets import look_alike_classes
from covey.report.page import Report
from covey.runtime.errors import InputError
from covey.runtime.wording import counted, series
from covey.store.answer_sheet import read_answers
from covey.store.earlier import MODEL_FILE
from covey.store.journal import Journal
from covey.store.result_tables import beside, table_writer
from covey.store.results import Writer, write_results

QUESTIONS = "questions.csv"


@dataclass(frozen=True)
class Labelling(Reported):
    """A pile, its answers so far, and the labels that they give."""

    pile: Pile
    labeler: Labeler
    journal: Journal
    draw_sheet: Callable[[Any, list[int]], Report]

    @property
    def folder(self) -> Path:
        return self.journal.path.parent

    def answer(self, step: dict[int, str | None]) -> None:
        """Record labels, or None for a skip, and then spread them. A bad one changes nothing."""
        tidy = {
            row: (
                unicodedata.normalize("NFC", label.encode(errors="replace").decode()).strip()
                if isinstance(label, str)
                else label
            )
            for row, label in step.items()
        }
        self.journal.record(tidy)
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
        return len(self.pile.rows) - len(
            self.pile.places([*self.journal.answers, *self.journal.skipped])
        )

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
        lost = int((self.labeler.confidence_ == 0).sum())
        return text + f" No answer reaches {lost:,} of them: those have the confidence 0." * bool(
            lost
        )

    def remarks(self) -> list[str]:
        pile, given = self.pile, pl.Series(list(self.journal.answers.values()), dtype=pl.String)
        return [*look_alike_classes(given), *pile.prepared.describe()]

    def summary(self) -> list[str]:
        sizes = [f"{label} ({count:,})" for label, count in self.sizes().items()]
        return [self.headline(), *[f"Classes: {series(sizes, 20)}."] * bool(sizes), *self.remarks()]

    def to_dict(self) -> dict[str, Any]:
        figures = {
            "method": self.labeler.method,
            "answers": len(self.journal.answers),
            "sizes": self.sizes(),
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

    def read_sheet(self, path: str | os.PathLike[str]) -> None:
        """Take the answers in a table with the columns `row` and `label`."""
        given, known = read_answers(Path(path), len(self.pile.data)), self.journal.answers
        if fresh := {row: label for row, label in given.items() if known.get(row) != label}:
            self.answer(dict(fresh))

    def write_sheet(self, count: int, force: bool = False) -> list[Path]:
        """Write the next questions as a table to fill in, and a contact sheet."""
        rows, sheet = self.questions(count), self.folder / QUESTIONS
        if (
            sheet.exists()
            and not force
            and read_answers(sheet, len(self.pile.data), need_one=False).keys()
            - self.journal.answers.keys()
        ):
            raise InputError(
                f"{sheet} has answers that were never read. Give it to --answers, or add --force."
            )
        asked = pl.DataFrame(
            {"row": rows, "label": [None] * len(rows)}, {"row": pl.Int64, "label": pl.String}
        )
        own = self.pile.data.table.drop("row" * (not self.pile.data.is_table), strict=False)[
            rows, :10
        ]
        asked = (
            beside(own, asked).select("row", "label", pl.exclude("row", "label"))
            if own.width
            else asked
        )
        writers: dict[str, Writer] = {
            QUESTIONS: table_writer(asked),
            "questions.html": self.draw_sheet(self, rows).save,
        }
        write_results(self.folder, writers, self.inputs, force=True)
        return [self.folder / name for name in writers]
