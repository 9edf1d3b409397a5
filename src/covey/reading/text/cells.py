"""Which of a table's columns are numbers, and what numbers they are."""

import contextlib
import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from covey.reading.table import Table
from covey.reading.text.spelling import (
    CODE,
    FORMULA,
    MISSING,
    NEGATIVE,
    NUMBER,
    UNIT,
    is_number,
    quoted,
)
from covey.runtime import chunks
from covey.runtime.errors import InputError
from covey.runtime.threads import map_items

# With this share of numbers, a column's other cells are mistakes. With the lower one, they may be.
MOSTLY_NUMBERS = 0.75
PARTLY_NUMBERS = 0.25
_SAMPLED = 500
_TOTAL = r"(?i)(grand )?(totals?|sum|average|mean):?"


@dataclass(frozen=True)
class Typed:
    """`frame` has numbers where a column is nothing else. The rest is text, as the file had it.

    `faults` says, for a column that is mostly numbers, why it cannot be used. `doubts` names
    the first word in a column that is partly numbers. `codes` hold numbers such as 007.
    """

    frame: pl.DataFrame
    faults: dict[str, str]
    doubts: dict[str, str]
    codes: dict[str, pl.Series]


@dataclass(frozen=True)
class _Cells:
    """Text that may be numbers: bare, with nulls for missing, and what each decimal mark fits."""

    bare: pl.Series
    fits: dict[str, pl.Series]

    def needs(self, mark: str) -> bool:
        other = self.fits["," if mark == "." else "."]
        return bool((self.fits[mark] & ~other).any())


def missing_cells(column: pl.Series) -> pl.Series:
    """Which cells of a column of numbers or of text are missing."""
    if column.dtype != pl.String:
        return column.is_null()
    kinds = column.unique()
    return column.is_null() | column.is_in(
        kinds.filter(kinds.str.strip_chars().str.contains(MISSING)).implode()
    )


def type_columns(table: Table, decimal: str | None) -> Typed:
    if decimal not in (None, ".", ","):
        raise InputError(f'--decimal is "{decimal}". Give "." or ",".')
    given = _without_total(table).get_columns()
    found = map_items(lambda column: _first_look(column, decimal), given, 5 * table.frame.height)
    looks = list(zip(given, found, strict=True))
    columns = {column.name: column if isinstance(look, _Cells) else look for column, look in looks}
    undecided = {column.name: look for column, look in looks if isinstance(look, _Cells)}

    typed = Typed(pl.DataFrame(), {}, {}, {})
    marks = {
        mark
        for mark in NUMBER
        for cells in undecided.values()
        if cells.needs(mark) and _share(cells) > 0.5
    }
    marks |= {"."} if any(column.dtype.is_float() for column in columns.values()) else set()
    for name, cells in undecided.items():
        columns[name] = _settle(table, columns[name], cells, decimal, marks, typed)
    empty = {name for name in table.unnamed if chunks.every(missing_cells, columns[name])}
    frame = pl.DataFrame([column for name, column in columns.items() if name not in empty])
    return Typed(frame, typed.faults, typed.doubts, typed.codes)


def _first_look(column: pl.Series, decimal: str | None) -> pl.Series | _Cells:
    """The finished column, unless that depends on the others."""
    if column.dtype != pl.String:
        return without_nan(column)
    if _is_words(column):
        return _unguarded(column)
    plain = _plain_numbers(column, decimal)
    return _examine(column) if plain is None else plain


def without_nan(column: pl.Series) -> pl.Series:
    if column.dtype.is_float() and column.is_nan().any():
        return chunks.mapped(lambda part: part.fill_nan(None), column)
    return column


def _without_total(table: Table) -> pl.DataFrame:
    frame = table.frame
    label = next((cell for cell in frame.row(-1) if cell not in (None, "")), None)
    if isinstance(label, str) and re.fullmatch(_TOTAL, label.strip()) and frame.height > 2:
        column = frame[:, frame.row(-1).index(label)]
        if (column == label).sum() == 1 and frame.width > 1:
            table.notes.append(f"Left out the last row, {quoted(label)}: it sums up the others.")
            return frame[:-1]
    return frame


