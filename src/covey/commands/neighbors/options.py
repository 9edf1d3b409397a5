"""`covey neighbors`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import covey
from covey.commands.options import (
    Choosing,
    File,
    Output,
    Parsing,
    Preparing,
    Projecting,
    Row,
    Spreading,
    Streaming,
    Target,
    settings,
)
from covey.commands.running import run_job

FILES = "neighbors.csv", "model.covey", "report.html"


def neighbors(
    file: File,
    *,
    k: Annotated[int, Option("-k", help="How many neighbours.", metavar="N")] = 5,
    query: Annotated[
        Path | None, Option(help="Search for the rows of this file.", metavar="FILE")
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
    parsing: Parsing,
    streaming: Streaming,
    spreading: Spreading,
) -> None:
    """Find the most similar rows or pictures, and so duplicates too.

    Example: covey neighbors photos/ --query mine.jpg -k 5 -o out
    """
    options = settings(
        preparing,
        projecting,
        choosing,
        parsing,
        query=query,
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
        streaming,
        spreading,
    )
