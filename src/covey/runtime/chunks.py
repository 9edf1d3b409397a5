"""Polars frames that may not fit in memory: made, changed and read a piece at a time.

A piece that does not fit goes to a temporary file in Arrow's layout, and is mapped back in place.
Slices and plain reductions of such a frame take no memory. Whatever makes a new column must go
through `mapped`.
"""

import io
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np
import polars as pl

from covey.runtime import memory, spill
from covey.runtime.spans import spans as row_spans

Columns = TypeVar("Columns", pl.DataFrame, pl.Series)

# A cell's bytes in the few copies that working on it makes.
_CELL_BYTES = 32


def spans(count: int, width: int = 1) -> list[slice]:
    return row_spans(count, _CELL_BYTES * (width + 4))


def slices(columns: Columns) -> Iterator[Columns]:
    found = spans(len(columns), getattr(columns, "width", 1))
    return iter([columns]) if len(found) == 1 else (columns[span] for span in found)


def stacked(parts: Iterable[Columns]) -> Columns:
    """The parts, one after another: on disk, from where memory runs short."""
    kept: list[Any] = [_kept(part) for part in parts]
    return kept[0] if len(kept) == 1 else pl.concat(kept, rechunk=False)


def mapped(function: Callable[[Columns], Any], columns: Columns) -> Any:
    """`function(columns)`, for one that treats each row on its own."""
    return stacked(map(function, slices(columns)))


def every(test: Callable[[pl.Series], Any], column: pl.Series) -> bool:
    """Whether each cell that is not null passes."""
    return all(test(part).all() for part in slices(column))


def distinct(column: pl.Series, most: int) -> pl.Series:
    """The different values, but for null. The search ends once there are more than `most`."""
    found = column.clear()
    for part in slices(column):
        found = pl.concat([found, part.drop_nulls().unique()]).unique()
        if len(found) > most:
            break
    return found


def count_distinct(parts: Iterable[pl.Series], count: int) -> int:
    """How many different row numbers there are in all the parts. Each is below `count`."""
    seen = spill.full(count, False, bool)
    for part in parts:
        seen[part.to_numpy()] = True
    return int(np.count_nonzero(seen))


def rows_at(columns: Columns, rows: np.ndarray) -> Columns:
    """Rows by their numbers, which are in order. Polars would first join all the pieces."""
    found = spans(len(columns), getattr(columns, "width", 1))
    ends = rows.searchsorted([span.stop for span in found])
    parts = zip(found, np.split(rows, ends[:-1]), strict=True)
    taken = [columns[span][some - span.start] for span, some in parts if len(some)]
    return pl.concat(taken or [columns.clear()])


def gathered(column: pl.Series, rows: pl.Series) -> pl.Series:
    """`column.gather(rows)`, for rows in any order, with nulls among them."""
    wanted = rows.drop_nulls().unique().sort()
    places = wanted.search_sorted(rows).set(rows.is_null(), None)
    return rows_at(column, wanted.to_numpy()).gather(places)


def extreme_rows(frame: pl.DataFrame, value: pl.Expr, count: int) -> tuple[list[int], list[int]]:
    """The rows with the lowest values, rising, and the highest, falling. Nulls are left out."""
    ends = []
    for span in spans(len(frame)):
        part = frame[span].select(value=value).with_row_index("row").drop_nulls()
        part = part.with_columns(pl.col("row").cast(pl.Int64) + span.start)
        ends += [part.bottom_k(count, by=["value", "row"]), part.top_k(count, by=["value", "row"])]
    rows = pl.concat(ends).unique().sort("value", "row")["row"].to_list()
    return rows[:count], rows[::-1][:count]


def to_array(columns: Columns) -> np.ndarray:
    parts = (
        part.to_numpy() if isinstance(part, pl.Series) else part.to_numpy(order="c")
        for part in slices(columns)
    )
    return spill.joined(parts, len(columns))


def from_array(values: np.ndarray, names: list[str]) -> pl.DataFrame:
    kind = np.promote_types(values.dtype, np.float32 if values.dtype.kind == "f" else np.uint8)
    parts = (
        values[span].astype(kind if kind.itemsize <= 8 else float, copy=False)
        for span in spans(*values.shape)
    )
    return stacked(pl.from_numpy(part, names, orient="row") for part in parts)


def _kept(part: Any) -> Any:
    if not len(part) or memory.fits(min(part.estimated_size(), memory.piece_bytes())):
        return part
    import pyarrow

    single = isinstance(part, pl.Series)
    (part.to_frame() if single else part).write_ipc(file := io.BytesIO())
    stored = spill.on_disk(file.tell())
    stored[:] = np.frombuffer(file.getbuffer(), np.uint8)
    frame: Any = pl.from_arrow(
        pyarrow.ipc.open_file(pyarrow.py_buffer(stored)).read_all(), rechunk=False
    )
    return frame.to_series().alias(part.name) if single else frame
