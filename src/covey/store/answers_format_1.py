"""Finding the rows of answers in format 1, which kept row numbers and a digest of the features.

Files are read differently now, and other columns are features. So the old matrix is rebuilt from
the data in each way that it can have been made, and a way whose digest agrees is proof of the rows.
Failing that, the `labels.csv` of the same run holds each row's cells.
"""

import contextlib
import hashlib
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from covey.prepare.dataset import Dataset
from covey.reading.table import Table
from covey.runtime.arguments import argument
from covey.runtime.errors import InputError
from covey.store.journal import FILE, Entry, Step
from covey.store.labels_file import LABELS, read_as_text
from covey.store.row_identity import Cells, RowIdentity, Sighting, comparable, is_counter

# The search for the old matrix ends after about two seconds' worth of digests.
MOST_TRIED_BYTES = 2**31
_BYTES_PER_TRY = 2**16
_ID = r"(?i:(.*[\W_])?(id|date)|(id|date)[\W_].*|(row|record|case|customer|user|item|sample)id)|.*[a-z]I[Dd]"  # noqa: E501
_MISSING = r"(?i)^(|na|n/a|n\.a\.?|nan|null|none|nil|missing|<na>|\?+|-+|\.+)$"
_RESULTS = "label", "confidence", "source", "missing_values"

# A matrix, and the present number of its first row.
Matrix = tuple[np.ndarray, int]


def find_rows(
    folder: Path,
    data: Dataset,
    other_readings: Callable[[], Iterable[pl.DataFrame]],
    force: bool,
    head: Entry,
    steps: list[Step],
) -> tuple[dict[int, int], dict[int, Cells]]:
    """A `Migration`. `other_readings` give the file with no cell or line lost."""
    rows, count = sorted({row for step in steps for row in step}), head["rows"]
    old = _old_table(folder / LABELS, count, steps)
    if old is not None and data.originals:
        old = old.select("file") if "file" in old else None
    cells = {} if old is None else {row: old.row(row, named=True) for row in rows}
    places = _by_digest(_matrices(data, other_readings), count, head["sha256"])
    if places is not None:
        return {row: int(places[row]) for row in rows if 0 <= places[row] < len(data)}, cells
    if old is not None and (found := _by_cells(old, data, cells)):
        return found, cells
    if force and count == len(data):
        return {row: row for row in rows}, cells
    advice = "Go back to that data and its options, or choose another folder."
    if count == len(data):
        advice += f" If these are the same rows in the same order, add {argument('force', True)}."
    raise InputError(
        f"The data has changed since the answers in {folder / FILE} were given. {advice}"
    )


