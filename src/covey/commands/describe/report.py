"""The report of `covey describe`."""

from itertools import combinations

import numpy as np
import polars as pl

from covey.commands.describe import COLUMNS
from covey.commands.describe.result import HEAD, Description
from covey.report.charts import COLOURS, Plot
from covey.report.groups import not_shown
from covey.report.page import Card, Grid, Part, Report, Section, folded
from covey.report.pictures import Gallery
from covey.report.rows import RowBook
from covey.report.views import COUNTED_ROWS, histogram, sample_note
from covey.runtime import chunks
from covey.runtime.sampling import sampled_rows
from covey.runtime.wording import counted, number, percent

MOST_LISTED = 2000
MOST_CLASSES = 500
MOST_HISTOGRAMS, MOST_TEXTS = 48, 100
MOST_RELATED = 24
MOST_PAIRS = 10


def describe_report(result: Description) -> Report:
    data, book = result.data, RowBook(result.data)
    names = [group.value for group in result.groups]
    shown = sampled_rows(len(data), COUNTED_ROWS)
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
    texts = [c.name for c in result.columns if c.kind == "text"][:MOST_TEXTS]
    sample = pl.DataFrame([chunks.rows_at(result.frame[name], shown) for name in drawn + texts])
    drawn = [name for name in drawn if sample[name].drop_nulls().n_unique() > 1]
    notes = sampled + not_shown(len(drawn), len(varied), "columns that vary", COLUMNS)
    listed = not_shown(MOST_LISTED, len(result.columns), "columns", COLUMNS)
    table = Grid(HEAD, [c.cells() for c in result.columns[:MOST_LISTED]], 2, sortable=True)
    histograms = [histogram(sample[name], groups).key(names) for name in drawn]
    related = sample.select(drawn[:: 1 + len(drawn) // (MOST_RELATED + 1)])
    return Report(
        f"What is in {data.name}",
        result.headline(),
        [
            Section("Pictures", _pictures(book)),
            Section("Columns", [*data.notes, *_noted(listed, [table])]),
            Section("By class", _by_class(result, drawn[:MOST_RELATED])),
            Section(
                "Commonest values of text", _noted(sampled, folded(_commonest(sample), "columns"))
            ),
            Section("Histograms", _noted(notes, folded(histograms, "columns"))),
            Section("Pairs of columns", _pairs(related, groups, names, book, shown)),
        ],
    )


def _noted(note: str, parts: list[Part]) -> list[Part]:
    return [note.strip(), *parts] if note and parts else parts


def _pictures(book: RowBook) -> list[Part]:
    if not book.has_pictures:
        return []
    pictures = [book.picture(row) for row in sampled_rows(len(book.data), 36)]
    return _noted(
        sample_note(len(pictures), len(book.data)), [Gallery.of({"": pictures}, book.data)]
    )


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
        for group in result.groups[:MOST_CLASSES]
    ]
    return [
        "Each class's mean and standard deviation."
        + not_shown(len(rows), len(result.groups), "classes", COLUMNS),
        Grid([result.classes.name, "rows", *columns], rows, sortable=True),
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


def _pairs(
    frame: pl.DataFrame, groups: np.ndarray, names: list[str], book: RowBook, rows: np.ndarray
) -> list[Part]:
    """Every pair of a few columns, or else the most closely related. `frame` holds `rows`."""
    if frame.width < 2:
        return []
    shown = sampled_rows(len(frame), min(1500, book.capacity))
    values, titles = frame[shown].cast(pl.Float64).to_numpy(), frame.columns
    related = np.array([[_correlation(a, b) for b in values.T] for a in values.T])
    pairs = sorted(combinations(range(frame.width), 2), key=lambda pair: -abs(related[pair]))
    plots = [
        Plot.over(
            f"Correlation {related[a, b]:.2f}.",
            (titles[a], values[:, a]),
            (titles[b], values[:, b]),
        )
        .dots(values[:, a], values[:, b], groups[shown], book.at(rows[shown]))
        .key(names)
        for a, b in pairs[:MOST_PAIRS]
    ]
    return [
        "The most closely related come first. Point at a dot, or tap it, to see its row."
        + sample_note(len(shown), len(book.data)),
        *plots,
    ]
