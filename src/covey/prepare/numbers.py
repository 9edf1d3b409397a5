"""Columns of numbers.

Columns with real names are measurements in mixed units, and are standardised. Embeddings and
coordinates share one unit and are left alone, unless they are few and differ a hundredfold.

An amount with a long tail first becomes asinh(x / knee). That is a logarithm above the knee and a
straight line below it, so zeros and refunds need no special case and small values grow no tail of
their own (Burbidge, Magee and Robb 1988).
"""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from covey.engine.linalg.affine import rescale
from covey.engine.rows import as_rows
from covey.prepare.columns import Columns
from covey.prepare.encoder import Encoder, Request
from covey.reading.table import Table
from covey.reduce.scaler import StandardScaler
from covey.runtime import spill
from covey.runtime.arguments import argument
from covey.runtime.errors import InputError
from covey.runtime.wording import series

FEW_COLUMNS = 40
UNEQUAL_STDS = 100
AS_ASKED = "as asked"
_NUMBERED = 0.9
# A tail is long above this skewness, and is compressed until it is below the next.
LONG_TAIL, SHORT_TAIL = 2.0, 0.5
FEWEST_FOR_A_TAIL = 30
# A new value is unusual this many of the fitted ranges outside that range.
FAR_OUTSIDE = 0.5


