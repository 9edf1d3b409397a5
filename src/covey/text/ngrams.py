"""Counting the short runs of characters in texts, by their hashes.

Runs of 2 to 4 characters need no knowledge of a language, and most of them survive a misspelling.
Whole words count too, and so does each single character of Chinese or Japanese. A saved model
depends on these hashes, so a change to them needs a migration.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

LONGEST = 4
HASH_BITS = 40
_SPACE = ord(" ")
# Code points from the CJK radicals on are ideographs, kana and emoji: each has a meaning alone.
_FIRST_IDEOGRAPH = 0x2E80


@dataclass(frozen=True)
class Counts:
    """Text `rows[i]` has the n-gram `hashes[i]`, `counts[i]` times. The rows are in order."""

    rows: np.ndarray
    hashes: np.ndarray
    counts: np.ndarray


def count_ngrams(texts: pl.Series) -> Counts:
    """Case, accents, punctuation and the width of spaces do not count."""
    plain = (
        texts.str.normalize("NFKD")
        .str.to_lowercase()
        .str.replace_all(r"[\x{300}-\x{36f}\p{Cf}]", "")
        .str.replace_all(r"[\p{P}\s]+", " ")
        .str.strip_chars(" ")
    )
    codes, rows = _code_points(" " + plain + " ")
    alone = codes >= _FIRST_IDEOGRAPH
    found = [_words(codes, rows), (rows[alone], mixed(codes[alone]))]
    hashes = mixed(codes)
    for shift in range(1, LONGEST):
        hashes = mixed(hashes[:-1] + codes[shift:])
        within = rows[shift:] == rows[:-shift]
        found.append((rows[shift:][within], hashes[within]))
    keys = np.concatenate([own << HASH_BITS | hashes >> (64 - HASH_BITS) for own, hashes in found])
    keys, counts = np.unique(keys, return_counts=True)
    return Counts((keys >> HASH_BITS).astype(np.int32), keys & (2**HASH_BITS - 1), counts)


def text_hashes(texts: pl.Series) -> np.ndarray:
    """64 bits for each text as it was typed, but for its outer spaces."""
    codes, rows = _code_points(" " + texts.str.strip_chars())
    return _run_hashes(codes, np.searchsorted(rows, np.arange(len(texts), dtype=np.uint64)))


def mixed(values: np.ndarray) -> np.ndarray:
    """The output function of SplitMix64 (Steele, Lea and Flood 2014)."""
    values = values + 0x9E3779B97F4A7C15
    values = (values ^ values >> 30) * 0xBF58476D1CE4E5B9
    values = (values ^ values >> 27) * 0x94D049BB133111EB
    return values ^ values >> 31


def _code_points(texts: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """All the characters one after another, and the text that each belongs to."""
    codes = np.frombuffer("".join(texts.to_list()).encode("utf-32-le"), "<u4").astype(np.uint64)
    return codes, np.arange(len(texts), dtype=np.uint64).repeat(texts.str.len_chars().to_numpy())


def _words(codes: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    starts = np.flatnonzero(codes == _SPACE)
    filled = np.diff(starts, append=len(codes)) > 1
    return rows[starts[filled]], _run_hashes(codes, starts)[filled]


def _run_hashes(codes: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """A hash of the characters from each start to the next."""
    places = np.arange(len(codes)) - starts.repeat(np.diff(starts, append=len(codes)))
    return mixed(np.add.reduceat(mixed(places.astype(np.uint64) << 32 | codes), starts))
