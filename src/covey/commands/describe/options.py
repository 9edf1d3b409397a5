"""The options of `covey describe`."""

from typing import Annotated

from typer import Option

import covey
from covey.commands.describe import FILES
from covey.commands.options import (
    File,
    Memory,
    Output,
    Target,
    settings,
)
from covey.commands.running import run_job
from covey.prepare.options import Choosing
from covey.reading.options import ReadOptions


def describe(
    file: File,
    *,
    by: Annotated[
        str | None, Option(help="Describe each class of this column too.", metavar="COLUMN")
    ] = None,
    target: Target = None,
    output: Output,
    choosing: Choosing,
    reading: ReadOptions,
    memory: Memory,
) -> None:
    """Show what is in a file: each column's kind, gaps, mean, deviation and range.

    Example: covey describe penguins.csv --by species -o out
    """
    options = settings(choosing, reading, target=target)
    run_job(
        lambda progress: covey.run_describe(file, by, progress=progress, **options),
        output,
        FILES,
        [file],
        memory,
    )
