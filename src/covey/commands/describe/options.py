"""`covey describe`."""

from typing import Annotated

from typer import Option

import covey
from covey.commands.options import (
    Choosing,
    File,
    Output,
    Parsing,
    Streaming,
    Target,
    settings,
)
from covey.commands.running import run_job


def describe(
    file: File,
    *,
    by: Annotated[
        str | None, Option(help="Describe each class of this column too.", metavar="COLUMN")
    ] = None,
    target: Target = None,
    output: Output,
    choosing: Choosing,
    parsing: Parsing,
    streaming: Streaming,
) -> None:
    """Show what is in a file: each column's kind, gaps, mean, deviation and range.

    Example: covey describe penguins.csv --by species -o out
    """
    options = settings(choosing, parsing, target=target)
    run_job(
        lambda progress: covey.run_describe(file, by, progress=progress, **options),
        output,
        ["columns.csv", "report.html"],
        [file],
        streaming,
    )
