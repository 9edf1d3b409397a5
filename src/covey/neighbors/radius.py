"""Every point within a radius, by asking for more of the nearest until one lies outside."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from covey.base.conversion import as_numbers
from covey.engine.blocks.draws import some_rows
from covey.engine.blocks.local import Blocks, Searchable
from covey.engine.search.heap import NOBODY
from covey.neighbors.distances import Distance
from covey.runtime.errors import InputError
from covey.runtime.spans import spans

# So many neighbours are asked for at first, and so many times more wherever all were inside.
_FIRST_GUESS = _GROWTH = 8
# How many queries are tried, in turn, to foresee the number of pairs.
_SAMPLES = 128, 2048
# Among this many queries, a few first show how many neighbours are usual, up to `_TRIED_K`.
_WORTH_A_TRIAL, _TRIED, _TRIED_K = 256, 16, 512


class Piece(NamedTuple):
    """Some queries' rows, how many points each found, and those points one query after another."""

    rows: np.ndarray
    sizes: np.ndarray
    distances: np.ndarray
    indices: np.ndarray


def as_radii(given: Any, count: int, signed: bool) -> np.ndarray:
    radii = as_numbers(given, "radius").astype(np.float64)
    radii = radii[:, 0] if radii.shape == (count, 1) else radii
    if radii.shape not in ((), (count,)):
        raise InputError(
            f"radius has shape {radii.shape}. Give one, or one for each of {count:,} rows."
        )
    if not (right := radii >= (-np.inf if signed else 0)).all():
        wrong = radii.flat[right.argmin()]
        raise InputError(
            f"radius is {wrong:g}. It must be a number{'' if signed else ', 0 or more'}."
        )
    return np.broadcast_to(radii, (count,))


@dataclass(frozen=True)
class RadiusSearch:
    """`index` has `count` points. If they are the queries' `own`, none finds itself."""

    metric: Distance
    index: Searchable
    count: int
    queries: Blocks
    radii: np.ndarray
    own: bool

    def pieces(self) -> Iterator[Piece]:
        usual = self._usual_k()
        for span in spans(self.queries.count, 64):
            pending, k = np.arange(span.start, span.stop), usual
            while len(pending):
                again = []
                for piece, full in self._round(pending, k):
                    again.append(full)
                    yield piece
                pending, k = np.concatenate(again), _GROWTH * k

    def surely_more(self, most: int) -> bool:
        """Whether the mean count in a sample is four standard errors above what `most` allows.

        A count that is not complete yet is a lower bound, so a crowd need not be listed in full.
        """
        total, rng = self.queries.count, np.random.default_rng(0)
        for size in _SAMPLES if total * self.count > most else ():
            pending, k, counts = np.sort(some_rows(total, size, rng)), _FIRST_GUESS, list[int]()
            while len(pending):
                found = list(self._round(pending, k))
                counts += [count for piece, _ in found for count in piece.sizes.tolist()]
                pending = np.concatenate([full for _, full in found])
                least = np.r_[counts, np.full(len(pending), k - self.own)]
                error = least.std() * np.sqrt(1 / len(least) - 1 / total)
                if (least.mean() - 4 * error) * total > most:
                    return True
                if least.mean() * total > 4 * most and size < _SAMPLES[-1]:
                    break  # The few crowds in this sample cannot settle it, however large they are.
                if k > _GROWTH * size * most / total:
                    break
                k *= _GROWTH
            if least.mean() * total < most / 10:
                break
        return False

    def _usual_k(self) -> int:
        """How many to ask for, so that few queries need a second search."""
        total = self.queries.count
        if total < _WORTH_A_TRIAL:
            return _GROWTH * _FIRST_GUESS
        found = list(self._round(np.linspace(0, total - 1, _TRIED).astype(np.int64), _TRIED_K))
        sizes = np.sort(np.concatenate([piece.sizes for piece, _ in found]))
        most = sizes[_TRIED - 2] if len(sizes) >= _TRIED - 1 else _TRIED_K
        return int(min(_TRIED_K, _FIRST_GUESS + 2 * most))

    def _round(self, rows: np.ndarray, k: int) -> Iterator[tuple[Piece, np.ndarray]]:
        """Pieces for the rows that have fewer than k points in reach, each with the other rows."""
        k = min(k, self.count)
        for span in spans(len(rows), 32 * max(k, self.queries.width)):
            some, radii = rows[span], self.radii[rows[span]]
            limit = self.metric.limit(float(radii.max()))
            indices, distances = self.queries.take(some).search(self.index, k, limit)
            listed, last = indices != NOBODY, self.metric.finish(distances[:, -1].copy())
            full = listed[:, -1] & (last <= radii) & (k < self.count)
            listed[full] = False
            places = np.flatnonzero(listed)
            owners, indices = places // k, indices.take(places)
            distances = self.metric.finish(distances.take(places))
            inside = distances <= radii[owners]
            if self.own:
                inside &= indices != some[owners]
            sizes = np.bincount(owners[inside], minlength=len(some))[~full]
            yield Piece(some[~full], sizes, distances[inside], indices[inside]), some[full]
