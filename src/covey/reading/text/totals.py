"""Closing rows that sum up the others. A label alone proves nothing: `average` may be a grade."""

import math
import re
from typing import Any

import polars as pl

from covey.reading.text.spelling import value_of

_SUM = r"(grand )?totals?|sum|summe|gesamt"
_MEAN = r"average|mean|avg"
_MOST_ROWS = 3
# A mean of fewer rows than this may equal the next row by chance.
_LEAST_AVERAGED = 4


def labelled_rows(frame: pl.DataFrame) -> list[str]:
    """The labels of the last rows, as far as they name a total or a mean that no other row does."""
    labels: list[str] = []
    while frame.width > 1 and len(labels) < min(_MOST_ROWS, frame.height - 2):
        row = frame.row(-1 - len(labels))
        label = next((cell for cell in row if cell is not None), None)
        if not (isinstance(label, str) and re.fullmatch(f"(?i) *({_SUM}|{_MEAN}):? *", label)):
            break
        if (frame[:, row.index(label)] == label).sum() > 1:
            break
        labels.insert(0, label)
    return labels


def sums_up(label: str, row: dict[str, Any], columns: list[pl.Series]) -> bool:
    """Whether a row holds the sums or the means of the other rows' `columns` of numbers."""
    if any(row[column.name] == label for column in columns):
        return True  # It stands where a number belongs.
    filled = [(column, found) for column in columns if (found := _readings(row[column.name]))]
    if re.search(_MEAN, label.lower()):
        means = sum(_near(found, column.mean()) for column, found in filled)
        return 2 * means > len(filled) and len(columns[0]) >= _LEAST_AVERAGED
    sums = any(_near(found, column.sum()) and column.sum() for column, found in filled)
    largest = sum(min(found) > float(column.max()) * 2 > 0 for column, found in filled)  # type: ignore[arg-type]
    return not filled or sums or 2 * largest > len(filled)


def _readings(cell: Any) -> list[float]:
    if isinstance(cell, str):
        return [value for mark in ".," if (value := value_of(cell, mark)) is not None]
    return [cell] if isinstance(cell, int | float) else []


def _near(readings: list[float], figure: Any) -> bool:
    return any(math.isclose(value, figure, rel_tol=0.005, abs_tol=0.005) for value in readings)
