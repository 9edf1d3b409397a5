"""Exchanging a folder's files for new ones: all of them, or none.

Every old file is moved aside before any new one is moved in, so the folder never holds a mix, even
if the process is killed half way.
"""

import contextlib
import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from covey.runtime.errors import ResourceError
from covey.runtime.interrupts import on_interrupt
from covey.runtime.leftovers import fresh_name

_LOCK = ".covey-replacing"
_LOCK_SECONDS = 30


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the folder against other processes that replace results, leaving no file behind."""
    from filelock import SoftFileLock, Timeout

    lock = SoftFileLock(folder / _LOCK, timeout=_LOCK_SECONDS, thread_local=False)
    try:
        with on_interrupt(lock.release), lock:
            yield
    except Timeout:
        raise ResourceError(
            f"Another command is writing to {folder}. If none is, delete {folder / _LOCK}."
        ) from None


def exchange(folder: Path, old: Sequence[str], new: Sequence[Path]) -> None:
    """Remove the files named `old` from `folder`, and move the files `new` into it."""
    aside = fresh_name(folder, ".covey-earlier")
    placing: list[Path] = []
    done = False

    def settle() -> None:
        """Undo an unfinished exchange. It goes by what is on disk, so it can run at any moment."""
        if not done:
            for file in placing:
                if not file.exists():
                    (folder / file.name).rename(file)
            placing.clear()
            for name in old:
                if os.path.lexists(aside / name):
                    (aside / name).rename(folder / name)
        shutil.rmtree(aside, ignore_errors=True)

    with on_interrupt(settle):
        try:
            make_private_folder(aside)
            for name in old:
                with _naming(folder / name):
                    (folder / name).rename(aside / name)
            for file in new:
                placing.append(file)
                with _naming(folder / file.name):
                    file.replace(folder / file.name)
            done = True
        finally:
            settle()


def make_private_folder(path: Path) -> None:
    # On Windows that mode sets an access list, which files would keep after they are moved out.
    path.mkdir(0o700 if os.name == "posix" else 0o777, parents=True)


def copy_permissions(old: Path, new: Path) -> None:
    """Let nobody read `new` who could not read `old`. Call it while `new` is still private."""
    wanted, found = old.stat(), new.stat()
    mode = stat.S_IMODE(wanted.st_mode)
    if found.st_gid != wanted.st_gid:
        try:
            os.chown(new, -1, wanted.st_gid)
        except OSError:
            mode &= ~stat.S_IRWXG
    if mode != stat.S_IMODE(found.st_mode):
        new.chmod(mode)


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ResourceError(
            f"{path} could not be replaced: {error.strerror or error}. Nothing was changed. If"
            " another program has it open, close it there and try again."
        ) from error
