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
    from covey.store.results import check_destination, write_results

    piped = str(output or files[0]) == "-"
    folder = (
        Path()
        if piped or not output
        else output.parent
        if output.suffix.lower() == ".png"
        else output
    )
    if report:
        check_destination(folder, ["report.html"], files, force)
    with shown_progress() as progress:
        settings = {"quality": quality, "dither": dither, "effort": effort, "random_state": seed}
        result = covey.run_compress(
            files, output, colors=colors, force=force, progress=progress, **settings
        )
    if report:
        write_results(folder, {"report.html": result.report().save}, files, force)
    told = sys.stderr if piped else sys.stdout
    for outcome in result.outcomes:
        if outcome.status == "failed":
            say(f"Error: {outcome}", sys.stderr)
        elif not json:
            say(str(outcome), told)
    if json:
        print(json_module.dumps(result.to_dict()), file=told)
    elif len(result.outcomes) > 1:
        say(result.headline(), told)
    if report and not json:
        say(f"The report is {folder / 'report.html'}", told)
    if any(outcome.status == "failed" for outcome in result.outcomes) or (
        piped and not result.written
    ):
        raise Exit(2)
