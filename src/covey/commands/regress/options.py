"""The options of `covey regress`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import covey
from covey.commands.options import (
    File,
    Memory,
    Output,
    Seed,
    Workers,
    settings,
)
from covey.commands.regress import FILES
from covey.commands.running import run_job
from covey.prepare.options import Choosing, Preparing
from covey.reading.options import ReadOptions
from covey.runtime.arguments import number_or_word


def regress(
    file: File,
    *,
    target: Annotated[
        list[str] | None,
        Option(
            help="A column or a file that holds the answers. Repeat it for several columns.",
            metavar="T",
        ),
    ] = None,
    method: Annotated[
        str, Option(help="equation, neighbors, or auto for the better of them.", metavar="NAME")
    ] = "equation",
    degree: Annotated[str, Option(help="Of the polynomial.", metavar="N|auto")] = "1",
    alpha: Annotated[
        str | None,
        Option(help="The ridge penalty. By default, only many terms get one.", metavar="A|auto"),
    ] = None,
    solver: Annotated[str, Option(help="direct or gradient_descent.", metavar="NAME")] = "direct",
    validate: Annotated[
        Path | None,
        Option(help="Choose on these rows; with nothing to choose, test on them.", metavar="FILE"),
    ] = None,
    seed: Seed = 0,
    output: Output,
    preparing: Preparing,
    choosing: Choosing,
    reading: ReadOptions,
    memory: Memory,
    workers: Workers,
) -> None:
    """Fit a line or a curve, and print its equation and its error. Or predict by neighbours.

    Example: covey regress cars.csv --target mpg --columns weight --degree auto -o out
    """
    options = settings(
        preparing,
        choosing,
        reading,
        target=target,
        degree=number_or_word(degree),
        method=method,
        alpha=None if alpha is None else number_or_word(alpha),
        solver=solver,
        validate=validate,
        seed=seed,
    )
    run_job(
        lambda progress: covey.run_regress(file, progress=progress, **options),
        output,
        FILES,
        [file],
        memory,
        workers,
    )
