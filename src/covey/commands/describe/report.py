"""The report of `covey describe`."""

from itertools import combinations

import numpy as np
import polars as pl

from covey.commands.describe.result import HEAD, Description
from covey.report.charts import COLOURS, Plot
from covey.report.page import Card, Grid, Part, Report, Section
from covey.report.pictures import Gallery, Painter
from covey.report.views import COUNTED_ROWS, histogram, row_name, sample_note, shown_rows
from covey.runtime import chunks
from covey.runtime.wording import counted, number, percent

MOST_LISTED = 200
MOST_HISTOGRAMS = 24
MOST_PAIRS = 10


def describe_report(result: Description) -> Report:
    data = result.data
    names = [group.value for group in result.groups]
    shown = shown_rows(len(data), COUNTED_ROWS)
    groups, sampled = np.zeros(len(shown), int), sample_note(len(shown), len(data)).strip()
    if result.classes is not None and len(names) <= len(COLOURS):
        known = chunks.distinct(result.classes, len(names)).sort()
        classes = chunks.rows_at(result.classes, shown)
        groups = np.where(classes.is_null(), len(known), known.search_sorted(classes)).astype(int)
    varied = [
        c.name
        for c in result.columns
        if c.std and data.left_out.get(c.name) not in ("ids", "row ids", "the target")
    ]
    drawn = (
        [varied[i] for i in np.unique(np.linspace(0, len(varied) - 1, MOST_HISTOGRAMS).astype(int))]
        if varied
        else []
    )
    texts = [c.name for c in result.columns if c.kind == "text"][:MOST_HISTOGRAMS]
    sample = pl.DataFrame([chunks.rows_at(result.frame[name], shown) for name in drawn + texts])
    drawn = [name for name in drawn if sample[name].drop_nulls().n_unique() > 1]
    some = [f"{len(drawn)} of the {len(varied):,} columns that vary are drawn."] * (
        len(drawn) < len(varied)
    )
    listed = [f"The first {MOST_LISTED} are listed."] * (len(result.columns) > MOST_LISTED)
    return Report(
        f"What is in {data.name}",
        result.headline(),
        [
            Section("Pictures", _pictures(result)),
            Section(
                "Columns",
                [
                    *data.notes,
                    *listed,
                    Grid(HEAD, [c.cells() for c in result.columns[:MOST_LISTED]], 2),
                ],
            ),
            Section("By class", _by_class(result, drawn)),
            Section(
                "Commonest values of text", [sampled] * bool(sampled and texts) + _commonest(sample)
            ),
            Section(
                "Histograms",
                [
                    *some,
                    *[sampled] * bool(sampled and drawn),
                    *(histogram(sample[name], groups).key(names) for name in drawn),
                ],
            ),
            Section("Pairs of columns", _pairs(sample.select(drawn), groups, names, len(data))),
        ],
    )


def _pictures(result: Description) -> list[Part]:
    data = result.data
    if not data.image_shape:
        return []
    painter = Painter.like(data.image_shape, data.X)
    return [
        Gallery(
            {
                "": [
                    painter.paint(data.X[row], row_name(data, row))
                    for row in shown_rows(len(data), 36)
                ]
            }
        )
    ]


def _by_class(result: Description, columns: list[str]) -> list[Part]:
    if result.classes is None:
        return []
    rows = [
        [
            group.value,
            f"{group.rows:,}",
            *(
                f"{number(c.mean)} ± {number(c.std, 3)}" if c.mean is not None else ""
                for c in group.columns
                if c.name in columns
            ),
        ]
        for group in result.groups
    ]
    return [
        "Each class's mean and standard deviation.",
        Grid([result.classes.name, "rows", *columns], rows),
    ]


def _commonest(frame: pl.DataFrame) -> list[Part]:
    cards: list[Part] = []
    for column in frame.select(pl.col(pl.String)):
        counts = (
            column.alias("value")
            .drop_nulls()
            .value_counts()
            .sort("count", "value", descending=[True, False])
        )
        points = [
            f"{value[:80]}: {count:,} ({percent(count / len(column))})"
            for value, count in counts.head(5).rows()
        ]
        cards.append(
            Card(f"{column.name}: {counted(len(counts), 'different value')}", COLOURS[0], points)
        )
    return cards


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    both = np.isfinite(first + second)
    if both.sum() < 2 or not (np.ptp(first[both]) and np.ptp(second[both])):
        return 0.0
    return float(np.corrcoef(first[both], second[both])[0, 1])


def _pairs(frame: pl.DataFrame, groups: np.ndarray, names: list[str], count: int) -> list[Part]:
    """Every pair of a few columns, or else the most closely related pairs."""
    if frame.width < 2:
        return []
    shown = shown_rows(len(frame), 1500)
    values, titles = frame[shown].cast(pl.Float64).to_numpy(), frame.columns
    related = np.array([[_correlation(a, b) for b in values.T] for a in values.T])
    pairs = sorted(combinations(range(frame.width), 2), key=lambda pair: -abs(related[pair]))
    plots = [
        Plot.over(
            f"Correlation {related[a, b]:.2f}.",
            (titles[a], values[:, a]),
            (titles[b], values[:, b]),
        )
        .dots(values[:, a], values[:, b], groups[shown])
        .key(names)
        for a, b in pairs[:MOST_PAIRS]
    ]
    return [f"The most closely related come first.{sample_note(len(shown), count)}", *plots]
