"""`covey compress`: pictures to small indexed PNGs, many at once."""

import math
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from covey.palette import png
from covey.palette.pixels import ORIENTATION, as_pixels
from covey.palette.quantize import quantize
from covey.reading.pictures import SUFFIXES, is_hidden, open_picture, picture_errors
from covey.reading.source import files_under, readable
from covey.runtime.errors import InputError
from covey.runtime.progress import Progress, silent
from covey.runtime.threads import map_items
from covey.runtime.wording import counted, percent
from covey.store.results import write_file

STANDARD = Path("-")
SUFFIX = "-covey.png"


@dataclass(frozen=True)
class Outcome:
    """`status` is `compressed`; `kept`, for a PNG's own pixels; `skipped`; or `failed`."""

    source: Path
    target: Path
    status: str
    before: int = 0
    after: int = 0
    colors: int = 0
    psnr: float = math.inf
    message: str = ""

    def __str__(self) -> str:
        if self.status != "compressed":
            return self.message
        error = "lossless" if math.isinf(self.psnr) else f"{self.psnr:.1f} dB"
        return (
            f"{self.source} -> {self.target}: {self.before:,} to {self.after:,} bytes"
            f" ({percent(self.after / self.before)}), {counted(self.colors, 'colour')}, {error}"
        )


@dataclass(frozen=True)
class Compression:
    """What became of each picture. The files are written already."""

    outcomes: list[Outcome]

    @property
    def written(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.status in ("compressed", "kept")]

    def headline(self) -> str:
        before, after = (
            sum(getattr(o, size) for o in self.written) for size in ("before", "after")
        )
        text = f"Wrote {len(self.written):,} of {counted(len(self.outcomes), 'picture')}"
        return (
            f"{text}: {before:,} bytes became {after:,} ({percent(after / before)})."
            if before
            else f"{text}."
        )

    def to_dict(self) -> dict[str, Any]:
        def entry(outcome: Outcome) -> dict[str, Any]:
            psnr = outcome.psnr if math.isfinite(outcome.psnr) else None
            return vars(outcome) | {
                "source": str(outcome.source),
                "target": str(outcome.target),
                "psnr": psnr,
            }

        return {
            "pictures": [entry(outcome) for outcome in self.outcomes],
            "written": len(self.written),
        }

    def report(self) -> Any:
        from covey.commands.compress.report import compress_report

        return compress_report(self)


def run_compress(
    sources: Sequence[str | os.PathLike[str]] | str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    colors: int | None = None,
    force: bool = False,
    progress: Progress = silent,
    **settings: Any,
) -> Compression:
    """Compress files and folders into `output`, or beside themselves. One failure stops no other.

    `settings` are those of `quantize`. Only if `colors` is given may a result outgrow its input.
    """
    if colors is not None and settings.get("quality") is not None:
        raise InputError("Give --colors or --quality, and not both.")
    settings["n_colors"] = 256 if colors is None else colors
    quantize(np.zeros((1, 1), np.uint8), **settings)  # A bad setting is one error, not one a file.
    given = [
        Path(path) for path in ([sources] if isinstance(sources, str | os.PathLike) else sources)
    ]
    plan, outcomes = _plan(given, None if output is None else Path(output)), list[Outcome]()
    inputs = {_identity(source) for source, _ in plan} - {None}

    def one(source: Path, target: Path) -> Outcome:
        try:
            if _identity(target) in inputs:
                raise InputError(
                    f"{target} is an input, and would be replaced. Give -o another place."
                )
            if target != STANDARD and os.path.lexists(target) and not force:
                raise InputError(f"{target} exists already. Add --force to replace it.")
            outcome = _compress(source, target, settings, may_grow=colors is not None)
        except InputError as error:
            outcome = Outcome(source, target, "failed", message=str(error))
        outcomes.append(outcome)
        progress("Compressing", len(outcomes), len(plan))
        return outcome

    return Compression(map_items(lambda pair: one(*pair), plan, 1e8))


