"""Any text input as UTF-8. chardet tells it from UTF-16 and cp1252, which Excel saves."""

import codecs
import io
from collections.abc import Iterator

import numpy as np

from covey.reading.source import Source
from covey.runtime import memory, spill
from covey.runtime.arguments import argument
from covey.runtime.errors import InputError

_UTF8 = "ascii", "utf-8", "utf-8-sig"
_OTHERS = "utf-16", "utf-16-le", "utf-16-be", "cp1252"
# chardet is shown the whole input, a large one in pieces of whole lines, as it may not fit memory.
_PIECE_BYTES = 2**26


def as_utf8(source: Source, given: str | None, usual: str | None) -> tuple[Source, str | None]:
    """The text, and its encoding if that was another. `usual` takes the place of cp1252."""
    encoding = given or _detected(source)
    if encoding == "cp1252" and not given and usual and not usual.startswith("utf"):
        encoding = usual
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(
            f"{argument('encoding', encoding)} is not known. Try cp1252 or utf-16."
        ) from None
    encoding = codecs.lookup(encoding).name
    if encoding.startswith("utf-8"):
        return source, None
    return Source(source.name, spill.spooled(_transcoded(source, encoding))), encoding


def text_lines(source: Source) -> Iterator[str]:
    """Of UTF-8 text, each with its own ending."""
    try:
        with io.TextIOWrapper(source.stream(), "utf-8-sig", newline="") as lines:  # type: ignore[type-var]
            yield from lines
    except UnicodeError as error:
        raise _not_text(source.name, "utf-8") from error


def _not_text(name: str, encoding: str) -> InputError:
    return InputError(
        f"{name} is not {encoding.upper()} text. Check that it is a table, and name its encoding"
        f" with {argument('encoding')}."
    )


def _detected(source: Source) -> str:
    data, start = source.data, 0
    while start < len(data):
        end = data.find(b"\n", start + min(_PIECE_BYTES, memory.piece_bytes())) + 1 or len(data)
        # Plain ASCII reads the same in all but UTF-16, so it has nothing to tell.
        if np.frombuffer(data, np.uint8, end - start, start).max() > 127 or b"\0" in data[:2]:
            import chardet

            found = chardet.detect(
                data[start:end],
                max_bytes=end - start,
                include_encodings=_UTF8 + _OTHERS,
                compat_names=False,
            )["encoding"]
            if found in _OTHERS:
                return found
        start = end
    return "utf-8"


def _transcoded(source: Source, encoding: str) -> Iterator[bytes]:
    pieces = (source.data[start : start + 2**20] for start in range(0, len(source.data), 2**20))
    try:
        for text in codecs.iterdecode(pieces, encoding):
            yield text.encode(errors="replace")
    except UnicodeError as error:
        raise _not_text(source.name, encoding) from error
