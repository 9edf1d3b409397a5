"""A table of answers that someone has filled in."""

import re
import unicodedata
from pathlib import Path

import polars as pl

from covey.prepare.features import find_columns
from covey.reading.formats import load
from covey.reading.options import ReadOptions
from covey.reading.table import Table
from covey.reading.text.spelling import quoted, unguarded
from covey.runtime.errors import InputError


def read_answers(path: Path, count: int, need_one: bool = True) -> dict[int, str]:
    """The `label` of each `row` that has one. Labels are kept as typed, but for outer spaces."""
    table = load(path, ReadOptions())
    if not isinstance(table, Table):
        raise InputError(
            f'{table.name} is not a table. --answers needs the columns "row" and "label".'
        )
    columns = find_columns(["row", "label"], table.frame.columns, table.name, "--answers")
    answers: dict[int, str] = {}
    for place, (row, cell) in enumerate(
        table.frame.select(columns).cast(pl.String).fill_null("").rows()
    ):
        if not (label := unicodedata.normalize("NFC", unguarded(cell.strip()))):
            continue
        digits = re.fullmatch(r" *([0-9]{1,18})(\.0)? *", row)
        if not digits or int(digits[1]) >= count:
            raise InputError(
                f"{table.cell(place, columns[0])}: there is no row {quoted(row)}. The rows count"
                f" from 0 to {count - 1:,}."
            )
        if answers.setdefault(int(digits[1]), label) != label:
            raise InputError(
                f"{table.cell(place, columns[1])}: row {digits[1]} has two different labels. Keep"
                " one."
            )
    if need_one and not answers:
        raise InputError(f'{table.name} has no answers. Fill in its column "label".')
    return answers
