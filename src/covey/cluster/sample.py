"""A weighted sample that stands in for large data while a start is chosen and refined.

A uniform sample would miss a few far rows that deserve a centre. So a rough set of centres is
made first, and each row's chance is an equal mix of its share of the weight, of their loss, and
of its own rough cluster (sensitivity sampling; Bachem, Lucic and Krause 2017). A row that is
drawn weighs the reciprocal of its chance, so the sample's loss is unbiased.
"""

import copy
from functools import partial

import numpy as np

from covey.cluster.starts import draw_rows, kmeans_plus_plus
from covey.engine.blocks.local import Block, Blocks
from covey.engine.linalg.folding import Node, combined
from covey.engine.rows import Rows, as_rows
from covey.runtime import spill

# With these, every fit of bench/kmeans.py still ends below scikit-learn's loss. A cluster gets the
# greater number of rows while the sample stays within `AMPLE_ROWS` or `AMPLE_VALUES`.
LEAST_ROWS = 4096
ROWS_PER_CLUSTER = 256, 1024
AMPLE_ROWS, AMPLE_VALUES = 2**16, 2**22


def stand_in(data: Blocks, k: int, rng: np.random.Generator, size: int = 0) -> Blocks:
    """About `size` rows, in this process. Or all of them, if a sample would not be much smaller."""
    fewest, most = (k * rows for rows in ROWS_PER_CLUSTER)
    ample = max(AMPLE_ROWS, AMPLE_VALUES // max(data.width, 16))
    size = size or max(LEAST_ROWS, fewest, min(most, ample))
    if data.count <= 2 * size:
        return data.local()
    few = data.take(_by_weight(data, np.sort(rng.random(max(size // 16, 16 * k)))))
    rough = as_rows(kmeans_plus_plus(few, k, rng), data.unit)
    totals = combined(data.map(partial(_totals, rough)), np.add)
    masses, loss = totals[:k], totals[k]
    shares = np.divide(1 / k, masses, out=0 * masses, where=masses > 0) + 1 / data.mass
    rate = size / (shares @ masses + (loss > 0))
    parts = data.map(partial(_draw, rough, rate * shares, rate / (loss or 1), copy.deepcopy(rng)))
    drawn, weights = map(np.concatenate, zip(*parts, strict=True))
    _skip(rng, data.count)
    return data.take(drawn, weights) if len(drawn) >= k else data.local()


def _by_weight(data: Blocks, fractions: np.ndarray) -> np.ndarray:
    if not data.weighted:
        return np.minimum((fractions * data.count).astype(np.int64), data.count - 1)
    return draw_rows(data.weights, fractions)


def _nearest(rough: Rows, block: Block) -> tuple[np.ndarray, np.ndarray]:
    found = block.nearest(rough)
    labels, losses = found.indices[:, 0], block.weigh(found.distances[:, 0])
    return spill.copy(labels, np.int32, many=True), spill.copy(losses, many=True)


def _totals(rough: Rows, block: Block) -> list[Node[np.ndarray]]:
    """The rough clusters' weights, and then their loss."""
    labels, losses = block.kept["rough"] = _nearest(rough, block)
    block.kept["rough centres"] = rough.values

    def of_range(part: Block) -> np.ndarray:
        span = slice(part.span.start - block.span.start, part.span.stop - block.span.start)
        weights = part.weights if part.weights.size else None
        return np.append(np.bincount(labels[span], weights, len(rough.values)), losses[span].sum())

    return block.fold(of_range, np.add, 0, 0)


def _draw(
    rough: Rows, by_cluster: np.ndarray, by_loss: float, rng: np.random.Generator, block: Block
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that are drawn, and their new weights. Row i gets the generator's i-th number."""
    known = np.array_equal(block.kept.pop("rough centres", ()), rough.values)
    labels, losses = block.kept.pop("rough") if known else _nearest(rough, block)
    chances = np.minimum(1, block.weigh(by_cluster[labels]) + by_loss * losses)
    _skip(own := copy.deepcopy(rng), block.span.start)
    drawn = np.flatnonzero(own.random(len(block)) < chances)
    weights = block.weights[drawn] if block.weights.size else 1
    return drawn + block.span.start, weights / chances[drawn]


def _skip(rng: np.random.Generator, count: int) -> None:
    assert isinstance(rng.bit_generator, np.random.PCG64)
    rng.bit_generator.advance(count)
