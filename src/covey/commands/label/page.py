"""What the labelling page shows, and what its buttons do.

Several tabs may be open. Each request says what its tab last saw, and one that would undo or
replace something that the tab has not seen only brings the tab up to date.
"""

from collections import Counter
from pathlib import Path
from typing import Any

from covey.commands.label.examples import centre_picture, labels_of, least_certain, look_alikes
from covey.commands.label.result import Labelling
from covey.report.pictures import encoded
from covey.report.rows import RowBook
from covey.runtime.errors import InputError
from covey.runtime.wording import counted
from covey.store.journal import Change

FIRST_ROUND = 10
SIDES = {"small": 240, "medium": 900, "large": 3000}
LISTED = 24


class LabellingPage:
    """The first questions are chosen together, and each later one after the answer before it.

    Attributes:
        written: The files that Finish wrote, once it has.
    """

    def __init__(self, labelling: Labelling) -> None:
        self.written: list[Path] | None = None
        self._labelling, self._journal = labelling, labelling.journal
        self._book = RowBook(labelling.pile.data)
        self._queue: list[int] = []

    def act(self, action: str, given: dict[str, Any]) -> dict[str, Any]:
        """Do one thing, and give the page's new state, with a word on what was `done`."""
        if action == "finish":
            return {"finished": self._finish()}
        if action not in ("state", "answer", "skip", "rename", "undo", "redo"):
            raise InputError("That is not something the page does.")
        if clash := self._clash(action, given):
            return self._state(given) | {"clash": clash}
        done = self._change(action, given)
        self._labelling.learn()
        return self._state(given) | {"done": done}

    def picture(self, row: int, size: str) -> tuple[bytes, str]:
        if not self._book.has_pictures or size not in SIDES:
            raise InputError("There is no such picture.")
        return encoded(self._book.image(self._journal.checked_row(row), SIDES[size]))

    def _clash(self, action: str, given: dict[str, Any]) -> str | None:
        if action in ("answer", "skip"):
            row = self._journal.checked_row(given.get("row"))
            now = self._journal.answers.get(row)
            if now is not None and now not in (given.get("was"), given.get("label")):
                return (
                    f'Row {self._book.name(row)} was answered "{now}" in another tab. That stays.'
                )
        elif action != "state" and given.get("version") != self._journal.version:
            return "The answers were changed in another tab. Look at them, and try again."
        return None

    def _change(self, action: str, given: dict[str, Any]) -> str:
        journal = self._journal
        match action:
            case "answer":
                return self._told(journal.record({given["row"]: given.get("label") or ""}))
            case "skip":
                return self._told(journal.record({given["row"]: None}))
            case "rename":
                return self._told(journal.rename(given.get("old", ""), given.get("new", "")))
            case "undo":
                change = journal.undo()
                self._queue[:0] = [row for row in change.before if row not in change.after][:1]
                return f"Undone. {self._told(change)}"
            case "redo":
                return f"Redone. {self._told(journal.redo())}"
        return ""

    def _told(self, change: Change) -> str:
        def state(step: dict[int, str | None], row: int) -> str:
            return "unanswered" if row not in step else f'"{step[row]}"' if step[row] else "skipped"

        rows = [*{**change.before, **change.after}]
        moves = {(state(change.before, row), state(change.after, row)) for row in rows}
        if len(moves) != 1:
            return f"{counted(len(rows), 'answer')} changed."
        before, after = moves.pop()
        if len(rows) > 1:
            return f"{len(rows):,} rows were {before}, and are now {after}."
        was = "" if before == "unanswered" else f" was {before}, and"
        return f"Row {self._book.name(rows[0])}{was} is now {after}."

    def _finish(self) -> str:
        self.written = self._labelling.save(self._labelling.folder, force=True)
        if not self.written:
            return "There are no answers, so no labels were written. This tab can be closed."
        names = ", ".join(path.name for path in self.written)
        return f"Finished. Wrote {names} to {self._labelling.folder}. This tab can be closed."

    def _state(self, view: dict[str, Any]) -> dict[str, Any]:
        """`view` says which row is being corrected, which classes are open and what is listed."""
        labelling, journal = self._labelling, self._journal
        answers, sizes = journal.answers, labelling.sizes()
        try:
            opened, wanted = set(view.get("open", ())), str(view.get("filter", "")).casefold()
            most = max(0, int(view.get("listed", LISTED)))
        except (TypeError, ValueError, OverflowError):
            raise InputError("The request is not one that the page makes.") from None
        doubtful = least_certain(labelling, [label for label in sizes if label in opened])
        given = Counter(answers.values())
        listed = [
            row
            for row, label in reversed(answers.items())
            if not wanted or wanted in f"{label}\n{self._book.name(row)}".casefold()
        ]
        chosen = view.get("chosen")
        row = self._next_row() if chosen is None else journal.checked_row(chosen)
        return {
            "title": labelling.pile.data.name,
            "headline": labelling.headline(),
            "notices": labelling.notices,
            "version": journal.version,
            "pictures": self._book.has_pictures,
            "question": None if row is None else self._question(row),
            "canUndo": journal.can_undo,
            "canRedo": journal.can_redo,
            "classes": [
                {"label": label, "count": sizes.get(label, 0), "answers": given[label]}
                for label in given
            ],
            "doubtful": [[label, self._listing(rows)] for label, rows in doubtful.items()],
            "answers": self._listing(listed, most),
            "skipped": self._listing(journal.skipped[::-1], most),
        }

    def _next_row(self) -> int | None:
        labelling, journal = self._labelling, self._journal
        self._queue = [
            row
            for row in self._queue
            if row not in journal.latest and labelling.pile.prepared.has(row)
        ]
        if not self._queue and labelling.left():
            count = max(1, FIRST_ROUND - len(journal.answers))
            self._queue = labelling.questions(min(labelling.left(), count))
        return self._queue[0] if self._queue else None

    def _question(self, row: int) -> dict[str, Any]:
        head, (cells,) = self._book.table([row], whole=True)
        alike = look_alikes(self._labelling, row)
        centre = centre_picture(self._labelling, self._book, row)
        return {
            "row": row,
            "name": self._book.name(row),
            "label": self._journal.answers.get(row),
            "head": head[1:],
            "cells": cells[1:],
            "alike": self._listing(alike),
            "likely": labels_of(self._labelling, [row, *alike]),
            "centre": centre and centre.address,
        }

    def _listing(self, rows: list[int], most: int = LISTED) -> dict[str, Any]:
        shown, labels = rows[:most], self._journal.latest
        head, cells = self._book.table(shown)
        items = [
            {"row": row, "name": self._book.name(row), "label": labels.get(row), "cells": own[1:]}
            for row, own in zip(shown, cells, strict=True)
        ]
        return {"head": head[1:], "items": items, "total": len(rows)}
