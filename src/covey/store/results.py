"""Results appear whole or not at all, never over an input, and over earlier ones only if forced.

Files are written in a private draft folder. When all are done, the destination is locked and
checked again, since another command may have finished meanwhile, and they are renamed into place.
"""

import contextlib
import os
import shutil
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path

from covey.runtime.arguments import argument
from covey.runtime.disk import writing
from covey.runtime.errors import InputError
from covey.runtime.interrupts import on_interrupt
from covey.runtime.leftovers import fresh_name
from covey.store.earlier import FORMATS, in_other_format, list_tables_in_report, superseded
from covey.store.replacing import copy_permissions, exchange, locked, make_private_folder

_DRAFT = ".covey-draft"
Writer = Callable[[Path], object]
Identity = tuple[int, int]


def in_format(name: str, format: str) -> str:
    """A result's name, where tables are written in this format."""
    if format not in FORMATS:
        raise InputError(f'{argument("format")} is "{format}". Choose from "csv", "parquet".')
    return name.removesuffix("csv") + format if name.endswith(".csv") else name


def identity(path: Path) -> Identity | None:
    """The same for all names of one file, and None if there is none. `-` is standard input."""
    try:
        found = os.fstat(sys.stdin.fileno()) if str(path) == "-" else path.stat()
    except (OSError, ValueError, AttributeError):  # Standard input may be closed, or no file.
        return None
    return found.st_dev, found.st_ino


def identities(paths: Iterable[Path]) -> set[Identity]:
    return {found for path in paths if (found := identity(path))}


def check_file(path: Path, inputs: Collection[Identity], force: bool, option: str) -> None:
    """Refuse to write over an input or a folder, or unforced. `option` chooses another place."""
    if not os.path.lexists(path):
        return
    if identity(path) in inputs:
        raise InputError(f"{path} is an input, and would be replaced. {_elsewhere(option)}")
    if path.is_dir():
        raise InputError(f"{path} is a folder, where a result would go. {_elsewhere(option)}")
    if not force:
        raise _exists_already(path, option)


def check_destination(
    folder: Path, names: Iterable[str], inputs: Iterable[Path], force: bool
) -> None:
    """Refuse now what `write_results` would refuse after the work."""
    with writing(folder, "The results"):
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            folder.lstat()  # A name that is too long fails here.
        places = (folder, *folder.absolute().parents)
        nearest = next(path for path in places if os.path.lexists(path))
        if not nearest.is_dir():
            raise InputError(f"{nearest} is not a folder. {_elsewhere('folder')}")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise InputError(f"{nearest} cannot be written to. {_elsewhere('folder')}")
        _outgoing(folder, list(names), identities(inputs), force)


def write_results(
    folder: Path, writers: Mapping[str, Writer], inputs: Iterable[Path] = (), force: bool = False
) -> None:
    """Have each writer make its file, and put them all in `folder`.

    With `force`, an earlier result is replaced as a whole. The user's own files are kept.
    """
    inputs = list(inputs)
    check_destination(folder, writers, inputs, force)
    with writing(folder, "The results"):
        private = fresh_name(folder if folder.exists() else folder.absolute().parent, _DRAFT)
        draft = private / "new"
        with contextlib.ExitStack() as stack:
            stack.enter_context(on_interrupt(lambda: shutil.rmtree(private)))
            stack.callback(shutil.rmtree, private, ignore_errors=True)
            make_private_folder(private)
            draft.mkdir()
            for name, write in writers.items():
                write(draft / name)
            list_tables_in_report(draft)
            if not _renamed_to_new_folder(draft, folder):
                _move_in(draft, folder, list(writers), identities(inputs), force)


def remove_results(folder: Path, names: Iterable[str], inputs: Iterable[Path] = ()) -> None:
    """Remove those of a result's files that exist, all or none. An input is refused."""
    with writing(folder), locked(folder):
        exchange(folder, _outgoing(folder, list(names), identities(inputs), force=True), [])


def write_file(path: Path, write: Writer, make_folder: bool = False, force: bool = True) -> None:
    """Make or replace one file, whole or not at all. Without `force`, only make it."""
    with writing(path):
        draft = fresh_name(path.parent, _DRAFT, one_of_many=True)
        claimed = False

        def tidy() -> None:
            with contextlib.suppress(OSError):
                draft.unlink()
                if claimed:  # The draft was still there, so the name holds an empty file.
                    path.unlink()

        with on_interrupt(tidy):
            try:
                if make_folder:
                    path.parent.mkdir(parents=True, exist_ok=True)
                replacing = path.exists()
                draft.touch(0o600 if replacing else 0o666)
                write(draft)
                if not force:
                    _claim(path)
                    claimed = True
                elif replacing:
                    copy_permissions(path, draft)
                draft.replace(path)
            finally:
                tidy()


def _claim(path: Path) -> None:
    """Create an empty file. Of several processes that try at once, just one succeeds."""
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        raise _exists_already(path, "output") from None


def _outgoing(folder: Path, names: list[str], inputs: set[Identity], force: bool) -> list[str]:
    """The files that a result of these `names` takes the place of, if it may."""
    stale = [name for name in superseded(folder, names) if identity(folder / name) not in inputs]
    existing = [name for name in (*names, *stale) if os.path.lexists(folder / name)]
    # What `force` cannot mend is said first.
    for forced in True, force:
        for name in existing:
            check_file(folder / name, inputs, forced, "folder")
    return existing


def _renamed_to_new_folder(draft: Path, folder: Path) -> bool:
    """False if the folder exists, which another command may have seen to just now."""
    if folder.exists():
        return False
    try:
        draft.rename(folder)
    except OSError:
        if folder.is_dir():
            return False
        raise
    return True


def _move_in(
    draft: Path, folder: Path, names: list[str], inputs: set[Identity], force: bool
) -> None:
    with locked(folder):
        old = _outgoing(folder, names, inputs, force)
        for name in names:
            earlier = name if name in old else in_other_format(name)
            if earlier in old and (folder / earlier).exists():
                copy_permissions(folder / earlier, draft / name)
        exchange(folder, old, [draft / name for name in names])


def _exists_already(path: Path, option: str) -> InputError:
    return InputError(
        f"{path} exists already. Add {argument('force', True)} to replace it, or give"
        f" {argument(option)} another place."
    )


def _elsewhere(option: str) -> str:
    return f"Give {argument(option)} another place."
