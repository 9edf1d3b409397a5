"""`covey label`: begin or resume labelling in a folder."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from covey.cluster.kmeans import KMeans
from covey.commands.label import FILES
from covey.commands.label.pile import Pile
from covey.commands.label.report import contact_sheet, label_report
from covey.commands.label.result import Labelling
from covey.labeling.labeler import Labeler
from covey.prepare.options import Choosing, Preparing, Projecting
from covey.prepare.reader import read_dataset
from covey.reading.options import ReadOptions
from covey.runtime.arguments import argument, with_groups
from covey.runtime.errors import InputError
from covey.runtime.progress import Progress, silent
from covey.store.journal import FILE, Journal
from covey.store.results import check_destination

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
    labeler = Labeler(
        method, kmeans=None if k is None else KMeans(k, random_state=seed), random_state=seed
    )
    labeler.fit(pile.points)
    with Journal(path, pile.data.X) as journal:
        labelling = Labelling(
            pile, labeler, journal, contact_sheet, inputs=pile.paths, draw=label_report
        )
        if method == "centres" and k is None:
            labeler.suggest(min(len(pile.rows), max(CENTRES, len(journal.answers))))
        labelling.learn()
        yield labelling
