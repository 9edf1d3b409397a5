"""Write api.md and options.md from the code: `uv run python docs/make_reference.py`."""

import inspect
import re
from collections import Counter
from dataclasses import fields
from pathlib import Path

import typer.main

import covey
from covey.commands.app import app
from covey.prepare.options import Choosing, Preparing, Projecting
from covey.reading.options import ReadOptions

MADE = "<!-- Written by make_reference.py, from the docstrings and the commands' help. -->"
GROUPS = Choosing, Preparing, Projecting, ReadOptions
TOPICS = {
    "cluster": "[Clustering](cluster.md)",
    "neighbors": "[Neighbours](neighbors.md)",
    "reduce": "[Main directions](reduce.md)",
    "regress": "[Lines and curves](regress.md)",
    "labeling": "[Labelling](label.md)",
    "palette": "[Pictures](compress.md)",
    "pretrained": "[Text and photos](text-and-photos.md)",
    "base": "Splitting and scoring",
    "prepare": "[Files](files.md), and [Dask](scale.md)",
    "commands": "[The commands' jobs](commands.md)",
    "model": "[Models](models.md)",
    "runtime": "Memory, errors and warnings",
}


def cell(text):
    return " ".join(text.split()).replace("|", r"\|")


def call(name, thing):
    if isinstance(thing, type) and not hasattr(thing, "get_params"):
        return name
    given = inspect.signature(thing).parameters
    groups = [g for g in GROUPS if {field.name for field in fields(g)} <= given.keys()]
    hidden = {"progress", *(field.name for group in groups for field in fields(group))}
    own = [p.replace(annotation=p.empty) for p in given.values() if p.name not in hidden]
    text = str(inspect.Signature(own)).replace("'", '"')
    return name + (f"{text[:-1]}, …)" if groups else text)


def entry(name, thing):
    text = inspect.getdoc(thing).split("\n\n")[0]
    if isinstance(thing, type) and not issubclass(thing, Exception):
        members = [m for m in dir(thing) if m[0] != "_" and callable(getattr(thing, m))]
        own = [f"`{m}`" for m in members if m not in ("get_params", "set_params")]
        if own:
            text += f" Methods: {', '.join(own)}."
    return f"- `{call(name, thing)}`<br>{' '.join(text.split())}"


def api():
    lines = [MADE, "# API reference", ""]
    lines += ["All of these are in `covey`. `help(covey.NAME)` has each argument and attribute."]
    lines += ["`…` stands for the [options that commands share](options.md), as keywords."]
    things = {name: getattr(covey, name) for name in covey.__all__}
    for package, title in TOPICS.items():
        own = [name for name in things if things[name].__module__.split(".")[1] == package]
        lines += ["", f"## {title}", "", *(entry(name, things.pop(name)) for name in own)]
    if things:
        raise LookupError(f"TOPICS has no place for {list(things)}")
    return "\n".join(lines) + "\n"


def row(option):
    names = "/".join(option.opts + option.secondary_opts)
    value = "" if option.is_flag else f" {option.metavar or 'N'}"
    default = option.default is not None and option.show_default
    said = f" The default is {option.default}." if default and not option.is_flag else ""
    return f"| `{cell(names + value)}` | {cell(option.help + said)} |"


def options():
    commands = typer.main.get_command(app).commands
    rows = {
        name: {p.opts[-1]: row(p) for p in command.params if p.param_type_name == "option"}
        for name, command in commands.items()
    }
    uses = Counter(line for own in rows.values() for line in own.values())
    head = ["| Option | Meaning |", "|---|---|"]
    lines = [MADE, "# Command reference", "", "## Options that several commands take", "", *head]
    lines += [line for line, count in uses.items() if count > 2]
    for name, command in commands.items():
        given = [p.metavar for p in command.params if p.param_type_name == "argument"]
        text = re.sub(r"Example: (.*)", r"```sh\n\1\n```", inspect.cleandoc(command.help))
        own = [line for line in rows[name].values() if uses[line] <= 2]
        shared = [f"`{flag}`" for flag, line in rows[name].items() if uses[line] > 2]
        lines += ["", f"## {' '.join(['covey', name, *given])}", "", text, ""]
        if own:
            lines += [*head, *own, ""]
        lines += [f"From above: {', '.join(shared)}."]
    return "\n".join(lines) + "\n"


PAGES = {"api.md": api, "options.md": options}

if __name__ == "__main__":
    for page, make in PAGES.items():
        Path(__file__).with_name(page).write_text(make(), "utf-8")
