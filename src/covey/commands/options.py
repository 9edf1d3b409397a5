"""The options that commands share, so that each means one thing in all of them."""

import dataclasses
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from covey.runtime import arguments
from covey.runtime.arguments import number_or_word, option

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


@dataclass(frozen=True)
class Output:
    folder: Annotated[
        Path | None, Option("-o", "--output", help="The folder for the results.", metavar="DIR")
    ] = None
    force: Force = False
    json: Json = False


@dataclass(frozen=True)
class Memory:
    memory: str | None = option("Take at most this much, such as 1GB, and use the disk.", "SIZE")
    format: str = option("Of the tables of results.", "csv|parquet", default="csv")


@dataclass(frozen=True)
class Workers:
    scheduler: str | None = option("Work on this Dask cluster.", "ADDRESS")
    workers: int | None = option("Work on a new local Dask cluster of this many.", "N", kind=int)


def each_of(given: list[str]) -> list[Any]:
    """The values of an option that may be repeated, or given as a list with commas."""
    return [number_or_word(part.strip()) for text in given for part in text.split(",")]


def settings(*groups: object, **others: Any) -> dict[str, Any]:
    """Groups of options as a job's keyword arguments."""
    return {name: value for group in groups for name, value in vars(group).items()} | others


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each dataclass among a command's parameters as the options that are its fields."""
    described = {
        field.name: _as_option(field)
        for parameter in inspect.signature(command).parameters.values()
        if dataclasses.is_dataclass(parameter.annotation)
        for field in dataclasses.fields(parameter.annotation)
        if field.metadata
    }
    return arguments.with_groups(command, described)


def _as_option(field: dataclasses.Field[Any]) -> Any:
    kind, help, flag = field.metadata["kind"], field.metadata["help"], field.name.replace("_", "-")
    if kind is bool:
        flags = f"--{flag}/--no-{flag}" if field.default is None else f"--{flag}"
        return Annotated[bool | None, Option(flags, help=help)]
    parser = kind if inspect.isfunction(kind) else None
    shown = Option(f"--{flag}", help=help, metavar=field.metadata["metavar"], parser=parser)
    return Annotated[Any if parser else kind | None, shown]
