"""What is in a file, column by column."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from covey.commands.describe import COLUMNS
from covey.commands.describe.figures import Column
from covey.commands.result import Reported
from covey.prepare.dataset import Dataset
from covey.runtime.arguments import argument
from covey.runtime.wording import counted, series, text_table
from covey.store.result_tables import table_writer
from covey.store.results import Writer

HEAD = ["column", "kind", "missing", "mean", "std", "min", "max"]
MOST_PRINTED = 60


@dataclass(frozen=True)
class Group:
    """The rows that share one value of the column to group by."""

    value: str
    rows: int
    columns: list[Column]


@dataclass(frozen=True)
class Description(Reported):
    """`frame` holds what was described, and `classes` each row's value of the column `by`."""

    data: Dataset
    frame: pl.DataFrame
    columns: list[Column]
    classes: pl.Series | None
    groups: list[Group]

    def headline(self) -> str:
        kinds = Counter(column.kind for column in self.columns)
        words = {"number": "numbers", "date": "dates", "text": "text"}
        parts = [f"{kinds[kind]:,} of {word}" for kind, word in words.items() if kinds[kind]]
        return (
            f"{self.data.name} has {counted(len(self.data), 'row')} and"
            f" {counted(len(self.columns), 'column')}: {series(parts)}. Missing cells:"
            f" {sum(column.missing for column in self.columns):,}."
        )

    def summary(self) -> list[str]:
        lines = [self.headline(), *self.data.notes, "", *_printed(self.columns)]
        for group in self.groups[:MOST_PRINTED]:
            assert self.classes is not None
            lines += [
                "",
                f"{self.classes.name} = {group.value}: {counted(group.rows, 'row')}",
                *_printed(group.columns),
            ]
        if len(self.groups) > MOST_PRINTED:
            lines.append(f"… and {len(self.groups) - MOST_PRINTED:,} more classes.")
        return lines

    def to_dict(self) -> dict[str, Any]:
        figures = {"rows": len(self.data), "columns": [asdict(column) for column in self.columns]}
        if self.classes is not None:
            figures |= {"by": self.classes.name, "groups": [asdict(group) for group in self.groups]}
        return figures | {"notes": self.data.notes}

    def writers(self) -> dict[str, Writer]:
        rows = [asdict(column) for column in self.columns]
        if self.groups:
            rows = [{"class": None} | row for row in rows]
            rows += [
                {"class": g.value} | asdict(column) for g in self.groups for column in g.columns
            ]
        return {
            COLUMNS: table_writer(pl.DataFrame(rows, infer_schema_length=None)),
            **super().writers(),
        }


def _printed(columns: list[Column]) -> list[str]:
    more = len(columns) - MOST_PRINTED
    lines = text_table(HEAD, [column.cells() for column in columns[:MOST_PRINTED]], left=2)
    if more > 0:
        lines.append(f"… and {more:,} more columns, which {argument('json', True)} lists.")
    return lines
