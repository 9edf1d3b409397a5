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


@dataclass(frozen=True)
class Share:
    """A table's cell with a bar behind its text."""

    text: str
    share: float
    colour: str = charts.COLOURS[0]


@dataclass(frozen=True)
class Grid:
    """A table. Its first `left` columns are text, and the rest numbers."""

    kind: ClassVar[str] = "grid"
    head: Sequence[str]
    rows: Sequence[Sequence[str | Share]]
    left: int = 1


@dataclass(frozen=True)
class Card:
    """One item among several of a kind, such as a cluster."""

    kind: ClassVar[str] = "card"
    title: str
    colour: str
    points: Sequence[str] = ()
    gallery: Gallery | None = None


Part = str | Grid | Card | Gallery | Plot | Cloud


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
        return template("page.html").render(report=self, charts=charts)

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self.html, encoding="utf-8", errors="replace")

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
