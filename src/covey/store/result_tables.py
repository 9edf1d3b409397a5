"""Tables of results, a piece at a time: as Parquet, or as CSV that is safe in a spreadsheet."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from covey.reading.table import unique_names
from covey.reading.text.spelling import FORMULA, NUMBER
from covey.runtime import chunks


@dataclass(frozen=True)
class TableWriter:
    """Writes the frames that `parts` gives, in the format that the file's name ends with."""

    parts: Callable[[], Iterable[pl.DataFrame]]

    def __call__(self, path: Path) -> None:
        (_write_parquet if path.suffix == ".parquet" else _write_csv)(path, self.parts())


def table_writer(results: pl.DataFrame, own: pl.DataFrame | None = None) -> TableWriter:
    """For `results`, after any columns of the input's `own`."""
    if own is None or not own.width:
        return TableWriter(lambda: chunks.slices(results))
    spans = chunks.spans(len(results), own.width + results.width)
    return TableWriter(lambda: (beside(own[span], results[span]) for span in spans))


def beside(own: pl.DataFrame, results: pl.DataFrame) -> pl.DataFrame:
    """The input's columns and then the results, which keep their names if the two clash."""
    names = [f"input_{name}" if name in results.columns else name for name in own.columns]
    renamed = own.clone()
    renamed.columns = unique_names(results.columns + names)[results.width :]
    return renamed.hstack(results)


def _write_csv(path: Path, parts: Iterable[pl.DataFrame]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    with path.open("wb") as file:
        for number, part in enumerate(parts):
            guarded = pl.DataFrame([_guarded(c) if c.dtype == pl.String else c for c in part])
            guarded.columns = _guarded(pl.Series(part.columns)).to_list()
            guarded.write_csv(file, include_header=not number)


def _write_parquet(path: Path, parts: Iterable[pl.DataFrame]) -> None:
    from pyarrow import parquet

    tables = (part.to_arrow() for part in parts)
    first = next(tables)
    with parquet.ParquetWriter(path, first.schema, use_dictionary=False) as file:
        file.write_table(first)
        for table in tables:
            file.write_table(table)


def _guarded(text: pl.Series) -> pl.Series:
    risky = text.str.contains(f"^{FORMULA}").fill_null(False)
    if not risky.any():
        return text
    return (
        ("'" + text)
        .zip_with(risky & ~text.str.contains(NUMBER["."]).fill_null(False), text)
        .alias(text.name)
    )
