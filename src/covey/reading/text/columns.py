"""What one column of text is: numbers, codes, dates, true and false, or words.

`examine` looks at the column alone. What that leaves open, a decimal mark or the order of day and
month, `settle` decides once the other columns have been heard.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from covey.reading.guesses import ColumnGuess
from covey.reading.text import dates, numbers
from covey.reading.text.numbers import IsMissing, Tally
from covey.reading.text.spelling import FORMULA, MARKER, Spelling, quoted, spelling_of
from covey.runtime import chunks
from covey.runtime.arguments import argument
from covey.runtime.spans import strided

# With this share of numbers, a column's other cells are mistakes. With the lower one, they may be.
MOSTLY_NUMBERS = 0.75
PARTLY_NUMBERS = 0.25
# So many different words, in this share of the cells, are no typing mistakes.
_MANY_WORDS, _MANY_WORDS_SHARE = 5, 0.1
_FEW_VALUES = 10
# A column is sampled in short runs of rows.
_SAMPLED, _RUN = 200, 25
# Such as PC 17599 or 85123A among ticket or stock numbers.
_IDENTIFIER = r"^\s*([A-Z][A-Za-z0-9./ -]*[0-9]{3,}|[0-9]{4,}[A-Z]{1,2})\s*$"
_NO_WORD = rf"^\s*({MARKER})?\s*$"


@dataclass(frozen=True)
class Rules:
    """What the user said, and how a message names a cell of the column `name` in a row."""

    decimal: str | None
    date_order: str | None
    is_missing: IsMissing
    markers: bool
    usual_mark: str | None
    cell: Callable[[int, str], str]


@dataclass
class Column:
    """A column's values, and what they were found to be.

    Attributes:
        text: Its cells, where the values might not be written back the same.
        code: Its numbers, if it is kept as text for the sake of its leading zeros or its length.
        missing: The words that stood for missing.
        low: The lowest of its numbers.
        tally: For numbers that are not yet parsed, their spellings.
        readings: For dates that are not yet settled, the values under each order.
    """

    values: pl.Series
    guess: ColumnGuess = field(default_factory=ColumnGuess)
    text: pl.Series | None = None
    code: pl.Series | None = None
    fault: str = ""
    doubt: str = ""
    undecided: bool = False
    missing: set[str] = field(default_factory=set)
    low: Any = None
    tally: Tally | None = None
    readings: dict[str | None, pl.Series] = field(default_factory=dict)


def examine(cells: pl.Series, shown: pl.Series, rules: Rules, known: ColumnGuess | None) -> Column:
    """`shown` is the text that the user sees, which for a sheet is not always `cells`."""
    kind = known.kind if known else None
    if kind == "text":
        return words(shown, rules)
    sample = _sample(cells, rules.is_missing)
    if not sample:
        found = [c.strip() for c in chunks.distinct(cells, 9) if c.strip()]
        if len(set(found)) > 1 and kind in (None, "empty"):
            return words(shown, rules)  # Such as *, ** and ***.
        return Column(no_values(cells), ColumnGuess("empty"), missing=set(found))
    if all(cell.strip().lower() in ("true", "false") for cell in sample):
        return _flags(shown, rules)
    if kind == "date" or 2 * sum(dates.format_of(cell) is not None for cell in sample) > len(
        sample
    ):
        return _dates(shown, rules)
    spellings = [spelling_of(cell.removeprefix("'")) for cell in sample]
    if not any(spellings) and kind != "number":
        return words(shown, rules)
    if kind != "code" and (plain := _plain(cells, spellings, rules)):
        return replace(plain, text=shown if plain.text is not None else None)
    cells = _unguarded(cells)
    return Column(cells, text=_unguarded(shown), tally=numbers.tally(cells, rules.is_missing))


def words(cells: pl.Series, rules: Rules, doubt: str = "") -> Column:
    """Among words only a blank cell is missing, or one of the markers that programs write."""
    pattern = _NO_WORD if rules.markers else r"^\s*$"

    def is_plain(part: pl.Series) -> bool:
        odd = (part < "0") | (part == "<NA>") | (part == "\\N") | (part == "\xa0")
        return not odd.any() or not part.filter(odd).str.contains(f"^'|{pattern}").any()

    if not all(map(is_plain, chunks.slices(cells))):
        cells = _unguarded(_without(cells, lambda part: part.str.contains(pattern)))
    return Column(cells, ColumnGuess("text"), doubt=doubt)


def no_values(cells: pl.Series) -> pl.Series:
    return chunks.mapped(lambda part: part.clear().cast(pl.Float64).clear(len(part)), cells)


def settle_dates(column: Column, rules: Rules, order: str | None) -> Column:
    """`order` is what the fitted file or the other columns had."""
    assert column.text is not None
    if order in column.readings:
        return Column(column.readings[order], ColumnGuess("date", date_order=order), column.text)
    first, second = column.readings.values()
    if (differ := first != second).any():
        row = int(differ.arg_max() or 0)
        doubt = (
            f"{rules.cell(row, first.name)}: {quoted(column.text[row])} could have the day or the"
            f" month first (say which with {argument('date_order', 'dmy')} or"
            f" {argument('date_order', 'mdy')})"
        )
        return replace(words(column.text, rules, doubt), undecided=True)
    return Column(first, ColumnGuess("date"), column.text)


def is_ticked(column: Column, rules: Rules, marks: set[str]) -> bool:
    """Whether cells such as 1,3 are better read as lists, in a file with these decimal marks."""
    commas = column.tally and (column.tally.mark == "," or None in column.tally.counts)
    return bool(commas) and numbers.ticked_boxes(column.values, rules.is_missing, marks)


def as_lists(column: Column, rules: Rules) -> Column:
    assert column.text is not None
    row = numbers.first_row(column.values, rules.is_missing, lambda s: not s or s.marks == ",")
    doubt = f"{rules.cell(row, column.text.name)}: {quoted(column.text[row])} looks like a list"
    if column.tally and None not in column.tally.counts:
        doubt += f" (if it is a number, say {argument('decimal', ',')})"
    return words(column.text, rules, doubt)


def settle_numbers(
    column: Column, rules: Rules, marks: set[str], known: ColumnGuess | None
) -> Column:
    """`marks` are the decimal marks that the fitted file or the other columns had."""
    assert column.tally is not None and column.text is not None
    tally, cells, text = column.tally, column.values, column.text
    expected = known is not None and known.kind == "number"
    either = {one.either for one in tally.counts if one and one.either}
    mark = rules.decimal or tally.mark or _likely_mark(either, marks, rules.usual_mark)
    unit = _unit(tally, known if expected else None)

    def is_stray(one: Spelling | None) -> bool:
        return not one or (mark or ".") not in one.marks or one.unit not in (None, unit)

    def place(test: Callable[[Spelling | None], object]) -> tuple[str, Spelling | None]:
        row = numbers.first_row(cells, rules.is_missing, test)
        return f"{rules.cell(row, cells.name)}: {quoted(text[row])}", spelling_of(cells[row])

    def as_text() -> pl.Series:
        gone = [cell for cell in tally.missing if cell]
        bare = words(text, rules).values
        return _without(bare, lambda part: part.str.strip_chars().is_in(gone)) if gone else bare

    if any(map(is_stray, tally.counts)):
        if tally.share < PARTLY_NUMBERS and not expected:
            return words(text, rules)
        where, one = place(is_stray)
        problem = f"{where} {_complaint(one, mark or '.', unit, rules)}"
        if not expected and (tally.share < MOSTLY_NUMBERS or _are_names(cells, tally)):
            return words(text, rules, problem)
        return Column(as_text(), ColumnGuess("text"), fault=problem)
    if mark is None:
        fault = (
            f"{place(lambda one: one and one.either)[0]} could have a decimal mark or a thousands"
            f" mark (name the decimal mark with {argument('decimal', '.')} or"
            f" {argument('decimal', ',')})"
        )
        return Column(as_text(), ColumnGuess("text"), fault=fault, undecided=True)
    values = numbers.parsed(cells, mark, tally.missing)
    if not expected and (tally.is_code or (known and known.kind == "code")):
        return Column(as_text(), ColumnGuess("code"), code=values, missing=tally.missing)
    guess = ColumnGuess(decimal=mark if tally.mark or either else None, unit=unit)
    return Column(values, guess, text, missing=tally.missing)


def _sample(cells: pl.Series, is_missing: IsMissing) -> list[str]:
    """Different cells that are not missing, from all over the column. Empty if it has none."""
    starts = range(0, len(cells), _RUN)[strided(-(-len(cells) // _RUN), _SAMPLED // _RUN)]
    some = [cell for start in starts for cell in cells.slice(start, _RUN).to_list()]
    found = [cell for cell in dict.fromkeys(some) if cell and not is_missing(cell)]
    if len(found) < 8 and len(cells) > _SAMPLED and (not found or None in some):
        found = [cell for cell in chunks.distinct(cells, _SAMPLED).sort() if not is_missing(cell)]
    return found[strided(len(found), 32)]


def _plain(cells: pl.Series, spellings: list[Spelling | None], rules: Rules) -> Column | None:
    """The quick way, for a column that needs no cleaning and cannot be read two ways."""
    if not all(one and not one.unit for one in spellings):
        return None
    proven = {one.marks for one in spellings if one and len(one.marks) == 1}
    if not proven:
        whole = numbers.plain_whole(cells, rules.is_missing)
        return whole and Column(whole[0], missing=whole[1])
    mark = proven.pop()
    short = mark == "," and not cells.head(_SAMPLED).str.contains(numbers.NO_LIST).any()
    if proven or short or rules.decimal not in (None, mark):
        return None
    found = numbers.plain_fractions(cells, mark, rules.is_missing)
    return found and Column(found[0], ColumnGuess(decimal=mark), cells, missing=found[1])


def _flags(cells: pl.Series, rules: Rules) -> Column:
    found = chunks.distinct(cells, 32).to_list()
    truth = {c: {"true": True, "false": False}.get(c.strip().lower()) for c in found}
    if len(found) > 32 or any(v is None and not rules.is_missing(c) for c, v in truth.items()):
        return words(cells, rules)
    values = chunks.mapped(lambda part: part.replace_strict(truth, return_dtype=pl.Boolean), cells)
    return Column(values, ColumnGuess("flag"), cells)


def _dates(cells: pl.Series, rules: Rules) -> Column:
    found = dates.read_dates(cells, rules.is_missing, rules.date_order)
    if not found.readings:
        where = f"{rules.cell(found.stray, cells.name)}: {quoted(cells[found.stray])}"
        return words(cells, rules, f"{where} is not a date like the column's others")
    if len(found.readings) > 1:
        return Column(cells, ColumnGuess("date"), cells, readings=found.readings)
    ((order, values),) = found.readings.items()
    return Column(values, ColumnGuess("date", date_order=order), None if found.iso else cells)


def _likely_mark(either: set[str], marks: set[str], usual: str | None) -> str | None:
    """For a column that proves none. `either` has the marks in its numbers that read two ways."""
    if not either:
        return "."
    if len(marks) == 1:
        return min(marks)
    return "." if either == {"."} and not marks and usual != "," else None


def _unit(tally: Tally, known: ColumnGuess | None) -> str:
    """The unit that each cell must have. Bare numbers are taken to be in the fitted file's."""
    if known and tally.unit and (known.unit or tally.unit in "%‰"):
        return known.unit
    return tally.unit


