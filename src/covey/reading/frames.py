"""Tables that come with types: frames in memory, and what Parquet and JSON are read into.

Nothing is guessed here. Each type is only brought to one of the few that a `Table` has.
"""

import json
from typing import Any

import numpy as np
import polars as pl

from covey.reading.table import Cells, Table, unique_names
from covey.runtime import chunks, limits
from covey.runtime.errors import InputError

FAILURES = pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError

_MONTHS = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]
_WEEKDAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]
_PERIOD_SECONDS = {"D": 86400, "h": 3600, "min": 60, "s": 1}


def from_pandas(name: str, frame: Any) -> pl.DataFrame:
    """Through Polars' own conversion, after recasting the few types that it does not take."""
    import pandas as pd

    def plain(column: Any) -> Any:
        kind = column.dtype
        if isinstance(kind, pd.SparseDtype):
            return column.sparse.to_dense()
        if isinstance(kind, pd.PeriodDtype):
            return column.dt.to_timestamp()
        if isinstance(kind, pd.DatetimeTZDtype) and not hasattr(kind.tz, "key"):
            return column.dt.tz_convert("UTC")
        if isinstance(kind, pd.CategoricalDtype) and kind.categories.dtype.kind in "iuf":
            return column.astype(object).astype(str).where(column.notna())
        if kind.kind == "c":
            raise InputError(f'{name}, column "{column.name}" is complex. Give its two parts.')
        values = column.cat.categories if isinstance(kind, pd.CategoricalDtype) else column
        held = pd.api.types.infer_dtype(values)
        listed = held == "mixed" and all(map(pd.api.types.is_list_like, column.dropna()))
        if held in ("mixed", "mixed-integer", "interval", "period", "unknown-array") and not listed:
            return column.astype(object).map(str, na_action="ignore")
        if held == "integer" and kind.kind == "O" and column.dropna().abs().max() >= 2**63:
            return column.map(str, na_action="ignore")
        return column

    limits.refuse_above(frame.shape[1], limits.MOST_TABLE_COLUMNS, name, "columns", _AS_ARRAY)
    names = unique_names([" ".join(map(str, c)) if type(c) is tuple else str(c) for c in frame])
    frame = frame.set_axis(names, axis=1)
    changed = {n: new for n, column in frame.items() if (new := plain(column)) is not column}
    # Polars shares a NumPy column's memory, which the caller may change later.
    converted: Any = pl.from_pandas(frame.assign(**changed).copy())
    return converted


def from_arrow(table: Any) -> pl.DataFrame:
    """Polars lacks fixed offsets from UTC, and decimals of more than 38 digits."""
    import pyarrow

    def plain(kind: Any) -> Any:
        if pyarrow.types.is_timestamp(kind) and (kind.tz or "").startswith(("+", "-")):
            return pyarrow.timestamp(kind.unit, "UTC")
        if pyarrow.types.is_struct(kind):
            return pyarrow.struct([part.with_type(plain(part.type)) for part in kind])
        if pyarrow.types.is_list(kind) or pyarrow.types.is_large_list(kind):
            inner = plain(kind.value_type)
            return kind if inner == kind.value_type else pyarrow.large_list(inner)
        return pyarrow.float64() if pyarrow.types.is_decimal256(kind) else kind

    def cast(column: Any) -> Any:
        if (kind := plain(column.type)) == column.type:
            return column
        # Arrow's own cast of a long decimal to a float is off in the last place.
        return (column.cast("string") if kind == pyarrow.float64() else column).cast(kind)

    names = unique_names(table.schema.names)
    fields = zip(names, table.schema, strict=True)
    schema = pyarrow.schema([f.with_name(name).with_type(plain(f.type)) for name, f in fields])
    converted: Any = pl.from_arrow(
        type(table).from_arrays([*map(cast, table.columns)], schema=schema)
    )
    return converted


def from_records(values: np.ndarray) -> pl.DataFrame:
    """A NumPy array with named fields. Masked values are missing."""
    columns = []
    for name in values.dtype.names or ():
        field = np.ma.getdata(values[name]).reshape(len(values), *values.dtype[name].shape)
        if field.dtype.kind in "mM" and np.datetime_data(field.dtype)[0] not in ("us", "ns"):
            days = field.dtype.kind == "M" and np.datetime_data(field.dtype)[0] in "YMWD"
            field = field.astype("M8[D]" if days else f"{field.dtype.kind}8[us]")
        elif field.dtype.kind in "cV":
            field = np.array(list(map(str, field.tolist())))
        column = pl.Series(name, field.astype(field.dtype.newbyteorder("=")))
        if np.ma.is_masked(values[name]) and field.ndim == 1:
            column = column.set(pl.Series(np.ma.getmaskarray(values[name])), None)
        columns.append(column)
    return pl.DataFrame(columns)


_AS_ARRAY = "Save it as .npy."


