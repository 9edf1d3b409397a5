"""A check of each card against the processor, the first time that a process uses it.

The screen's bound assumes how tensor cores round, which no specification promises. The rows here
are hard on it: many of their products have one sign, so that truncation adds up, and they have near
ties, duplicates and a far outlier. One width goes through each of the two kinds of tile.
"""

from functools import cache

import numpy as np
import torch

from covey.engine.gpu import screen
from covey.engine.gpu.membership import GpuMembership
from covey.engine.gpu.screen import TILE
from covey.engine.gpu.search import GpuIndex
from covey.engine.gpu.source import Source
from covey.engine.linalg.extent import extent
from covey.engine.linalg.sums import GroupSums, limb_splitters
from covey.engine.rows import SQUARED, Rows, as_rows
from covey.engine.search.pairs import all_distances
from covey.runtime.arguments import argument
from covey.runtime.errors import ResourceError

WIDTHS = 45, 170
_QUERIES, _CENTRES = 48, 24


@cache
def check_card(device: torch.device) -> None:
    """Raise unless the card's neighbours, labels and means are the processor's."""
    for width in WIDTHS:
        rows = _hostile_rows(width)
        if not all(holds(rows, device) for holds in (_rounds_well, _searches_agree, _steps_agree)):
            raise ResourceError(
                f"The GPU's answers to a small check differ from the processor's, with PyTorch"
                f" {torch.__version__}, so it is not used. Please report this, and use"
                f" {argument('device', 'cpu')}."
            )


def _hostile_rows(width: int) -> Rows:
    rng, count = np.random.default_rng(0), 3 * TILE
    values = (1 + rng.random((count, width))) * rng.choice([1, 1, 4], (count, 1))
    values[1::8] = values[::8] + 1e-4 * rng.normal(size=(count // 8, width))
    values[2::32] = values[::32]
    values[_QUERIES - 1] *= 1e6
    return as_rows((values + 3000).astype(np.float32))


def _rounds_well(rows: Rows, device: torch.device) -> bool:
    """Whether the tensor cores' scores are as near to those of float64 as the bound allows for."""
    values = Source.of(rows, device).load().values
    scaling = screen.choose_scaling(values)
    queries, points = screen.pack(values[:TILE], scaling, False), screen.pack(values, scaling, True)
    firsts, _, places = screen.best_two(queries, points, 1)
    u, v = queries.words.double()[:, None], points.words[places].double() / -2
    bias = points.bias[places].double()
    sizes = (u * u).sum(2) + (v * v).sum(2) + bias.abs()
    allowed = (2.0**-14 + (points.width + 64) * 2.0**-22) * sizes
    return bool(((bias - 2 * (u * v).sum(2) - firsts).abs() <= allowed).all())


def _searches_agree(points: Rows, device: torch.device) -> bool:
    queries = points.take(slice(_QUERIES))
    index, distances = GpuIndex(Source.of(points, device), SQUARED), all_distances(queries, points)
    for k in 1, 3:
        found, order = index.search(queries, k), distances.argsort(axis=1, kind="stable")[:, :k]
        expected = order, np.take_along_axis(distances, order, 1)
        if not all(map(np.array_equal, found, expected)):
            return False
    return True


def _steps_agree(points: Rows, device: torch.device) -> bool:
    rows, weights = points.take(slice(TILE)), np.empty(0)
    centres = as_rows(points.take(slice(_CENTRES)).to_float64())
    splitters = limb_splitters(TILE, rows.values.dtype, extent(rows.values), None, None)
    ours, theirs = (GroupSums(_CENTRES, rows.values.shape[1], splitters) for _ in range(2))
    members = GpuMembership(Source.of(rows, device), weights, 1, resident=True)
    members.follow(centres, {}, ours)
    labels = all_distances(rows, centres).argmin(axis=1).astype(np.int32)
    theirs.move(rows, weights, np.full_like(labels, -1), labels, centres)
    means = ours.means(centres), theirs.means(centres)
    return np.array_equal(members.labels, labels) and np.array_equal(*means)
