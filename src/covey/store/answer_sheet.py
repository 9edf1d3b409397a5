"""A table of answers that someone has filled in, and the rows that it means."""

import contextlib
import re
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from covey.prepare.features import find_columns
from covey.reading.formats import read_table
from covey.reading.options import ReadOptions
from covey.reading.table import Table
from covey.reading.text.spelling import quoted
from covey.runtime.arguments import argument
from covey.runtime.errors import InputError
from covey.store.journal import Journal, Step

QUESTIONS = "questions.csv"


@dataclass(frozen=True)
class Sheet:
    """`labels` has each row number that the table lists, and `places` where it does."""

    table: Table
    labels: Step
    places: list[int]
    others: pl.DataFrame

    def checked(self, count: int) -> Step:
        for place, (row, label) in zip(self.places, self.labels.items(), strict=True):
            if label and row >= count:
                raise InputError(
                    f'{self.table.cell(place, "row")}: there is no row "{row}". The rows count from'
                    f" 0 to {count - 1:,}."
                )
        return {row: label for row, label in self.labels.items() if row < count}

    def answers(self, journal: Journal) -> tuple[dict[int, str], int]:
        """The labels by their rows' present numbers, and how many are for rows that are gone.

        The data may have grown or been sorted since the sheet was written.
        """
        given = {row: label for row, label in self.labels.items() if label}
        rows = self._as_asked(journal)
        if rows is None:
            rows = journal.identity.find_copied(self.others, list(self.labels))
            if all(old == new for old, new in rows.items()):
                rows = {row: row for row in self.checked(journal.identity.count)}
        found = {rows[row]: label for row, label in given.items() if row in rows}
        return found, len(given) - len(found)

    def _as_asked(self, journal: Journal) -> dict[int, int] | None:
        """The present rows, if this is a sheet that the journal knows."""
        listed = self.labels.keys()
        known = [asked for asked in journal.asked if listed == asked.keys()]
        if not known and self.table.name == QUESTIONS:
            known = [asked for asked in journal.asked if listed <= asked.keys()]
        if not known:
            return None
        rows = {old: journal.row_of(item) for old, item in known[-1].items()}
        return {old: new for old, new in rows.items() if new is not None}


def read_sheet(path: Path, reading: ReadOptions) -> Sheet:
    """Labels are kept as typed, but for outer spaces. `reading` are the options of the data."""
    table, (row_name, label_name) = _read(path, reading)
    names = [name for name in table.frame.columns if name not in (row_name, label_name)]
    typed = pl.DataFrame(table.as_typed([row_name, label_name])).cast(pl.String).fill_null("")
    labels: Step = {}
    places = []
    for place, (cell, text) in enumerate(typed.rows()):
        label = unicodedata.normalize("NFC", text.strip()) or None
        digits = re.fullmatch(r" *([0-9]{1,18})(\.0)? *", cell)
        if not digits:
            if label:
                raise InputError(
                    f"{table.cell(place, row_name)}: there is no row {quoted(cell)}. The rows count"
                    " from 0."
                )
            continue
        if (row := int(digits[1])) not in labels:
            places.append(place)
        labels[row] = first = labels.get(row) or label
        if first and label and first.casefold() != label.casefold():
            raise InputError(
                f"{table.cell(place, label_name)}: row {row} has two different labels. Keep one."
            )
    return Sheet(table, labels, places, pl.DataFrame(c[places] for c in table.as_typed(names)))


def _read(path: Path, reading: ReadOptions) -> tuple[Table, list[str]]:
    """The table, and its names for `row` and `label`. No label is taken for a missing value."""
    own = ReadOptions(encoding=reading.encoding, na="")
    # The sheet that Covey wrote has commas and one line of names, whatever the data has.
    with contextlib.suppress(InputError):
        return _with_columns(path, own)
    return _with_columns(path, replace(own, delimiter=reading.delimiter))


def _with_columns(path: Path, options: ReadOptions) -> tuple[Table, list[str]]:
    table = read_table(path, options)
    if not isinstance(table, Table):
        raise InputError(
            f'{table.name} is not a table. {argument("answers")} needs the columns "row" and'
            ' "label".'
        )
    return table, find_columns(["row", "label"], table.frame.columns, table.name, "answers")
