"""Which classes are taken for which, in tables whose cells lead to the rows."""

import numpy as np
import polars as pl

from covey.commands.classify import CONFUSION
from covey.report.charts import colour
from covey.report.groups import group_members, not_shown
from covey.report.page import Cell, Fold, Grid, Link, Part, Share
from covey.report.rows import RowBook
from covey.runtime import chunks
from covey.runtime.wording import counted, percent

MOST_KINDS = 300
MOST_CLASSES = 200
MOST_IN_MATRIX = 20


class ConfusionView:
    """`answers` has `actual`, `predicted` and `confidence`, which are null for untested rows."""

    def __init__(self, book: RowBook, answers: pl.DataFrame) -> None:
        sides = pl.col("actual", "predicted")
        parts = (part.drop_nulls().group_by(sides).len() for part in chunks.slices(answers))
        cells = pl.concat(parts).group_by(sides).sum()
        self._order = cells["actual"].unique().sort().cast(pl.String).to_list()
        cells = cells.with_columns(sides.cast(pl.String))
        self._counts = {
            (actual, predicted): count
            for actual, predicted, count in cells.sort(-pl.col("len").cast(int), pl.all()).rows()
        }
        self._totals, self._given = (
            dict(cells.group_by(side).agg(pl.col("len").sum()).rows())
            for side in ("actual", "predicted")
        )
        self._wrong = [pair for pair in self._counts if pair[0] != pair[1]]
        self._classes = sorted(self._order, key=self._recall)[:MOST_CLASSES]
        listed = self._wrong[:MOST_KINDS] + [(name, name) for name in self._classes]
        titles = {
            "\0".join(pair): self._title(*pair, book.noun)
            for pair in listed
            if pair in self._counts
        }
        group, oddness = pl.concat_str(sides, separator="\0"), -pl.col("confidence")
        ranked = chunks.mapped(lambda part: part.select(group, oddness), answers).get_columns()
        self._members = group_members(book, ranked[0], ranked[1], titles, np.zeros(0, int))

    def mistakes(self) -> list[Part]:
        if not self._wrong:
            return self._matrix()
        rows: list[list[Cell]] = [
            [
                actual,
                predicted,
                Link(f"{count:,}", self._members[f"{actual}\0{predicted}"]),
                Share(percent(share := count / self._totals[actual], 1), share, colour(5)),
            ]
            for actual, predicted in self._wrong[:MOST_KINDS]
            for count in [self._counts[actual, predicted]]
        ]
        cut = not_shown(len(rows), len(self._wrong), "kinds of mistake", CONFUSION)
        head = ["true class", "taken for", "rows", "of the true class"]
        return [
            f"The commonest mistakes come first. Click a count to see its rows.{cut}",
            Grid(head, rows, 2, sortable=True),
            *self._matrix(),
        ]

    def by_class(self) -> list[Part]:
        rows: list[list[Cell]] = []
        for name in self._classes:
            right, given = self._counts.get((name, name), 0), self._given.get(name)
            members = self._members.get(f"{name}\0{name}")
            found = Share(percent(self._recall(name), 1), self._recall(name), colour(0), members)
            trusted = percent(right / given, 1) if given else ""
            rows.append([name, f"{self._totals[name]:,}", found, trusted])
        text = (
            "Recall is how much of a class is found, and precision how often that answer is right."
            " The lowest recall comes first."
        )
        text += not_shown(len(rows), len(self._totals), "classes", CONFUSION)
        return [text, Grid(["class", "test rows", "recall", "precision"], rows, sortable=True)]

    def _matrix(self) -> list[Part]:
        mixed_up = dict.fromkeys([*(name for pair in self._wrong for name in pair), *self._order])
        chosen = list(mixed_up)[:MOST_IN_MATRIX]
        names = [name for name in dict.fromkeys([*self._order, *chosen]) if name in chosen]
        rows = [[name, *(self._cell(name, other) for other in names)] for name in names]
        parts: list[Part] = [
            "Each row is a true class, and each column an answer."
            + not_shown(len(names), len(mixed_up), "classes", CONFUSION),
            Grid(["true class", *names], rows),
        ]
        return parts if len(names) == len(mixed_up) else [Fold("The confusion matrix", parts)]

    def _cell(self, actual: str, predicted: str) -> Cell:
        if not (count := self._counts.get((actual, predicted))):
            return "·"
        shade = colour(0 if actual == predicted else 5)
        members = self._members.get(f"{actual}\0{predicted}")
        return Share(f"{count:,}", count / self._totals[actual], shade, members)

    def _recall(self, name: str) -> float:
        return self._counts.get((name, name), 0) / self._totals[name]

    def _title(self, actual: str, predicted: str, noun: str) -> str:
        outcome = "rightly found" if actual == predicted else f"taken for {predicted}"
        return f"{counted(self._counts[actual, predicted], noun)} of {actual}, {outcome}"
