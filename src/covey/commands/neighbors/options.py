"""The options of `covey neighbors`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import covey
from covey.commands.neighbors import FILES
from covey.commands.options import (
    File,
    Memory,
    Output,
    Row,
    Target,
    Workers,
    settings,
)
from covey.commands.running import run_job
from covey.prepare.options import Choosing, Preparing, Projecting
from covey.reading.options import ReadOptions


def neighbors(
    file: File,
    *,
    k: Annotated[int, Option("-k", help="How many neighbours.", metavar="N")] = 5,
    query: Annotated[
        Path | None, Option(help="Search for the rows of this file.", metavar="FILE")
    ] = None,
    like: Annotated[
        str | None, Option(help="Search for the texts most like this one.", metavar="TEXT")
    ] = None,
    row: Row = None,
    within: Annotated[
        float | None, Option(help="Give every pair this close, in place of -k.", metavar="R")
    ] = None,
    metric: Annotated[
        str, Option(help="How distance is measured.", metavar="euclidean|manhattan|cosine|dot")
    ] = "euclidean",
    target: Target = None,
    output: Output,
    preparing: Preparing,
    projecting: Projecting,
    choosing: Choosing,
    reading: ReadOptions,
    memory: Memory,
    workers: Workers,
) -> None:
    """Find the most similar rows, texts or pictures, and so duplicates too.

    Example: covey neighbors photos/ --query mine.jpg -k 5 -o out
    """
    options = settings(
        preparing,
        projecting,
        choosing,
        reading,
        query=query,
        like=like,
        row=row,
        within=within,
        metric=metric,
        target=target,
    )
    run_job(
        lambda progress: covey.run_neighbors(file, k, progress=progress, **options),
        output,
        FILES,
        [file],
        memory,
        workers,
    )
