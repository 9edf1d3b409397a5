"""The coordinates and the precision in which rows are screened.

Any choice gives right answers (see `screen`), so it is made from a small sample, for speed.
"""

import math
from typing import NamedTuple

import numpy as np

from covey.engine.rows import DOT, MANHATTAN, SQUARED, Rows
from covey.engine.simd import tile
from covey.engine.simd.vectors import LANES
from covey.runtime.spans import strided

# The kinds of word. `PIXEL` keeps rows that have 256 even levels as bytes, and points as int16.
FLOAT, SHORT, PIXEL, BYTE = range(4)
# Narrower rows are faster in float32 (bench/thresholds.py). Wider ones overflow int32 sums.
INTEGER_WIDTHS = range(20, 2**15)
_SAMPLE = 128
# With AVX-512 and VNNI. Narrower vectors take twice as long, and without VNNI bytes gain less.
_NANOSECONDS_A_COLUMN = {
    kind: cost * 8 / tile.HEIGHT
    for kind, cost in {
        FLOAT: 0.14,
        SHORT: 0.07,
        PIXEL: 0.08,
        BYTE: 0.035 if tile.POINT_LEVELS == 127 else 0.045,
    }.items()
}


class Precision(NamedTuple):
    """A row x is screened as `(x - origin) * scale`.

    A panel's bytes are stored plus `shifts`. Under `PIXEL`, its levels are `pitch` apart.
    Lower bounds give up a further `allowance` times the rows' squared lengths.
    """

    origin: np.ndarray
    scale: float
    kind: int
    shifts: np.ndarray
    pitch: float
    metric: int
    allowance: float = 0.0

    @property
    def pair_cost(self) -> float:
        return pair_cost(self.kind, len(self.origin))

    def with_kind(self, kind: int) -> "Precision":
        shifts = np.full_like(self.shifts, tile.BYTE_SHIFT if kind == BYTE else 0)
        return self._replace(kind=kind, shifts=shifts)

    def finest_quick(self) -> "Precision":
        """With int16 words where they are quicker than float32, and else with float32."""
        quick = tile.FAST_SHORTS and len(self.origin) in INTEGER_WIDTHS
        return self.with_kind(SHORT if quick else FLOAT)

    def after(self, pairs: int, checks: int) -> "Precision":
        """This precision, or a finer one if that would have cost less than these checks."""
        if self.kind == FLOAT:
            return self
        finer = SHORT if tile.FAST_SHORTS and self.kind != SHORT else FLOAT
        extra = max(0.02, _NANOSECONDS_A_COLUMN[finer] - _NANOSECONDS_A_COLUMN[self.kind])
        width = len(self.origin)
        wasteful = checks * (15 + 0.15 * width) > pairs * width * (extra / LANES)
        return self.with_kind(finer) if wasteful else self


def pair_cost(kind: int, width: int) -> float:
    """About how many nanoseconds it takes to bound one panel against one point."""
    return 1 + width * _NANOSECONDS_A_COLUMN[kind]


def plain_precision(width: int) -> Precision:
    """For rows that are centred and scaled already."""
    origin = np.zeros(-(-width // LANES) * LANES)
    return Precision(origin, 1.0, FLOAT, origin.astype(np.float32), 0.0, SQUARED).finest_quick()


def choose_precision(rows: Rows, fine: bool = False, metric: int = SQUARED) -> Precision:
    """Centre on a sample's mean, without its far outliers, and bring its values near 1.

    Bytes suit a search among many points. A `fine` precision suits few points and close calls.
    """
    count, width = rows.values.shape
    size = min(_SAMPLE, 16 + count // 16)
    sample = rows.take(strided(count, size)).to_float64()
    deviation = np.abs(sample - sample.sum(axis=0) / len(sample)).max(axis=1)
    sample = sample[deviation <= 3 * np.sort(deviation)[len(deviation) // 2]]
    origin = np.zeros(-(-width // LANES) * LANES)
    origin[:width] = 0 if metric == DOT else sample.sum(axis=0) / len(sample)
    exponent = math.frexp(np.abs(sample - origin[:width]).max())[1]
    # The cap keeps float64's own underflow, scaled, within the screen's allowance.
    precision = Precision(
        origin, 2.0 ** min(-exponent, 450), FLOAT, np.zeros(len(origin), np.float32), 0.0, metric
    )
    if width not in INTEGER_WIDTHS or metric == MANHATTAN:
        return precision
    if fine and tile.FAST_SHORTS:
        return _on_levels(precision, sample) or precision.with_kind(SHORT)
    return precision.with_kind(BYTE) if tile.FAST_BYTES else precision


def _on_levels(precision: Precision, sample: np.ndarray) -> Precision | None:
    """A `PIXEL` precision, if the values are whole bytes, or such bytes scaled and moved."""
    low, span, width = sample.min(), np.ptp(sample), sample.shape[1]
    for pitch in 1.0, span / 255:
        if 1 <= span / (pitch or 1) < 255.5 and 2.0**-20 < pitch * precision.scale < 2.0**20:
            levels = (sample - low) / pitch
            if np.abs(levels - levels.round()).max() < 1e-3:
                precision.shifts[:width] = (
                    ((precision.origin[:width] - low) / pitch).round().clip(0, 255)
                )
                precision.origin[:width] = low + pitch * precision.shifts[:width].astype(np.float64)
                return precision._replace(kind=PIXEL, pitch=float(pitch * precision.scale))
    return None