def _complaint(one: Spelling | None, mark: str, unit: str, rules: Rules) -> str:
    if not one or not (one.familiar or unit):
        return "is not a number"
    if mark not in one.marks:
        given = argument("decimal", mark) if rules.decimal else "the column's others"
        return f'is not a number with the decimal mark "{mark}", as {given} would have it'
    if unit:
        return f'is not a number in "{unit}", as the column\'s others are'
    return "is not a number without a unit, as the column's others are"


def _are_names(cells: pl.Series, tally: Tally) -> bool:
    """Whether the words among a column's numbers are too many, or too like ids, to be mistakes."""
    if None not in tally.counts:
        return False
    whole = not tally.count(lambda one: one.form == "fraction" or one.unit)
    if whole and not chunks.every(lambda part: ~part.str.contains(_IDENTIFIER), cells):
        return True
    if whole and tally.counts[None] > 2 and len(chunks.distinct(cells, _FEW_VALUES)) <= _FEW_VALUES:
        return True  # Such as 0, 1, 2 and 3+.
    if tally.counts[None] < max(_MANY_WORDS, _MANY_WORDS_SHARE * tally.counts.total()):
        return False
    lettered = chunks.mapped(lambda part: part.filter(part.str.contains(r"\p{L}")), cells)
    found = {re.sub(r"\s+", "", cell).lower() for cell in chunks.distinct(lettered, 99)}
    return len(found - {cell.lower() for cell in tally.missing}) >= _MANY_WORDS


def _without(cells: pl.Series, test: Callable[[pl.Series], pl.Series]) -> pl.Series:
    return chunks.mapped(lambda part: part.set(test(part).fill_null(False), None), cells)


def _unguarded(cells: pl.Series) -> pl.Series:
    if chunks.every(lambda part: ~part.str.starts_with("'"), cells):
        return cells
    return chunks.mapped(lambda part: part.str.replace(f"^'({FORMULA})", "$1"), cells)
