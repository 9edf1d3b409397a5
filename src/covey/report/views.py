"""Looking at rows: a sample of them in two and three dimensions, and as pictures."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from covey.prepare.dataset import Dataset
from covey.report.charts import Cloud, Plot
from covey.report.page import Part
from covey.runtime.wording import number, percent

SHOWN_ROWS = 3000
FITTED_ROWS = 1000
# Histograms and counts in a report are of at most this many.
COUNTED_ROWS = 200_000
SHOWN_COLUMNS = 9
MOST_PINS = 60


def shown_rows(count: int, most: int = SHOWN_ROWS) -> np.ndarray:
    """All rows, or a seeded sample of them, in order."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def sample_note(shown: int, count: int) -> str:
    return f" A sample of {shown:,} of the {count:,} rows is shown." if shown < count else ""


def row_name(data: Dataset, row: int) -> str:
    """A picture's file, or the row's number with its id."""
    name = None if data.ids is None else data.ids[int(row)]
    return (
        str(row)
        if name is None
        else f"{row} ({str(name)[:40]})"
        if data.columns
        else "/".join(name.split("/")[-2:])
    )


def row_head(data: Dataset) -> list[str]:
    """The columns that stand for a row in a report: its number, and the first few of its own."""
    own = data.table.columns if data.columns else data.feature_names
    aside = [name for name in data.left_out if name not in own[:SHOWN_COLUMNS]]
    return ["row", *aside[:2], *own[:SHOWN_COLUMNS]]


def row_cells(data: Dataset, row: int, head: list[str] | None = None) -> list[str]:
    if data.columns:
        cells = data.table.row(int(row), named=True)
    else:
        cells = dict(zip(data.feature_names, data.X[row].tolist(), strict=True))
    values = (cells.get(name) for name in (head or row_head(data))[1:])
    return [
        str(row),
        *(number(v, 6) if v is None or isinstance(v, float) else str(v)[:40] for v in values),
    ]


def main_directions(rows: np.ndarray, pins: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Rows and pins along the rows' three leading principal components, with the axes' titles."""
    from covey.reduce.pca import PCA  # It loads the compiler, which `describe` does without.

    if len(rows) < 2:
        return np.zeros((1, 1)), np.zeros((len(pins), 1)), ["component 1"]
    pca = PCA(min(3, *rows.shape)).fit(rows[shown_rows(len(rows), FITTED_ROWS)])
    titles = [
        f"component {i} ({percent(share)})"
        for i, share in enumerate(pca.explained_variance_ratio_, 1)
    ]
    return pca._transform(rows), pca._transform(pins), titles


def views(
    caption: str,
    titles: Sequence[str],
    points: np.ndarray,
    groups: np.ndarray,
    pins: np.ndarray,
    names: Sequence[str],
) -> list[Part]:
    """A flat view, and a solid one if there are three axes. Group i's pin is `pins[i]`."""
    pins = pins[: len(pins) * (len(pins) <= MOST_PINS)]
    if points.shape[1] == 1:
        jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(points))
        points, pins = np.c_[points, groups + jitter], np.c_[pins, np.arange(len(pins))]
        titles = [titles[0], "group"]
    both = np.concatenate([points, pins])
    flat = Plot.over(caption, (titles[0], both[:, 0]), (titles[1], both[:, 1]))
    flat.dots(points[:, 0], points[:, 1], groups)
    for group, pin in enumerate(pins):
        flat.pin(pin[0], pin[1], names[group][:16], group)
    if points.shape[1] < 3:
        return [flat]
    short = [name[:16] for name in names]
    return [
        flat,
        Cloud.of("The same in 3-D.", titles[:3], points[:, :3], groups, pins[:, :3], short),
    ]


def histogram(column: pl.Series, groups: np.ndarray | None = None) -> Plot:
    """Bars of a column that varies, stacked by group."""
    groups = np.zeros(len(column), int) if groups is None else groups
    values = column.cast(pl.Float64).to_numpy()
    low, high = np.nanmin(values), np.nanmax(values)
    if column.dtype.is_integer() and high - low <= 40:
        edges = np.arange(low - 0.5, high + 1)
    else:
        edges = np.linspace(low, high, int(np.clip(np.sqrt(len(values)), 8, 40)) + 1)
    counts = [np.histogram(values[groups == group], edges)[0] for group in range(groups.max() + 1)]
    tops = np.cumsum(counts, axis=0)
    plot = Plot.over("", (column.name, edges), ("rows", np.array([0, tops.max()])))
    for group, (count, top) in enumerate(zip(counts, tops, strict=True)):
        plot.bars(edges, top - count, top, group)
    return plot
