"""From a reader's cells to a typed table.

Only text from a text file, a sheet or JSON is guessed at. A typed column changes only where the
user's options or the fitted file's guesses say so.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from covey.reading.guesses import ColumnGuess, Guesses
from covey.reading.options import ReadOptions
from covey.reading.table import WIDE, Cells, Table
from covey.reading.text import columns as one
from covey.reading.text import sentinels, totals
from covey.reading.text.columns import Column, Rules
from covey.reading.text.originals import Originals
from covey.reading.text.spelling import is_missing, quoted, value_of
from covey.runtime import chunks
from covey.runtime.arguments import argument
from covey.runtime.threads import map_items
from covey.runtime.wording import counted, series

# Whole numbers of 19 digits and more are hashes or accounts, which a float could not tell apart.
_LONGEST = 10**18

Known = dict[str, ColumnGuess]


def type_cells(cells: Cells, options: ReadOptions, earlier: Guesses) -> Table:
    """`earlier` is how the file that a model was fitted on was read."""
    table = cells.table
    given = options.missing_words()
    na = earlier.na if given is None else given
    rules = Rules(
        options.decimal,
        options.date_order,
        is_missing if na is None else lambda cell: cell.strip().lower() in ("", "nan"),
        na is None,
        cells.usual_mark,
        table.cell,
    )
    known = earlier.matched(table.frame.columns, table.headed)
    found = _without_totals(cells, partial(_typed, cells, rules, na, known, earlier))
    spare = {name for name in table.unnamed if name not in known and not found[name].values.count()}
    spare = spare if len(spare) < len(found) else set()
    found = {name: column for name, column in found.items() if name not in spare}
    map_items(_measure, list(_numbers(found).values()), table.frame.height)
    if na is None:
        _drop_sentinels(table, found, known, cells.untyped and earlier.sentinels)
    else:
        _drop_numbers(found, [value for word in na if (value := value_of(word)) is not None])
    _finish_numbers(found, known, cells.untyped)
    table.notes += _remarks(found)

    def hinted(problem: str, name: str) -> str:
        in_first_row = cells.hint and problem.startswith(table.cell(0, name))
        return problem + cells.hint if in_first_row else problem

    return replace(
        table,
        frame=pl.DataFrame([column.values for column in found.values()]),
        unnamed=table.unnamed - spare,
        faults={name: hinted(c.fault, name) for name, c in found.items() if c.fault},
        doubts={name: hinted(c.doubt, name) for name, c in found.items() if c.doubt},
        undecided={name for name, column in found.items() if column.undecided},
        codes={name: column.code for name, column in found.items() if column.code is not None},
        guesses=_guesses(cells, found, options.decimal or earlier.decimal, na).stored(),
        originals=Originals.of(cells, found),
    )


def _without_totals(cells: Cells, typed: Callable[[int], dict[str, Column]]) -> dict[str, Column]:
    table = cells.table
    if labels := totals.labelled_rows(table.frame) if cells.untyped else []:
        count = table.frame.height - len(labels)
        found = typed(count)
        numbers = [c.values for c in found.values() if c.values.dtype.is_numeric()]
        numbers = [column for column in numbers if column.count()]
        rows = table.frame[count:].iter_rows(named=True)
        if numbers and all(map(partial(totals.sums_up, columns=numbers), labels, rows)):
            names = series([quoted(label) for label in labels])
            table.notes.append(f"Left out {names} at the end, which sums up the other rows.")
            return found
    return typed(table.frame.height)


def _typed(
    cells: Cells, rules: Rules, na: list[str] | None, known: Known, earlier: Guesses, count: int
) -> dict[str, Column]:
    """The first `count` rows of each column."""
    given = cells.table.frame[:count].get_columns()
    as_text = {name for name, guess in known.items() if guess.kind in ("text", "code")}
    wanted = [c.name for c in given if c.name in cells.respelt and c.dtype == pl.String]
    wanted += [name for name in as_text & cells.respelt if name not in wanted]
    shown = {c.name: c[:count] for c in cells.text(wanted)} if cells.text and wanted else {}

    def examine(column: pl.Series) -> Column:
        name, guess = column.name, known.get(column.name)
        text = shown.get(name, column)
        if name in as_text and cells.untyped:
            column = text = chunks.mapped(lambda part: part.cast(pl.String), text)
        if column.dtype != pl.String:
            parsed = name in cells.respelt and column.dtype.is_float()
            return Column(
                column, ColumnGuess(_kind(column), decimal=cells.parsed_mark if parsed else None)
            )
        if na:
            column, text = _without_words(column, na), _without_words(text, na)
        if name in cells.textual or (guess and guess.kind in ("number", "date", "flag")):
            return one.examine(column, text, rules, guess)
        blanks = not chunks.every(lambda part: part >= "!", column)
        return Column(_without_words(column, [""]) if blanks else column, ColumnGuess("text"))

    columns = map_items(examine, given, 5 * count)
    found = {column.name: typed for column, typed in zip(given, columns, strict=True)}
    return _settled(found, rules, known, earlier)


def _settled(
    found: dict[str, Column], rules: Rules, known: Known, earlier: Guesses
) -> dict[str, Column]:
    """Decide what a column alone could not, by the fitted file and by the other columns."""
    unsure = [name for name in found if name not in known and rules.decimal != ","]
    lists = {name for name in unsure if one.is_ticked(found[name], rules, {"."})}
    proven = {_proven_mark(column) for name, column in found.items() if name not in lists} - {""}
    expected = proven or {rules.usual_mark or ""} - {"."}
    if numbers := {name for name in lists if not one.is_ticked(found[name], rules, expected)}:
        lists, proven = lists - numbers, proven | {","}
    fitted = {earlier.decimal, *(guess.decimal for guess in earlier.columns.values())}
    orders = {column.guess.date_order for column in found.values() if column.guess.date_order}

    def settle(name: str) -> Column:
        column, guess = found[name], known.get(name)
        if column.readings:
            order = min(orders) if len(orders) == 1 else None
            return one.settle_dates(column, rules, order or (guess and guess.date_order) or None)
        if column.tally is None:
            return column
        if name in lists:
            return one.as_lists(column, rules)
        stored = (guess and guess.decimal) or earlier.decimal
        marks = {stored} if stored and proven <= fitted else set(proven)
        if marks == {","} and stored != "," and rules.usual_mark == ".":
            # Between commas, one column's "12,5" does not make another's 1.234 a thousand.
            marks |= {spelling.either for spelling in column.tally.counts if spelling} - {""}
        return one.settle_numbers(column, rules, marks, guess)

    waiting = [name for name, column in found.items() if column.readings or column.tally]
    cost = 200 * len(next(iter(found.values())).values)
    return found | dict(zip(waiting, map_items(settle, waiting, cost), strict=True))


def _proven_mark(column: Column) -> str:
    if column.tally:
        return (column.tally.share > 0.5 and column.tally.mark) or ""
    return column.guess.decimal or ""


def _kind(column: pl.Series) -> str:
    if not column.count():
        return "empty"
    if column.dtype.is_temporal():
        return "date"
    return "flag" if column.dtype == pl.Boolean else "number"


def _without_words(column: pl.Series, words: list[str]) -> pl.Series:
    def is_listed(part: pl.Series) -> pl.Series:
        return part.str.strip_chars().is_in(words).fill_null(False)

    if chunks.every(lambda part: ~is_listed(part), column):
        return column
    return chunks.mapped(lambda part: part.set(is_listed(part), None), column)


def _numbers(found: dict[str, Column]) -> dict[str, Column]:
    return {name: column for name, column in found.items() if column.values.dtype.is_numeric()}


def _drop_numbers(found: dict[str, Column], codes: list[float]) -> None:
    for column in _numbers(found).values() if codes else ():
        if sentinels.count_of(column.values, codes):
            column.values = sentinels.without(column.values, codes)
            _measure(column)


def _drop_sentinels(table: Table, found: dict[str, Column], known: Known, afresh: bool) -> None:
    lows = {name: c.low for name, c in _numbers(found).items() if (c.low or 0) < 0}
    signed = [found[name].values for name in lows]
    codes = sentinels.find_sentinels(signed, lows, known, afresh) if afresh or known else {}
    count = 0
    for name, own in codes.items():
        column = found[name]
        before, column.guess.missing = column.values.null_count(), own
        column.values = sentinels.without(column.values, own)
        count += column.values.null_count() - before
        _measure(column)
    if codes:
        shown = [f"{code:.15g}" for code in sorted({c for own in codes.values() for c in own})]
        table.notes.append(
            f"Took {series(shown)} for missing, in {counted(count, 'cell')} of"
            f" {series(list(codes), most=5)}. If that is a real value, say"
            f" {argument('na', ','.join(_missing_words(found)))}."
        )


def _measure(column: Column) -> None:
    """Turn NaN into null, and find the lowest number. A sum is the quickest test for NaN."""
    if column.values.dtype.is_float() and math.isnan(column.values.sum()):
        column.values = chunks.mapped(lambda part: part.fill_nan(None), column.values)
    column.low = column.values.min()


def _finish_numbers(found: dict[str, Column], known: Known, untyped: bool) -> None:
    """A hash becomes a code, a fitted flag a flag, and a wide table of small numbers bytes."""
    numbers = _numbers(found)
    wide = untyped and sum(c.values.dtype.is_integer() for c in numbers.values()) > WIDE
    for name, column in numbers.items():
        values, low = column.values, column.low
        if low is None:
            column.guess.kind, column.values = "empty", one.no_values(values)
            continue
        column.guess.least = low if -math.inf < low < 0 else 0
        flag = name in known and known[name].kind == "flag"
        if flag and chunks.every(lambda part: (part == 0) | (part == 1), values):
            column.values, column.guess = chunks.mapped(lambda p: p == 1, values), known[name]
            continue
        if values.dtype not in (pl.Int64, pl.UInt64):
            continue
        high: Any = values.max()
        if max(high, -low) >= _LONGEST and not (name in known and known[name].kind == "number"):
            column.values = chunks.mapped(lambda part: part.cast(pl.String), values)
            column.code, column.guess = values, ColumnGuess("code")
        elif wide and 0 <= low <= high < 256:
            column.values = chunks.mapped(lambda part: part.cast(pl.UInt8), values)


def _missing_words(found: dict[str, Column]) -> list[str]:
    return sorted({word for column in found.values() for word in column.missing} - {""})


def _remarks(found: dict[str, Column]) -> list[str]:
    notes = []
    if units := [f"{name} ({c.guess.unit})" for name, c in found.items() if c.guess.unit]:
        notes.append(f"Read as numbers, without the unit: {series(units, most=5)}.")
    if words := _missing_words(found):
        texts = {name: c.values for name, c in found.items() if c.guess.kind == "text"}
        kept = [n for n, v in texts.items() if not chunks.every(lambda p: ~p.is_in(words), v)]
        codes = {f"{code:.15g}" for column in found.values() for code in column.guess.missing}
        if kept:
            notes.append(
                f"{series([quoted(word) for word in words])} is missing among numbers, but a word"
                f" like any other in {series(kept, most=5)}. To have it missing there too, say"
                f" {argument('na', ','.join([*words, *sorted(codes)]))}."
            )
    return notes


def _guesses(
    cells: Cells, found: dict[str, Column], decimal: str | None, na: list[str] | None
) -> Guesses:
    marks = {column.guess.decimal for column in found.values()} - {None}
    decimal = marks.pop() if len(marks) == 1 else decimal
    columns = {
        name: replace(column.guess, decimal=None)
        if column.guess.decimal == decimal
        else column.guess
        for name, column in found.items()
    }
    return Guesses(
        decimal, na, headed=cells.table.headed, names=list(found), columns=columns, **cells.layout
    )
