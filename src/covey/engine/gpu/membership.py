"""The cluster of each row of one block, on the card: k-means' assignment step.

Only the change in the clusters' sums comes back. It is in the limbs of `linalg.sums`, which never
round, so atomic additions give the same bits in any order, and the means are the processor's.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from triton import cdiv

from covey.engine.gpu import card, kernels, screen
from covey.engine.gpu.screen import Packed
from covey.engine.gpu.source import Loaded, Source
from covey.engine.linalg.sums import GroupSums
from covey.engine.rows import Rows
from covey.engine.search.membership import Membership
from covey.engine.search.precision import choose_precision
from covey.runtime.spans import spans

# If float16 leaves a greater share of the rows in doubt, the processor assigns them all.
MOST_DOUBTFUL = 0.5


class _Held(NamedTuple):
    """What a block has on the card."""

    rows: Loaded
    weights: Tensor | None
    scaling: Tensor
    packed: Packed


class GpuMembership:
    """As `Membership`. Rows that are not `resident` are sent again for each step."""

    def __init__(self, source: Source, weights: np.ndarray, part: float, resident: bool) -> None:
        self._source, self._weights, self._part = source, weights, part
        self._resident: _Held | None = self._load() if resident else None
        self._home = source.device if resident else "cpu"
        self.clear()

    @property
    def labels(self) -> np.ndarray:
        return card.download(self._labels)

    def clear(self) -> None:
        self._labels = torch.full((len(self._source),), -1, dtype=torch.int32, device=self._home)

    def follow(self, centres: Rows, moves: dict[int, int], into: GroupSums | None) -> None:
        held, device = self._resident or self._load(), self._source.device
        points = Source.of(centres, device).load()
        labels = _nearest(held, points)
        if labels is None:
            self._on_processor.follow(centres, {}, None)
            labels = card.upload(self._on_processor.labels, device)
        if moves:
            rows, clusters = card.upload(np.array(list(moves.items())).T, device)
            labels[rows] = clusters.int()
        if into is not None:
            _move(held, self._labels.to(device), labels, points.values, into)
        self._labels = labels.to(self._home)

    def iterate(self, into: Any, go_on: Any) -> None:
        """An iteration takes far longer here than a return to Python does."""

    def distances(self, centres: Rows) -> np.ndarray:
        device = self._source.device
        rows = self._resident.rows if self._resident else self._source.load()
        pairs = torch.arange(len(self._source), device=device), self._labels.to(device)
        found = screen.distances(rows, Source.of(centres, device).load(), *pairs)
        return card.download(found)

    @cached_property
    def _on_processor(self) -> Membership:
        rows = self._source.rows
        return Membership(rows, self._weights, choose_precision(rows, fine=True), self._part)

    def _load(self) -> _Held:
        rows = self._source.load()
        weights = card.upload(self._weights, self._source.device) if self._weights.size else None
        scaling = screen.choose_scaling(rows.values)
        return _Held(rows, weights, scaling, screen.pack(rows.values, scaling, False))


def _nearest(held: _Held, centres: Loaded) -> Tensor | None:
    """Each row's nearest centre, or None if the processor should find them."""
    if centres.zeros is not None:
        return None
    rows, points = held.packed, screen.pack(centres.values, held.scaling, True)
    first, second, labels = (column[:, 0] for column in screen.best_two(rows, points, points.tiles))
    limits = first + points.margin[labels] + rows.margin[: rows.size]
    doubtful = second <= limits
    if held.rows.zeros is not None:  # Such a row is equally far from all centres.
        labels.masked_fill_(held.rows.zeros, 0)
        doubtful &= ~held.rows.zeros
    listed = doubtful.nonzero()[:, 0]
    if len(listed) > MOST_DOUBTFUL * rows.size:
        return None
    if len(listed):
        screen.settle(held.rows.values, centres.values, (rows, points), listed, limits, labels)
    return labels


def _move(held: _Held, old: Tensor, new: Tensor, centres: Tensor, into: GroupSums) -> None:
    """Move the rows whose label has changed in the sums."""
    moved = (old != new).nonzero()[:, 0]
    if not (moves := len(moved)):
        return
    rows, weights, k = held.rows.values, held.weights, len(centres)
    if weights is not None:
        moved = moved[weights[moved] > 0]
    left, joined = (torch.bincount(labels[moved] + 1, minlength=k + 1)[1:] for labels in (old, new))
    groups = (left + joined).nonzero()[:, 0]
    limbs = _moved_limbs(held, moved, old, new, k, into.splitters)[groups]
    known = moved[old[moved] >= 0]
    before, after = (screen.squares(rows, centres, known, labels[known]) for labels in (old, new))
    gains = before - after if weights is None else (before - after) * weights[known]
    touched, changes, counts = map(card.download, (groups, limbs, (joined - left)[groups]))
    into.add(touched, changes, counts, float(gains.sum()), moves)


def _moved_limbs(
    held: _Held, moved: Tensor, old: Tensor, new: Tensor, k: int, splitters: np.ndarray
) -> Tensor:
    """What these moves add to each group's limbs. The last column is the weight."""
    rows, weights = held.rows.values, held.weights
    width, constants = rows.shape[1], card.upload(np.append(splitters, 0), rows.device)
    # The kernel appends a column of ones. Weighted rows bring their own, and that one is dropped.
    columns = width if weights is None else width + 1
    limbs = constants.new_zeros((k, len(constants), columns + 1))

    def add(values: Tensor, ids: Tensor, left: Tensor, joined: Tensor) -> None:
        grid = cdiv(len(ids), 8), columns // 64 + 1
        arguments = values, ids, left, joined, constants, limbs, len(ids), columns, len(constants)
        card.launch(kernels.move, grid, *arguments, enable_fp_fusion=False)

    if weights is None:
        add(rows, moved, old, new)
    elif len(moved):
        for span in spans(len(moved), 32 * columns, card.scratch_bytes(rows.device)):
            some = moved[span]
            scale = weights[some][:, None]
            terms = torch.cat([rows[some].double() * scale, scale], 1)
            add(terms, torch.arange(len(some), device=rows.device), old[some], new[some])
    return limbs[:, :, : width + 1]
