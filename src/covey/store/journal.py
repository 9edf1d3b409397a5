"""The answers of a labelling run: a file that only grows, and is on disk before a call returns.

docs/label.md describes the format.
"""

import hashlib
import json
import os
from pathlib import Path
from typing import Any, Self

import filelock
import numpy as np

from covey.runtime.errors import InputError
from covey.store.results import write_file

FORMAT = 1
FILE = "answers.jsonl"
LONGEST_LABEL = 200


class Journal:
    """Holds the folder against other runs while it is open. A skipped row has the label None."""

    def __init__(self, folder: Path, X: np.ndarray) -> None:
        self.path = folder / FILE
        digest = hashlib.sha256(np.ascontiguousarray(X).reshape(-1).view(np.uint8).data).hexdigest()
        self._head = {"covey_answers": FORMAT, "rows": len(X), "sha256": digest}
        self._lock = filelock.FileLock(folder / ".covey-lock", timeout=0, thread_local=False)
        self._steps: list[dict[int, str | None]] = []

    def __enter__(self) -> Self:
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"Another run of covey label holds {self.path.parent}. Finish that one, or give -o"
                " another folder."
            ) from None
        try:
            if self.path.exists():
                self._replay()
        except BaseException:
            self._lock.release()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    @property
    def answers(self) -> dict[int, str]:
        return {row: label for row, label in self._latest().items() if label is not None}

    @property
    def skipped(self) -> list[int]:
        return [row for row, label in self._latest().items() if label is None]

    @property
    def can_undo(self) -> bool:
        return bool(self._steps)

    def record(self, step: dict[int, str | None]) -> None:
        """Add answers and skips, as one step that `undo` takes back."""
        self._append({"answers": [list(self.checked(*pair)) for pair in step.items()]})
        self._steps.append(step)

    def undo(self) -> list[int]:
        """Take back the last step, and list its rows."""
        if not self._steps:
            raise InputError("There is nothing to undo.")
        self._append({"undo": True})
        return list(self._steps.pop())

    def checked(self, row: Any, label: Any) -> tuple[int, str | None]:
        count = int(self._head["rows"])  # type: ignore[call-overload]
        if type(row) is not int or not 0 <= row < count:
            raise InputError(
                f"There is no row {str(row)[:40]}. The rows count from 0 to {count - 1:,}."
            )
        if label is not None and not (isinstance(label, str) and 0 < len(label) <= LONGEST_LABEL):
            raise InputError(f"A label is text of 1 to {LONGEST_LABEL} characters.")
        return row, label

    def _latest(self) -> dict[int, str | None]:
        return {row: label for step in self._steps for row, label in step.items()}

    def _append(self, entry: dict[str, Any]) -> None:
        if not self.path.exists():
            write_file(self.path, lambda draft: draft.write_text(json.dumps(self._head) + "\n"))
        try:
            with self.path.open("r+b") as file:
                # A line that a crash cut short was never confirmed, and is written over.
                file.truncate(file.seek(file.read().rfind(b"\n") + 1))
                file.write(json.dumps(entry).encode() + b"\n")
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise InputError(
                f"The answer could not be saved in {self.path}: {error.strerror}."
            ) from error

    def _replay(self) -> None:
        *lines, _ = self.path.read_bytes().split(b"\n")
        for number, line in enumerate(lines or [b""], 1):
            try:
                entry = json.loads(line)
                if number == 1:
                    version, same = int(entry["covey_answers"]), entry == self._head
                elif entry.get("undo"):
                    self._steps.pop()
                else:
                    self._steps.append(dict(self.checked(*pair) for pair in entry["answers"]))
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
                raise InputError(
                    f"{self.path}, line {number} is damaged. Fix or delete that line."
                ) from error
            if version > FORMAT:
                raise InputError(
                    f"{self.path} is in format {version}, from a newer Covey. Upgrade Covey."
                )
            if not same:
                raise InputError(
                    f"The data has changed since the answers in {self.path} were given, or is read "
                    "with other options. Go back to that data, or give -o another folder."
                )
