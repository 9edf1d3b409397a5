"""What separates the cells of a text table: a character, runs of spaces, or nothing at all."""

import csv
import re
from collections.abc import Callable, Iterator
from itertools import dropwhile, islice

from covey.reading.guesses import Guesses
from covey.reading.options import ReadOptions
from covey.reading.source import Source
from covey.reading.table import folded
from covey.reading.text.encoding import text_lines
from covey.reading.text.grid import is_sentence
from covey.reading.text.scanning import check_quotes, text_start
from covey.reading.text.spelling import is_missing, is_number
from covey.runtime import spill
from covey.runtime.arguments import argument
from covey.runtime.errors import InputError

# ASCII's unit separator, which no text has. With it, each line is one cell.
NONE = "\x1f"
_LONGEST = 4000
_SEPARATED = re.compile(r"[,;]\S|[,;]$|\||\S {2,}\S").search
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " ", "none": NONE}
_NAMED |= {"comma": ",", "semicolon": ";"}


def find_delimiter(source: Source, options: ReadOptions, known: Guesses) -> str:
    if options.delimiter is not None:
        return _given(options.delimiter)
    text = islice(text_lines(source), min(options.header_lines() or [1]) - 1, None)
    uncommented = dropwhile(lambda line: line.startswith(("# ", "##")), text)
    lines = [line[:_LONGEST].rstrip("\r\n") for line in islice(uncommented, 40) if line.strip()]
    if lines and (told := re.match(r'"?sep=([,;|\t])"?$', lines[0])):
        return told[1]
    if known.delimiter and _splits_names(lines, known.delimiter, known.names):
        return known.delimiter
    if _is_prose(lines):
        return NONE
    # The later lines are past any title, and a few thousand characters tell enough.
    width = max(map(len, lines), default=1)
    sample = lines[-max(3, min(20, _LONGEST // width)) :]
    delimiter = _separator(sample) or ("," if "," in "".join(lines[:1]) else ";")
    return " " if _is_aligned(sample[len(sample) // 2 :], delimiter) else delimiter


def regularised(source: Source, delimiter: str) -> Source:
    """The text with one space between aligned cells, or with its stray quotation marks escaped.

    Between tabs, and with one cell to a line, most programs write no quotation marks of their own.
    """
    if delimiter == " ":
        return _rewritten(source, (" ".join(_words(line)) for line in text_lines(source)))
    start = text_start(source.data)
    if delimiter not in ("\t", NONE) or check_quotes(source.data, start, delimiter) is not None:
        return source
    rows = (line.rstrip("\r\n").split(delimiter) for line in text_lines(source))
    return _rewritten(source, (delimiter.join(map(_escaped, cells)) for cells in rows))


def _given(given: str) -> str:
    delimiter = _NAMED.get(given, given)
    if len(delimiter.encode()) != 1 or delimiter in '"\r\n':
        raise InputError(
            f'{argument("delimiter")} is "{given}". Give one plain character, "tab", "space" or'
            ' "none".'
        )
    return delimiter


def _splits_names(lines: list[str], delimiter: str, names: list[str]) -> bool:
    wanted = set(map(folded, names))
    rows = (line.replace('"', "").split(delimiter) for line in lines[:10])
    return any(len(wanted.intersection(map(folded, cells))) > 1 for cells in rows)


def _is_prose(lines: list[str]) -> bool:
    """Whether the lines are sentences, whose commas are punctuation."""

    def mostly(test: Callable[[str], object], texts: list[str]) -> bool:
        return 2 * sum(bool(test(text)) for text in texts) > len(texts)

    if not mostly(is_sentence, lines) or mostly(lambda line: "\t" in line, lines):
        return False
    if len(lines) > 4 and len({len(_words(line)) for line in lines}) == 1:
        return False
    bare = [re.sub(r'^"(?:[^"]|"")*"$', "", line) for line in lines]
    if not mostly(lambda line: not _SEPARATED(line), bare):
        return False
    # A space may follow each separator too, but then every line has as many.
    bare = [re.sub(r'"[^"]*"', "", line) for line in bare[len(bare) // 2 :]]
    even = any(len({line.count(m) for line in bare}) == 1 and m in bare[0] for m in ",;")
    return not even or (len(lines) < 5 and not any(mark in lines[0] for mark in ",;"))


def _separator(sample: list[str]) -> str | None:
    present = [mark for mark in ",;\t|" if any(mark in line for line in sample)]
    bare = [re.sub(r'"[^"]*"', "", line) for line in sample]
    counts = {mark: {line.count(mark) for line in bare} for mark in present}
    even = [mark for mark in present if len(counts[mark]) == 1 and 0 not in counts[mark]]
    if len(present) < 2 and (even == present or max(map(len, sample)) == _LONGEST):
        return "".join(present)
    if "\t" in even:
        return "\t"
    import clevercsv

    try:
        dialect = clevercsv.Detector().detect("\n".join(sample), delimiters=present)
    except clevercsv.Error:
        return None
    return dialect.delimiter if dialect else None


def _is_aligned(lines: list[str], delimiter: str) -> bool:
    """Whether spaces cut the lines into more numbers than the delimiter does."""
    split = [next(csv.reader([line], delimiter=delimiter)) for line in lines]
    aligned = [_words(line) for line in lines]
    by_mark, by_space = _number_share(split), _number_share(aligned)
    if by_space <= by_mark or any(len(row) < 2 for row in aligned):
        return False
    whole = 2 * sum(len(row) > 1 for row in split) <= len(split)
    even = len(set(map(len, aligned))) == 1
    return by_space == 1 or (not by_mark and (by_space > 0.5 or (whole and even)))


def _number_share(rows: list[list[str]]) -> float:
    cells = [cell.strip('" ') for row in rows for cell in row[:20] if not is_missing(cell)]
    several = re.compile(r"[0-9.,] +[-+.0-9]|,$").search
    return sum(is_number(cell) and not several(cell) for cell in cells) / max(1, len(cells))


def _words(line: str) -> list[str]:
    return re.findall(r'(?:"[^"]*")+|\S+', line) if '"' in line else line.split()


def _escaped(cell: str) -> str:
    if '"' not in cell or re.fullmatch(r' *"(?:[^"]|"")*"', cell):
        return cell
    return '"' + cell.lstrip(" ").replace('"', '""') + '"'


def _rewritten(source: Source, lines: Iterator[str]) -> Source:
    batches = iter(lambda: "".join(line + "\n" for line in islice(lines, 1024)).encode(), b"")
    return Source(source.name, spill.spooled(batches))