def _is_words(column: pl.Series) -> bool:
    rows = np.arange(0, len(column), 1 + len(column) // _SAMPLED)
    sample = chunks.rows_at(column, rows).drop_nulls().unique(maintain_order=True)
    present = sample.filter(~sample.str.strip_chars().str.contains(MISSING))
    return len(present) > 0 and not any(map(is_number, present))


def _unguarded(column: pl.Series) -> pl.Series:
    if column.str.starts_with("'").any():
        return chunks.mapped(lambda part: part.str.replace(f"^'({FORMULA})", "$1"), column)
    return column


def _plain_numbers(column: pl.Series, decimal: str | None) -> pl.Series | None:
    """The quick way, for a column that needs no cleaning and cannot be read two ways."""
    if (whole := _all_as(pl.Int64, column)) is not None:
        zeros = column.str.starts_with("0")
        return None if zeros.any() and (zeros & (column != "0")).any() else whole
    if decimal == "," or all(re.match(NUMBER[","], cell) for cell in column.head(50).drop_nulls()):
        return None
    numbers = _all_as(pl.Float64, column)
    if numbers is None or not column.str.contains(".", literal=True).any():
        return None
    return without_nan(numbers)


def _all_as(kind: type[pl.DataType], column: pl.Series) -> pl.Series | None:
    """The column in this type, if every cell can be."""

    def cast(part: pl.Series) -> pl.Series:
        numbers = part.cast(kind, strict=False)
        if numbers.null_count() > part.null_count():
            raise ArithmeticError
        return numbers

    with contextlib.suppress(ArithmeticError):
        return chunks.mapped(cast, column)
    return None


def _examine(column: pl.Series) -> _Cells:
    def tidied(part: pl.Series) -> pl.Series:
        part = part.str.normalize("NFKC").str.strip_chars().str.replace("−", "-", literal=True)
        return part.set(part.str.contains(MISSING).fill_null(False), None)

    def signed(part: pl.Series) -> pl.Series:
        if len(units) == 1:
            part = part.str.replace(f"^([-+(]?){UNIT} ?| ?{UNIT}$", "$1")
        return part.str.replace(NEGATIVE, "-${1}${2}")

    tidy = chunks.mapped(tidied, column)
    found = (part.str.extract(f"({UNIT})").drop_nulls().unique() for part in chunks.slices(tidy))
    units = {unit for some in found for unit in some}
    bare = chunks.mapped(signed, tidy)
    return _Cells(bare, {mark: bare.str.contains(pattern) for mark, pattern in NUMBER.items()})


def _share(cells: _Cells) -> float:
    return float((cells.fits["."] | cells.fits[","]).sum() / max(1, cells.bare.count()))


def _settle(
    table: Table,
    column: pl.Series,
    cells: _Cells,
    decimal: str | None,
    marks: set[str],
    into: Typed,
) -> pl.Series:
    """The column as numbers, or as its text with the reason noted `into`."""
    name, share = column.name, _share(cells)
    own = [mark for mark in NUMBER if cells.needs(mark)]
    if own:
        mark = decimal or max(own, key=lambda mark: cells.fits[mark].sum())
    else:
        mark = decimal or (next(iter(marks)) if len(marks) == 1 else "")
    stray = ~cells.fits[mark or "."]
    if stray.any():
        row = int(stray.arg_max() or 0)
        problem = f"{table.cell(row, name)}: {quoted(column[row])} is not a number"
        if is_number(column[row]):
            problem += " written like the column's others (see --decimal)"
        if share >= MOSTLY_NUMBERS:
            into.faults[name] = problem
        elif share >= PARTLY_NUMBERS:
            into.doubts[name] = problem
        return _unguarded(column)
    if not mark:
        either = cells.bare.str.contains("," if table.likely_decimal and not marks else "[.,]")
        if either.any():
            row = int(either.arg_max() or 0)
            into.faults[name] = (
                f"{table.cell(row, name)}: {quoted(column[row])} could have a decimal mark or a "
                "thousands mark. Say which the decimal mark is with --decimal . or --decimal ,"
            )
            return column
    groups = f"[{',' if mark != ',' else '.'}'’ ]"
    digits = chunks.mapped(
        lambda t: t.str.replace_all(groups, "").str.replace(",", "."), cells.bare
    )
    numbers = _all_as(pl.Int64, digits)
    if numbers is None:
        numbers = chunks.mapped(lambda part: part.cast(pl.Float64), digits)
    if cells.bare.str.contains(CODE).any() and not digits.str.contains(".", literal=True).any():
        into.codes[name] = numbers
        return column
    return numbers
