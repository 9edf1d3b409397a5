"""`covey describe`: what is in a file."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covey import limits
from covey.engine.rows import as_rows
from covey.files.dataset import Dataset
from covey.files.features import tidy_text
from covey.files.reader import read
from covey.files.result_tables import csv_writer
from covey.files.results import Writer
from covey.jobs.result import Reported
from covey.progress import Progress, silent
from covey.report.page import Report
from covey.report.wording import counted, number, text_table

HEAD = ["column", "kind", "missing", "mean", "std", "min", "max"]
MOST_PRINTED = 60


@dataclass(frozen=True)
class Column:
    """One column's figures. `std` divides by the count, and text has only `missing`."""

    name: str
    kind: str
    missing: int
    mean: float | None = None
    std: float | None = None
    min: float | None = None
    max: float | None = None

    def cells(self) -> list[str]:
        figures = (number(value, 5) for value in (self.mean, self.std, self.min, self.max))
        return [self.name, self.kind, f"{self.missing:,}", *figures]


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
            "columns.csv": csv_writer(pl.DataFrame(rows, infer_schema_length=None)),
            **super().writers(),
        }

    def report(self) -> Report:
        from covey.jobs.describe_report import describe_report

        return describe_report(self)


def run_describe(
    source: Any, by: str | int | None = None, *, progress: Progress = silent, **reading: Any
) -> Description:
    """Each column's kind, missing count, mean, deviation and range; with `by`, for each class."""
    progress("Reading", 0, None)
    data = read(source, **(reading if by is None else reading | {"target": by}))
    if data.source_columns == data.table.columns:
        hidden = ("excluded", "not asked for")
        frame = data.table.drop(name for name, why in data.left_out.items() if why in hidden)
    else:
        frame = pl.from_numpy(
            as_rows(data.X).values,
            data.feature_names,
            orient="row",
        )
    frame = pl.DataFrame([_comparable(column) for column in frame])
    classes, groups = None, []
    if data.targets.width:
        classes = data.targets[:, 0]
        name = f'{data.name}, column "{classes.name}",'
        limits.refuse_above(
            classes.n_unique(),
            limits.MOST_CATEGORIES,
            name,
            "different values",
            "Group by another.",
        )
        numbers = frame.select(pl.exclude(pl.String)).drop(classes.name, strict=False)
        for value in classes.unique().sort(nulls_last=True):
            inside = classes.eq_missing(value)
            some = numbers.filter(inside) if numbers.width else numbers
            groups.append(
                Group(
                    "(missing)" if value is None else str(value), int(inside.sum()), _figures(some)
                )
            )
    return Description(data, frame, _figures(frame), classes, groups)


def _comparable(column: pl.Series) -> pl.Series:
    return column.fill_nan(None) if column.dtype.is_float() else tidy_text(column)


def _figures(frame: pl.DataFrame) -> list[Column]:
    def figures(column: pl.Series) -> Column:
        if column.dtype == pl.String:
            return Column(column.name, "text", column.null_count())
        values = column.cast(pl.Float64)
        found = values.mean(), values.std(ddof=0), values.min(), values.max()
        finite = (
            value if isinstance(value, float) and np.isfinite(value) else None for value in found
        )
        return Column(column.name, "number", column.null_count(), *finite)

    return [figures(column) for column in frame]


def _printed(columns: list[Column]) -> list[str]:
    more = len(columns) - MOST_PRINTED
    lines = text_table(HEAD, [column.cells() for column in columns[:MOST_PRINTED]], left=2)
    return lines + [f"… and {more:,} more columns, which --json lists."] * (more > 0)
