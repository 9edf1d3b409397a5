"""`covey compress`: pictures to small indexed PNGs, many at once."""

import itertools
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from covey.commands.compress.plan import make_plan
from covey.commands.compress.report import compress_report
from covey.commands.compress.result import STANDARD, Compression, Outcome
from covey.palette import png
from covey.palette.indexed import IndexedImage
from covey.palette.pixels import ORIENTATION, as_pixels
from covey.palette.quantize import quantize
from covey.reading.pictures import open_picture, picture_errors
from covey.reading.source import readable
from covey.runtime.arguments import argument
from covey.runtime.errors import InputError, ResourceError
from covey.runtime.progress import Progress, silent
from covey.runtime.threads import map_items
from covey.store.results import check_file, identities, write_file


def run_compress(
    sources: Sequence[str | os.PathLike[str]] | str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    colors: int | None = None,
    quality: float | None = None,
    dither: float = 1.0,
    effort: str = "default",
    tol: float = 1e-4,
    n_init: int = 1,
    random_state: Any = 0,
    force: bool = False,
    progress: Progress = silent,
) -> Compression:
    """Compress files and folders into `output`, or beside themselves. A bad file stops no other.

    Args:
        sources: Pictures, or folders of them.
        output: A folder, or a `.png` file for one picture.
        colors: Exactly this many. Only if it is given may a result outgrow its input.
        quality, dither, effort, tol, n_init, random_state: As for `quantize`.
        force: Replace earlier results.
    """
    if colors is not None and quality is not None:
        raise InputError(f"Give {argument('colors')} or {argument('quality')}, and not both.")
    to_palette = partial(
        quantize,
        n_colors=256 if colors is None else colors,
        dither=dither,
        quality=quality,
        effort=effort,
        tol=tol,
        n_init=n_init,
        random_state=random_state,
    )
    to_palette(np.zeros((1, 1), np.uint8))  # A bad setting is one error, and not one for each file.
    given = [sources] if isinstance(sources, str | os.PathLike) else sources
    plan = make_plan(list(map(Path, given)), None if output is None else Path(output))
    inputs, done = identities(source for source, _ in plan.pairs), itertools.count(1)
    anyway = argument("colors", 256) if colors is None else None
    if quality is not None:
        anyway = f"{anyway} in place of {argument('quality')}"

    def one(source: Path, target: Path) -> Outcome:
        try:
            if target != STANDARD:
                check_file(target, inputs, force, "output")
            outcome, contents = _compress(source, target, to_palette, anyway)
            if outcome.is_written:
                _write(target, contents, force)
        except ResourceError:
            raise
        except InputError as error:
            outcome = Outcome(source, target, "failed", message=str(error))
        progress("Compressing", next(done), len(plan.pairs))
        return outcome

    outcomes = map_items(lambda pair: one(*pair), plan.pairs, 1e8)
    return Compression(outcomes, plan.passed_over, compress_report)


def _compress(
    source: Path, target: Path, to_palette: Callable[[Any], IndexedImage], anyway: str | None
) -> tuple[Outcome, bytes]:
    """`anyway` says how to get a result that outgrows its input, or is None if that is allowed."""
    name = "standard input" if source == STANDARD else str(source)
    with readable(source):
        original = sys.stdin.buffer.read() if source == STANDARD else source.read_bytes()
    with open_picture(name, original) as picture, picture_errors(name):
        try:
            pixels = as_pixels(picture)
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
        orientation = picture.getexif().get(ORIENTATION, 1)
        kind = "JPEG" if picture.format == "MPO" else picture.format
        picture.close()
    if kind == "PNG":
        # Pillow does not pass this chunk on.
        coded = b"".join(whole for tag, whole in png.chunks(original) if tag == b"cICP")
        pixels = pixels._replace(colour_chunks=pixels.colour_chunks + coded)
    image = to_palette(pixels)
    contents = image.to_png()
    before, after = len(original), len(contents)
    outcome = Outcome(source, target, "compressed", before, after, len(image.palette), image.psnr)
    if after <= before or anyway is None:
        return outcome, contents
    if kind != "PNG":
        message = (
            f"{name} is smaller already as {kind} ({before:,} bytes) than as a palette PNG"
            f" ({after:,}), so it was skipped. To get the palette picture anyway, give"
            f" {anyway}."
        )
        return replace(outcome, status="skipped", message=message), b""
    contents = png.stripped(original, orientation if orientation in range(1, 9) else 1)
    message = (
        f"{name} would grow from {before:,} to {after:,} bytes, so {target} keeps its own pixels,"
        f" in {len(contents):,} bytes."
    )
    return Outcome(source, target, "kept", before, len(contents), message=message), contents


def _write(target: Path, contents: bytes, force: bool) -> None:
    if target == STANDARD:
        sys.stdout.buffer.write(contents)
        sys.stdout.buffer.flush()
    else:
        write_file(target, lambda draft: draft.write_bytes(contents), make_folder=True, force=force)
