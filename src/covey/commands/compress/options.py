"""`covey compress`."""

import json as json_module
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import covey
from covey.commands.options import Force, Json, Seed
from covey.commands.terminal import say, shown_progress


def compress(
    files: Annotated[
        list[Path],
        Argument(help="Pictures, or folders of them. - is standard input.", metavar="FILES"),
    ],
    *,
    output: Annotated[
        Path | None,
        Option(
            "-o",
            "--output",
            help="A folder, a .png file, or -. The default is NAME-covey.png.",
            metavar="OUT",
        ),
    ] = None,
    colors: Annotated[
        int | None, Option(help="Exactly this many, even if the file grows.", min=2, max=256)
    ] = None,
    quality: Annotated[
        float | None, Option(help="Only as many colours as this needs.", min=0, max=100)
    ] = None,
    dither: Annotated[float, Option(help="0 is none.", min=0, max=1)] = 1.0,
    effort: Annotated[
        str, Option(help="More takes longer, for smaller files.", metavar="fast|default|max")
    ] = "default",
    report: Annotated[
        bool, Option("--report", help="Write report.html, with before and after.")
    ] = False,
    seed: Seed = 0,
    force: Force = False,
    json: Json = False,
) -> None:
    """Make pictures into small PNGs of at most 256 colours.

    Example: covey compress screenshots/ -o small
    """
    from covey.commands.compress.plan import is_single_target
    from covey.store.earlier import REPORT_FILE
    from covey.store.results import check_destination, write_results

    piped = str(output or files[0]) == "-"
    folder = output.parent if output and is_single_target(files, output) else output or Path()
    if report:
        check_destination(folder, [REPORT_FILE], files, force)
    with shown_progress() as progress:
        result = covey.run_compress(
            files,
            output,
            colors=colors,
            quality=quality,
            dither=dither,
            effort=effort,
            random_state=seed,
            force=force,
            progress=progress,
        )
    lines = [str(outcome) for outcome in result.outcomes if outcome.status != "failed"]
    lines += result.notes()
    if len(result.outcomes) > 1:
        lines.append(result.headline())
    if report:
        write_results(folder, {REPORT_FILE: result.report().save}, files, force)
        lines.append(f"The report is {folder / REPORT_FILE}")
    failed = [outcome for outcome in result.outcomes if outcome.status == "failed"]
    for outcome in failed:
        say(f"Error: {outcome}", sys.stderr)
    for line in [json_module.dumps(result.to_dict())] if json else lines:
        say(line, sys.stderr if piped else sys.stdout)
    if failed or (piped and not result.written):
        raise Exit(2)