def _identity(path: Path) -> tuple[int, int] | None:
    if path == STANDARD or not os.path.exists(path):
        return None
    return (found := path.stat()).st_dev, found.st_ino


def _plan(given: list[Path], output: Path | None) -> list[tuple[Path, Path]]:
    """Each input with its output. No two outputs have the same name, in any letter case."""
    single = len(given) == 1 and not given[0].is_dir()
    if single and (output or given[0]) == STANDARD:
        return [(given[0], STANDARD)]
    if single and output and output.suffix.lower() == ".png" and not output.is_dir():
        return [(given[0], output)]
    if STANDARD in (*given, output):
        raise InputError(
            "Standard input and output carry one picture. Give just one, and -o a .png file or -."
        )
    found: dict[str, tuple[Path, Path]] = {}
    for path in given:
        for source, name in (
            _pictures_in(path, output) if path.is_dir() else [(path, Path(path.name))]
        ):
            found.setdefault(
                os.path.realpath(source), (source, output / name if output else source)
            )
    if not found:
        raise InputError(f"{given[0]} has no pictures. Covey reads {', '.join(sorted(SUFFIXES))}.")
    taken, plan, ending = set(), [], ".png" if output else SUFFIX
    for source, like in found.values():
        target, copy = like.with_name(like.stem + ending), 1
        while os.path.realpath(target).casefold() in taken:
            target = like.with_name(f"{like.stem}-{(copy := copy + 1)}{ending}")
        taken.add(os.path.realpath(target).casefold())
        plan.append((source, target))
    return plan


def _pictures_in(folder: Path, output: Path | None) -> list[tuple[Path, Path]]:
    """Earlier results are not pictures to compress."""
    inside = (
        output.resolve()
        if output and not folder.resolve().is_relative_to(output.resolve())
        else None
    )
    return [
        (folder / member, Path(member))
        for member in sorted(files_under(folder))
        if Path(member).suffix.lower() in SUFFIXES
        and not is_hidden(member)
        and not member.endswith(SUFFIX)
        if not (inside and (folder / member).resolve().is_relative_to(inside))
    ]


def _compress(source: Path, target: Path, settings: dict[str, Any], may_grow: bool) -> Outcome:
    name = "standard input" if source == STANDARD else str(source)
    with readable(source):
        original = sys.stdin.buffer.read() if source == STANDARD else source.read_bytes()
    with open_picture(name, original) as picture, picture_errors(name):
        try:
            pixels = as_pixels(picture)
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
        orientation = picture.getexif().get(ORIENTATION, 1)
        picture.close()
    if original.startswith(png.SIGNATURE):
        # Pillow does not pass this one on.
        coded = b"".join(whole for kind, whole in png.chunks(original) if kind == b"cICP")
        pixels = pixels._replace(colour_chunks=pixels.colour_chunks + coded)
    image = quantize(pixels, **settings)
    contents = image.to_png()
    outcome = Outcome(
        source, target, "compressed", len(original), len(contents), len(image.palette), image.psnr
    )
    if len(contents) > len(original) and not may_grow:
        sizes = f"{name} would grow from {len(original):,} to {len(contents):,} bytes"
        if not original.startswith(png.SIGNATURE):
            return replace(
                outcome,
                status="skipped",
                message=f"{sizes}, and was skipped. --colors converts it anyway.",
            )
        contents = png.stripped(original, orientation if orientation in range(1, 9) else 1)
        message = f"{sizes}, so {target} keeps its own pixels, in {len(contents):,} bytes."
        outcome = Outcome(source, target, "kept", len(original), len(contents), message=message)
    if target == STANDARD:
        sys.stdout.buffer.write(contents)
    else:
        write_file(target, lambda draft: draft.write_bytes(contents), make_folder=True)
    return outcome
