"""Results appear whole or not at all, never over an input, and over earlier ones only if forced.

Files are written in a hidden draft folder, and renamed into place when all are done.
"""

import contextlib
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import polars as pl

from covey.errors import InputError
from covey.files.spelling import FORMULA, NUMBER
from covey.files.table import unique_names
from covey.interrupts import on_interrupt

Writer = Callable[[Path], object]


def check_destination(
    folder: Path, names: Iterable[str], inputs: Iterable[Path], force: bool
) -> None:
    """Refuse now what `write_results` would refuse after the work."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"{nearest} is not a folder. Give -o another name.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{nearest} cannot be written to. Give -o another folder.")
    existing = [folder / name for name in names if os.path.lexists(folder / name)]
    for source in inputs:
        for path in existing:
            if path.exists() and source.exists() and path.samefile(source):
                raise InputError(
                    f"{path} is an input, and would be replaced. Give -o another folder."
                )
    for path in existing:
        if path.is_dir():
            raise InputError(
                f"{path} is a folder, where a result would go. Give -o another folder."
            )
        if not force:
            raise InputError(
                f"{path} exists already. Add --force to replace it, or give -o another folder."
            )


def write_results(
    folder: Path, writers: Mapping[str, Writer], inputs: Iterable[Path] = (), force: bool = False
) -> None:
    """Have each writer make its file, and put them all in `folder`. Other files there are kept."""
    check_destination(folder, writers, inputs, force)
    existed = folder.exists()
    draft = (
        folder if existed else folder.absolute().parent
    ) / f".covey-draft-{uuid.uuid4().hex[:8]}"
    complete = False

    def settle() -> None:
        """Finish a complete draft, or drop another. Safe to run again, or half way."""
        if complete and not existed and draft.exists():
            draft.rename(folder)
        elif complete and draft.exists():
            for file in draft.iterdir():
                file.replace(folder / file.name)
        shutil.rmtree(draft, ignore_errors=True)

    try:
        with on_interrupt(settle):
            try:
                draft.mkdir(parents=True)
                for name, write in writers.items():
                    write(draft / name)
                complete = True
            finally:
                settle()
    except OSError as error:
        shutil.rmtree(draft, ignore_errors=True)
        raise InputError(
            f"The results could not be written to {folder}: {error.strerror or error}."
        ) from error


def write_file(path: Path, write: Writer) -> None:
    """Make or replace one file, whole or not at all."""
    draft = path.with_name(f".covey-draft-{uuid.uuid4().hex[:8]}")
    try:
        with on_interrupt(lambda: draft.unlink(missing_ok=True)):
            write(draft)
            draft.replace(path)
    except OSError as error:
        raise InputError(f"{path} could not be written: {error.strerror or error}.") from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def beside(own: pl.DataFrame, results: pl.DataFrame) -> pl.DataFrame:
    """The input's columns and then the results, which keep their names if the two clash."""
    names = [f"input_{name}" if name in results.columns else name for name in own.columns]
    renamed = own.clone()
    renamed.columns = unique_names(results.columns + names)[results.width :]
    return renamed.hstack(results)


def csv_writer(frame: pl.DataFrame) -> Writer:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""

    def write(path: Path) -> None:
        guarded = pl.DataFrame([_guarded(c) if c.dtype == pl.String else c for c in frame])
        guarded.columns = _guarded(pl.Series(frame.columns)).to_list()
        with path.open("wb") as file:
            guarded.write_csv(file)

    return write


def _guarded(text: pl.Series) -> pl.Series:
    risky = text.str.contains(f"^{FORMULA}").fill_null(False)
    if not risky.any():
        return text
    return (
        ("'" + text)
        .zip_with(risky & ~text.str.contains(NUMBER["."]).fill_null(False), text)
        .alias(text.name)
    )
