"""The report and the contact sheet of `covey label`."""

import numpy as np

from covey.commands.label.examples import look_alikes
from covey.commands.label.result import Labelling
from covey.report.charts import colour
from covey.report.groups import MOST_GROUPS, group_card, group_members, not_shown
from covey.report.page import Card, Grid, Part, Report, Section, folded
from covey.report.pictures import Gallery
from covey.report.rows import RowBook
from covey.report.views import histogram
from covey.runtime.arguments import argument
from covey.runtime.wording import counted, percent
from covey.store.answer_sheet import QUESTIONS
from covey.store.labels_file import LABELS

# The contact sheet shows the look-alikes of this many questions, to stay small.
MOST_COMPARED = 100


def label_report(labelling: Labelling) -> Report:
    labels, sizes = labelling.labels(), labelling.sizes()
    book, total = RowBook(labelling.pile.data, LABELS, labels), sum(sizes.values())
    largest = set(sorted(sizes, key=lambda label: -sizes[label])[:MOST_GROUPS])
    titles = {
        label: f"{label}: {counted(size, book.noun)} ({percent(size / total)})"
        for label, size in sizes.items()
        if label in largest
    }
    members = group_members(book, labels["label"], -labels["confidence"], titles, np.zeros(0, int))
    ends = "Most certain", "Least certain"
    cards = [
        group_card(members[label], place, colour(place), ends=ends)
        for place, label in enumerate(titles)
    ]
    confidence: list[Part] = []
    if labels["confidence"].drop_nulls().n_unique() > 1:
        note = "Confidence ranks the labels; it is not the chance of being right."
        confidence = [f"{note} Check the lowest first.", histogram(labels["confidence"])]
    hint = "Click a class to see its members." + not_shown(
        len(cards), len(sizes), "classes", LABELS
    )
    return Report(
        f"Labels for {labelling.pile.data.name}",
        labelling.headline(),
        [
            Section("The classes", [hint, *folded(cards, "classes")]),
            Section("Confidence", confidence),
            Section("How it was labelled", labelling.remarks()),
        ],
    )


def contact_sheet(labelling: Labelling, rows: list[int]) -> Report:
    book, parts = RowBook(labelling.pile.data), list[Part]()
    for place, row in enumerate(rows):
        alike = look_alikes(labelling, row) if place < MOST_COMPARED else []
        title = f"Row {book.name(row)}"
        if book.has_pictures:
            sets = {"What is this?": [book.picture(row, "", 240)]}
            if alike:
                sets["Look-alikes"] = [book.picture(other, side=160) for other in alike]
            parts.append(
                Card(
                    title,
                    colour(0),
                    gallery=Gallery(sets, "large" if book.data.originals else "small"),
                )
            )
        else:
            head, cells = book.table([row, *alike], whole=True)
            roles = ["What is this?"] + ["look-alike"] * len(alike)
            lines = [[role, *own] for role, own in zip(roles, cells, strict=True)]
            parts += [title, Grid(["", *head], lines, 1 + len(head))]
    answer = (
        f"Type each row's label into {QUESTIONS}, leave out any that you cannot tell, and give"
        f" that file to {argument('answers')}."
    )
    return Report(
        f"Questions about {labelling.pile.data.name}", answer, [Section("Questions", parts)]
    )
