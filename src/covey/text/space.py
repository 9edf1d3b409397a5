"""A few hundred numbers for each text, which lie close together when texts share their spelling.

A text's n-grams are weighed by TF-IDF, which gives a long sparse vector x. The leading right
singular vectors V of the fitted texts hold what many of them have in common, as in latent semantic
analysis (Deerwester et al. 1990). What V misses is the rare spelling that tells one name from
another, so it is kept too, through a matrix R of random signs (Achlioptas 2003):

    x  →  [xV, (x − xVVᵀ)R] Q,  scaled to unit length

Inner products are then those of the sparse vectors, on average. The random rotation Q changes
no distance, but gives all columns a like variance. Without it, those of R hardly vary among a few
fitted texts, and a method that standardises them would let new texts' values swamp the rest.
"""

import functools
import itertools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from covey.runtime import spill
from covey.runtime.threads import map_items
from covey.text.ngrams import Counts, count_ngrams, mixed, text_hashes

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Set on questions held out of Banking77's training set: more of either adds under half a point.
COMPONENTS, SKETCH = 256, 128
# The commonest n-grams have components. The others share the rows of R among them.
MOST_NGRAMS, SKETCH_ROWS = 2**14, 2**12
# The fit sees at most this many different texts, this much of each, and this much in all.
_SAMPLE_TEXTS, _SAMPLE_LENGTH, _SAMPLE_CHARACTERS = 20_000, 2000, 2_000_000
_PIECE_CHARACTERS = 2**16
_NANOSECONDS_PER_CHARACTER = 400
_SPARE_COMPONENTS = 16
_FINGERPRINT = 1e-3


@dataclass(frozen=True)
class TextSpace:
    """What is learnt from a column of text.

    Attributes:
        ngrams: The hashes of its commonest n-grams, in rising order.
        weights: Their inverse document frequencies, and then that of all others.
        axes: [V, R − VVᵀR] Q, with a row for each of `ngrams`, in float16.
        sketch_axes: The rows of Q that the other n-grams go through, in float16.
    """

    ngrams: np.ndarray
    weights: np.ndarray
    axes: np.ndarray
    sketch_axes: np.ndarray

    @classmethod
    def fit(cls, texts: pl.Series) -> Self:
        sample = _sample(texts)
        counts = count_ngrams(sample)
        ngrams, frequencies = np.unique(counts.hashes, return_counts=True)
        kept = np.sort(np.argsort(-frequencies, kind="stable")[:MOST_NGRAMS])
        ngrams, frequencies = ngrams[kept], np.append(frequencies[kept], 1)
        weights = (1 + np.log((1 + len(sample)) / (1 + frequencies))).astype(np.float32)
        components = _components(_tf_idf(counts, len(sample), ngrams, weights)[:, : len(ngrams)])
        rows, signs = _sketch_rows(ngrams)
        sketch = _random_signs()[rows] * signs[:, None]
        sketch -= components @ (components.T @ sketch)
        axes = np.hstack([components, sketch])
        rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(axes.shape[1],) * 2)).Q
        axes = axes @ rotation.astype(np.float32)
        return cls(ngrams, weights, axes.astype(np.float16), rotation[-SKETCH:].astype(np.float16))

    @property
    def width(self) -> int:
        return self.axes.shape[1]

    def transform(self, texts: pl.Series) -> np.ndarray:
        """A float32 row for each text, which no other text has a say in. A null gets NaN."""
        vectors = spill.empty((len(texts), self.width), np.float32)
        projection = self._projection

        def fill(piece: slice) -> None:
            some = texts[piece].fill_null("")
            rows = _tf_idf(count_ngrams(some), len(some), self.ngrams, self.weights) @ projection
            rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)
            add_fingerprints(rows, some)
            rows[texts[piece].is_null().to_numpy()] = np.nan
            vectors[piece] = rows

        map_items(fill, _pieces(texts), _NANOSECONDS_PER_CHARACTER * _PIECE_CHARACTERS)
        return vectors

    @functools.cached_property
    def _projection(self) -> np.ndarray:
        # Sums of float16 values are exact in float64, so every machine gets the same bits.
        rare = np.sign(_random_signs()) @ self.sketch_axes.astype(np.float64) / np.sqrt(SKETCH)
        return np.vstack([self.axes, rare], dtype=np.float32)


