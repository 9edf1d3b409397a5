"""Quick counts and checks over the bytes of a text, in spans that stay in the cache."""

from collections.abc import Callable, Iterator

import numpy as np

from covey.reading.source import Buffer
from covey.runtime.threads import map_items

QUOTE, FEED, RETURN, SPACE = b'"\n\r '
_SPAN_BYTES = 2**19

# Given a span's bytes and the two that follow it, it says which of the span's bytes are wanted.
Test = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def text_start(data: Buffer, skipped: int = 0) -> int:
    """The first byte after so many lines, or after a byte-order mark."""
    start = 3 if data[:3] == b"\xef\xbb\xbf" else 0
    for _ in range(skipped):
        start = data.find(b"\n", start) + 1
    return start


def _span(data: Buffer, low: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A span, and the same shifted by one byte and by two. Past the end there are zeros."""
    some = np.frombuffer(data, np.uint8)[low : low + _SPAN_BYTES + 2]
    if (short := min(_SPAN_BYTES, len(some)) + 2 - len(some)) > 0:
        some = np.pad(some, (0, short))
    return some[:-2], some[1:-1], some[2:]


def count(data: Buffer, start: int, test: Test) -> int:
    lows = range(start, len(data), _SPAN_BYTES)
    counts = map_items(lambda low: np.count_nonzero(test(*_span(data, low))), lows, _SPAN_BYTES / 8)
    return int(sum(counts))


def unquoted(data: Buffer, start: int) -> Iterator[tuple[np.ndarray, ...]]:
    """For each span, which bytes are outside quotation marks, and the span as a `Test` gets it.

    A byte is inside if an odd number of marks lead up to it. That is a running exclusive-or, which
    takes six shifts for 64 bytes (Langdale and Lemire, "Parsing gigabytes of JSON per second").
    """
    odd = np.zeros(1, np.uint64)
    for low in range(start, len(data), _SPAN_BYTES):
        span = _span(data, low)
        bits = np.packbits(span[0] == QUOTE, bitorder="little")
        words = np.pad(bits, (0, -len(bits) % 8)).view("<u8")
        for shift in 1, 2, 4, 8, 16, 32:
            words ^= words << shift
        carries = np.bitwise_xor.accumulate(np.concatenate([odd, words >> 63]))
        words ^= carries[:-1] - 1  # All ones after an even number, which turns inside to outside.
        odd = carries[-1:]
        yield (
            np.unpackbits(words.view(np.uint8), count=len(span[0]), bitorder="little").view(bool),
            *span,
        )


def count_unquoted(data: Buffer, start: int, test: Test) -> int:
    if data.find(b'"', start) < 0:
        return count(data, start, test)
    return sum(int(np.count_nonzero(free & test(*span))) for free, *span in unquoted(data, start))


def has_lone_return(data: Buffer) -> bool:
    lone = data.find(b"\r") >= 0 and count(data, 0, lambda a, b, _: (a == RETURN) & (b != FEED))
    return bool(lone)


def check_quotes(data: Buffer, start: int, delimiter: str) -> bool | None:
    """Whether a quoted cell starts with a space. None if a quotation mark is out of place."""
    codes, edges = np.frombuffer(data, np.uint8), np.zeros(256, bool)
    edges[[ord(delimiter), QUOTE, FEED, RETURN]] = True
    seen, spaced, first = 0, False, data.find(b'"', start)
    for low in range(first, len(codes), _SPAN_BYTES) if first >= 0 else ():
        places = np.flatnonzero(codes[low : low + _SPAN_BYTES] == QUOTE) + low
        opening, closing = places[seen % 2 :: 2], places[1 - seen % 2 :: 2]
        before, after = codes[opening - 1], codes.take(closing + 1, mode="clip")
        if not ((edges[before] | (opening == start)).all() and edges[after].all()):
            return None
        inside = codes.take(opening + 1, mode="clip")
        spaced = spaced or bool(
            ((inside == SPACE) & ((before != QUOTE) | (opening == start))).any()
        )
        seen += len(places)
    return None if seen % 2 else spaced
