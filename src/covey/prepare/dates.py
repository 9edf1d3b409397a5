"""Dates, and columns of years.

A date is a trend, in days from the first that was fitted on. For predicting it is also its place
in each cycle that the rows cover several times: sines and cosines for the year and the day, and a
column for each day of the week.
"""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from covey.prepare.columns import Columns
from covey.prepare.encoder import Encoder, Purpose, Request
from covey.prepare.numbers import share_a_unit
from covey.reading.table import Table, is_date
from covey.reduce.scaler import StandardScaler
from covey.runtime import spill
from covey.runtime.arguments import argument
from covey.runtime.errors import InputError
from covey.runtime.wording import series

PERIODS = {"year": 365.2425, "day": 1.0}
WEEKDAYS = "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"
# A cycle is fitted if there are this many rows for each of its terms.
ROWS_A_TERM = 10
MOST_HARMONICS = 4
_YEAR = r"(?i).*(year|yr|jahr|ann[ée]e|a[ñn]+o|jaar|år|rok|год).*"


@dataclass(frozen=True)
class Dates(Encoder):
    """One column.

    Attributes:
        first, last: The range that was fitted on, in days from 1970.
        harmonics: How many sines and cosines each of `PERIODS` has.
        weekdays: The days of the week that have a column, from 0 for Monday.
        centre, scale: Of the trend.
        fill: The features of a missing date, if they are the same for every row.
    """

    first: float
    last: float
    harmonics: dict[str, int]
    weekdays: list[int]
    centre: float = 0.0
    scale: float = 1.0
    fill: np.ndarray | None = None

    @classmethod
    def claims(cls, rows: Columns, names: list[str], request: Request) -> list[str]:
        """Years that are to be used are plain numbers, so only the others are claimed."""
        dates = [name for name in names if is_date(rows.dtype(name))]
        if _wanted(request) or not rows.data.headed or share_a_unit(names):
            return dates
        return dates + [name for name in names if _is_years(rows, name)]

    @classmethod
    def passed_over(
        cls, rows: Columns, names: list[str], others: list[str], request: Request
    ) -> dict[str, str]:
        if _wanted(request):
            return {name: "empty" for name in names if not rows.typed(name).count()}
        if request.options.dates is False:
            return dict.fromkeys(names, "dates")
        return dict.fromkeys(names, f"dates, which form groups only with {argument('dates', True)}")

    @classmethod
    def fit(cls, rows: Columns, names: list[str], request: Request) -> list[Self]:
        return [cls._fit_one(rows, name, request) for name in names]

    @classmethod
    def _fit_one(cls, rows: Columns, name: str, request: Request) -> Self:
        days = rows.numbers([name])
        first, last = (np.nan_to_num(end.reduce(days[:, 0])) for end in (np.fmin, np.fmax))
        sample = rows.sample().numbers([name])[:, 0]
        sample = sample[~np.isnan(sample)]
        fitted = cls([name], float(np.floor(first)), float(last), {}, [])
        if request.supervised and len(sample):
            fitted = fitted._with_cycles(sample, MOST_HARMONICS if request.linear else 1)
        if not request.linear:
            scaler = StandardScaler().fit(days)
            centre = float(np.nan_to_num(scaler.mean_[0] - fitted.first))
            scale = float(np.nan_to_num(scaler.scale_[0], nan=1)) / request.unit
            fitted = replace(fitted, centre=centre, scale=scale)
        if request.options.missing == "mean" or (request.keeps_gaps and request.supervised):
            fill = fitted._features(sample).sum(axis=0) / max(1, len(sample))
            fitted = replace(fitted, fill=fill)
        return fitted

    def _with_cycles(self, days: np.ndarray, most: int) -> Self:
        span, harmonics = self.last - self.first, {}
        for cycle, period in PERIODS.items():
            phases = len(np.unique(np.floor(days / period % 1 * 24 + 0.5) % 24))
            count = min(most, (phases - 1) // 3, len(days) // (2 * ROWS_A_TERM))
            if span >= 1.9 * period and count:
                harmonics[cycle] = count
        weekdays, counts = np.unique(_weekdays(days), return_counts=True)
        # Monthly rows fall on every day of the week too, but that means nothing.
        daily = span >= 27 and np.median(np.diff(np.unique(np.floor(days))), axis=0) <= 2
        weekly = daily and len(weekdays) > 1 and counts.mean() >= ROWS_A_TERM
        return replace(self, harmonics=harmonics, weekdays=weekdays.tolist() if weekly else [])

    @property
    def feature_names(self) -> list[str]:
        name, start = self.columns[0], np.datetime64(int(self.first), "D")
        names = [f"{name} (days from {start})"]
        for cycle, count in self.harmonics.items():
            waves = [(wave, k) for k in range(1, count + 1) for wave in ("sine", "cosine")]
            names += [f"{name} ({wave} {k} of the {cycle})" for wave, k in waves]
        return names + [f"{name}={WEEKDAYS[day]}" for day in self.weekdays]

    def encode(self, rows: Columns) -> np.ndarray:
        return spill.mapped(self._features, self._days(rows), row_bytes=32 * len(self.sources))

    def restore(self, encoded: np.ndarray) -> np.ndarray:
        return np.c_[encoded[:, 0] * self.scale + self.centre, encoded[:, 1:]]

    def unusual(self, rows: Columns) -> dict[str, np.ndarray]:
        """Later dates are expected, so only those a whole range away are unusual."""
        room = max(self.last - self.first, 62)
        far = spill.mapped(
            lambda days: (days < self.first - room) | (days > self.last + room), self._days(rows)
        )
        return {self.columns[0]: far}

    @classmethod
    def describe(cls, encoders: list[Self]) -> list[str]:
        def uses(encoder: Self) -> str:
            parts = ["a trend", *(f"the time of {cycle}" for cycle in encoder.harmonics)]
            if encoder.weekdays:
                parts.append("the day of the week")
            return f"{encoder.columns[0]} counts as {series(parts)}."

        return [uses(encoder) for encoder in encoders]

    def _days(self, rows: Columns) -> np.ndarray:
        name = self.columns[0]
        if not is_date(rows.dtype(name)) and (column := rows.typed(name)).count():
            table = rows.data.source
            assert isinstance(table, Table)
            place = table.cell(int(rows.rows[column.is_not_null().arg_max()]), column.name)
            problem = (table.faults | table.doubts).get(column.name, f"{place}: this is not a date")
            raise InputError(f"{problem}. The model needs dates in this column.")
        return rows.numbers([name])[:, 0]

    def _features(self, days: np.ndarray) -> np.ndarray:
        parts = [(days - self.first - self.centre) / self.scale]
        for cycle, count in self.harmonics.items():
            angles = [2 * np.pi * k * (days / PERIODS[cycle] % 1) for k in range(1, count + 1)]
            parts += [wave(angle) for angle in angles for wave in (np.sin, np.cos)]
        features = np.column_stack(parts + [_weekdays(days) == day for day in self.weekdays])
        features[np.isnan(days)] = np.nan if self.fill is None else self.fill
        return features


def _weekdays(days: np.ndarray) -> np.ndarray:
    """1 January 1970 was a Thursday."""
    return (np.nan_to_num(np.floor(days)).astype(np.int64) + 3) % 7


def _wanted(request: Request) -> bool:
    wanted = request.options.dates
    return request.asked or (request.purpose is not Purpose.GROUPING if wanted is None else wanted)


def _is_years(rows: Columns, name: str) -> bool:
    if not rows.dtype(name).is_numeric():
        return False
    low, high = (1000, 2500) if re.fullmatch(_YEAR, name) else (1900, 2050)
    head = rows.typed(name).head(2000).drop_nulls().cast(pl.Float64)
    return len(head) > 0 and bool((head.is_between(low, high) & (head == head.floor())).all())