def add_fingerprints(vectors: np.ndarray, texts: pl.Series) -> None:
    """Move each unit vector by up to a thousandth, in a direction that its whole text decides.

    Texts that differ only in what was ignored, such as their case, then lie close but not at 0.
    """
    for piece in _pieces(texts):
        parts = text_hashes(texts[piece].fill_null("")).astype("<u8")[:, None].view("<i2")
        vectors[piece, -parts.shape[1] :] += parts * np.float32(_FINGERPRINT / 2**16)


def _sample(texts: pl.Series) -> pl.Series:
    """Different texts, so that one that is often repeated does not take the components."""
    if len(texts) > 10 * _SAMPLE_TEXTS:
        texts = texts.gather(np.random.default_rng(0).integers(len(texts), size=10 * _SAMPLE_TEXTS))
    texts = texts.drop_nulls().str.head(_SAMPLE_LENGTH).unique().sort()
    texts = texts.gather(np.random.default_rng(0).permutation(len(texts))[:_SAMPLE_TEXTS])
    return texts.filter(texts.str.len_chars().cum_sum() <= _SAMPLE_CHARACTERS)


def _pieces(texts: pl.Series) -> list[slice]:
    """Runs of texts whose n-grams fit the processor's cache."""
    cuts = [0]
    for start in range(0, len(texts), _PIECE_CHARACTERS):
        lengths = texts.slice(start, _PIECE_CHARACTERS).str.len_chars().fill_null(0).to_numpy()
        pieces = np.cumsum(lengths + 2, dtype=np.int64) // _PIECE_CHARACTERS
        cuts += (start + 1 + np.flatnonzero(np.diff(pieces, append=-1))).tolist()
    return list(itertools.starmap(slice, itertools.pairwise(cuts)))


def _tf_idf(counts: Counts, texts: int, ngrams: np.ndarray, weights: np.ndarray) -> "csr_array":
    """Unit rows, with a column for each of `ngrams` and then one for each row of R."""
    from scipy.sparse import csr_array

    columns = np.searchsorted(ngrams, counts.hashes)
    rare = np.flatnonzero(np.append(ngrams, np.uint64(2**63))[columns] != counts.hashes)
    columns[rare] = len(ngrams)
    values = (1 + np.log(counts.counts)) * weights[columns]
    values /= np.sqrt(np.bincount(counts.rows, values**2))[counts.rows]
    rows, signs = _sketch_rows(counts.hashes[rare])
    columns[rare] += rows
    values[rare] *= signs
    starts = np.searchsorted(counts.rows, np.arange(texts + 1))
    return csr_array(
        (values.astype(np.float32), columns, starts), (texts, len(ngrams) + SKETCH_ROWS)
    )


def _sketch_rows(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each n-gram's row of R, and the sign that it takes it with."""
    negative = (hashes // SKETCH_ROWS % 2).astype(np.float32)
    return (hashes % SKETCH_ROWS).astype(np.intp), 1 - 2 * negative


@functools.cache
def _random_signs() -> np.ndarray:
    """R. It comes from a hash, as NumPy does not promise the same random numbers for ever."""
    bits = mixed(np.arange(SKETCH_ROWS * SKETCH, dtype=np.uint64)) >> 63
    return ((1 - 2.0 * bits) / np.sqrt(SKETCH)).astype(np.float32).reshape(SKETCH_ROWS, SKETCH)


def _components(matrix: "csr_array") -> np.ndarray:
    """Close to the leading right singular vectors, by subspace iteration (Halko et al. 2011)."""
    count = min(COMPONENTS + _SPARE_COMPONENTS, *matrix.shape)
    if not count:
        return np.empty((matrix.shape[1], 0), np.float32)
    transposed = matrix.T.tocsr()
    left = np.random.default_rng(0).standard_normal((matrix.shape[0], count), np.float32)
    left = _orthonormal(_product(matrix, _orthonormal(_product(transposed, left))))
    return _orthonormal(_product(transposed, left))[:, :COMPONENTS]


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    """The left singular vectors, the largest first, without those that are lost in rounding."""
    wide = columns.astype(np.float64)
    squares, vectors = np.linalg.eigh(wide.T @ wide)
    kept = np.flatnonzero(squares > 1e-8 * squares[-1])[::-1]
    return columns @ (vectors[:, kept] / np.sqrt(squares[kept])).astype(np.float32)


def _product(sparse: "csr_array", dense: np.ndarray) -> np.ndarray:
    """In strips of columns, which stay in the cache and share the work among threads."""
    strips = [dense[:, start : start + 64] for start in range(0, dense.shape[1], 64)]
    return np.hstack(map_items(lambda strip: sparse @ strip.copy(), strips, 10 * sparse.nnz))
