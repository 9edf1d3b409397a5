"""The report of `covey compress`: before and after, with the palette."""

from pathlib import Path

import numpy as np
from PIL import Image

from covey.commands.compress.result import STANDARD, Compression, Outcome
from covey.palette.indexed import as_rgba
from covey.palette.pixels import as_pixels
from covey.reading.pictures import open_picture
from covey.report.charts import colour
from covey.report.groups import not_shown
from covey.report.page import Card, Grid, Part, Report, Section
from covey.report.pictures import Gallery, Picture, data_address, encoded
from covey.runtime.arguments import argument
from covey.runtime.wording import percent

MOST_SHOWN, MOST_LISTED = 24, 5000
# The middle of a picture is shown pixel for pixel, as scaling it down would hide the dithering.
DETAIL = 224


def compress_report(result: Compression) -> Report:
    shown = [o for o in result.written if STANDARD not in (o.source, o.target)][:MOST_SHOWN]
    sizes = [
        [str(o.source), f"{o.before:,}", f"{o.after:,}", percent(1 - o.after / o.before)]
        for o in result.written[:MOST_LISTED]
    ]
    listed = not_shown(len(sizes), len(result.written), "pictures", argument("json", True))
    everything: list[Part] = []
    if len(shown) < len(sizes):
        table = Grid(["picture", "bytes before", "bytes after", "saved"], sizes, sortable=True)
        everything = [f"The first {len(shown)} are shown above.{listed}", table]
    left = [str(outcome) for outcome in result.outcomes if not outcome.is_written]
    return Report(
        "Compressed pictures",
        result.headline(),
        [
            Section("Before and after", list(map(_card, shown))),
            Section("Every picture", everything),
            Section("Not written", [*left, *result.notes()]),
        ],
    )


def _card(outcome: Outcome) -> Card:
    before, after = _upright(outcome.source), _upright(outcome.target)
    pictures = [_picture(_shrunk(before), "before"), _picture(_shrunk(after), "after")]
    if max(before.size) > DETAIL:
        pictures += [
            _picture(_middle(before), "its middle, before"),
            _picture(_middle(after), "after"),
        ]
    if outcome.colors:
        colours = np.array([found for _, found in after.getcolors() or ()], np.uint8)
        colours = colours[colours.sum(axis=1).argsort()]
        swatches = np.pad(colours, ((0, -len(colours) % 32), (0, 0))).reshape(-1, 32, 4)
        pictures.append(
            _picture(Image.fromarray(swatches.repeat(7, 0).repeat(7, 1)), "the palette")
        )
    return Card(
        outcome.source.name,
        colour(0),
        [outcome.figures() if outcome.colors else "A palette is larger, so it keeps its pixels."],
        Gallery({"": pictures}, "full"),
    )


def _upright(path: Path) -> Image.Image:
    return Image.fromarray(as_rgba(as_pixels(open_picture(path.name, path.read_bytes())).values))


def _shrunk(image: Image.Image) -> Image.Image:
    small = image.copy()
    small.thumbnail((DETAIL, DETAIL))
    return small


def _middle(image: Image.Image) -> Image.Image:
    left, top = (max(0, (side - DETAIL) // 2) for side in image.size)
    return image.crop((left, top, min(image.width, left + DETAIL), min(image.height, top + DETAIL)))


def _picture(image: Image.Image, caption: str) -> Picture:
    return Picture(data_address(*encoded(image, exact=True)), caption)
