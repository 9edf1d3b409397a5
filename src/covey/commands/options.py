"""The options that commands share, so that each means one thing in all of them."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

File = Annotated[
    Path,
    Argument(
        help=(
            "A table, an array, a folder of Parquet, or a folder or zip of pictures. - is standard"
            " input."
        ),
        metavar="FILE",
        show_default=False,
    ),
]
Row = Annotated[int | None, Option(help="The row to look at, counted from 0.", metavar="N")]
Test = Annotated[Path | None, Option(help="Test on the rows of this file.", metavar="FILE")]
TestTarget = Annotated[
    str | None, Option(help="The test file's target, if it differs.", metavar="T")
]
Force = Annotated[bool, Option("--force", help="Replace earlier results.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object, and nothing else.")]
Missing = Annotated[
    str,
    Option(
        help="Fit on complete rows only, or fill gaps with the column's mean.", metavar="skip|mean"
    ),
]
Whiten = Annotated[bool, Option("--whiten", help="Give each component the variance 1.")]
Seed = Annotated[int, Option(help="The same seed gives the same result.", min=0)]
Target = Annotated[
    str | None,
    Option(
        help=(
            "A column (by name, or position from 1) or a file that holds the answers. It is never a"
            " feature."
        ),
        metavar="T",
    ),
]


def number_or_word(text: str) -> Any:
    """A number as a number. A word, such as `auto`, is left for the job to accept or refuse."""
    for kind in int, float:
        try:
            return kind(text)
        except ValueError:
            continue
    return text


def _text(help: str, metavar: str) -> Any:
    return Option(help=help, metavar=metavar)


@dataclass(frozen=True)
class Output:
    folder: Annotated[
        Path | None, Option("-o", "--output", help="The folder for the results.", metavar="DIR")
    ] = None
    force: Force = False
    json: Json = False


@dataclass(frozen=True)
class Streaming:
    memory: Annotated[
        str | None, _text("Take at most this much, such as 1GB, and use the disk.", "SIZE")
    ] = None
    format: Annotated[str, _text("Of the tables of results.", "csv|parquet")] = "csv"


@dataclass(frozen=True)
class Spreading:
    scheduler: Annotated[str | None, _text("Work on this Dask cluster.", "ADDRESS")] = None
    workers: Annotated[
        int | None, Option(help="Work on a new local Dask cluster of this many.", metavar="N")
    ] = None


@dataclass(frozen=True)
class Choosing:
    columns: Annotated[
        list[str] | None, _text("Use only these columns. Text ones are one-hot encoded.", "A,B")
    ] = None
    exclude: Annotated[list[str] | None, _text("Do not use these columns.", "A,B")] = None
    size: Annotated[str | None, _text("Bring pictures to this size, height first.", "HxW")] = None
    image_shape: Annotated[str | None, _text("The rows are pictures of this shape.", "HxW")] = None


@dataclass(frozen=True)
class Parsing:
    delimiter: Annotated[
        str | None, _text('What separates cells: a character, "tab" or "space".', "C")
    ] = None
    decimal: Annotated[str | None, _text("The decimal mark: . or ,", "C")] = None
    header: Annotated[
        str | None, _text('The line of the column names, or "yes" or "no".', "LINE")
    ] = None
    encoding: Annotated[
        str | None, _text("Of a text file that is not UTF-8, such as cp1252.", "NAME")
    ] = None
    sheet: Annotated[str | None, _text("The sheet of a workbook.", "NAME")] = None
    key: Annotated[str | None, _text("The array of an .npz file.", "NAME")] = None


@dataclass(frozen=True)
class Preparing:
    scale: Annotated[
        bool | None,
        Option(
            "--scale/--no-scale",
            help="Standardise the columns, or do not. By default, named ones are.",
        ),
    ] = None
    missing: Missing = "skip"


@dataclass(frozen=True)
class Projecting:
    pca: Annotated[
        Any,
        Option(
            help="First project on this many components, or this share of the variance.",
            metavar="N|0.95",
            parser=number_or_word,
        ),
    ] = None
    whiten: Whiten = False


def each_of(given: list[str]) -> list[Any]:
    """The values of an option that may be repeated, or given as a list with commas."""
    return [number_or_word(part.strip()) for text in given for part in text.split(",")]


def settings(*groups: object, **others: Any) -> dict[str, Any]:
    """Groups of options as a job's keyword arguments."""
    return {name: value for group in groups for name, value in vars(group).items()} | others


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each dataclass among a command's parameters as the options that are its fields."""
    own = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {p.name: p.annotation for p in own if is_dataclass(p.annotation)}
    shared = [p for group in groups.values() for p in inspect.signature(group).parameters.values()]
    flat = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared) if p.name not in groups]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in flat}
    return run
