"""`covey cluster`."""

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
    Seed,
    Spreading,
    Streaming,
    Target,
    number_or_word,
    settings,
)
from covey.commands.running import run_job

FILES = "labels.csv", "centres.csv", "model.covey", "report.html"


def cluster(
    file: File,
    *,
    k: Annotated[str, Option("-k", help="How many clusters.", metavar="N|auto")] = "auto",
    k_max: Annotated[int | None, Option(help="The most that -k auto tries.", min=2)] = None,
    metric: Annotated[
        str, Option(help="How distance is measured.", metavar="euclidean|cosine")
    ] = "euclidean",
    restarts: Annotated[int, Option(help="Fit this many times, and keep the best.", min=1)] = 1,
    seed: Seed = 0,
    target: Target = None,
    output: Output,
    preparing: Preparing,
    projecting: Projecting,
    choosing: Choosing,
    parsing: Parsing,
    streaming: Streaming,
    spreading: Spreading,
) -> None:
    """Find the groups in a file, with k-means.

    Example: covey cluster customers.csv -k auto -o out
    """
    options = settings(
        preparing,
        projecting,
        choosing,
        parsing,
        k_max=k_max,
        metric=metric,
        restarts=restarts,
        seed=seed,
        target=target,
    )
    run_job(
        lambda progress: covey.run_cluster(file, number_or_word(k), progress=progress, **options),
        output,
        FILES,
        [file],
        streaming,
        spreading,
    )
