"""`covey describe`: what is in a file."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import polars as pl

from covey.commands.describe.figures import Column, ColumnFigures, steady_spans
from covey.commands.result import Reported
from covey.prepare.dataset import Dataset
from covey.prepare.features import tidy_text
from covey.prepare.reader import read
from covey.reading.text.cells import without_nan
from covey.report.page import Report
from covey.runtime import chunks, limits
from covey.runtime.progress import Progress, silent
from covey.runtime.wording import counted, text_table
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

    @property
    def inputs(self) -> tuple[Path, ...]:
        return self.data.paths

    def headline(self) -> str:
        numbers = sum(column.kind == "number" for column in self.columns)
        return (
            f"{self.data.name} has {counted(len(self.data), 'row')} and"
            f" {counted(len(self.columns), 'column')}: {numbers:,} of numbers and"
            f" {len(self.columns) - numbers:,} of text. Missing cells:"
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
        return lines + [f"… and {len(self.groups) - MOST_PRINTED:,} more classes."] * (
            len(self.groups) > MOST_PRINTED
        )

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
            "columns.csv": table_writer(pl.DataFrame(rows, infer_schema_length=None)),
            **super().writers(),
        }

    def report(self) -> Report:
        from covey.commands.describe.report import describe_report

        return describe_report(self)


def run_describe(
    source: Any, by: str | int | None = None, *, progress: Progress = silent, **reading: Any
) -> Description:
    """Each column's kind, missing count, mean, deviation and range; with `by`, for each class."""
    progress("Reading", 0, None)
    data = read(source, **(reading if by is None else reading | {"target": by}))
    if data.source_columns == data.table.columns:
        hidden = ("excluded", "not asked for")
        gone = {name for name, why in data.left_out.items() if why in hidden}
        frame = pl.DataFrame([_comparable(c) for c in data.table if c.name not in gone])
    else:
        frame = chunks.from_array(data.X, data.feature_names)
        frame = pl.DataFrame([without_nan(column) for column in frame])
    classes, groups = None, []
    if data.targets.width:
        classes = data.targets[:, 0]
        values = chunks.distinct(classes, limits.MOST_CATEGORIES).sort().to_list()
        values += [None] * bool(classes.null_count())
        name = f'{data.name}, column "{classes.name}",'
        limits.refuse_above(
            len(values), limits.MOST_CATEGORIES, name, "different values", "Group by another."
        )
        numbers = pl.DataFrame(
            [c for c in frame if c.dtype != pl.String and c.name != classes.name]
        )
        tallies = {value: ColumnFigures(numbers.schema) for value in values}
        for span in steady_spans(len(data), numbers.width):
            part = numbers[span] if numbers.width else classes[span].to_frame()
            rows = classes[span].to_frame("class").with_row_index().group_by("class").agg("index")
            for value, inside in zip(rows["class"], rows["index"], strict=True):
                tallies[value].add(part[inside])
        groups = [
            Group("(missing)" if value is None else str(value), tally.rows, tally.columns())
            for value, tally in tallies.items()
        ]
    whole = ColumnFigures(frame.schema)
    for span in steady_spans(len(data), frame.width):
        whole.add(frame[span])
    return Description(data, frame, whole.columns(), classes, groups)


def _comparable(column: pl.Series) -> pl.Series:
    return tidy_text(without_nan(column))


def _printed(columns: list[Column]) -> list[str]:
    more = len(columns) - MOST_PRINTED
    lines = text_table(HEAD, [column.cells() for column in columns[:MOST_PRINTED]], left=2)
    return lines + [f"… and {more:,} more columns, which --json lists."] * (more > 0)
