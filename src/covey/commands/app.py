"""The `covey` command: its subcommands, its exit statuses, and Ctrl-C."""

import atexit
import gc
import os
import signal
import sys
import warnings
from typing import Annotated

import typer

import covey
from covey.commands.classify.options import classify
from covey.commands.cluster.options import cluster
from covey.commands.compress.options import compress
from covey.commands.demo.options import demo
from covey.commands.describe.options import describe
from covey.commands.flags import as_flag
from covey.commands.label.options import label
from covey.commands.neighbors.options import neighbors
from covey.commands.options import with_groups
from covey.commands.predict.options import predict
from covey.commands.reduce.options import reduce
from covey.commands.regress.options import regress
from covey.commands.terminal import say
from covey.runtime.arguments import spelt_with
from covey.runtime.errors import InputError
from covey.runtime.interrupts import tidy_up

app = typer.Typer(
    help="Find the structure in data. Try: covey demo",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    cluster,
    describe,
    neighbors,
    classify,
    reduce,
    label,
    compress,
    regress,
    predict,
    demo,
):
    app.command()(with_groups(command))


def _show_version(asked: bool) -> None:
    if asked:
        say(f"covey {covey.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Options that come before a subcommand."""


def _stop(number: int, frame: object) -> None:
    tidy_up()
    os.write(2, b"Stopped.\n")
    os._exit(128 + number)


def main() -> None:
    # Importing makes many objects and no garbage, and looking through them takes a tenth of a run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, _stop)
    if threads := os.environ.get("COVEY_THREADS", "").lstrip("0"):
        for library in ("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS") * threads.isdecimal():
            os.environ.setdefault(library, threads)
    warnings.filterwarnings("ignore", "Image size")  # Covey has a limit of its own.
    # After Ctrl-C, Python's helper process tidies up for any workers, and need not say so.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}", sys.stderr)
    with spelt_with(as_flag):
        _run()


def _run() -> None:
    try:
        app(prog_name="covey")
    except InputError as error:
        say(f"Error: {error}", sys.stderr)
        sys.exit(2)
    except MemoryError:
        say("Error: this needs more memory than is free. Use fewer rows or columns.", sys.stderr)
        sys.exit(2)
