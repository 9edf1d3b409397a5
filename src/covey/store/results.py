"""Results appear whole or not at all, never over an input, and over earlier ones only if forced.

Files are written in a hidden draft folder, and renamed into place when all are done.
"""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from covey.runtime.errors import InputError, ResourceError
from covey.runtime.interrupts import on_interrupt
from covey.runtime.leftovers import fresh_name

_DRAFT = ".covey-draft"
Writer = Callable[[Path], object]


def in_format(name: str, format: str) -> str:
    """A result's name, where tables are written in this format."""
    if format not in ("csv", "parquet"):
        raise InputError(f'--format is "{format}". Choose from "csv", "parquet".')
    return name.removesuffix("csv") + format if name.endswith(".csv") else name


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
    draft = fresh_name(folder if existed else folder.absolute().parent, _DRAFT)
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
        raise ResourceError(
            f"The results could not be written to {folder}: {error.strerror or error}."
        ) from error


def write_file(path: Path, write: Writer, make_folder: bool = False) -> None:
    """Make or replace one file, whole or not at all."""
    draft = fresh_name(path.parent, _DRAFT, one_of_many=True)
    try:
        with on_interrupt(lambda: draft.unlink(missing_ok=True)):
            if make_folder:
                path.parent.mkdir(parents=True, exist_ok=True)
            write(draft)
            draft.replace(path)
    except OSError as error:
        raise InputError(f"{path} could not be written: {error.strerror or error}.") from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
