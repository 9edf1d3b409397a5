"""The options of `covey label`."""

import contextlib
import signal
import sys
import threading
import webbrowser
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import covey
from covey.commands.label import TRIAL_FILES
from covey.commands.options import (
    File,
    Output,
    Seed,
    Test,
    TestTarget,
    each_of,
    settings,
)
from covey.commands.running import print_result, run_job
from covey.commands.terminal import say, shown_progress
from covey.prepare.options import Choosing, Preparing, Projecting
from covey.reading.options import ReadOptions
from covey.runtime.errors import InputError


def label(
    file: File,
    *,
    method: Annotated[
        str, Option(help="How answers reach other rows.", metavar="graph|centres")
    ] = "graph",
    k: Annotated[
        int | None, Option("-k", help="How many centres. The default is 20.", metavar="N")
    ] = None,
    features: Annotated[
        Path | None, Option(help="Compare rows by these embeddings.", metavar="FILE")
    ] = None,
    ask: Annotated[
        int | None, Option(help="No page: write this many questions to fill in.", metavar="N")
    ] = None,
    answers: Annotated[
        Path | None, Option(help="No page: read filled-in questions.", metavar="FILE")
    ] = None,
    port: Annotated[
        int,
        Option(
            help="The page's port. The default is any free one.", metavar="N", show_default=False
        ),
    ] = 0,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
    truth: Annotated[
        str | None,
        Option(help="Measure accuracy, answering from this column or file.", metavar="T"),
    ] = None,
    budget: Annotated[
        list[str] | None,
        Option(help="With --truth, the numbers of answers to try.", metavar="10,20"),
    ] = None,
    repeats: Annotated[
        int, Option(help="With --truth, take the mean of this many seeds.", metavar="N")
    ] = 1,
    test: Test = None,
    test_target: TestTarget = None,
    seed: Seed = 0,
    output: Output,
    preparing: Preparing,
    projecting: Projecting,
    choosing: Choosing,
    reading: ReadOptions,
) -> None:
    """Label a whole set from a few answers, given on a page in your browser.

    Example: covey label photos/ -o out
    """
    options = settings(preparing, projecting, choosing, reading, features=features, seed=seed)
    if truth is not None:
        counts = each_of(budget or ["10,20,50,100"])
        options |= {"test": test, "test_target": test_target, "repeats": repeats}
        run_job(
            lambda progress: covey.run_label_trial(
                file, truth, counts, progress=progress, **options
            ),
            output,
            TRIAL_FILES,
            [file],
        )
        return
    if budget or test or test_target:
        raise InputError("--budget and --test measure accuracy, and need --truth.")
    if not output.folder:
        raise InputError("Give -o a folder to keep the answers in.")
    with contextlib.ExitStack() as stack:
        with shown_progress() as progress:
            opened = covey.open_labelling(
                file,
                output.folder,
                method=method,
                k=k,
                force=output.force,
                progress=progress,
                **options,
            )
            labelling = stack.enter_context(opened)
        if answers:
            labelling.read_sheet(answers)
        written = [] if ask is None else labelling.write_sheet(ask, output.force)
        saved = _serve(labelling, port, browser) if ask is None and not answers else None
        if saved is None:
            saved = labelling.save(output.folder, force=True)
        print_result(labelling, output, saved + written)


def _serve(labelling: Any, port: int, browser: bool) -> list[Path] | None:
    from covey.commands.label.server import serve

    def ready(address: str) -> None:
        say(f"Label at {address}", sys.stderr)
        for notice in labelling.notices:
            say(notice, sys.stderr)
        say("Press Finish there, or Ctrl-C here, to write the results.", sys.stderr)
        if browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    # The server takes Ctrl-C as its cue to end, and then hands it on to this handler.
    usual = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        return serve(labelling, ready, port)
    finally:
        signal.signal(signal.SIGINT, usual)
