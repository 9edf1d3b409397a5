"""A failure to write, as an error that names the place."""

import contextlib
import errno
import os
from collections.abc import Iterator

from covey.runtime.errors import InputError, ResourceError

_BAD_PLACE = FileExistsError, FileNotFoundError, IsADirectoryError, NotADirectoryError


@contextlib.contextmanager
def writing(place: str | os.PathLike[str], what: str = "") -> Iterator[None]:
    """A bad name or a missing right is an `InputError`. A full disk is a `ResourceError`."""
    try:
        yield
    except OSError as error:
        bad = isinstance(error, (*_BAD_PLACE, PermissionError)) or error.errno == errno.ENAMETOOLONG
        failure = (
            f"{what} could not be written to {place}" if what else f"{place} could not be written"
        )
        reason = (error.strerror or str(error)).rstrip(".")
        raise (InputError if bad else ResourceError)(f"{failure}: {reason}.") from error
