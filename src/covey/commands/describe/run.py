"""`covey describe`: what is in a file."""

from dataclasses import replace
from typing import Any

import polars as pl

from covey.commands.describe.figures import ColumnFigures
from covey.commands.describe.report import describe_report
from covey.commands.describe.result import Description, Group
from covey.prepare import features
from covey.prepare.dataset import Dataset
from covey.prepare.options import Choosing
from covey.prepare.reader import read_dataset
from covey.reading.options import ReadOptions
from covey.reading.table import Table, is_date
from covey.runtime import chunks, limits
from covey.runtime.arguments import with_groups
from covey.runtime.progress import Progress, silent
from covey.runtime.spans import steady_spans


@with_groups
def run_describe(
    source: Any,
    by: str | int | None = None,
    *,
    target: Any = None,
    progress: Progress = silent,
    choosing: Choosing,
    reading: ReadOptions,
) -> Description:
    """Each column's kind, missing count, mean, deviation and range; with `by`, for each class."""
    data = read_dataset(source, target if by is None else by, choosing, reading, progress=progress)
    frame, classes = _described(data), data.targets[:, 0] if data.targets.width else None
    whole = ColumnFigures(frame.schema)
    for span in steady_spans(len(data), frame.width):
        whole.add(frame[span])
    groups = [] if classes is None else _groups(data, frame, classes)
    typed = data.source.frame.schema if isinstance(data.source, Table) else {}
    columns = [
        replace(column, kind="date") if is_date(typed.get(column.name)) else column
        for column in whole.columns()
    ]
    return Description(
        data, frame, columns, classes, groups, inputs=data.paths, draw=describe_report
    )


def _described(data: Dataset) -> pl.DataFrame:
    """The columns that were not set aside, as numbers or as text."""
    if not isinstance(data.source, Table):
        frame = chunks.from_array(data.X, data.feature_names)
        return chunks.mapped(lambda part: part.fill_nan(None), frame)
    hidden = features.EXCLUDED, features.NOT_ASKED
    shown = (c for c in data.source.frame if data.left_out.get(c.name) not in hidden)
    return pl.DataFrame([c if c.dtype.is_numeric() else _as_text(c) for c in shown])


def _as_text(column: pl.Series) -> pl.Series:
    return features.tidy_text(chunks.mapped(lambda part: part.cast(pl.String), column))


def _groups(data: Dataset, frame: pl.DataFrame, classes: pl.Series) -> list[Group]:
    values = chunks.distinct(classes, limits.MOST_CATEGORIES).sort().to_list()
    if classes.null_count():
        values.append(None)
    name = f'{data.name}, column "{classes.name}",'
    limits.refuse_above(
        len(values), limits.MOST_CATEGORIES, name, "different values", "Group by another."
    )
    numbers = pl.DataFrame([c for c in frame if c.dtype != pl.String and c.name != classes.name])
    tallies = {value: ColumnFigures(numbers.schema) for value in values}
    for span in steady_spans(len(data), numbers.width):
        part = numbers[span] if numbers.width else classes[span].to_frame()
        rows = classes[span].to_frame("class").with_row_index().group_by("class").agg("index")
        for value, inside in zip(rows["class"], rows["index"], strict=True):
            tallies[value].add(part[inside])
    return [
        Group("(missing)" if value is None else str(value), tally.rows, tally.columns())
        for value, tally in tallies.items()
    ]
