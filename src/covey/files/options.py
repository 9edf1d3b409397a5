"""What a user can say about how to read a file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from covey.errors import InputError

Names = str | int | Sequence[str | int]
Shape = str | int | Sequence[int]


@dataclass(frozen=True)
class ReadOptions:
    """Each is worked out from the file unless it is given.

    Attributes:
        columns: The features, by name or by position from 1. Text ones are one-hot encoded.
        exclude: Columns that are not to be features.
        target: The column that holds the answers, or a file of them.
        delimiter: One character, or `"tab"` or `"space"`.
        decimal: `"."` or `","`.
        header: The line of the column names, from 1; or `"yes"` or `"no"`.
        encoding: Of a text file. The default is UTF-8.
        sheet: Of a workbook, by name or by position from 1.
        key: The array to take from an `.npz` file.
        size: What pictures are resized to, such as `32` or `"48x64"`, height first.
        image_shape: Says that rows are pictures, such as `"28x28"` or `(32, 32, 3)`.
    """

    columns: Names | None = None
    exclude: Names | None = None
    target: Any = None
    delimiter: str | None = None
    decimal: str | None = None
    header: str | int | bool | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    key: str | None = None
    size: Shape | None = None
    image_shape: Shape | None = None

    def for_another_file(self, target: Any = None) -> "ReadOptions":
        """What carries over to a file of queries or test rows: how its text is written."""
        return ReadOptions(
            target=target,
            delimiter=self.delimiter,
            decimal=self.decimal,
            header=self.header,
            encoding=self.encoding,
        )


def parse_shape(given: Shape, option: str) -> tuple[int, ...]:
    """Height, width and perhaps channels. One number is a square's side."""
    text = str(given) if isinstance(given, str | int) else "x".join(map(str, given))
    if not re.fullmatch(r"[1-9]\d{0,5}([xX×][1-9]\d{0,5}([xX×][134])?)?", text):
        raise InputError(f'{option} is "{text}". Give a height and a width, such as 28x28.')
    sides = [int(side) for side in re.findall(r"\d+", text)]
    return tuple(sides * 2 if len(sides) == 1 else sides)
