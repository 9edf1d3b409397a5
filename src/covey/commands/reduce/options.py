"""`covey reduce`."""

from typing import Annotated

from typer import Option

import covey
from covey.commands.options import (
    Choosing,
    File,
    Output,
    Parsing,
    Preparing,
    Row,
    Seed,
    Spreading,
    Streaming,
    Target,
    Whiten,
    number_or_word,
    settings,
)
from covey.commands.running import run_job

FILES = "projected.csv", "components.csv", "model.covey", "report.html"


def reduce(
    file: File,
    *,
    method: Annotated[str, Option(help="lda needs a --target.", metavar="pca|lda")] = "pca",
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
    parsing: Parsing,
    streaming: Streaming,
    spreading: Spreading,
) -> None:
    """Find the main directions in a file, and project its rows on them.

    Example: covey reduce faces.zip --components 50 -o out
    """
    wanted = components and number_or_word(components)
    options = settings(
        preparing,
        choosing,
        parsing,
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
        streaming,
        spreading,
    )
