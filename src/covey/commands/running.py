"""The course that every command takes: check the folder, run the job, write, print."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import covey
from covey.commands.options import Memory, Output, Workers
from covey.commands.terminal import say, shown_progress
from covey.runtime.progress import Progress
from covey.store.earlier import REPORT_FILE


def run_job(
    job: Callable[[Progress], Any],
    output: Output,
    files: Sequence[str],
    inputs: Sequence[Path],
    memory: Memory | None = None,
    workers: Workers | None = None,
) -> None:
    """`files` are those that the job will write, so that a clash is found before the work."""
    written, memory = [], memory or Memory()
    with covey.memory_limit(memory.memory), shown_progress() as progress:
        from covey.store.results import check_destination, in_format

        names = [in_format(name, memory.format) for name in files]
        if output.folder:
            check_destination(output.folder, names, inputs, output.force)
        with covey.on_cluster(**vars(workers or Workers())):
            result = job(progress)
        if output.folder:
            progress("Writing", 0, None)
            written = result.save(output.folder, output.force, memory.format)
    with covey.memory_limit(memory.memory):
        print_result(result, output, written)


def print_result(result: Any, output: Output, written: Sequence[Path]) -> None:
    if output.json:
        say(json.dumps(result.to_dict() | {"files": [str(path) for path in written]}))
        return
    for line in result.summary():
        say(line)
    if others := [path.name for path in written if path.name != REPORT_FILE]:
        say(f"Wrote to {output.folder}: {', '.join(others)}")
    if len(others) < len(written):
        say(f"The report is {written[0].with_name(REPORT_FILE)}")
    if not output.folder:
        say("Add -o DIR to write the results.")
