"""Categories, and flags with two values.

Each value has a column of 0 and 1 (one-hot encoding). Two rows that differ are then √2 apart, as
two random values of a standardised number typically are. The columns are never stretched, or a
rare value would outweigh everything else.
"""

import unicodedata
from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from covey.prepare.columns import Columns
from covey.prepare.encoder import Encoder, Purpose, Request
from covey.prepare.numbers import Numbers, share_a_unit
from covey.runtime import chunks, limits, spill
from covey.runtime.arguments import argument
from covey.runtime.spans import spans
from covey.runtime.wording import series

OTHER, MISSING = "(other)", "(missing)"
# Beyond the commonest this many, a column's values are pooled.
MOST_VALUES = 100
FEWEST_FOR_A_FLAG = 10
# In an equation, a ridge can look after values that have few rows, so only the rarest are pooled.
FEWEST_FOR_A_TERM = 3
# Two columns are related if chance alone would show as much in under one table in ten thousand.
_SIGNIFICANT = 3.7
_COMPARED_ROWS = 2000


@dataclass(frozen=True)
class Categories(Encoder):
    """One column.

    Attributes:
        labels: A name for each feature.
        keys, slots: Each known value as it is compared, and the feature that it sets.
        unseen, gap: The features of a value that was not known, and of a missing one.
        centre: What is taken away from the features, if anything.
        weight: What they are then multiplied by.
        folded: Whether letter case is ignored.
    """

    labels: list[str]
    keys: list[str]
    slots: list[int]
    unseen: np.ndarray
    gap: np.ndarray
    centre: np.ndarray | None = None
    weight: float = 1.0
    folded: bool = True

    @classmethod
    def claims(cls, rows: Columns, names: list[str], request: Request) -> list[str]:
        if not rows.data.is_table:
            return []
        numbers, sample = Numbers.claims(rows, names, request), rows.sample()
        numbers = [name for name in numbers if name not in rows.data.nominal]
        named = not (request.linear or request.options.scale is False or share_a_unit(numbers))
        numeric = set(numbers)
        return [
            name
            for name in names
            if (
                named and _is_flag(rows, name)
                if name in numeric
                else _repeats(sample.text(name), rows.data.asked)
            )
        ]

    @classmethod
    def passed_over(
        cls, rows: Columns, names: list[str], others: list[str], request: Request
    ) -> dict[str, str]:
        wanted = request.options.categories
        if request.asked or wanted:
            return {}
        if wanted is False:
            return dict.fromkeys(names, "categories")
        sample = rows.sample(_COMPARED_ROWS)
        if request.purpose is not Purpose.GROUPING:
            return {n: "constant" for n in names if len(chunks.distinct(rows.text(n), 1)) < 2
                    and not rows.text(n).null_count()}  # fmt: skip
        # A category that is unrelated to every other column can only cut each group in pieces.
        related = _related(sample, names, others) if len(names) > len(others) else []
        if len(related) > len(others):
            return {name: "unrelated to the others" for name in names if name not in related}
        why = f"categories, which form groups only with {argument('categories', True)}"
        return dict.fromkeys(names, why)

    @classmethod
    def fit(cls, rows: Columns, names: list[str], request: Request) -> list[Self]:
        return [cls._fit_one(rows, name, request) for name in names]

    @classmethod
    def _fit_one(cls, rows: Columns, name: str, request: Request) -> Self:
        column = _column(rows, name)
        counts = _counted(column)
        least = request.least_rows(len(rows))
        if request.linear and not request.options.rare:
            least = min(least, FEWEST_FOR_A_TERM)
        most = limits.MOST_CATEGORIES if request.options.rare else MOST_VALUES
        kept = sum(value.rows >= least for value in counts[:most])
        kept += kept == len(counts) - 1  # There is no point in a pool of one.
        own, pooled = sorted(counts[:kept]), counts[kept:]
        labels, sizes = [value.label for value in own], [value.rows for value in own]
        slots = [*range(len(own)), *[len(own)] * len(pooled)]
        if pooled:
            labels, sizes = [*labels, OTHER], [*sizes, sum(value.rows for value in pooled)]
        gaps = len(rows) - sum(sizes)
        if own_gap := (gaps > 0 and request.keeps_gaps) or not labels:
            labels, sizes = [*labels, MISSING], [*sizes, gaps]
        shares, one_hot = np.array(sizes) / sum(sizes), np.eye(len(labels))
        gap = one_hot[-1] if own_gap else shares
        fitted = cls(
            [name],
            labels,
            [value.key for value in own + pooled],
            slots,
            unseen=one_hot[len(own)] if len(pooled) else shares,
            gap=np.full(len(labels), np.nan) if request.options.missing == "skip" else gap,
            centre=None if request.linear or request.options.scale is False else shares,
            weight=1.0 if request.linear else request.unit,
        )
        if not (request.linear and len(own)):
            return fitted
        # An equation measures the other values from the last, which should not be a rare one.
        common = [slot for slot, value in enumerate(own) if 2 * value.rows >= counts[0].rows]
        return fitted._with_last(common[-1])

    def _with_last(self, slot: int) -> Self:
        order = [*range(slot), *range(slot + 1, len(self.labels)), slot]
        return replace(
            self,
            labels=[self.labels[old] for old in order],
            slots=np.argsort(order)[self.slots].tolist(),
            unseen=self.unseen[order],
            gap=self.gap[order],
        )

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.columns[0]}={label}" for label in self.labels]

    def encode(self, rows: Columns) -> np.ndarray:
        features = np.vstack([np.eye(len(self.labels)), self.unseen, self.gap])
        features = (features - (0 if self.centre is None else self.centre)) * self.weight
        return spill.taken(features, self._codes(rows))

    def restore(self, encoded: np.ndarray) -> np.ndarray:
        """For a centre, each value's share."""
        return encoded / self.weight + (0 if self.centre is None else self.centre)

    def unusual(self, rows: Columns) -> dict[str, np.ndarray]:
        unseen = spill.mapped(lambda codes: codes == len(self.labels), self._codes(rows))
        # A model of format 1 or 2 keeps its own columns of answers unless there is news.
        return {self.columns[0]: unseen} if self.folded or unseen.any() else {}

    @classmethod
    def describe(cls, encoders: list[Self]) -> list[str]:
        lines = [f"One-hot encoded: {series([encoder.columns[0] for encoder in encoders])}."]
        if pooled := [e.columns[0] for e in encoders if len(e.keys) > len(set(e.slots))]:
            lines.append(
                f"Rare values are pooled in: {series(pooled)} ({argument('rare', 1)} overrules)."
            )
        return lines

    def _codes(self, rows: Columns) -> np.ndarray:
        """Each row's feature. The two after the last stand for an unseen value and for a gap."""
        column, width = _column(rows, self.columns[0]), len(self.labels)
        fold = self.folded or column.dtype == pl.Boolean
        known = {_key(k, fold): slot for k, slot in zip(self.keys, self.slots, strict=True)}

        def codes(part: pl.Series) -> np.ndarray:
            part = part.cast(pl.Int8) if part.dtype == pl.Boolean and "1" in known else part
            values = part.unique()
            slots = [known.get(key, width) if key else width + 1 for key in _keys(values, fold)]
            return part.replace_strict(values, slots, return_dtype=pl.Int32).to_numpy()

        return spill.joined((codes(column[s]) for s in spans(len(column), 64)), len(column))