@dataclass(frozen=True)
class Numbers(Encoder):
    """The steps are: compress, fill, and standardise.

    Attributes:
        reason: Why the columns are standardised, or are not.
        knees: For each compressed column, where its logarithm begins.
        fill: What stands in for each column's gaps, if that is the same for every row.
        flagged: Columns that have a second feature, which is 1 for a gap.
        centre, scale: None if the columns are not standardised. A constant one's scale is infinite.
        bounds: The least values, the 1st and 99th percentiles, and the greatest values.
    """

    reason: str = AS_ASKED
    knees: dict[str, float] = field(default_factory=dict)
    fill: np.ndarray | None = None
    flagged: list[str] = field(default_factory=list)
    centre: np.ndarray | None = None
    scale: np.ndarray | None = None
    bounds: np.ndarray | None = None
    typical_std: float | None = None

    @classmethod
    def claims(cls, rows: Columns, names: list[str], request: Request) -> list[str]:
        table = rows.data.source
        codes = table.codes if isinstance(table, Table) and rows.data.asked else {}
        return [name for name in names if rows.dtype(name).is_numeric() or name in codes]

    @classmethod
    def fit(cls, rows: Columns, names: list[str], request: Request) -> list[Self]:
        options, fitted = request.options, cls(names)
        scaled, reason = cls._scaling(rows, names, request)
        named = reason == AS_ASKED or not share_a_unit(names)
        if options.log or (options.log is None and scaled and named and not request.linear):
            fitted = replace(fitted, knees=_knees(rows, names, always=bool(options.log)))
        values, scaler = fitted._compressed(rows.numbers(names)), None
        if options.missing == "mean" or (request.keeps_gaps and request.supervised):
            scaler = StandardScaler().fit(values)
            fitted = fitted._with_fill(rows, scaler.mean_, request)
        if scaled:
            if not scaler or not request.keeps_gaps:
                scaler = StandardScaler().fit(fitted._filled(values))
            scale = np.where(scaler.var_ > 0, scaler.scale_, np.inf)
            fitted = replace(fitted, centre=np.nan_to_num(scaler.mean_), scale=scale)
        elif options.scale is None and not request.linear and len(names) <= FEW_COLUMNS:
            variances = np.nan_to_num(StandardScaler().fit(rows.sample().numbers(names)).var_)
            fitted = replace(fitted, typical_std=float(np.sqrt(variances.mean())) or None)
        return [replace(fitted, reason=reason, bounds=cls._bounds(rows, names))]

    @classmethod
    def _scaling(cls, rows: Columns, names: list[str], request: Request) -> tuple[bool, str]:
        if request.linear:
            return False, ""
        if request.options.scale is not None:
            return request.options.scale, AS_ASKED
        if not share_a_unit(names):
            return True, "named columns are measurements in mixed units"
        if len(names) <= FEW_COLUMNS:
            scaler = StandardScaler().fit(rows.numbers(names))
            stds = scaler.scale_[scaler.var_ > 0]
            if len(stds) and stds.max() >= UNEQUAL_STDS * stds.min():
                return True, "the columns' deviations differ more than a hundredfold"
        kind = "numbered" if rows.data.headed else "unnamed"
        return False, f"{kind} columns are taken to share one unit"

    @classmethod
    def _bounds(cls, rows: Columns, names: list[str]) -> np.ndarray | None:
        if not isinstance(table := rows.data.source, Table):
            return None
        every = Columns(rows.data)
        whole = pl.DataFrame([table.codes.get(name, every.typed(name)) for name in names])
        ends = [end.cast(pl.Float64).row(0) for end in (whole.min(), whole.max())]
        low, high = np.array(ends, np.float64)
        ranked = np.sort(rows.sample(1000).numbers(names), axis=0).astype(np.float64)
        last = np.maximum(np.count_nonzero(~np.isnan(ranked), axis=0) - 1, 0)
        usual = np.take_along_axis(ranked, np.array([last // 100, last - last // 100]), axis=0)
        return np.vstack([low, usual, high])

    def _with_fill(self, rows: Columns, means: np.ndarray, request: Request) -> Self:
        if not request.keeps_gaps:
            if np.isnan(means).any():
                name = self.columns[int(np.isnan(means).argmax())]
                raise InputError(
                    f'{rows.data.name}, column "{name}" is empty, and has no mean. Leave it out'
                    f" with {argument('exclude', name)}."
                )
            return replace(self, fill=means)
        flagged = []
        if rows.data.is_table and rows.gap_counts(self.columns) is not None:
            least = request.least_rows(len(rows))
            flagged = [name for name in self.columns if rows.typed(name).null_count() >= least]
        return replace(self, fill=np.nan_to_num(means), flagged=flagged)

    @property
    def feature_names(self) -> list[str]:
        return self.columns + [f"{name} is missing" for name in self.flagged]

    @property
    def sources(self) -> list[str]:
        return self.columns + self.flagged

    @property
    def numeric_columns(self) -> list[str]:
        return self.columns

    @property
    def unit(self) -> float | None:
        return self.typical_std

    def encode(self, rows: Columns) -> np.ndarray:
        given = rows.numbers(self.columns)
        values = self._compressed(given)
        if self.fill is not None and rows.gap_counts(self.columns) is not None:
            values = self._filled(values)
        if self.centre is not None and self.scale is not None and len(values):
            out = spill.empty(values.shape, np.float32 if values.dtype == np.float32 else float)
            rescale(as_rows(values), self.centre, 1 / self.scale, out)
            values = out
        if not self.flagged:
            return values
        places = [self._places[name] for name in self.flagged]
        return spill.mapped(lambda z, x: np.hstack([z, np.isnan(x[:, places])]), values, given)

    def restore(self, encoded: np.ndarray) -> np.ndarray:
        values, width = encoded.astype(np.float64), len(self.columns)
        if self.centre is not None and self.scale is not None:
            scale = np.where(np.isinf(self.scale), 0, self.scale)
            values[:, :width] = values[:, :width] * scale + self.centre
        for name, knee in self.knees.items():
            values[:, self._places[name]] = knee * np.sinh(values[:, self._places[name]])
        return values

    def unusual(self, rows: Columns) -> dict[str, np.ndarray]:
        if self.bounds is None:
            return {}
        low, high = self.bounds[[0, -1]]
        room = FAR_OUTSIDE * np.maximum(high - low, 1e-6 * abs(high))
        # Amounts that are always well above zero are also unusual at a small part of their least.
        low, high = np.maximum(low - room, np.where(low > 0, low / 10, -np.inf)), high + room
        outside = spill.mapped(lambda x: (x < low) | (x > high), rows.numbers(self.columns))
        return dict(zip(self.columns, outside.T, strict=True))

    def shifted(self, rows: Columns) -> list[str]:
        """Those whose median is far outside the range in which nearly all fitted values were."""
        if self.bounds is None or len(rows) < 5:
            return []
        values, (low, high) = rows.sample().numbers(self.columns), self.bounds[1:3]
        room = 0.1 * (high - low)
        low = np.maximum(low - room, np.where(low > 0, low / 2, -np.inf))
        outside = ((values < low) | (values > high + room)).sum(axis=0)
        counts = np.count_nonzero(~np.isnan(values), axis=0)
        return [self.columns[j] for j in np.flatnonzero(2 * outside > np.maximum(counts, 5))]

    @classmethod
    def describe(cls, encoders: list[Self]) -> list[str]:
        lines, first = [], encoders[0]
        if logs := [name for encoder in encoders for name in encoder.knees]:
            lines.append(
                f"Taken as logarithms, for their long tails: {series(logs)}"
                f" ({argument('log', False)} overrules)."
            )
        if flagged := [name for encoder in encoders for name in encoder.flagged]:
            lines.append(f"Gaps are filled with the mean, and flagged, in: {series(flagged)}.")
        scales = [(e.columns, e.scale) for e in encoders if e.scale is not None]
        if flat := [names[j] for names, scale in scales for j in np.flatnonzero(np.isinf(scale))]:
            lines.append(f"Constant, and so of no account: {series(flat)}.")
        done = "Not scaled" if first.scale is None else "Standardised"
        if first.reason == AS_ASKED:
            lines.append(f"{done}, as asked.")
        elif first.reason:
            other = argument("scale", first.scale is None)
            lines.append(f"{done}: {first.reason} ({other} overrules).")
        return lines

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.columns)}

    def _compressed(self, values: np.ndarray) -> np.ndarray:
        if not self.knees:
            return values
        places = [self._places[name] for name in self.knees]
        knees = np.array(list(self.knees.values()))

        def compress(some: np.ndarray) -> np.ndarray:
            out = some.astype(np.float64)
            out[:, places] = np.arcsinh(out[:, places] / knees)
            return out

        return spill.mapped(compress, values)

    def _filled(self, values: np.ndarray) -> np.ndarray:
        if self.fill is None or values.dtype.kind != "f":
            return values
        fill = self.fill.astype(values.dtype)
        return spill.mapped(lambda some: np.where(np.isnan(some), fill, some), values)


def share_a_unit(names: list[str]) -> bool:
    """Whether nearly all are numbered alike, as `e0, e1` or `1960, 1961` or made-up names are."""
    stems = Counter(re.sub(r"[0-9]+(\.[0-9]+)?", "#", name.casefold()) for name in names)
    return any("#" in stem and count >= _NUMBERED * len(names) for stem, count in stems.items())


def _knees(rows: Columns, names: list[str], always: bool) -> dict[str, float]:
    """For each column with a long tail, the mildest compression that makes the tail short."""
    knees = {}
    for name, column in zip(names, rows.sample().numbers(names).T, strict=True):
        values = column[~np.isnan(column)].astype(np.float64)
        if not (values > 0).any() or np.mean(values < 0) > 0.05:
            continue
        if always or (len(values) >= FEWEST_FOR_A_TAIL and _has_long_tail(values)):
            tried = np.median(values[values > 0]) * 2.0 ** np.arange(2, -4, -1)
            short = (knee for knee in tried if _skewness(np.arcsinh(values / knee)) < SHORT_TAIL)
            knees[name] = float(tried[-1] if always else next(short, tried[-1]))
    return knees


def _has_long_tail(values: np.ndarray) -> bool:
    """A logarithm does little to values that all lie far from zero, so it is spared them."""
    return _skewness(values) > LONG_TAIL and values.max() > 3 * np.median(values[values > 0])


def _skewness(values: np.ndarray) -> float:
    centred = values - values.mean()
    centred /= abs(centred).max() or 1
    squares = centred * centred
    return float((squares * centred).mean() / (squares.mean() ** 1.5 or 1))
