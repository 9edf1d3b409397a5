"""What the command shows: text that cannot drive the terminal, and progress on standard error."""

import contextlib
import logging
import os
import re
import sys
from collections.abc import Iterator
from typing import TextIO

from covey.runtime.interrupts import on_interrupt
from covey.runtime.progress import Progress, silent

_SHOW_CURSOR = b"\x1b[?25h\n"


def say(text: str, file: TextIO | None = None) -> None:
    file = file or sys.stdout
    plain = re.sub(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)
    encoding = file.encoding or "utf-8"
    print(plain.encode(encoding, "replace").decode(encoding), file=file)


class _CompilingNotice(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        logging.getLogger(record.name).removeHandler(self)
        say(
            "Compiling for this processor. That takes some seconds, and is kept for next time.",
            sys.stderr,
        )


@contextlib.contextmanager
def shown_progress() -> Iterator[Progress]:
    """A callback that draws a bar, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import console, progress

    compiler = logging.getLogger("covey.compiler")
    compiler.setLevel(logging.INFO)
    compiler.addHandler(_CompilingNotice())
    columns = (
        progress.SpinnerColumn(),
        "{task.description}",
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
    )
    bar = progress.Progress(
        *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False
    )
    with bar, on_interrupt(lambda: os.write(2, _SHOW_CURSOR)):
        task = bar.add_task("Starting", total=None)

        def show(stage: str, done: int, total: int | None) -> None:
            bar.tasks[0].total = total
            bar.update(task, description=f"{stage} {done:,}" if done else stage, completed=done)

        yield show
