"""A report: one HTML file that needs no network, and leads with the answer."""

import functools
import html
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import jinja2

from covey.report import charts
from covey.report.charts import Cloud, Plot
from covey.report.pictures import Gallery
from covey.report.rows import Members, RowIndex
from covey.runtime.disk import writing

# A section folds away the cards past this many.
OPEN_CARDS = 24


@dataclass(frozen=True)
class Share:
    """A table's cell with a bar behind its text."""

    text: str
    share: float
    colour: str = charts.COLOURS[0]
    members: Members | None = None


@dataclass(frozen=True)
class Link:
    """A table's cell that opens a list of rows."""

    text: str
    members: Members


Cell = str | Share | Link


@dataclass(frozen=True)
class Grid:
    """A table. Its first `left` columns are text, and the rest numbers.

    One that is `sortable` can be searched too, and shows its first rows until asked for more. In
    one that is `paired`, a cell is marked where it differs from that of the row above it.
    """

    kind: ClassVar[str] = "grid"
    head: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    left: int = 1
    sortable: bool = False
    paired: bool = False


@dataclass(frozen=True)
class Card:
    """One item among several of a kind, such as a cluster."""

    kind: ClassVar[str] = "card"
    title: str
    colour: str
    points: Sequence[str] = ()
    gallery: Gallery | None = None
    members: Members | None = None
    quotes: Sequence[str] = ()


@dataclass(frozen=True)
class Fold:
    """Parts that are out of sight until their title is clicked."""

    kind: ClassVar[str] = "fold"
    title: str
    parts: Sequence["Part"]


Part = str | Grid | Card | Gallery | Plot | Cloud | Fold


def folded(cards: Sequence[Part], plural: str, shown: int = OPEN_CARDS) -> list[Part]:
    """The first cards, and the others in a fold."""
    if len(cards) <= shown + 2:
        return list(cards)
    return [*cards[:shown], Fold(f"The other {len(cards) - shown:,} {plural}", cards[shown:])]


@dataclass(frozen=True)
class Section:
    """Text and tables take a row each. Cards and charts flow side by side."""

    title: str
    parts: Sequence[Part]


@dataclass(frozen=True)
class Report:
    title: str
    answer: str
    sections: Sequence[Section]

    @property
    def html(self) -> str:
        return template("page.html").render(report=self, charts=charts, index=RowIndex())

    def save(self, path: str | os.PathLike[str]) -> None:
        text = self.html
        with writing(path):
            Path(path).write_text(text, encoding="utf-8", errors="replace")

    def _repr_html_(self) -> str:
        style = "width:100%;height:800px;border:0"
        return (
            f'<iframe sandbox="allow-scripts" style="{style}"'
            f' srcdoc="{html.escape(self.html)}"></iframe>'
        )


@functools.cache
def template(name: str) -> jinja2.Template:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=jinja2.StrictUndefined,
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    ).get_template(name)
