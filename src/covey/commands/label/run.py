"""`covey label`: a folder's answers, the labels that follow from them, and the next questions."""

import contextlib
import os
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covey.cluster.kmeans import KMeans
from covey.commands.result import Reported
from covey.labeling.labeler import Labeler
from covey.model.answers import spread_out, with_gaps
from covey.model.model import Model
from covey.prepare.classes import look_alike_classes
from covey.prepare.dataset import Dataset
from covey.prepare.preparation import Preparation
from covey.prepare.reader import read
from covey.report.page import Report
from covey.runtime.errors import InputError
from covey.runtime.progress import Progress, silent
from covey.runtime.wording import counted, series
from covey.store.answer_sheet import read_answers
from covey.store.journal import FILE, Journal
from covey.store.result_tables import beside, table_writer
from covey.store.results import Writer, check_destination, write_results

FILES = "labels.csv", "model.covey", "report.html"
QUESTIONS = "questions.csv"
CENTRES = 20


@dataclass(frozen=True)
class Pile:
    """The rows to label. `data` is what is shown, and `compared` what is compared.

    `prepared` holds the usable `rows` of that, shaped as pictures if they are.
    """

    data: Dataset
    compared: Dataset
    preparation: Preparation
    rows: np.ndarray
    prepared: np.ndarray

    @classmethod
    def read(cls, source: Any, features: Any, options: dict[str, Any]) -> "Pile":
        preparing, reading = Preparation.split_options(options)
        data = read(source, **reading)
        compared = data if features is None else read(features)
        if len(compared) != len(data):
            raise InputError(
                f"{compared.name} has {counted(len(compared), 'row')}. --features needs one for"
                f" each of the {len(data):,} of {data.name}."
            )
        preparation = Preparation.fit(compared, **preparing)
        usable = preparation.usable(compared)
        Z = preparation.prepared(compared, usable)
        shape = None if preparation.pca else compared.image_shape
        return cls(
            data,
            compared,
            preparation,
            np.flatnonzero(usable),
            Z.reshape(len(Z), *(shape or (-1,))),
        )

    def places(self, rows: list[int]) -> np.ndarray:
        """Where those of the file's `rows` that are usable are among the prepared ones."""
        return self.rows.searchsorted([row for row in rows if self.is_usable(row)])

    def is_usable(self, row: int) -> bool:
        return bool(self.rows.take(self.rows.searchsorted(row), mode="clip") == row)


@dataclass(frozen=True)
class Labelling(Reported):
    """A pile, its answers so far, and the labels that they give."""

    pile: Pile
    labeler: Labeler
    journal: Journal

    @property
    def inputs(self) -> tuple[Path, ...]:
        return self.pile.data.paths + self.pile.compared.paths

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
            row: label for row, label in self.journal.answers.items() if self.pile.is_usable(row)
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
        labeler, usable = self.labeler, np.isin(np.arange(len(self.pile.data)), self.pile.rows)
        if not labeler.answers_:
            raise InputError("There are no answers yet, and so no labels.")
        found = pl.DataFrame({"label": labeler.labels_, "confidence": labeler.confidence_})
        found = spread_out(found.with_columns(source=pl.lit("inferred")), usable)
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
        lines = [*look_alike_classes(given), *pile.preparation.describe(pile.compared)]
        if gappy := len(pile.data) - len(pile.rows):
            lines.append(
                "Flagged, and left empty unless answered, for missing values:"
                f" {counted(gappy, 'row')}."
            )
        return lines

    def summary(self) -> list[str]:
        sizes = [f"{label} ({count:,})" for label, count in self.sizes().items()]
        return [self.headline(), *[f"Classes: {series(sizes, 20)}."] * bool(sizes), *self.remarks()]

    def to_dict(self) -> dict[str, Any]:
        figures = {
            "method": self.labeler.method,
            "answers": len(self.journal.answers),
            "sizes": self.sizes(),
        }
        return self.pile.preparation.to_dict(self.pile.compared) | figures

    def writers(self) -> dict[str, Writer]:
        if not self.labeler.answers_:
            return {}
        labels = with_gaps(self.labels(), self.pile.compared)
        model = Model(self.labeler, self.pile.preparation, [])
        return {
            "labels.csv": table_writer(labels, self.pile.data.table),
            **model.writer(),
            **super().writers(),
        }

    def read_sheet(self, path: str | os.PathLike[str]) -> None:
        """Take the answers in a table with the columns `row` and `label`."""
        given, known = read_answers(Path(path), len(self.pile.data)), self.journal.answers
        if fresh := {row: label for row, label in given.items() if known.get(row) != label}:
            self.answer(dict(fresh))

    def write_sheet(self, count: int, force: bool = False) -> list[Path]:
        """Write the next questions as a table to fill in, and a contact sheet."""
        from covey.commands.label.report import contact_sheet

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
        own = self.pile.data.table.drop("row" * (not self.pile.data.columns), strict=False)[
            rows, :10
        ]
        asked = (
            beside(own, asked).select("row", "label", pl.exclude("row", "label"))
            if own.width
            else asked
        )
        writers: dict[str, Writer] = {
            QUESTIONS: table_writer(asked),
            "questions.html": contact_sheet(self, rows).save,
        }
        write_results(self.folder, writers, self.inputs, force=True)
        return [self.folder / name for name in writers]

    def report(self) -> Report:
        from covey.commands.label.report import label_report

        return label_report(self)


@contextlib.contextmanager
def open_labelling(
    source: Any,
    folder: str | os.PathLike[str],
    *,
    method: str = "graph",
    k: int | None = None,
    features: Any = None,
    seed: int = 0,
    force: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Iterator[Labelling]:
    """Begin or resume labelling in `folder`, which is held against other runs until the block ends.

    `k` is the number of centres, for `method="centres"`. `options` are those of `read`, and
    `scale`, `missing`, `pca` and `whiten`.
    """
    if k is not None and method != "centres":
        raise InputError("-k is the number of centres, and goes with --method centres.")
    progress("Reading", 0, None)
    pile, path = Pile.read(source, features, options), Path(folder)
    check_destination(
        path, FILES, pile.data.paths + pile.compared.paths, force or (path / FILE).exists()
    )
    progress("Looking at the rows", 0, None)
    labeler = Labeler(
        method, kmeans=None if k is None else KMeans(k, random_state=seed), random_state=seed
    )
    labeler.fit(pile.prepared)
    with Journal(path, pile.data.X) as journal:
        labelling = Labelling(pile, labeler, journal)
        if method == "centres" and k is None:
            labeler.suggest(min(len(pile.rows), max(CENTRES, len(journal.answers))))
        labelling.learn()
        yield labelling