def _by_digest(matrices: Iterable[Matrix], count: int, digest: str) -> np.ndarray | None:
    """Rows beyond the old count are taken for one block: at the end, the start, or in between."""
    budget, longer = MOST_TRIED_BYTES // 2, list[Matrix]()

    def agrees(matrix: np.ndarray, cut: int) -> bool:
        found = hashlib.sha256()
        for part in matrix[:cut], matrix[len(matrix) - count + cut :]:
            found.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        return found.hexdigest() == digest

    def places(matrix: np.ndarray, first: int, cut: int) -> np.ndarray:
        return first + np.r_[:cut, len(matrix) - count + cut : len(matrix)]

    for matrix, first in matrices:
        if len(matrix) >= count:
            for cut in (count, 0) if len(matrix) > count else (count,):
                if agrees(matrix, cut):
                    return places(matrix, first, cut)
        if len(matrix) > count and len(longer) < 3:
            longer.append((matrix, first))
        if (budget := budget - matrix.nbytes - _BYTES_PER_TRY) < 0:
            break
    for matrix, first in longer:
        for cut in range(1, min(count, MOST_TRIED_BYTES // len(longer) // (matrix.nbytes or 1))):
            if agrees(matrix, cut):
                return places(matrix, first, cut)
    return None


def _matrices(
    data: Dataset, other_readings: Callable[[], Iterable[pl.DataFrame]]
) -> Iterator[Matrix]:
    """The likeliest come first."""
    with contextlib.suppress(InputError):
        yield data.X, 0
    if not isinstance(data.source, Table):
        return
    readings = [(data.source.frame, 0)]
    readings += [(frame, len(data) - len(frame)) for frame in other_readings()]
    searches = [_of_columns(frame, first, data.columns) for frame, first in readings]
    for matrices in itertools.zip_longest(*searches):
        yield from filter(None, matrices)


def _of_columns(frame: pl.DataFrame, first: int, chosen: list[str]) -> Iterator[Matrix]:
    """The matrix of each choice of columns, in each type that it can have had."""
    numbers = {column.name: _numbers(column) for column in frame}
    numeric = [name for name, values in numbers.items() if 2 * np.isnan(values).sum() <= len(frame)]
    usual = [n for n in numeric if not (re.fullmatch(_ID, n) or is_counter(frame[n]))]
    named = [name for name in chosen if name in numbers]

    def choices() -> Iterator[list[str]]:
        yield from (usual, named, [name for name in named if name in numeric])
        for size in range(len(numeric)):
            for toggled in itertools.combinations(numeric, size + 1):
                yield [name for name in numeric if (name in usual) != (name in toggled)]

    for names in filter(None, choices()):
        matrix = np.column_stack(
            [numbers[n] if n in numeric else _one_hot(frame[n]) for n in names]
        )
        yield matrix, first
        if all(frame[name].dtype == pl.Float32 for name in names):
            yield matrix.astype(np.float32), first
        if len(names) > 64 and np.isin(matrix, np.arange(256)).all():
            yield matrix.astype(np.uint8), first


def _numbers(column: pl.Series) -> np.ndarray:
    if column.dtype == pl.String:
        text = column.str.normalize("NFKC").str.replace_all(r"[$€£¥₹%\s]", "")
        readings = (text.str.replace_all(*marks) for marks in ((",", "."), (",", "")))
        column = max((t.cast(pl.Float64, strict=False) for t in readings), key=pl.Series.count)
    elif not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
        return np.full(len(column), np.nan)
    return column.cast(pl.Float64).fill_nan(None).to_numpy()


def _one_hot(column: pl.Series) -> np.ndarray:
    text = column.cast(pl.String).str.strip_chars().str.normalize("NFC")
    text = text.set(text.str.contains(_MISSING).fill_null(False), None)
    values = text.drop_nulls().unique().sort().head(1000)
    flags = [(text == value).cast(pl.Float64).to_numpy() for value in values]
    return np.array(flags).reshape(-1, len(text)).T


def _old_table(path: Path, count: int, steps: list[Step]) -> pl.DataFrame | None:
    """The data's own columns in `labels.csv`, unless its rows are no longer in their order."""
    table = read_as_text(path)
    if table is None or len(table) != count or not {"label", "source"} <= set(table.columns):
        return None
    given = {pair for step in steps for pair in step.items()}
    answered = table.with_row_index("_row").filter(source="answered").select("_row", "label").rows()
    if not answered or not given.issuperset(answered):
        return None
    own = table.drop(_RESULTS, strict=False)
    renamed = {f"input_{name}": name for name in _RESULTS}
    return pl.DataFrame(map(comparable, own.rename(renamed, strict=False)))


def _by_cells(old: pl.DataFrame, data: Dataset, cells: dict[int, Cells]) -> dict[int, int]:
    if not (data.is_table or data.originals):
        return {}
    rows = list(cells)
    found = RowIdentity(data, as_written=True).find({r: Sighting(r, cells[r]) for r in rows})
    if len(found) < len(rows) and len(old) == len(data):
        # A few columns that are read differently leave the others to vouch for every row.
        telling = [column for column in old if not is_counter(column)]
        same = [
            column
            for column in telling
            if column.name in data.table and (comparable(data.table[column.name]) == column).all()
        ]
        if 2 * len(same) > len(telling) and 2 * pl.DataFrame(same).n_unique() > old.n_unique():
            return {row: row for row in rows}
    return found
