"""The options of `covey predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import covey
from covey.commands.options import File, Memory, Output, Workers, settings
from covey.commands.predict import FILES
from covey.commands.running import run_job
from covey.reading.options import ReadOptions


def predict(
    model: Annotated[Path, Argument(help="A model.covey file, or its folder.", metavar="MODEL")],
    file: File,
    *,
    target: Annotated[
        list[str] | None,
        Option(help="A column or a file with the true answers, to score against.", metavar="T"),
    ] = None,
    embed: Annotated[
        bool, Option("--embed", help="Allow the download of the model's embedding model.")
    ] = False,
    device: Annotated[str, Option(help="Where to compute.", metavar="cpu|cuda")] = "cpu",
    output: Output,
    reading: ReadOptions,
    memory: Memory,
    workers: Workers,
) -> None:
    """Apply a saved model to new rows. Columns are matched by name.

    Example: covey predict out/model.covey new.csv -o new
    """
    options = settings(reading, target=target, embed=embed, device=device)
    run_job(
        lambda progress: covey.run_predict(model, file, progress=progress, **options),
        output,
        FILES,
        [model, file],
        memory,
        workers,
    )