def _column(rows: Columns, name: str) -> pl.Series:
    return rows.typed(name) if rows.dtype(name) == pl.Boolean else rows.text(name)


class _Value(NamedTuple):
    """Its commonest spelling, how it is compared, and how many rows have it."""

    label: str
    key: str
    rows: int


def _key(text: str, folded: bool = True) -> str:
    label = unicodedata.normalize("NFC", text.strip())
    return label.lower().replace("\xa0", " ") if folded else label


def _keys(values: pl.Series, folded: bool = True) -> list[str]:
    """Empty for a gap. The values are few, so Python is quicker than a string of Polars calls."""
    suffix = ".0" if values.dtype.is_float() else ""
    texts = values.cast(pl.String).to_list()
    return [_key(text or "", folded).removesuffix(suffix) for text in texts]


def _counted(column: pl.Series) -> list[_Value]:
    """The commonest first."""
    spellings, totals, labels = Counter[str](), Counter[str](), dict[str, str]()
    for part in chunks.slices(column):
        values, counts = part.alias("value").value_counts(name="rows")
        for label, count in zip(_keys(values, folded=False), counts.to_list(), strict=True):
            spellings[label] += count
    del spellings[""]
    for label in sorted(spellings, key=lambda label: (-spellings[label], label)):
        labels.setdefault(key := _key(label), label)
        totals[key] += spellings[label]
    found = [_Value(labels[key], key, rows) for key, rows in totals.items()]
    return sorted(found, key=lambda value: (-value.rows, value.key))


