"""Looking at many rows at once: on a map, along their main directions, and in histograms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from covey.report.charts import Cloud, Plot
from covey.report.page import Part
from covey.report.rows import Members, Rows
from covey.runtime.sampling import sampled_rows
from covey.runtime.wording import percent

FITTED_ROWS = 1000
# Histograms and counts in a report are of at most this many.
COUNTED_ROWS = 200_000
MOST_PINS = 60
# A map is tried where two components leave more of the dots than this beside another group's.
MIXED_SHARE = 0.05
FEWEST_MAPPED_ROWS, FEWEST_MAPPED_COLUMNS = 50, 6


@dataclass(frozen=True)
class Groups:
    """The group of each dot, counted from 0, and each group's name and members."""

    codes: np.ndarray
    names: Sequence[str] = ()
    members: Sequence[Members | None] = ()


def sample_note(shown: int, count: int, file: str = "") -> str:
    if shown >= count:
        return ""
    everything = f"; {file} has them all" if file else ""
    return f" A sample of {shown:,} of the {count:,} rows is shown{everything}."


def main_directions(rows: np.ndarray, pins: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Rows and pins along the rows' three leading principal components, with the axes' titles."""
    # These load the compiler, which `describe` does without.
    from covey.base.transformer import transformed
    from covey.reduce.pca import PCA

    if len(rows) < 2:
        return np.zeros((1, 1)), np.zeros((len(pins), 1)), ["component 1"]
    pca = PCA(min(3, *rows.shape)).fit(rows[sampled_rows(len(rows), FITTED_ROWS)])
    titles = [
        f"component {i} ({percent(share)})"
        for i, share in enumerate(pca.explained_variance_ratio_, 1)
    ]
    return transformed(pca, rows), transformed(pca, pins), titles


def scatter_views(
    caption: str,
    titles: Sequence[str],
    points: np.ndarray,
    groups: Groups,
    pins: np.ndarray,
    rows: Rows | None,
) -> list[Part]:
    """A flat view, and a solid one if there are three axes. Group i's ring is at `pins[i]`."""
    pins = pins if len(pins) <= MOST_PINS else pins[:0]
    if points.shape[1] == 1:
        jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(points))
        points, pins = np.c_[points, groups.codes + jitter], np.c_[pins, np.arange(len(pins))]
        titles = [titles[0], "group"]
    flat = _flat_view(caption, titles, points, groups, pins, rows)
    if points.shape[1] < 3:
        return [flat]
    solid = Cloud.of("The same in 3-D.", titles[:3], points[:, :3], groups.codes, pins[:, :3], rows)
    return [flat, solid]


def map_view(points: np.ndarray, groups: Groups, rows: Rows, note: str) -> Plot:
    """A neighbour map. Each group is named at its most central dot."""
    pins = np.full((len(groups.names) if len(groups.names) <= MOST_PINS else 0, 2), np.nan)
    for group in range(len(pins)):
        if len(own := points[groups.codes == group]):
            pins[group] = own[np.square(own - np.median(own, axis=0)).sum(axis=1).argmin()]
    caption = (
        f"A map on which each {rows.book.noun} lies beside those most like it. The gaps between"
        f" groups, and their sizes, mean little.{note}"
    )
    plot = _flat_view(caption, ["", ""], points, groups, pins, rows)
    plot.x.ticks, plot.y.ticks, plot.is_map = [], [], True
    return plot


def better_map(
    prepared: np.ndarray, flat: np.ndarray, groups: Groups, rows: Rows, note: str
) -> list[Part]:
    """A map of the `prepared` rows, if it shows their groups better than the `flat` view does."""
    if len(prepared) < FEWEST_MAPPED_ROWS or prepared.shape[1] < FEWEST_MAPPED_COLUMNS:
        return []
    if (mixed := mixed_share(flat[:, :2], groups.codes)) <= MIXED_SHARE:
        return []
    from covey.reduce.neighbor_map import neighbor_map

    points = neighbor_map(prepared)
    return (
        [map_view(points, groups, rows, note)] if mixed_share(points, groups.codes) < mixed else []
    )


def mixed_share(points: np.ndarray, codes: np.ndarray) -> float:
    """About how many of the dots have one of another group for their nearest."""
    probes = sampled_rows(len(points), 500)
    squares = np.add(*(np.square(axis[probes, None] - axis) for axis in points.T))
    squares[np.arange(len(probes)), probes] = np.inf
    return float(np.mean(codes[squares.argmin(axis=1)] != codes[probes]))


def _flat_view(
    caption: str,
    titles: Sequence[str],
    points: np.ndarray,
    groups: Groups,
    pins: np.ndarray,
    rows: Rows | None,
) -> Plot:
    both = np.concatenate([points, pins])
    plot = Plot.over(caption, (titles[0], both[:, 0]), (titles[1], both[:, 1]))
    plot.dots(points[:, 0], points[:, 1], groups.codes, rows).key(groups.names, groups.members)
    for group, pin in enumerate(pins):
        members = groups.members[group] if groups.members else None
        plot.pin(pin[0], pin[1], groups.names[group][:16], group, members)
    return plot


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
