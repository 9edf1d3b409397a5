"""The options of `covey reduce`."""

from typing import Annotated

from typer import Option

import covey
from covey.commands.options import (
    File,
    Memory,
    Output,
    Row,
    Seed,
    Target,
    Whiten,
    Workers,
    settings,
)
from covey.commands.reduce import FILES
from covey.commands.running import run_job
from covey.prepare.options import Choosing, Preparing
from covey.reading.options import ReadOptions
from covey.runtime.arguments import number_or_word


def reduce(
    file: File,
    *,
    method: Annotated[
        str,
        Option(help="lda needs a --target. map keeps neighbours together.", metavar="pca|lda|map"),
    ] = "pca",
    components: Annotated[
        str | None,
        Option(
            help="A count, or a share of the variance. PCA's default is 0.95.", metavar="N|0.95|all"
        ),
    ] = None,
    whiten: Whiten = False,
    target: Target = None,
    row: Row = None,
    seed: Seed = 0,
    output: Output,
    preparing: Preparing,
    choosing: Choosing,
    reading: ReadOptions,
    memory: Memory,
    workers: Workers,
) -> None:
    """Find the main directions in a file, and project its rows on them.

    Example: covey reduce faces.zip --components 50 -o out
    """
    wanted = components and number_or_word(components)
    options = settings(
        preparing,
        choosing,
        reading,
        method=method,
        whiten=whiten,
        target=target,
        row=row,
        seed=seed,
    )
    run_job(
        lambda progress: covey.run_reduce(file, wanted, progress=progress, **options),
        output,
        FILES,
        [file],
        memory,
        workers,
    )