def from_frame(name: str, frame: pl.DataFrame) -> Cells:
    """Records and equal lists of numbers become columns, and rare types become common ones."""
    plan = [
        flat
        for place, (column, kind) in enumerate(frame.schema.items())
        for flat in _flatten(frame, column, pl.nth(place), kind)
    ]
    limits.refuse_above(len(plan), limits.MOST_TABLE_COLUMNS, name, "columns", _AS_ARRAY)
    if not (frame.height and plan):
        raise InputError(f"{name} has no rows. Check how it was saved or exported.")
    names = unique_names([column.strip() for column, _ in plan])
    if any(kind.is_nested() for kind in frame.dtypes):
        made = [values.alias(str(place)) for place, (_, values) in enumerate(plan)]
        flat = chunks.mapped(lambda part: part.select(made), frame)
    else:
        flat = frame.clone()
    flat.columns = names
    zoned = {c.name: c for c in flat if isinstance(c.dtype, pl.Datetime) and c.dtype.time_zone}
    if not all(map(_is_common, flat.dtypes)):
        flat = pl.DataFrame([c if _is_common(c.dtype) else _as_common(c) for c in flat])
    unnamed = {new for (column, _), new in zip(plan, names, strict=True) if not column.strip()}
    return Cells(Table(name, flat, headed=True, unnamed=unnamed), kept=zoned)


def _flatten(
    frame: pl.DataFrame, name: str, values: pl.Expr, kind: Any
) -> list[tuple[str, pl.Expr]]:
    """The name of each flat column, and how it is made."""
    if isinstance(kind, pl.Array):
        return _flatten(frame, name, values.arr.to_list(), pl.List(kind.inner))
    if isinstance(kind, pl.Struct):
        return [
            flat
            for i, part in enumerate(kind.fields)
            for flat in _flatten(frame, f"{name}.{part.name}", values.struct[i], part.dtype)
        ]
    if isinstance(kind, pl.List) and kind.inner.is_numeric():
        found = (
            part.select(values.list.len().drop_nulls().unique()) for part in chunks.slices(frame)
        )
        lengths = pl.concat(found).to_series().unique()
        if len(lengths) == 1 and 0 < lengths[0] <= limits.MOST_TABLE_COLUMNS:
            return [(f"{name}{i}", values.list.get(i)) for i in range(lengths[0])]
    return [(name, values)]


def _is_common(kind: pl.DataType) -> bool:
    if kind.is_integer():
        return kind not in (pl.Int128, pl.UInt128)
    return kind in (pl.Float64, pl.Float32, pl.String, pl.Boolean, pl.Date, pl.Datetime("us"))


def _as_common(column: pl.Series) -> pl.Series:
    kind = column.dtype
    if isinstance(kind, pl.BaseExtension):
        stored = column.ext.storage()
        if kind.ext_name() == "pandas.period":
            frequency = json.loads(kind.ext_metadata() or "{}").get("freq", "")
            return chunks.mapped(lambda part: _period_starts(part, frequency), stored)
        return stored if _is_common(stored.dtype) else _as_common(stored)
    if isinstance(kind, pl.Datetime):
        return chunks.mapped(
            lambda p: p.cast(pl.Int64).cast(pl.Datetime(kind.time_unit)).dt.cast_time_unit("us"),
            column,
        )
    if kind == pl.Duration:
        return chunks.mapped(lambda part: part.dt.total_seconds(fractional=True), column)
    if kind.is_integer() or (isinstance(kind, pl.Decimal) and not kind.scale):
        return _cast_to_first(column, pl.Int64, pl.UInt64, pl.String)
    if kind.is_numeric() or kind == pl.Null:
        return _cast_to_first(column, pl.Float32 if kind == pl.Float16 else pl.Float64)
    if kind == pl.Binary:
        try:
            return _cast_to_first(column, pl.String)
        except pl.exceptions.PolarsError:
            return chunks.mapped(lambda part: part.bin.encode("hex"), column)
    if kind.is_nested() or kind == pl.Object:
        return chunks.mapped(_as_text, column)
    return _cast_to_first(column, pl.String)


def _cast_to_first(column: pl.Series, kind: Any, *others: Any) -> pl.Series:
    """The column in the first of these types that holds all its values."""
    try:
        return chunks.mapped(lambda part: part.cast(kind), column)
    except pl.exceptions.PolarsError:
        if not others:
            raise
        return _cast_to_first(column, *others)


def _period_starts(counts: pl.Series, frequency: str) -> pl.Series:
    """pandas counts periods from the one that holds, or is named for, the start of 1970."""
    unit, _, end = frequency.lstrip("0123456789").partition("-")
    if unit in ("Y", "A", "Q", "M"):
        months = counts * {"M": 1, "Q": 3}.get(unit, 12) + _MONTHS.index(end or "DEC") - 11
        starts = pl.date(1970 + pl.lit(months) // 12, pl.lit(months) % 12 + 1, 1)
        return pl.select(starts).to_series().alias(counts.name)
    if unit == "W":
        return (7 * counts + _WEEKDAYS.index(end or "SUN") - 10).cast(pl.Date)
    if unit in _PERIOD_SECONDS:
        starts_at = (counts * (_PERIOD_SECONDS[unit] * 10**6)).cast(pl.Datetime("us"))
        return starts_at.cast(pl.Date) if unit == "D" else starts_at
    return counts


def _as_text(column: pl.Series) -> pl.Series:
    cells = [None if cell is None else str(cell) for cell in column.to_list()]
    return pl.Series(column.name, cells, pl.String)
