"""`covey neighbors`: the rows most like each row, or like some others."""

import functools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl

from covey.base.settings import whole_number
from covey.commands.neighbors.like import row_with_text, with_text_chosen
from covey.commands.neighbors.report import neighbors_report
from covey.commands.neighbors.result import Neighborhood
from covey.model.model import Model
from covey.neighbors import search as searching
from covey.neighbors.search import NearestNeighbors
from covey.prepare.columns import Columns
from covey.prepare.dataset import Dataset
from covey.prepare.duplicates import Matcher
from covey.prepare.encoder import Purpose
from covey.prepare.options import Choosing, Preparing, Projecting
from covey.prepare.preparation import no_usable_row
from covey.prepare.prepared import Prepared
from covey.prepare.reader import read_dataset
from covey.reading.options import ReadOptions
from covey.runtime import chunks, limits
from covey.runtime.arguments import argument, with_groups
from covey.runtime.errors import InputError
from covey.runtime.progress import Progress, silent
from covey.runtime.spans import span_rows

# Queries are searched this many at a time, to show progress.
_BATCH = 2**15


@with_groups
def run_neighbors(
    source: Any,
    k: int = 5,
    *,
    query: Any = None,
    like: str | None = None,
    row: int | None = None,
    within: float | None = None,
    metric: str = "euclidean",
    target: Any = None,
    progress: Progress = silent,
    preparing: Preparing,
    projecting: Projecting,
    choosing: Choosing,
    reading: ReadOptions,
) -> Neighborhood:
    """Each row's neighbours; or those of `row`, of each row of `query`, or of the text `like`.

    `within` takes all that are that close, in place of k.
    """
    given = {"query": query, "like": like, "row": row}
    if len(asked := [argument(name) for name, value in given.items() if value is not None]) > 1:
        raise InputError(f"Give {asked[0]} or {asked[1]}, and not both.")
    search = NearestNeighbors(
        whole_number(k, argument("k")), metric=metric, device=preparing.device
    )
    data = read_dataset(source, target, choosing, reading, preparing, progress)
    if like is not None:
        data = with_text_chosen(data, like)
    prepared = Prepared.fit(data, Purpose.SEARCH, preparing, projecting, donors=len(data))
    if like is not None:
        query = row_with_text(like, prepared)
    preparation, searched, skipped = prepared.preparation, prepared, prepared.skipped
    if query is not None:
        queries = preparation.read(query, None, reading.for_another_file(), data.work)
        searched = Prepared.of(
            preparation, Columns(queries), False if preparation.pca else prepared.matrix
        )
        if not len(searched):
            raise no_usable_row(queries, preparation.missing)
        skipped = searched.skipped
    elif row is not None:
        searched, skipped = prepared.take(np.array([prepared.place_of(row)])), skipped[:0]

    with prepared.stored_in(search):
        found = _search(search, prepared, searched, within, row is None, progress)
        if data.is_table and searched.data.is_table:
            found = _with_exact(found, data, searched.data, only=within == 0 and metric != "dot")
        pairs = chunks.stacked(found)
    return Neighborhood(
        prepared,
        searched,
        skipped,
        Model(search, preparation, [], prepared.rows),
        pairs,
        within,
        inputs=data.paths + searched.data.paths,
        draw=neighbors_report,
    )


def _search(
    search: NearestNeighbors,
    stored: Prepared,
    searched: Prepared,
    within: float | None,
    once: bool,
    progress: Progress,
) -> Iterator[pl.DataFrame]:
    """The pairs, by the rows' numbers in their files, for a batch of queries at a time."""
    if within is not None:
        # Among a file's own rows, each pair is found twice and each row finds itself.
        both_ways = searched is stored
        most = 2 * limits.MOST_PAIRS + len(stored) if both_ways else limits.MOST_PAIRS
        if searching.surely_more_pairs(search, searched.matrix, within, most):
            _limit_pairs(limits.MOST_PAIRS + 1, within)
    size, total = min(_BATCH, span_rows(128 * search.n_neighbors)), 0
    for start in range(0, len(searched), size):
        progress("Searching", start, len(searched))
        rows, batch = searched.rows[start : start + size], searched.matrix[start : start + size]
        own = stored.rows.searchsorted(rows) if searched.data is stored.data else None
        if within is None:
            pairs = _nearest(search, batch, own)
        else:
            parts = []
            for part in _within(search, batch, own, within, once):
                parts.append(part)
                _limit_pairs(total := total + len(part), within)
            pairs = pl.concat(parts).sort("query", "rank")
        yield pairs.with_columns(
            query=rows[pairs["query"].to_numpy()],
            neighbor=stored.rows[pairs["neighbor"].to_numpy()],
        )


def _limit_pairs(count: int, within: float) -> None:
    advice = "Lower it, or first remove the rows that repeat."
    limits.refuse_above(count, limits.MOST_PAIRS, argument("within", within), "pairs", advice)


def _with_exact(
    found: Iterable[pl.DataFrame], data: Dataset, queries: Dataset, only: bool
) -> Iterator[pl.DataFrame]:
    """Add `exact`. With `only`, drop the pairs that differ in a column that was not set aside."""
    matcher = functools.cache(functools.partial(Matcher, data, queries))
    for pairs in found:
        if only and len(pairs):
            pairs = pairs.filter(matcher(chosen=True).agree(pairs["query"], pairs["neighbor"]))
            pairs = pairs.with_columns(rank=pl.int_range(1, pl.len() + 1).over("query"))
        exact = pairs["distance"] == 0
        if exact.any():
            exact &= pl.Series(matcher().agree(pairs["query"], pairs["neighbor"]))
        yield pairs.with_columns(exact=exact)


def _pairs(
    queries: np.ndarray, sizes: np.ndarray, distances: np.ndarray, indices: np.ndarray
) -> pl.DataFrame:
    ranks = 1 + np.arange(len(indices)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return pl.DataFrame(
        {"query": queries.repeat(sizes), "rank": ranks, "neighbor": indices, "distance": distances}
    )


def _nearest(search: NearestNeighbors, X: np.ndarray, own: np.ndarray | None) -> pl.DataFrame:
    """`own` are the queries' places among the stored rows, if they are those."""
    k = search.n_neighbors
    found = search.kneighbors(X) if own is None else searching.among_stored(search, own, k, X)
    return _pairs(np.arange(len(X)), np.full(len(X), k), *(a.ravel() for a in found))


def _within(
    search: NearestNeighbors, X: np.ndarray, own: np.ndarray | None, radius: float, once: bool
) -> Iterable[pl.DataFrame]:
    """With `once`, a pair of a file's own rows is listed only under the earlier one."""
    for rows, sizes, distances, indices in searching.within(search, X, radius):
        if own is not None:
            selves = own[rows].repeat(sizes)
            kept = indices > selves if once else indices != selves
            sizes = np.bincount(np.arange(len(rows)).repeat(sizes)[kept], minlength=len(rows))
            distances, indices = distances[kept], indices[kept]
        yield _pairs(rows, sizes, distances, indices)
