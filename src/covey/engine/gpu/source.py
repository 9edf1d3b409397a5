"""Rows for a card to work on, which lie in this process's memory or are on the card already."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from covey.engine.gpu import card
from covey.engine.rows import Rows, as_rows
from covey.runtime import spill
from covey.runtime.spans import range_rows, span_rows, spans

KERNEL_TYPES = {torch.uint8: np.uint8, torch.float32: np.float32, torch.float64: np.float64}
# The kernels number rows in 32 bits.
_MOST_BATCH_ROWS = 2**30
# A row's bounds, scores, labels and the like.
_BOOKKEEPING_BYTES = 96


class Loaded(NamedTuple):
    """Rows on the card, as distances are measured between them.

    Scaled rows are in float64 and of unit length, but for those that `zeros` marks, if any.
    """

    values: Tensor
    zeros: Tensor | None


@dataclass(frozen=True, eq=False)
class Source:
    """As `Rows`, but `values` may also be a contiguous tensor on `device`."""

    values: Any
    factors: np.ndarray
    device: torch.device

    @classmethod
    def of(cls, rows: Rows, device: torch.device) -> "Source":
        return cls(rows.values, rows.factors, device)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def width(self) -> int:
        return self.values.shape[1]

    @property
    def on_card(self) -> bool:
        return isinstance(self.values, Tensor)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(KERNEL_TYPES[self.values.dtype] if self.on_card else self.values.dtype)

    @property
    def row_bytes(self) -> int:
        """What a row takes on the card once it is loaded and packed, beyond a caller's tensor."""
        sent = 0 if self.on_card else self.dtype.itemsize
        scaled = 8 if self.factors.size else 0
        return (sent + scaled + 2) * (self.width + 32) + _BOOKKEEPING_BYTES

    @cached_property
    def rows(self) -> Rows:
        """The rows for the processor. A tensor is copied."""
        values = self.values
        if self.on_card:
            parts = (card.download(values[span]) for span in spans(len(self), 8 * self.width))
            values = spill.joined(parts, len(self))
        return Rows(as_rows(values).values, self.factors)

    def take(self, which: slice | np.ndarray) -> "Source":
        if not self.on_card:
            return Source.of(self.rows.take(which), self.device)
        index = which if isinstance(which, slice) else card.upload(which, self.device).long()
        factors = self.factors[which] if self.factors.size else self.factors
        return replace(self, values=self.values[index], factors=factors)

    def load(self) -> Loaded:
        values = self.values if self.on_card else card.upload(self.values, self.device)
        if not self.factors.size:
            return Loaded(values, None)
        factors = card.upload(self.factors, self.device)
        units = values.to(torch.float64, copy=True).mul_(factors[:, None])
        return Loaded(units, None if self.factors.all() else factors == 0)

    def batches(self) -> Iterator[tuple[slice, bool]]:
        """Spans of whole ranges that fit the card, and whether each may stay on it."""
        unit = range_rows(self.width)
        most = min(span_rows(self.row_bytes, card.batch_bytes(self.device)), _MOST_BATCH_ROWS)
        size = max(1, most // unit) * unit
        for number, start in enumerate(range(0, len(self), size)):
            yield slice(start, min(start + size, len(self))), number < card.RESIDENT_BATCHES

    def pieces(self) -> Iterator["Source"]:
        """The rows in pieces of which a few float64 copies fit the card."""
        return map(self.take, spans(len(self), 32 * self.width, card.scratch_bytes(self.device)))
