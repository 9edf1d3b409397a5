"""The report of `covey neighbors`."""

import numpy as np
import polars as pl

from covey.commands.neighbors import NEIGHBORS
from covey.commands.neighbors.result import Neighborhood
from covey.commands.sections import method_section
from covey.report.charts import colour
from covey.report.groups import not_shown
from covey.report.page import Card, Cell, Fold, Grid, Link, Part, Report, Section, folded
from covey.report.pictures import Gallery
from covey.report.rows import Members, RowBook
from covey.report.views import COUNTED_ROWS, histogram, sample_note
from covey.runtime import chunks
from covey.runtime.arguments import argument
from covey.runtime.sampling import sampled_rows
from covey.runtime.wording import number

MOST_PAIRS, MOST_LISTED_PAIRS = 20, 500
MOST_QUERIES = 20
MOST_NEIGHBOURS = 10
# A pair of photos is shown this large, to tell a copy from a second shot.
PAIR_SIDE = 360


def neighbors_report(result: Neighborhood) -> Report:
    firsts = chunks.mapped(lambda part: part.filter(rank=1)["query", "distance"], result.pairs)
    book = RowBook(result.data, NEIGHBORS, share=0.5)
    closest = _closest(result, book) if result.among_themselves else []
    return Report(
        f"Neighbours in {result.data.name}",
        result.headline(),
        [
            Section("The closest pairs", closest),
            Section("Rows beside their neighbours", _examples(result, book, firsts["query"])),
            Section("How close the nearest is", _distances(firsts["distance"])),
            method_section("How it was searched", result.remarks(), result.model.preparation),
        ],
    )


def _closest(result: Neighborhood, book: RowBook) -> list[Part]:
    most = min(MOST_LISTED_PAIRS, max(MOST_PAIRS, book.capacity // 4))
    pairs = result.closest(most).select("query", "neighbor", "distance").rows()
    if not pairs:
        return []
    parts: list[Part] = []
    if book.has_pictures:
        for *both, distance in pairs[:MOST_PAIRS]:
            sets = {f"Row {book.name(row)}": [book.picture(row, "", PAIR_SIDE)] for row in both}
            title = f"At a distance of {number(distance)}"
            parts.append(Card(title, colour(0), gallery=Gallery(sets, "pair")))
    else:
        head, cells = book.table([row for *both, _ in pairs[:MOST_PAIRS] for row in both])
        distances = [text for *_, distance in pairs for text in (number(distance), "")]
        rows = [[distance, *own] for distance, own in zip(distances, cells, strict=False)]
        parts.append(Grid(["distance", *head], rows, 1 + len(head), paired=True))
    if len(pairs) > MOST_PAIRS:
        listed: list[list[Cell]] = [
            [*map(book.name, both), Link(number(distance), Members.of("A pair", book, both))]
            for *both, distance in pairs
        ]
        note = f"Click a distance to see the two rows. {NEIGHBORS} has every pair."
        table = Grid(["row", "neighbour", "distance"], listed, 2, sortable=True)
        parts.append(Fold(f"The closest {len(pairs):,} pairs", [note, table]))
    return parts


def _examples(result: Neighborhood, book: RowBook, queries: pl.Series) -> list[Part]:
    most = MOST_QUERIES // (2 if result.among_themselves else 1)
    shown = chunks.rows_at(queries, sampled_rows(len(queries), most)).to_list()
    deepest = MOST_NEIGHBOURS if len(shown) > 1 else 5 * MOST_NEIGHBOURS
    wanted = pl.col("query").is_in(shown) & (pl.col("rank") <= deepest)
    pairs = pl.concat(part.filter(wanted) for part in chunks.slices(result.pairs))
    asked, found = RowBook(result.queries), [pairs.filter(query=query) for query in shown]
    each = _as_pictures(asked, book, found) if book.has_pictures else _as_tables(asked, book, found)
    cut = not_shown(len(shown), len(queries), "rows", NEIGHBORS).strip()
    return [*filter(None, [cut]), *folded(each, "rows", 4)]


def _as_pictures(asked: RowBook, book: RowBook, found: list[pl.DataFrame]) -> list[Part]:
    cards: list[Part] = []
    for pairs in found:
        query, rows = pairs[0, "query"], pairs.select("neighbor", "distance").rows()
        near = [book.picture(row, f"{book.name(row)} at {number(d, 3)}", 160) for row, d in rows]
        gallery = Gallery.of({"Query": [asked.picture(query, "")], "Nearest": near}, book.data)
        cards.append(Card(f"Row {asked.name(query)}", colour(0), gallery=gallery))
    return cards


def _as_tables(asked: RowBook, book: RowBook, found: list[pl.DataFrame]) -> list[Part]:
    head, near = book.table([row for pairs in found for row in pairs["neighbor"]])
    cells, tables = iter(near), list[Part]()
    queries = asked.cells_under(head, [pairs[0, "query"] for pairs in found])
    for pairs, own in zip(found, queries, strict=True):
        rows = [[number(distance), *next(cells)] for distance in pairs["distance"]]
        tables.append(Grid(["distance", *head], [["the query", *own], *rows], 1 + len(head)))
    return tables


def _distances(distances: pl.Series) -> list[Part]:
    shown = sampled_rows(len(distances), COUNTED_ROWS)
    nearest = chunks.rows_at(distances, shown).alias("distance to the nearest")
    if len(nearest) < 10 or not np.ptp(nearest.to_numpy()):
        return []
    return [
        "A hump near 0, apart from the rest, is a sign of duplicates."
        f" {argument('within')} lists all of them."
        + sample_note(len(shown), len(distances), NEIGHBORS),
        histogram(nearest),
    ]
