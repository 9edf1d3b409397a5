"""Which of a table's columns are its numbers, and why each other one is not."""

import difflib
import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from covey.reading.options import Names
from covey.reading.table import Table, folded, is_date
from covey.runtime import chunks, spill
from covey.runtime.arguments import argument
from covey.runtime.errors import InputError
from covey.runtime.wording import series

# The reasons in `Dataset.left_out`.
EXCLUDED, NOT_ASKED, TARGET = "excluded", "not asked for", "the target"
IDS, ROW_IDS, CODES, TEXT, DATES = "ids", "row ids", "codes", "text", "dates"
EMPTY, MOSTLY_EMPTY = "empty", "mostly empty"

_ID = (
    r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*|(row|record|case|customer|user|item|sample)id)"
    r"|.*[a-z]I[Dd]"
)
_DATE = r"(?i)(.*[\W_])?date|date[\W_].*"
_COUNTER = (
    r"(?i)#|n[or]\.?|idx|index|level_0|__index_level_0__|obs|record|Unnamed: \d+"
    r"|row[ _.]?(n|no|num|number|names?)?"
)
# Under any other name, a column that counts up by one is a counter unless it is a time.
_TIME = r"(?i).*(year|month|week|day|hour|time|period|step|epoch|age).*|[txy]"
_CODE = r"(?i)(.* )?(zip|(zip|post|postal)? ?code|plz|(tele)?phone|fax|sku|ean|upc|isbn|ssn|fips)"
_SERIAL = (
    r"(?i)(.* )?(account|invoice|order|serial|ticket|phone|policy|card|customer|employee|member)"
    r" ?(n[or]|num|number|key)"
)
_FEWEST_COUNTED = 10


class ColumnFinder:
    """Finds a column by its name: exactly, or else whatever the letter case and spacing."""

    def __init__(self, names: Sequence[str]) -> None:
        self._exact = set(names)
        self._loose = {folded(name): name for name in reversed(names)}

    def __call__(self, name: str) -> str | None:
        return name if name in self._exact else self._loose.get(folded(name))


def find_columns(given: Names | None, names: Sequence[str], source: str, option: str) -> list[str]:
    """Columns by name, by position from 1, or by a range of positions such as `2-5`."""
    if given is None:
        return []
    find, found = ColumnFinder(names), []
    for item in [given] if isinstance(given, str | int) else given:
        whole = find(str(item))
        for part in [whole] if whole else str(item).split(","):
            span = re.fullmatch(r" *([0-9]{1,9})(?:-([0-9]{1,9}))? *", part)
            first, last = (int(span[1]), int(span[2] or span[1])) if span else (0, 0)
            if (name := find(part)) and not (isinstance(item, int) and 1 <= item <= len(names)):
                found.append(name)
            elif 1 <= first <= last <= len(names):
                found += names[first - 1 : last]
            else:
                close = difflib.get_close_matches(part, names, 1)
                raise InputError(
                    f'{source} has no column "{part}" for {argument(option)}. '
                    + (f'Did you mean "{close[0]}"?' if close else f"It has {series(names)}.")
                )
    return list(dict.fromkeys(found))


def choose_features(
    table: Table, asked: list[str], set_aside: dict[str, str]
) -> tuple[list[str], dict[str, str]]:
    """The features, and why each other column is not one."""
    left_out, wanted = {}, set(asked)
    for column in table.frame:
        name = column.name
        if name in set_aside or (asked and name not in wanted):
            left_out[name] = set_aside.get(name, NOT_ASKED)
        elif not asked and (reason := _unfit(column, table)):
            left_out[name] = reason
        elif name in table.undecided:
            raise InputError(f"{(table.doubts | table.faults)[name]}.")
        elif name in table.faults:
            raise unusable(table.faults[name], name)
    features = [name for name in asked or table.frame.columns if name not in left_out]
    if not features:
        counters = table.unnamed - table.index
        features = [name for name, why in left_out.items() if why == ROW_IDS and name in counters]
    return features, {name: why for name, why in left_out.items() if name not in features}


def unusable(problem: str, name: str) -> InputError:
    return InputError(
        f"{problem}. Fix the cell, or leave the column out with {argument('exclude', name)}."
    )


def _unfit(column: pl.Series, table: Table) -> str | None:
    name = column.name
    if name in table.index:
        return DATES if is_date(column.dtype) else ROW_IDS
    if not column.dtype.is_numeric():
        return _unfit_text(column, table)
    if 2 * column.null_count() > len(column):
        return MOSTLY_EMPTY if column.count() else EMPTY
    if named_as_id(name) and is_whole(column):
        return IDS
    if re.fullmatch(_DATE, name) and is_whole(column) and (column > 9999).all():
        return DATES
    first_unnamed = table.headed and name in table.unnamed and name == table.frame.columns[0]
    if re.fullmatch(_COUNTER, name) or first_unnamed:
        return ROW_IDS if is_whole(column) and _all_differ(column) else None
    counter = name in table.unnamed and (table.headed or len(column) >= _FEWEST_COUNTED)
    return ROW_IDS if counter and _counts_up(column) else None


def nominal(column: pl.Series) -> str | None:
    """Why a column of numbers measures nothing, if it does not: it counts rows, or holds codes."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", column.name).strip()
    if len(column) >= 2 * _FEWEST_COUNTED and column[0] in (0, 1) and _counts_up(column):
        return None if re.fullmatch(_TIME, name) else ROW_IDS
    # "Lines of code" is a count.
    if re.fullmatch(_CODE, name) and " of " not in name.lower() and is_whole(column):
        return CODES
    if re.fullmatch(_SERIAL, name) and is_whole(column) and (column > 999).all():
        return IDS
    return None


def _unfit_text(column: pl.Series, table: Table) -> str | None:
    if named_as_id(column.name):
        return IDS
    if column.name in table.faults:
        return None
    if is_date(column.dtype) or column.name in table.undecided:
        return DATES
    return CODES if column.name in table.codes else TEXT if column.count() else EMPTY


def named_as_id(name: str) -> bool:
    return bool(re.fullmatch(_ID, name))


def is_whole(column: pl.Series) -> bool:
    return column.dtype.is_integer() or chunks.every(lambda part: part == part.floor(), column)


def _counts_up(column: pl.Series) -> bool:
    if column.null_count() or column[-1] - column[0] != len(column) - 1:
        return False
    steps = (column[s.start : s.stop + 1] for s in chunks.spans(len(column)))
    return all((part.cast(pl.Float64).diff() == 1).all() for part in steps)


def _all_differ(column: pl.Series) -> bool:
    values = spill.copy(chunks.to_array(chunks.mapped(pl.Series.drop_nulls, column)))
    values.sort()
    same = spill.mapped(np.equal, values[1:], values[:-1]) if len(values) > 1 else np.zeros(1)
    return column.null_count() < 2 and not same.any()


def tidy_text(column: pl.Series) -> pl.Series:
    """Text as it is compared: trimmed, with accents composed, and null where nothing is left."""
    if column.dtype != pl.String:
        return column
    return chunks.mapped(_tidied, column)


def trimmed(text: pl.Series) -> pl.Series:
    """`tidy_text`, for one piece. A no-break space is a space."""
    return (
        text.str.replace_all("\u00a0", " ").str.strip_chars().str.normalize("NFC").replace("", None)
    )


def _tidied(column: pl.Series) -> pl.Series:
    kinds = column.drop_nulls().unique()
    tidy = trimmed(kinds)
    return column if tidy.equals(kinds) else column.replace_strict(kinds, tidy, default=None)
