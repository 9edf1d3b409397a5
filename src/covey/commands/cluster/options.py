"""The options of `covey cluster`."""

from typing import Annotated

from typer import Option

import covey
from covey.commands.cluster import FILES
from covey.commands.options import (
    File,
    Memory,
    Output,
    Seed,
    Target,
    Workers,
    settings,
)
from covey.commands.running import run_job
from covey.prepare.options import Choosing, Preparing, Projecting
from covey.reading.options import ReadOptions
from covey.runtime.arguments import number_or_word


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
    reading: ReadOptions,
    memory: Memory,
    workers: Workers,
) -> None:
    """Find the groups in a file, with k-means.

    Example: covey cluster customers.csv -k auto -o out
    """
    options = settings(
        preparing,
        projecting,
        choosing,
        reading,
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
        memory,
        workers,
    )
