"""What a user can say about how to read a file."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from covey.runtime import limits
from covey.runtime.arguments import argument, option
from covey.runtime.errors import InputError

Names = str | int | Sequence[str | int]
Shape = str | int | Sequence[int]


@dataclass(frozen=True)
class ReadOptions:
    """Each is worked out from the file unless it is given."""

    delimiter: str | None = option(
        'What separates cells: a character, "tab", "space" or "none".', "C"
    )
    decimal: str | None = option("The decimal mark: . or ,", "C")
    header: str | int | bool | None = option(
        'The line of the column names, "yes" or "no". With 2-4, the data starts after line 4.',
        "LINE",
    )
    na: str | float | Sequence[str | float] | None = option(
        'All that means missing, besides an empty cell, such as "NA,-999". "" for nothing else.',
        "A,B",
    )
    date_order: str | None = option('Whether 01/02/2024 is "dmy" or "mdy".', "ORDER")
    encoding: str | None = option("Of a text file, if not UTF-8, UTF-16 or cp1252.", "NAME")
    sheet: str | int | None = option("The sheet of a workbook.", "NAME")
    key: str | None = option("The array of an .npz file.", "NAME")
    size: Shape | None = option("Bring pictures to this size, height first.", "HxW")

    def check(self) -> None:
        """Refuse a value that no file could be read with."""
        if self.decimal not in (None, ".", ","):
            raise InputError(f'{argument("decimal")} is "{self.decimal}". Give "." or ",".')
        if self.date_order not in (None, "dmy", "mdy"):
            raise InputError(f'{argument("date_order")} is "{self.date_order}". Give dmy or mdy.')
        if self.header is not None and self.has_header() is None:
            raise InputError(
                f'{argument("header")} is "{self.header}". Give the line of the names, a range such'
                ' as 2-4 if other lines follow them, "yes" or "no".'
            )

    def has_header(self) -> bool | None:
        said = str(self.header).lower()
        if self.header is not None and said in ("no", "false", "none", "0"):
            return False
        return True if said in ("yes", "true") or self.header_lines() else None

    def header_lines(self) -> list[int]:
        """The line of the names, and the last line before the data if that was given too."""
        found = re.fullmatch(r"([1-9][0-9]{0,8})(?:-([1-9][0-9]{0,8}))?", str(self.header))
        return sorted(int(line) for line in found.groups() if line) if found else []

    def missing_words(self) -> list[str] | None:
        if self.na is None:
            return None
        words = self.na if isinstance(self.na, Sequence) else [self.na]
        words = words.split(",") if isinstance(words, str) else words
        return [word for word in (str(word).strip() for word in words) if word]

    def for_another_file(self) -> "ReadOptions":
        """What carries over to a file of queries or test rows: how its text is written."""
        return replace(self, sheet=None, key=None, size=None)


def parse_shape(given: Shape, name: str) -> tuple[int, ...]:
    """Height, width and perhaps channels, from the argument `name`. One number is a square."""
    text = str(given) if isinstance(given, str | int) else "x".join(map(str, given))
    if not re.fullmatch(r"[1-9]\d{0,5}([xX×][1-9]\d{0,5}([xX×][134])?)?", text):
        raise InputError(f'{argument(name)} is "{text}". Give a height and a width, such as 28x28.')
    sides = [int(side) for side in re.findall(r"\d+", text)]
    shape = tuple(sides * 2 if len(sides) == 1 else sides)
    limits.refuse_above(
        math.prod(shape), limits.MOST_COLUMNS, argument(name, text), "values", "Lower it."
    )
    return shape
