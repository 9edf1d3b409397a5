"""The course that every command takes: check the folder, run the job, write, print."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from covey.cli.options import Output
from covey.cli.terminal import say, shown_progress
from covey.progress import Progress


def run_job(
    job: Callable[[Progress], Any], output: Output, files: Sequence[str], inputs: Sequence[Path]
) -> None:
    """`files` are those that the job will write, so that a clash is found before the work."""
    written = []
    with shown_progress() as progress:
        from covey.files.results import check_destination

        if output.folder:
            check_destination(output.folder, files, inputs, output.force)
        result = job(progress)
        if output.folder:
            progress("Writing", 0, None)
            written = result.save(output.folder, output.force)
    print_result(result, output, written)


def print_result(result: Any, output: Output, written: Sequence[Path]) -> None:
    if output.json:
        print(json.dumps(result.to_dict() | {"files": [str(path) for path in written]}))
        return
    for line in result.summary():
        say(line)
    if others := [path.name for path in written if path.name != "report.html"]:
        say(f"Wrote to {output.folder}: {', '.join(others)}")
    if len(others) < len(written):
        say(f"The report is {written[0].with_name('report.html')}")
    if not output.folder:
        say("Add -o DIR to write the results.")
