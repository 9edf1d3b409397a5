"""The report of `covey neighbors`."""

import numpy as np
import polars as pl

from covey.commands.neighbors.result import Neighborhood
from covey.report.charts import colour
from covey.report.page import Card, Grid, Part, Report, Section
from covey.report.pictures import Gallery, Painter
from covey.report.views import (
    COUNTED_ROWS,
    histogram,
    row_cells,
    row_head,
    row_name,
    sample_note,
    shown_rows,
)
from covey.runtime import chunks
from covey.runtime.wording import number

MOST_PAIRS = 20
MOST_QUERIES = 20
MOST_NEIGHBOURS = 10


def neighbors_report(result: Neighborhood) -> Report:
    firsts = chunks.mapped(lambda part: part.filter(rank=1)["query", "distance"], result.pairs)
    listed = firsts["query"]
    most = MOST_QUERIES // (2 if result.among_themselves else 1)
    shown = chunks.rows_at(listed, shown_rows(len(listed), most)).to_list()
    wanted = pl.col("query").is_in(shown) & (pl.col("rank") <= MOST_NEIGHBOURS)
    pairs = pl.concat(part.filter(wanted) for part in chunks.slices(result.pairs))
    cut = [f"{len(shown)} of {len(listed):,} are shown. The results have them all."] * (
        len(shown) < len(listed)
    )
    each = [_beside(result, pairs.filter(query=query)) for query in shown]
    return Report(
        f"Neighbours in {result.data.name}",
        result.headline(),
        [
            Section("The closest pairs", _closest(result) if result.among_themselves else []),
            Section("Rows beside their neighbours", [*cut, *each]),
            Section("How close the nearest is", _distances(firsts["distance"])),
            Section("How it was searched", result.remarks()),
        ],
    )


def _closest(result: Neighborhood) -> list[Part]:
    pairs, data = result.closest(MOST_PAIRS), result.data
    if data.image_shape or not len(pairs):
        return [_beside(result, pair) for pair in pairs.iter_slices(1)]
    rows = [
        [str(place), number(distance) * (row == first), *row_cells(data, row)]
        for place, (first, second, distance) in enumerate(
            pairs.select("query", "neighbor", "distance").rows(), 1
        )
        for row in (first, second)
    ]
    return [Grid(["pair", "distance", *row_head(data)], rows, len(rows[0]))]


def _beside(result: Neighborhood, pairs: pl.DataFrame) -> Part:
    data, queries, query = result.data, result.queries, pairs[0, "query"]
    found = pairs.select("neighbor", "distance").rows()
    if not data.image_shape:
        head = row_head(data)
        rows = [[number(distance), *row_cells(data, row)] for row, distance in found]
        return Grid(
            ["distance", *head],
            [["the query", *row_cells(queries, query, head)], *rows],
            1 + len(head),
        )
    painter = Painter.like(data.image_shape, data.X)
    near = [
        painter.paint(data.X[row], f"{row_name(data, row)} at {number(distance, 3)}")
        for row, distance in found
    ]
    gallery = Gallery({"Query": [painter.paint(queries.X[query])], "Nearest": near})
    return Card(f"Row {row_name(queries, query)}", colour(0), gallery=gallery)


def _distances(distances: pl.Series) -> list[Part]:
    shown = shown_rows(len(distances), COUNTED_ROWS)
    nearest = chunks.rows_at(distances, shown).alias("distance to the nearest")
    if len(nearest) < 10 or not np.ptp(nearest.to_numpy()):
        return []
    return [
        "A hump near 0, apart from the rest, is a sign of duplicates. --within lists all of them."
        + sample_note(len(shown), len(distances)),
        histogram(nearest),
    ]
