"""The answers of a labelling run: a file that only grows, and is on disk before a call returns.

An answer belongs to an item, which is a row as it was last seen. Each run finds the items in the
data afresh. An answer whose item is not there is set aside, and counts again when the item is back.
docs/label.md describes the format.
"""

import json
import os
import shutil
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import filelock

from covey.runtime.arguments import argument
from covey.runtime.disk import writing
from covey.runtime.errors import InputError
from covey.store.results import write_file
from covey.store.row_identity import Cells, RowIdentity, Sighting

FORMAT = 2
FILE = "answers.jsonl"
FORMAT_1_COPY = "answers-format-1.jsonl"
LONGEST_LABEL = 200

Entry = dict[str, Any]
# The label of each item or row. None is a skip.
Step = dict[int, str | None]
# From the first line of a file in format 1 and its steps: the present number of each of its rows
# that is found, and whatever is known of the rows' cells.
Migration = Callable[[Entry, list[Step]], tuple[dict[int, int], dict[int, Cells]]]


@dataclass(frozen=True)
class Change:
    """The rows that a step bears on, before and after. A row that is absent has no answer."""

    before: Step
    after: Step


def tidy_label(label: Any) -> str:
    text = label.encode(errors="replace").decode() if isinstance(label, str) else ""
    text = unicodedata.normalize("NFC", text).strip()
    if not 0 < len(text) <= LONGEST_LABEL:
        raise InputError(f"A label is text of 1 to {LONGEST_LABEL} characters.")
    return text


