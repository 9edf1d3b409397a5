"""Prose, names and addresses, compared by their spelling or by what they are about.

Either way a text becomes a vector of unit length. Two unrelated texts are then nearly √2 apart, as
two random values of a standardised number are, however many features the vector has.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from covey.prepare import features
from covey.prepare.categories import Categories
from covey.prepare.columns import Columns
from covey.prepare.embedding import EmbeddingModel
from covey.prepare.encoder import Encoder, Request
from covey.prepare.matrix import is_words
from covey.reading.table import Table
from covey.runtime import spill
from covey.runtime.arguments import argument
from covey.runtime.wording import series
from covey.text.space import TextSpace, add_fingerprints

# Beside columns of other kinds, a column of text weighs as this many numbers.
WEIGHT = 3
# Prose has at least this many words in a cell, on average.
PROSE_WORDS = 3
# A named column with no more values than this stays a category, even with a pretrained model.
_FEW_VALUES = 12
_LOOKED_AT = 1000


@dataclass(frozen=True)
class TextEncoder(Encoder):
    """One column.

    Attributes:
        weight: What its unit vectors are multiplied by.
        gap: The vector of a missing text.
    """

    weight: float
    gap: np.ndarray

    @abstractmethod
    def _vectors(self, rows: Columns) -> np.ndarray:
        """A new array of unit rows, with NaN for a missing text."""

    @classmethod
    def passed_over(
        cls, rows: Columns, names: list[str], others: list[str], request: Request
    ) -> dict[str, str]:
        wanted = request.asked or request.options.embeds
        used = names if rows.data.asked else telling_columns(rows, names) if wanted else []
        return {name: features.TEXT for name in names if name not in used}

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.columns[0]}:{i + 1}" for i in range(len(self.gap))]

    def encode(self, rows: Columns) -> np.ndarray:
        if not rows.typed(self.columns[0]).count():
            return spill.full((len(rows), len(self.gap)), self.weight * self.gap, np.float32)
        vectors = self._vectors(rows)
        vectors[np.isnan(vectors[:, 0])] = self.gap
        vectors *= self.weight
        return vectors

    def restore(self, encoded: np.ndarray) -> np.ndarray:
        return encoded / self.weight

    def _completed(self, rows: Columns, request: Request) -> Self:
        """With its weight and its gap, which take the vectors to work out."""
        vectors = self._vectors(rows.sample(_LOOKED_AT))
        gap = np.full(width := vectors.shape[1], np.nan)
        if request.options.missing == "mean":
            gap = np.nansum(vectors, axis=0) / max(1, np.isfinite(vectors[:, 0]).sum())
        elif request.keeps_gaps and request.supervised:
            # A text of its own, like no other. The mean would be everybody's near neighbour.
            gap = (-1.0) ** np.arange(width) / math.sqrt(width)
        weight = math.sqrt(WEIGHT) * request.unit if request.mixed and not request.linear else 1.0
        return replace(self, weight=weight, gap=gap)

    @property
    def _weighing(self) -> str:
        return "" if self.weight == 1 else f" A text weighs as {WEIGHT} numbers."


@dataclass(frozen=True)
class Spelling(TextEncoder):
    """By character n-grams, which needs no download and suits any language."""

    space: TextSpace

    @classmethod
    def claims(cls, rows: Columns, names: list[str], request: Request) -> list[str]:
        return [] if request.options.embeds else free_text(rows, names, request)

    @classmethod
    def fit(cls, rows: Columns, names: list[str], request: Request) -> list[Self]:
        rows.data.work.progress("Counting n-grams", 0, None)
        spaces = {name: TextSpace.fit(texts_of(rows, name)) for name in names}
        return [cls([n], 1.0, np.zeros(0), spaces[n])._completed(rows, request) for n in names]

    @classmethod
    def describe(cls, encoders: list[Self]) -> list[str]:
        names = series([encoder.columns[0] for encoder in encoders])
        return [
            f"Compared by spelling: {names}.{encoders[0]._weighing}"
            f" {argument('embed', True)} compares by meaning."
        ]

    def _vectors(self, rows: Columns) -> np.ndarray:
        return self.space.transform(texts_of(rows, self.columns[0]))


@dataclass(frozen=True)
class Meaning(TextEncoder):
    """By the vectors of a pretrained model."""

    model: EmbeddingModel
    pretrained = True

    @classmethod
    def claims(cls, rows: Columns, names: list[str], request: Request) -> list[str]:
        """Also phrases that recur: as categories, all of them would be equally unlike."""
        if not request.options.embeds:
            return []
        free, sample = free_text(rows, names, request), rows.sample(_LOOKED_AT)
        phrases = [
            name
            for name in _word_columns(rows, names)
            if (rows.data.asked or _words_each(texts_of(sample, name)) >= PROSE_WORDS)
            and (texts_of(sample, name).n_unique() > _FEW_VALUES or names == [name])
        ]
        return [name for name in names if name in free or name in phrases]

    @classmethod
    def fit(cls, rows: Columns, names: list[str], request: Request) -> list[Self]:
        sample = pl.concat(texts_of(rows.sample(_LOOKED_AT), name) for name in names)
        model = EmbeddingModel.for_texts(request.options.model, sample, rows.data.work)
        return [cls([name], 1.0, np.zeros(0), model)._completed(rows, request) for name in names]

    @classmethod
    def describe(cls, encoders: list[Self]) -> list[str]:
        names = series([encoder.columns[0] for encoder in encoders])
        return [f"Compared by meaning, with {encoders[0].model}: {names}.{encoders[0]._weighing}"]

    def _vectors(self, rows: Columns) -> np.ndarray:
        data, name = rows.data, self.columns[0]

        def embed() -> np.ndarray:
            texts = texts_of(Columns(data), name).str.strip_chars()
            vectors = self.model.embedder(data.work).texts(texts.to_list(), data.work.progress)
            add_fingerprints(vectors, texts)
            return vectors

        return spill.taken(self.model.remember(data.source, name, data.work, embed), rows.rows)


def texts_of(rows: Columns, name: str) -> pl.Series:
    """In a new file, the column may have been read as numbers."""
    if (typed := rows.typed(name)).dtype == pl.String:
        return typed
    return pl.select(pl.when(typed.is_not_null()).then(rows.text(name).cast(pl.String))).to_series()


def free_text(rows: Columns, names: list[str], request: Request) -> list[str]:
    """The columns of words that are not categories. A few phrases that hardly recur are not."""
    names, sample = _word_columns(rows, names), rows.sample(_LOOKED_AT)
    categories = set(Categories.claims(rows, names, request)) if names else set()

    def are_phrases(texts: pl.Series) -> bool:
        return 2 * texts.n_unique() > len(texts) and _words_each(texts) >= 1.5

    return [
        n for n in names if n not in categories or are_phrases(texts_of(sample, n).drop_nulls())
    ]


def telling_columns(rows: Columns, names: list[str]) -> list[str]:
    """The columns of prose, or else all but those of codes such as `C00017`."""
    sample = rows.sample(_LOOKED_AT)
    texts = {name: texts_of(sample, name) for name in _word_columns(rows, names)}
    prose = [name for name, own in texts.items() if _words_each(own) >= PROSE_WORDS]
    return prose or [n for n, own in texts.items() if not own.str.contains(r"^\S*\d\S*$").all()]


def _word_columns(rows: Columns, names: list[str]) -> list[str]:
    if not isinstance(table := rows.data.source, Table):
        return []
    strings = (table.frame[name] for name in names if rows.dtype(name) == pl.String)
    return [column.name for column in strings if is_words(table, column) and column.count()]


def _words_each(texts: pl.Series) -> float:
    """A script that has no spaces is taken to have a word in every few characters."""
    words = texts.str.head(200).str.count_matches(
        r"[\p{Han}\p{Hiragana}\p{Katakana}]{2}|[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{4}|\S\s+"
    )
    return 1 + float(words.sum()) / max(1, words.count())
