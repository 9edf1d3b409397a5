"""`labels.csv`, and the changes that someone has made to it by hand.

The journal notes each version that is written. A label that differs from it is an edit.
"""

import base64
import itertools
import json
import shutil
import zlib
from collections.abc import Callable
from pathlib import Path

import polars as pl

from covey.reading.options import ReadOptions
from covey.reading.source import decoding, readable
from covey.reading.text.spelling import FORMULA
from covey.runtime.arguments import argument
from covey.runtime.disk import writing
from covey.runtime.errors import InputError
from covey.runtime.wording import counted
from covey.store.answer_sheet import read_sheet
from covey.store.earlier import sha256_of
from covey.store.journal import Entry, Journal, Step
from covey.store.results import Writer
from covey.store.row_identity import comparable

LABELS = "labels.csv"


def read_as_text(path: Path) -> pl.DataFrame | None:
    """A table just as Covey wrote it, or None if there is no such table."""
    try:
        table = pl.read_csv(path.read_bytes(), infer_schema=False)
    except (OSError, pl.exceptions.PolarsError):
        return None
    return table.select(pl.all().str.replace(f"^'({FORMULA})", "$1"))


def noted(write: Writer, labels: pl.Series, journal: Journal) -> Writer:
    """`write`, followed by a note in the journal of what it wrote."""

    def write_and_note(path: Path) -> None:
        write(path)
        _note(journal, path, labels)

    return write_and_note


def take_up_edits(
    journal: Journal, force: bool, is_as_released: Callable[[Path], bool]
) -> str | None:
    """Record labels that were changed by hand as answers, keep a copy of the file, and say so.

    `is_as_released` judges a file from a release that noted nothing in the journal.
    """
    path = journal.path.with_name(LABELS)
    if not (path.is_file() and journal.path.exists()):
        return None
    if _digest(path) in {facts["sha256"] for facts in journal.written}:
        return None
    if not journal.written and is_as_released(path):
        return None
    try:
        edits, labels = _edits(journal, path)
    except InputError as error:
        if not force:
            raise InputError(
                f"{path} was changed by hand, and the changes cannot be taken up. {error} To go on"
                f" without them, move the file away or add {argument('force', True)}."
            ) from error
        edits, labels = {}, pl.Series(dtype=pl.String)
    copies = (path.with_name(f"labels-edited-{number}.csv") for number in itertools.count(1))
    copy = next(copy for copy in copies if not copy.exists())
    with writing(copy):
        shutil.copy2(path, copy)
    change = journal.record(edits)
    _note(journal, path, labels)
    return (
        f"{LABELS} was changed by hand: {counted(len(change.after), 'label')} taken up as answers,"
        f" and the file is kept as {copy.name}."
    )


def _edits(journal: Journal, path: Path) -> tuple[Step, pl.Series]:
    """The labels that were changed, and all labels as they stand in the file."""
    versions = [_labels(f) for f in journal.written if f["order"] == journal.identity.order]
    versions = [labels for labels in versions if len(labels) == journal.identity.count]
    if not versions:
        raise InputError("It was written for other rows than these, or by an earlier Covey.")
    given = read_sheet(path, ReadOptions()).checked(journal.identity.count)
    rows = list(given)
    now = pl.Series(list(given.values()), dtype=pl.String)

    def plain(labels: pl.Series) -> pl.Series:
        """Without what a spreadsheet changes unasked, such as 007 to 7 and true to TRUE."""
        return comparable(labels).str.to_lowercase()

    # A write may have failed after it was noted, so the file stems from the version most like it.
    differences = [plain(labels.gather(rows)).ne_missing(plain(now)) for labels in versions]
    labels, changed = min(zip(versions, differences, strict=True), key=lambda pair: pair[1].sum())
    edits = {rows[place]: now[place] for place in changed.arg_true()}
    labels = labels.scatter(list(edits), pl.Series(list(edits.values()), dtype=pl.String))
    answers = journal.answers
    return {row: label for row, label in edits.items() if label or row in answers}, labels


def _note(journal: Journal, path: Path, labels: pl.Series) -> None:
    packed = base64.b64encode(zlib.compress(json.dumps(labels.to_list()).encode())).decode()
    facts = {"sha256": _digest(path), "order": journal.identity.order, "labels": packed}
    if facts not in journal.written:
        journal.note_written(facts)


def _labels(facts: Entry) -> pl.Series:
    with decoding("The journal", "a list of answers", ValueError, TypeError, zlib.error):
        labels = json.loads(zlib.decompress(base64.b64decode(facts["labels"])))
        return pl.Series(labels, dtype=pl.String)


def _digest(path: Path) -> str:
    with readable(path):
        return sha256_of(path)
