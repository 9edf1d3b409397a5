"""What was worked out about one file. A model stores it, and the next file is read the same way."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

from covey.reading.table import folded


@dataclass
class ColumnGuess:
    """How one column was read.

    Attributes:
        kind: "number", "code", "date", "flag", "text" or "empty".
        decimal: Its decimal mark, if that is not the file's.
        unit: What stood beside each number.
        date_order: "dmy" or "mdy", if it mattered.
        missing: The numbers that stood for missing.
        least: The lowest of the other numbers, if that is negative.
    """

    kind: str = "number"
    decimal: str | None = None
    unit: str = ""
    date_order: str | None = None
    missing: list[float] = field(default_factory=list)
    least: float = 0


@dataclass
class Guesses:
    """How a file was read. With no fields set, nothing is known.

    Attributes:
        na: The words and numbers for missing, if they were given.
        sentinels: Whether to look for numbers that stand for missing.
        beneath: How many lines of units or questions lay between the names and the data.
        columns: By name, those that were anything but plain numbers.
        tones: For pictures, the samples that stood for black and white, by Pillow's mode.
    """

    decimal: str | None = None
    na: list[str] | None = None
    sentinels: bool = True
    encoding: str | None = None
    delimiter: str | None = None
    headed: bool | None = None
    beneath: int = 0
    names: list[str] = field(default_factory=list)
    columns: dict[str, ColumnGuess] = field(default_factory=dict)
    tones: dict[str, list[float]] = field(default_factory=dict)

    @classmethod
    def of(cls, stored: dict[str, Any] | None) -> "Guesses":
        given = dict(stored or {})
        columns = {name: ColumnGuess(**one) for name, one in given.pop("columns", {}).items()}
        # Models of formats 1 and 2 have the decimal mark alone, and took any number for a value.
        given["sentinels"] = list(given) != ["decimal"] or bool(columns)
        return cls(**given, columns=columns)

    def stored(self) -> dict[str, Any]:
        """As plain values for JSON, without those that are the default."""
        columns = {name: own for name, one in self.columns.items() if (own := _changed(one))}
        return _changed(replace(self, columns=columns))  # type: ignore[arg-type]

    def matched(self, names: list[str], headed: bool) -> dict[str, ColumnGuess]:
        """What is known of each of another file's columns: by name if both have names."""
        if self.headed and headed:
            own = {folded(name): name for name in self.names} | {name: name for name in self.names}
            pairs = [(name, own.get(name) or own.get(folded(name))) for name in names]
        elif len(names) == len(self.names):
            pairs = list(zip(names, self.names, strict=True))
        else:
            pairs = []
        return {name: self.columns.get(old, ColumnGuess()) for name, old in pairs if old}


def _changed(guess: Any) -> dict[str, Any]:
    plain = type(guess)()
    values = ((one.name, getattr(guess, one.name)) for one in fields(guess))
    return {name: value for name, value in values if value != getattr(plain, name)}