class Journal:
    """Holds the folder against other runs while it is open.

    Attributes:
        latest: Each row's label, or None if it was skipped, with the newest last.
        asked: The item of each row number in each sheet of questions.
        written: What was noted about each `labels.csv` that this folder has had.
        moved: How many answers were found at another row than where they were last seen.
    """

    def __init__(
        self, folder: Path, identity: RowIdentity, migrate: Migration, force: bool = False
    ) -> None:
        self.path, self.identity = folder / FILE, identity
        self.latest: Step = {}
        self.asked: list[dict[int, int]] = []
        self.written: list[Entry] = []
        self.moved = 0
        self._migrate, self._force = migrate, force
        self._lock = filelock.FileLock(folder / ".covey-lock", timeout=0, thread_local=False)
        self._steps: list[Step] = []
        self._undone: list[Step] = []
        self._items: dict[int, Sighting] = {}
        self._rows: dict[int, int] = {}
        # The lines that the file lacks until its first change, and its length without them.
        self._pending: list[Entry] = []
        self._length = 0

    def __enter__(self) -> Self:
        with writing(self.path):
            try:
                self._lock.acquire()
            except filelock.Timeout:
                raise InputError(
                    f"Another run of covey label holds {self.path.parent}. Finish that one, or"
                    " choose another folder."
                ) from None
        try:
            if self.path.exists():
                self._resume()
        except BaseException:
            self._lock.release()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    @property
    def answers(self) -> dict[int, str]:
        return {row: label for row, label in self.latest.items() if label is not None}

    @property
    def skipped(self) -> list[int]:
        return [row for row, label in self.latest.items() if label is None]

    @property
    def set_aside(self) -> list[int]:
        """The rows, as they were numbered, of answers whose items are not in the data."""
        lost = (item for item, label in self._by_item().items() if label and item not in self._rows)
        return sorted(self._items[item].row for item in lost)

    @property
    def can_undo(self) -> bool:
        return bool(self._steps)

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    @property
    def has_had_answers(self) -> bool:
        return bool(self._steps or self._undone or self.written)

    @property
    def version(self) -> int:
        """A number that grows with every change."""
        return self._length

    def row_of(self, item: int) -> int | None:
        return self._rows.get(item)

    def checked_row(self, row: Any) -> int:
        if type(row) is not int or not 0 <= row < self.identity.count:
            raise InputError(
                f"There is no row {str(row)[:40]}. The rows count from 0 to"
                f" {self.identity.count - 1:,}."
            )
        return row

    def record(self, step: Step) -> Change:
        """Add or change answers and skips, as one step. Labels that differ only in case are one."""
        known = set(self.answers.values())
        spellings = {label.casefold(): label for label in reversed(self.answers.values())}
        fresh: Step = {}
        for row, label in step.items():
            if label is not None and (label := tidy_label(label)) not in known:
                label = spellings.setdefault(label.casefold(), label)
            if self.latest.get(self.checked_row(row), "") != label:
                fresh[row] = label
        if not fresh:
            return Change({}, {})
        items = self._items_at(fresh)
        return self._commit({"answers": list(zip(items, fresh.values(), strict=True))})

    def rename(self, old: str, new: str) -> Change:
        """Rename a class, as one step. Given the name of another class, it joins that one."""
        labels, new = self._by_item(), tidy_label(new)
        if old not in self.answers.values():
            raise InputError(f'There is no class "{old}".')
        others = (label for label in self.answers.values() if label != old)
        new = next((label for label in others if label.casefold() == new.casefold()), new)
        if new == old:
            return Change({}, {})
        return self._commit({"answers": [(i, new) for i, label in labels.items() if label == old]})

    def undo(self) -> Change:
        if not self._steps:
            raise InputError("There is nothing to undo.")
        return self._commit({"undo": True})

    def redo(self) -> Change:
        if not self._undone:
            raise InputError("There is nothing to redo.")
        return self._commit({"redo": True})

    def note_asked(self, rows: list[int]) -> None:
        self._commit({"asked": list(zip(rows, self._items_at(rows), strict=True))})

    def note_written(self, facts: Entry) -> None:
        self._commit({"written": facts})

    def _by_item(self) -> Step:
        labels: Step = {}
        for step in self._steps:
            for item, label in step.items():
                labels.pop(item, None)
                labels[item] = label
        return labels

    def _update_latest(self) -> None:
        labels = self._by_item().items()
        self.latest = {self._rows[item]: label for item, label in labels if item in self._rows}

    def _items_at(self, rows: Iterable[int]) -> list[int]:
        known = {row: item for item, row in self._rows.items()}
        first = max(self._items, default=-1) + 1
        new = {row: item for item, row in enumerate((r for r in rows if r not in known), first)}
        self._sight({item: row for row, item in new.items()})
        return [known[row] if row in known else new[row] for row in rows]

    def _sight(self, rows: Mapping[int, int]) -> None:
        """Take these to be the items' rows. The file is told with the next change."""
        seen = zip(rows, self.identity.describe(list(rows.values())), strict=True)
        changed = {item: sighting for item, sighting in seen if self._items.get(item) != sighting}
        self._note_items(changed)
        self._rows |= rows

    def _note_items(self, items: dict[int, Sighting]) -> None:
        if items:
            self._pending.append({"items": [(i, s.row, s.cells) for i, s in items.items()]})
            self._items |= items

    def _commit(self, entry: Entry) -> Change:
        self._append([*self._pending, entry])
        self._pending, before = [], self.latest
        rows = [self._rows[item] for item in self._apply(entry) if item in self._rows]
        self._update_latest()
        return Change(*({r: some[r] for r in rows if r in some} for some in (before, self.latest)))

    def _apply(self, entry: Entry) -> Step:
        """Take one line into account, and return the step that it makes, undoes or redoes."""
        match entry:
            case {"answers": pairs}:
                self._steps.append(
                    {_whole(i): None if text is None else tidy_label(text) for i, text in pairs}
                )
                self._undone.clear()
                return self._steps[-1]
            case {"undo": True}:
                self._undone.append(self._steps.pop())
                return self._undone[-1]
            case {"redo": True}:
                self._steps.append(self._undone.pop())
                return self._steps[-1]
            case {"items": items}:
                for item, row, cells in items:
                    texts = {name: cell and str(cell) for name, cell in cells.items()}
                    self._items[_whole(item)] = Sighting(_whole(row), texts)
            case {"asked": pairs}:
                self.asked.append({_whole(row): _whole(item) for row, item in pairs})
            case {"written": {"sha256": str(), "order": str(), "labels": str()} as facts}:
                self.written.append(facts)
            case _:
                raise ValueError("not an entry")
        return {}

    def _append(self, entries: list[Entry]) -> None:
        head = [] if self._length else [{"covey_answers": FORMAT}]
        lines = "".join(json.dumps(entry) + "\n" for entry in [*head, *entries]).encode()
        with writing(self.path, "The answer"):
            if head and self.path.exists():
                shutil.copyfile(self.path, self.path.with_name(FORMAT_1_COPY))
            if head:
                write_file(self.path, lambda draft: _write_at(draft, "wb", 0, lines))
            else:
                _write_at(self.path, "r+b", self._length, lines)
        self._length += len(lines)

    def _resume(self) -> None:
        head, entries, length = self._replay()
        if head["covey_answers"] == FORMAT:
            self._length, found = length, self.identity.find(self._items)
        else:
            # An item of format 1 is numbered as its row was.
            steps = [dict(entry["answers"]) for entry in entries if "answers" in entry]
            found, cells = self._migrate(head, steps) if steps else ({}, {})
            rows = sorted({row for step in steps for row in step})
            self._note_items({row: Sighting(row, cells.get(row, {})) for row in rows})
            self._pending += entries
        answered = [item for item, label in self._by_item().items() if label is not None]
        here = [item for item in answered if item in found]
        if 2 * len(here) < len(answered) and not self._force:
            raise InputError(
                f"The data has changed: it has the rows of {len(here):,} of the {len(answered):,}"
                f" answers in {self.path}. Go back to that data, choose another folder, or add"
                f" {argument('force', True)} to go on with the other answers set aside."
            )
        self.moved = sum(found[item] != self._items[item].row for item in here)
        self._sight(found)
        self._update_latest()

    def _replay(self) -> tuple[Entry, list[Entry], int]:
        """The first line, the others, and their bytes. A line that a crash cut short is none."""
        *lines, _ = self.path.read_bytes().split(b"\n")
        entries: list[Entry] = []
        for number, line in enumerate(lines or [b""], 1):
            try:
                entries.append(json.loads(line))
                version = _whole(entries[0]["covey_answers"])
                if number == 1 and version == 1:
                    _whole(entries[0]["rows"]), entries[0]["sha256"]
                elif number > 1:
                    for key in self._apply(entries[-1]):
                        if key >= entries[0]["rows"] if version == 1 else key not in self._items:
                            raise KeyError(key)
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
                raise InputError(
                    f"{self.path}, line {number} is damaged. Fix or delete that line."
                ) from error
            if version > FORMAT:
                raise InputError(
                    f"{self.path} is in format {version}, from a newer Covey. Upgrade Covey."
                )
        return entries[0], entries[1:], sum(len(line) + 1 for line in lines)


def _whole(value: Any) -> int:
    if type(value) is not int or value < 0:
        raise ValueError("not a whole number")
    return value


def _write_at(path: Path, mode: str, offset: int, lines: bytes) -> None:
    """Whatever follows `offset` was never confirmed, and is written over."""
    with path.open(mode) as file:
        file.truncate(file.seek(offset))
        file.write(lines)
        file.flush()
        os.fsync(file.fileno())
