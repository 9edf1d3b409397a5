"""Which files in a folder belong to an earlier result, and not to the user.

A name alone does not tell: a user may keep a `labels.csv` of their own. So a report ends with a
comment that gives the SHA-256 of each table that was written with it.
"""

import hashlib
import os
import re
from collections.abc import Collection
from pathlib import Path

REPORT_FILE = "report.html"
MODEL_FILE = "model.covey"
FORMATS = "csv", "parquet"

_ENTRY = re.compile(rb"<!-- Written with (\w+\.(?:csv|parquet)), SHA-256 ([0-9a-f]{64}) -->")
_LONGEST_LIST = 2**12


def list_tables_in_report(folder: Path) -> None:
    """For a folder that holds one new result and nothing else."""
    if (folder / REPORT_FILE).exists():
        with (folder / REPORT_FILE).open("ab") as report:
            for path in sorted(folder.iterdir()):
                if path.suffix[1:] in FORMATS:
                    entry = f"\n<!-- Written with {path.name}, SHA-256 {sha256_of(path)} -->"
                    report.write(entry.encode())


def in_other_format(name: str) -> str:
    """`labels.parquet` for `labels.csv`, and the reverse. Any other name stays as it is."""
    stem, _, suffix = name.rpartition(".")
    return f"{stem}.{FORMATS[1 - FORMATS.index(suffix)]}" if suffix in FORMATS else name


def superseded(folder: Path, names: Collection[str]) -> list[str]:
    """The tables under other names that would be stale beside a new result of these `names`."""
    tables = [name for name in names if in_other_format(name) != name]
    listed = _listed_tables(folder)
    found: set[str] = set()
    # The same result in the other format needs no list, which `predict` has no report to hold.
    if all(os.path.isfile(folder / in_other_format(name)) for name in names) and not any(
        name in listed or os.path.lexists(folder / name) for name in tables
    ):
        found.update(map(in_other_format, tables))
    # Tables go with the model that made them, or with their report if there is no model.
    if MODEL_FILE in names or (REPORT_FILE in names and not os.path.lexists(folder / MODEL_FILE)):
        found.update(name for name in listed if name not in names and is_unchanged(folder, name))
    return sorted(found)


def is_unchanged(folder: Path, name: str) -> bool | None:
    """Whether a table is as it was written, or None if the folder's report does not list it."""
    digest = _listed_tables(folder).get(name)
    if digest is None:
        return None
    return os.path.isfile(folder / name) and sha256_of(folder / name) == digest


def _listed_tables(folder: Path) -> dict[str, str]:
    path = folder / REPORT_FILE
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return {}
    with path.open("rb") as report:
        report.seek(max(0, path.stat().st_size - _LONGEST_LIST))
        return {name.decode(): digest.decode() for name, digest in _ENTRY.findall(report.read())}


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
