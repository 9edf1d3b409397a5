"""Whether two rows agree in their cells, which is more than being at distance 0.

A distance sees only the columns in use, and those with rare values pooled and gaps filled.
"""

import numpy as np
import polars as pl

from covey.prepare import features
from covey.prepare.dataset import Dataset
from covey.reading.table import Table
from covey.runtime import chunks, spill

_LOOKED_AT = 10_000


class Matcher:
    """Compares the rows of two tables in the columns that both have, but for ids.

    Letter case and outer spaces do not count. With `chosen`, nor do columns that were set aside.
    """

    def __init__(self, data: Dataset, queries: Dataset, chosen: bool = False) -> None:
        assert isinstance(data.source, Table) and isinstance(queries.source, Table)
        ignored = {features.IDS, features.ROW_IDS}
        if chosen:
            ignored |= {features.EXCLUDED, features.NOT_ASKED, features.TARGET}
        reasons, used = data.left_out | data.nominal, set(data.chosen) - data.nominal.keys()
        find = features.ColumnFinder(queries.source_columns)
        names = {
            column.name: queries.aliases.get(column.name) or find(column.name)
            for column in data.source.frame
            if column.name in used or not (reasons[column.name] in ignored or _is_serial(column))
        }
        shared = {own: other for own, other in names.items() if other}
        self._stored = self._asked = _hashes(data.source, list(shared))
        if queries is not data:
            self._asked = _hashes(queries.source, list(shared.values()))

    def agree(self, queries: pl.Series, neighbors: pl.Series) -> np.ndarray:
        return np.asarray(self._asked[queries.to_numpy()] == self._stored[neighbors.to_numpy()])


def _is_serial(column: pl.Series) -> bool:
    """Text such as `C00017`: one word with digits, which differs in each row."""
    head = column.head(_LOOKED_AT)
    if column.dtype != pl.String or head.n_unique() < len(head):
        return False
    return bool(head.str.contains(r"^\S*[0-9]\S*$").all())


def _hashes(table: Table, names: list[str]) -> np.ndarray:
    """64 bits for each row. Only pairs at distance 0 are compared, so a clash is out of reach."""

    def comparable(column: pl.Series) -> pl.Series:
        if column.dtype.is_numeric():
            return column.cast(pl.Float64)
        return features.trimmed(column.cast(pl.String)).str.to_lowercase()

    known = {column.name: column for column in table.frame}
    frame = pl.DataFrame([known[name].alias(str(place)) for place, name in enumerate(names)])
    parts = (pl.DataFrame([comparable(c) for c in part]) for part in chunks.slices(frame))
    return spill.joined((part.hash_rows().to_numpy() for part in parts), len(frame))
