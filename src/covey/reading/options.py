"""What a user can say about how to read a file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from covey.runtime.arguments import option
from covey.runtime.errors import InputError

Names = str | int | Sequence[str | int]
Shape = str | int | Sequence[int]


@dataclass(frozen=True)
class ReadOptions:
    """Each is worked out from the file unless it is given."""

    delimiter: str | None = option('What separates cells: a character, "tab" or "space".', "C")
    decimal: str | None = option("The decimal mark: . or ,", "C")
    header: str | int | bool | None = option(
        'The line of the column names, or "yes" or "no".', "LINE"
    )
    encoding: str | None = option("Of a text file that is not UTF-8, such as cp1252.", "NAME")
    sheet: str | int | None = option("The sheet of a workbook.", "NAME")
    key: str | None = option("The array of an .npz file.", "NAME")
    size: Shape | None = option("Bring pictures to this size, height first.", "HxW")

    def for_another_file(self) -> "ReadOptions":
        """What carries over to a file of queries or test rows: how its text is written."""
        return ReadOptions(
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
