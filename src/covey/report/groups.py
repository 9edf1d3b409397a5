"""Clusters and classes in a report: their members, from the most typical to the oddest."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from covey.report.page import Card
from covey.report.pictures import Gallery
from covey.report.rows import Members, RowBook
from covey.runtime import chunks

MOST_GROUPS = 500
# The cards of later groups have no pictures, to keep the page small. Their lists do.
MOST_ILLUSTRATED = 30
PICTURES_AT_EACH_END = 3


def group_members(
    book: RowBook, groups: pl.Series, oddness: pl.Series, titles: dict[Any, str], dots: np.ndarray
) -> dict[Any, Members]:
    """For each group in `titles`, its most typical and oddest rows, and those among the `dots`."""
    everything = groups.count() <= book.capacity
    ends = int(np.clip((book.capacity - len(dots)) // (2 * len(titles) or 1), 1, 100))
    drawn = pl.col("row").is_in(pl.Series(dots, dtype=pl.UInt32).implode())

    def listed(own: pl.DataFrame) -> pl.DataFrame:
        judged = own.drop_nulls()
        if everything:
            return judged
        extremes = (pick(ends, by=["oddness", "row"]) for pick in (judged.bottom_k, judged.top_k))
        return pl.concat([*extremes, own.filter(drawn)]).unique()

    kept, sizes = dict[Any, pl.DataFrame](), dict.fromkeys(titles, 0)
    for span in chunks.spans(len(groups), 3):
        part = pl.DataFrame({"group": groups[span], "oddness": oddness[span]})
        part = part.with_row_index("row", span.start).filter(pl.col("group").is_in(list(titles)))
        for (group,), own in part.partition_by("group", as_dict=True).items():
            sizes[group] += len(own)
            kept[group] = listed(pl.concat([kept[group], own]) if group in kept else own)
    members = {}
    for group, own in kept.items():
        ranked = own.sort("oddness", "row", nulls_last=True)["row"].to_numpy()
        marked = min(ends, max(3, sizes[group] // 10), len(ranked) // 2)
        # Both ends lead the list, so that they are seen without scrolling.
        lead = min(marked, 5)
        marks = np.array(
            ["typical"] * marked + [""] * (len(ranked) - 2 * marked) + ["odd"] * marked
        )
        last = len(ranked) - 1
        order = np.r_[:lead, last : last - lead : -1, lead : len(ranked) - lead]
        members[group] = Members(
            titles[group], book.at(ranked[order]), sizes[group], marks[order].tolist()
        )
    return members


def group_card(
    members: Members,
    place: int,
    colour: str,
    points: Sequence[str] = (),
    quotes: Sequence[str] = (),
    ends: tuple[str, str] = ("Typical", "Odd"),
) -> Card:
    """The card of the group that comes at `place`. `ends` head its typical and odd pictures."""
    book, rows, gallery = members.rows.book, members.rows.numbers, None
    if book.has_pictures and place < MOST_ILLUSTRATED:
        marks = np.array(members.marks)
        chosen = rows[marks != "odd"], rows[marks == "odd"]
        sets = {
            heading: [book.picture(row, side=160) for row in some[:PICTURES_AT_EACH_END]]
            for heading, some in zip(ends, chosen, strict=True)
            if len(some)
        }
        gallery = Gallery.of(sets, book.data)
    return Card(members.title, colour, points, gallery, members, quotes)


def not_shown(shown: int, count: int, plural: str, file: str) -> str:
    """A sentence to add where a list is cut short."""
    if shown >= count:
        return ""
    return f" This page has {shown:,} of the {count:,} {plural}; {file} has them all."
