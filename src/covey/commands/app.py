"""The `covey` command: its subcommands, its exit statuses, and Ctrl-C."""

import atexit
import gc
import importlib
import os
import signal
import sys
import warnings
from typing import Annotated

import typer

import covey
from covey.commands.flags import as_flag
from covey.commands.options import with_groups
from covey.commands.streams import guard_streams
from covey.commands.terminal import say
from covey.runtime.arguments import spelt_with
from covey.runtime.errors import InputError
from covey.runtime.interrupts import tidy_up
from covey.runtime.small_jobs import sparing_the_compiler

# Each is the function NAME in commands/NAME/options.py. The help lists them in this order.
COMMANDS = (
    "cluster",
    "describe",
    "neighbors",
    "classify",
    "reduce",
    "label",
    "compress",
    "regress",
    "predict",
    "demo",
)

app = typer.Typer(
    help="Find the structure in data. Try: covey demo",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for name in COMMANDS:
    options = importlib.import_module(f"covey.commands.{name}.options")
    app.command()(with_groups(getattr(options, name)))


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
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, _stop)
    if (threads := os.environ.get("COVEY_THREADS", "").lstrip("0")).isdecimal():
        for library in "POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS":
            os.environ.setdefault(library, threads)
    warnings.filterwarnings("ignore", "Image size")  # Covey has a limit of its own.
    # After Ctrl-C, Python's helper process tidies up for any workers, and need not say so.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}", sys.stderr)
    guard_streams()
    with spelt_with(as_flag), sparing_the_compiler():
        try:
            try:
                app(prog_name="covey")
            finally:
                sys.stdout.flush()
        except (InputError, MemoryError, OSError) as error:
            say(f"Error: {_explained(error)}", sys.stderr)
            sys.exit(2)


def _explained(error: Exception) -> str:
    try:
        os.getcwd()
    except FileNotFoundError:
        return "the working folder has been deleted. Change to another, and try again."
    if isinstance(error, MemoryError):
        return "this needs more memory than is free. Use fewer rows or columns."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename} cannot be used: {error.strerror}."
    return str(error)
