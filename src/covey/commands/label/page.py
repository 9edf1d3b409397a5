"""What the labelling page shows, and what its buttons do."""

from typing import Any

from covey.commands.label.report import centre_picture, least_certain, look_alikes
from covey.commands.label.result import Labelling
from covey.report.pictures import Painter
from covey.report.views import row_cells, row_head, row_name
from covey.runtime.errors import InputError

FIRST_ROUND = 10


class LabellingPage:
    """The first questions are chosen together, and each later one after the answer before it."""

    def __init__(self, labelling: Labelling) -> None:
        self._labelling = labelling
        self._queue: list[int] = []

    def act(self, action: str, given: dict[str, Any]) -> dict[str, Any]:
        labelling = self._labelling
        if action == "undo":
            self._queue[:0] = [
                row for row in labelling.journal.undo()[:1] if labelling.pile.prepared.has(row)
            ]
            labelling.learn()
        elif action in ("answer", "skip"):
            row, label = labelling.journal.checked(
                given.get("row"), (given.get("label") or "") if action == "answer" else None
            )
            labelling.answer({row: label})
        elif action != "state":
            raise InputError("That is not something the page does.")
        return self._state()

    def _state(self) -> dict[str, Any]:
        labelling, journal = self._labelling, self._labelling.journal
        answers, sizes, data = journal.answers, labelling.sizes(), labelling.pile.data
        self._queue = [
            row for row in self._queue if row not in answers and row not in journal.skipped
        ]
        if not self._queue and labelling.left():
            self._queue = labelling.questions(
                min(labelling.left(), max(1, FIRST_ROUND - len(answers)))
            )
        question = None
        if self._queue:
            row = self._queue[0]
            centre = centre_picture(labelling, row)
            alike = [self._item(other) for other in look_alikes(labelling, row)]
            question = {
                "item": self._item(row),
                "alike": alike,
                "centre": centre and centre.address,
            }
        doubtful = least_certain(labelling)
        return {
            "title": data.name,
            "headline": labelling.headline(),
            "head": None if data.image_shape else row_head(data),
            "question": question,
            "canUndo": journal.can_undo,
            "classes": [
                {
                    "label": label,
                    "count": sizes.get(label, 0),
                    "doubtful": [self._item(row) for row in doubtful.get(label, [])],
                }
                for label in dict.fromkeys(answers.values())
            ],
        }

    def _item(self, row: int) -> dict[str, Any]:
        data = self._labelling.pile.data
        item = {"row": row, "name": row_name(data, row)}
        if data.image_shape:
            return item | {
                "picture": Painter.like(data.image_shape, data.X).paint(data.X[row]).address
            }
        return item | {"cells": row_cells(data, row)}
