"""Columns for the results: `1E5`, `1.10` and `31/12/2024` go out as they came in."""

from dataclasses import dataclass

import polars as pl

from covey.reading.table import Cells, Columns
from covey.reading.text.columns import Column
from covey.runtime import chunks


@dataclass(frozen=True)
class Originals:
    """`texts` are the cells of some columns. `reread` gives those of the ones that are `unread`."""

    values: dict[str, pl.Series]
    texts: dict[str, pl.Series]
    unread: set[str]
    reread: Columns | None

    @classmethod
    def of(cls, cells: Cells, found: dict[str, Column]) -> "Originals":
        values = {name: column.values for name, column in found.items()} | cells.kept
        for name, column in found.items():
            if column.code is not None and column.code.dtype.is_integer() and not cells.untyped:
                values[name] = column.values if name in cells.textual else column.code
        typed = {name for name, column in found.items() if column.values.dtype != pl.String}
        texts = {name: c.text for name, c in found.items() if c.text is not None and name in typed}
        return cls(values, texts, (cells.respelt & typed) - set(texts), cells.text)

    def __call__(self, names: list[str]) -> list[pl.Series]:
        texts = dict(self.texts)
        if self.reread and (unread := [n for n in dict.fromkeys(names) if n in self.unread]):
            texts |= {column.name: column for column in self.reread(unread)}
        return [
            _as_typed(self.values[name], texts[name]) if name in texts else self.values[name]
            for name in names
        ]


def _as_typed(values: pl.Series, text: pl.Series) -> pl.Series:
    """The values if they are written as the text is, and else the text."""
    spans = chunks.spans(len(values), 2)

    def cells(span: slice) -> pl.Series:
        return text[span].str.strip_chars().set(values[span].is_null(), None)

    if values.dtype != pl.Datetime and all(
        values[span].cast(pl.String).equals(cells(span))
        for span in [slice(0, min(len(values), 100)), *spans]
    ):
        return values
    return chunks.stacked(map(cells, spans))
