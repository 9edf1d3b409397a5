"""Arguments that many functions share, and how a message names an argument.

The library speaks of its own arguments, as in `exclude="price"`. The command installs another
spelling, and the same message then reads `--exclude price`.
"""

import contextlib
import dataclasses
import functools
import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")
Spelling = Callable[[str, Any], str]


def _as_keyword(name: str, value: Any) -> str:
    if value is None:
        return f"`{name}`"
    return f"{name}={json.dumps(value, ensure_ascii=False) if isinstance(value, str) else value}"


_spelling: ContextVar[Spelling] = ContextVar("spelling", default=_as_keyword)


def argument(name: str, value: Any = None) -> str:
    """An argument, with or without a value, as the user would type it."""
    return _spelling.get()(name, value)


@contextlib.contextmanager
def spelt_with(spelling: Spelling) -> Iterator[None]:
    token = _spelling.set(spelling)
    try:
        yield
    finally:
        _spelling.reset(token)


def option(help: str, metavar: str = "", default: Any = None, kind: Any = str) -> Any:
    """A field of a group of options. `kind` is the type that a command line gives it in."""
    return dataclasses.field(
        default=default, metadata={"help": help, "metavar": metavar, "kind": kind}
    )


def with_groups(
    function: Callable[..., T], annotations: Mapping[str, Any] | None = None
) -> Callable[..., T]:
    """Replace each dataclass among a function's parameters by the keywords that are its fields.

    `annotations` take the place of those fields' own.
    """
    own = inspect.signature(function)
    groups: dict[str, Any] = {
        name: parameter.annotation
        for name, parameter in own.parameters.items()
        if dataclasses.is_dataclass(parameter.annotation)
    }
    flat = [parameter for name, parameter in own.parameters.items() if name not in groups]
    flat += [
        parameter.replace(
            kind=parameter.KEYWORD_ONLY,
            annotation=(annotations or {}).get(parameter.name, parameter.annotation),
        )
        for group in groups.values()
        for parameter in inspect.signature(group).parameters.values()
    ]
    signature = own.replace(parameters=flat)

    @functools.wraps(function)
    def call(*positional: Any, **keywords: Any) -> T:
        try:
            given = signature.bind(*positional, **keywords).arguments
        except TypeError as error:
            raise TypeError(f"{function.__name__}() {error}") from None
        for name, group in groups.items():
            names = [field.name for field in dataclasses.fields(group) if field.name in given]
            given[name] = group(**{field: given.pop(field) for field in names})
        return function(**given)

    call.__signature__ = signature  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return call


def number_or_word(text: str) -> Any:
    """A number as a number. A word, such as `auto`, is left for the job to accept or refuse."""
    for kind in int, float:
        try:
            return kind(text)
        except ValueError:
            continue
    return text
