"""Which pictures `covey compress` takes, and where each one's result goes."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from covey.commands.compress.result import STANDARD
from covey.reading.pictures import SUFFIXES, is_hidden
from covey.reading.source import files_under
from covey.runtime.arguments import argument
from covey.runtime.errors import InputError

SUFFIX = "-covey.png"


@dataclass(frozen=True)
class Plan:
    """`pairs` has each source with its target."""

    pairs: list[tuple[Path, Path]]
    passed_over: list[Path] = field(default_factory=list)


def is_single_target(given: list[Path], output: Path) -> bool:
    """Whether `output` names the result of one picture, and not a folder."""
    is_png = output.suffix.lower() == ".png" and not os.path.isdir(output)
    return len(given) == 1 and not os.path.isdir(given[0]) and (is_png or output == STANDARD)


def make_plan(given: list[Path], output: Path | None) -> Plan:
    if given == [STANDARD]:
        output = output or STANDARD
    if output and is_single_target(given, output):
        return Plan([(given[0], output)])
    if STANDARD in (*given, output):
        raise InputError(
            "Standard input and output carry one picture. Give just one, and"
            f" {argument('output')} a .png file or -."
        )
    found: dict[str, tuple[Path, Path]] = {}
    passed_over = []
    for path in given:
        is_folder = os.path.isdir(path)
        for name in _members(path, output) if is_folder else [path.name]:
            source = path / name if is_folder else path
            if is_folder and source.suffix.lower() not in SUFFIXES:
                passed_over.append(source)
            else:
                like = output / name if output else source
                found.setdefault(os.path.realpath(source), (source, like))
    if not found:
        raise InputError(f"{given[0]} has no pictures. Covey reads {', '.join(sorted(SUFFIXES))}.")
    return Plan(_with_targets(found.values(), ".png" if output else SUFFIX), passed_over)


def _with_targets(pairs: Iterable[tuple[Path, Path]], ending: str) -> list[tuple[Path, Path]]:
    """Give each target the `ending`, and number those that would clash in any letter case."""
    taken, repeats, named = set(), Counter[str](), []
    for source, like in pairs:
        target = like.with_name(like.stem + ending)
        first = key = os.path.realpath(target).casefold()
        while key in taken:
            repeats[first] += 1
            target = like.with_name(f"{like.stem}-{repeats[first] + 1}{ending}")
            key = os.path.realpath(target).casefold()
        taken.add(key)
        named.append((source, target))
    return named


def _members(folder: Path, output: Path | None) -> list[str]:
    """The files under a folder, without hidden ones and earlier results."""
    members = [m for m in sorted(files_under(folder)) if not (is_hidden(m) or m.endswith(SUFFIX))]
    if not output or folder.resolve().is_relative_to(results := output.resolve()):
        return members
    return [member for member in members if not (folder / member).resolve().is_relative_to(results)]
