"""`covey predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import covey
from covey.commands.options import File, Output, Parsing, Spreading, Streaming, Target, settings
from covey.commands.running import run_job


def predict(
    model: Annotated[Path, Argument(help="A model.covey file, or its folder.", metavar="MODEL")],
    file: File,
    *,
    target: Target = None,
    output: Output,
    parsing: Parsing,
    streaming: Streaming,
    spreading: Spreading,
) -> None:
    """Apply a saved model to new rows. Columns are matched by name.

    Example: covey predict out/model.covey new.csv -o new
    """
    options = settings(parsing, target=target)
    run_job(
        lambda progress: covey.run_predict(model, file, progress=progress, **options),
        output,
        ["predictions.csv"],
        [model, file],
        streaming,
        spreading,
    )