def _is_flag(rows: Columns, name: str) -> bool:
    column = rows.typed(name)
    if len(column) < FEWEST_FOR_A_FLAG or column.head(50).drop_nulls().n_unique() > 2:
        return False
    values = sorted(chunks.distinct(column, 2).to_list())
    return values in ([0, 1], [1, 2], [-1, 1])


def _repeats(sample: pl.Series, asked: bool) -> bool:
    """Whether a column has a few values that recur, and so is neither names nor prose."""
    if sample.n_unique() > max(MOST_VALUES, 0.9 * sample.count()):
        return False
    if not (counts := _counted(sample)):
        return False
    if len(counts) > 20 and np.mean([value.key.count(" ") + 1 for value in counts]) > 5:
        return False
    if asked and len(counts) <= 12:
        return True
    filled = sum(value.rows for value in counts)
    recurring = sum(value.rows for value in counts[:MOST_VALUES] if value.rows > 1)
    return 3 * len(counts) <= filled + 3 and 5 * recurring >= filled


def _related(sample: Columns, names: list[str], numbers: list[str]) -> list[str]:
    """The categories that go with some other column, by Pearson's χ² test.

    A number is cut into quarters for this, and a category's rarer values count as one.
    """
    codes = [_few_codes(_column(sample, name)) for name in names]
    for name in numbers:
        if sample.dtype(name).is_numeric():
            column = sample.typed(name)
            codes.append(_few_codes(column.rank("min") * 4 // (len(column) + 1)))
    one_hot = np.hstack([np.eye(column.max() + 1, dtype=np.float32)[column] for column in codes])
    starts = np.cumsum([0] + [column.max() + 1 for column in codes[:-1]])
    seen = (one_hot.T @ one_hot).astype(np.float64)
    expected = np.outer(seen.diagonal(), seen.diagonal()) / len(sample)
    # Yates' correction keeps cells that expect next to nothing from counting as evidence.
    terms = np.square(np.maximum(abs(seen - expected) - 0.5, 0)) / np.maximum(expected, 1)
    chi_squared = np.add.reduceat(np.add.reduceat(terms, starts, 0), starts, 1)
    levels = np.array([column.max() for column in codes])
    freedom = np.maximum(np.outer(levels, levels), 1)
    # As a normal deviate (Wilson and Hilferty 1931), with room for the number of comparisons.
    deviates = (np.cbrt(chi_squared / freedom) - 1 + 2 / (9 * freedom)) * np.sqrt(4.5 * freedom)
    np.fill_diagonal(deviates, 0)
    bar = np.sqrt(_SIGNIFICANT**2 + 2 * np.log(len(codes)))
    return [name for name, row in zip(names, deviates, strict=False) if row.max() > bar]


def _few_codes(column: pl.Series, most: int = 12) -> np.ndarray:
    _, codes, counts = np.unique(_keys(column), return_inverse=True, return_counts=True)
    return np.minimum(np.argsort(np.argsort(-counts, kind="stable"))[codes], most - 1)
