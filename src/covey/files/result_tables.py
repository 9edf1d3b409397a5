"""Tables of results, as CSV that is safe to open in a spreadsheet."""

from pathlib import Path

import polars as pl

from covey.files.results import Writer
from covey.files.spelling import FORMULA, NUMBER
from covey.files.table import unique_names


def beside(own: pl.DataFrame, results: pl.DataFrame) -> pl.DataFrame:
    """The input's columns and then the results, which keep their names if the two clash."""
    names = [f"input_{name}" if name in results.columns else name for name in own.columns]
    renamed = own.clone()
    renamed.columns = unique_names(results.columns + names)[results.width :]
    return renamed.hstack(results)


def csv_writer(frame: pl.DataFrame) -> Writer:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""

    def write(path: Path) -> None:
        guarded = pl.DataFrame([_guarded(c) if c.dtype == pl.String else c for c in frame])
        guarded.columns = _guarded(pl.Series(frame.columns)).to_list()
        with path.open("wb") as file:
            guarded.write_csv(file)

    return write


def _guarded(text: pl.Series) -> pl.Series:
    risky = text.str.contains(f"^{FORMULA}").fill_null(False)
    if not risky.any():
        return text
    return (
        ("'" + text)
        .zip_with(risky & ~text.str.contains(NUMBER["."]).fill_null(False), text)
        .alias(text.name)
    )
