"""`covey label`: begin or resume labelling in a folder."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from covey.cluster.kmeans import KMeans
from covey.commands.label import FILES
from covey.commands.label.pile import Pile
from covey.commands.label.report import contact_sheet, label_report
from covey.commands.label.result import Labelling
from covey.labeling.labeler import Labeler
from covey.prepare.options import Choosing, Preparing, Projecting
from covey.prepare.reader import read_dataset
from covey.reading.formats import read_table
from covey.reading.options import ReadOptions
from covey.reading.table import Table
from covey.runtime.arguments import argument, with_groups
from covey.runtime.errors import InputError
from covey.runtime.progress import Progress, silent
from covey.runtime.wording import counted, series
from covey.store import answers_format_1
from covey.store.journal import FILE, Journal
from covey.store.results import check_destination
from covey.store.row_identity import RowIdentity

CENTRES = 20


@with_groups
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
    target: Any = None,
    preparing: Preparing,
    projecting: Projecting,
    choosing: Choosing,
    reading: ReadOptions,
) -> Iterator[Labelling]:
    """Begin or resume labelling in `folder`, which is held against other runs until the block ends.

    `k` is the number of centres, for `method="centres"`.
    """
    if k is not None and method != "centres":
        raise InputError(
            f"{argument('k')} is the number of centres, and goes with"
            f" {argument('method', 'centres')}."
        )
    data = read_dataset(source, target, choosing, reading, preparing, progress)
    pile, path = Pile.of(data, features, preparing, projecting, reading), Path(folder)
    check_destination(path, FILES, pile.paths, force or (path / FILE).exists())
    progress("Looking at the rows", 0, None)
    settings: dict[str, Any] = {"random_state": seed, "device": data.work.device}
    labeler = Labeler(method, kmeans=None if k is None else KMeans(k, **settings), **settings)
    labeler.fit(pile.points)
    readings = partial(_other_readings, source, reading)
    migrate = partial(answers_format_1.find_rows, path, data, readings, force)
    with Journal(path, RowIdentity(data), migrate, force) as journal:
        labelling = Labelling(
            pile,
            labeler,
            journal,
            contact_sheet,
            _notices(journal),
            inputs=pile.paths,
            draw=label_report,
        )
        if method == "centres" and k is None:
            labeler.suggest(min(len(pile.rows), max(CENTRES, len(journal.answers))))
        labelling.take_up_edits(force)
        yield labelling


def _notices(journal: Journal) -> list[str]:
    notices = []
    if journal.moved:
        moved = counted(journal.moved, "answer")
        notices.append(f"The rows have new numbers since the last run, and {moved} followed them.")
    if lost := journal.set_aside:
        notices.append(
            f"Set aside, as their rows have changed or are gone: {counted(len(lost), 'answer')},"
            f" for what was row {series([str(row) for row in lost])}. They stay in {FILE}."
        )
    return notices


def _other_readings(source: Any, reading: ReadOptions) -> Iterator[pl.DataFrame]:
    """A file with no number taken for missing, and then with its first line taken for data."""
    if isinstance(source, str | os.PathLike) and os.path.isfile(source):
        for header in reading.header, "no":
            with contextlib.suppress(InputError):
                table = read_table(source, replace(reading, na="", header=header))
                if isinstance(table, Table):
                    yield table.frame
