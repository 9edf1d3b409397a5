"""The report and the contact sheet of `covey label`, and the pieces that its page shows too."""

import numpy as np

from covey.commands.label.result import Labelling
from covey.neighbors.pairwise import pairwise_distances
from covey.report.charts import colour
from covey.report.page import Card, Grid, Part, Report, Section
from covey.report.pictures import Gallery, Painter, Picture
from covey.report.views import histogram, row_cells, row_head, row_name
from covey.runtime.wording import counted, percent

MOST_CLASSES = 60
MEMBERS = 6
LOOK_ALIKES = 5


def look_alikes(labelling: Labelling, row: int) -> list[int]:
    pile, labeler = labelling.pile, labelling.labeler
    (place,) = pile.places([row])
    if labeler.search_ is not None:
        return pile.rows[labeler.neighbors_[place, :LOOK_ALIKES]].tolist()
    near = pairwise_distances(labeler.points_[[place]], labeler.points_)[0].argsort(kind="stable")
    return pile.rows[near[near != place][:LOOK_ALIKES]].tolist()


def centre_picture(labelling: Labelling, row: int) -> Picture | None:
    """Under `centres`, the mean picture of the row's cluster."""
    pile, kmeans, points = labelling.pile, labelling.labeler.kmeans_, labelling.labeler.points_
    if kmeans is None or not pile.data.image_shape:
        return None
    members = pile.rows[kmeans.labels_ == kmeans.predict(points[pile.places([row])])]
    return Painter.like(pile.data.image_shape, pile.data.X).paint(
        pile.data.X[members].mean(axis=0), "its centre"
    )


def least_certain(labelling: Labelling) -> dict[str, list[int]]:
    """For each class, the inferred rows with the least confidence."""
    labeler = labelling.labeler
    if not labeler.answers_:
        return {}
    order = labeler.confidence_.argsort(kind="stable")
    order = order[~np.isin(order, list(labeler.answers_))]
    codes = labeler.codes_[order]
    return {
        str(label): labelling.pile.rows[order[codes == code][:MEMBERS]].tolist()
        for code, label in enumerate(labeler.classes_[:MOST_CLASSES])
    }


def _card(labelling: Labelling, title: str, shade: int, sets: dict[str, list[int]]) -> list[Part]:
    data = labelling.pile.data
    if not data.image_shape:
        head = row_head(data)
        rows = [[name, *row_cells(data, row)] for name, rows in sets.items() for row in rows]
        return [title, Grid(["", *head], rows, 1 + len(head))]
    painter = Painter.like(data.image_shape, data.X)
    pictures = {
        name: [painter.paint(data.X[row], row_name(data, row)) for row in rows]
        for name, rows in sets.items()
        if rows
    }
    return [Card(title, colour(shade), gallery=Gallery(pictures))]


def label_report(labelling: Labelling) -> Report:
    sizes, answers, parts = labelling.sizes(), labelling.journal.answers, []
    for shade, (label, doubtful) in enumerate(least_certain(labelling).items()):
        title = (
            f"{label}: {counted(sizes[label], 'row')}"
            f" ({percent(sizes[label] / sum(sizes.values()))})"
        )
        answered = [row for row, given in answers.items() if given == label][:MEMBERS]
        parts += _card(labelling, title, shade, {"Answered": answered, "Least certain": doubtful})
    confidence = labelling.labels()["confidence"]
    note = (
        "Confidence ranks the labels; it is not the chance of being right. Check the lowest first."
    )
    return Report(
        f"Labels for {labelling.pile.data.name}",
        labelling.headline(),
        [
            Section("The classes", parts),
            Section(
                "Confidence",
                [note, histogram(confidence)] if confidence.drop_nulls().n_unique() > 1 else [],
            ),
            Section("How it was labelled", labelling.remarks()),
        ],
    )


def contact_sheet(labelling: Labelling, rows: list[int]) -> Report:
    parts = [
        part
        for row in rows
        for part in _card(
            labelling,
            f"Row {row}",
            0,
            {"What is this?": [row], "Look-alikes": look_alikes(labelling, row)},
        )
    ]
    answer = (
        "Type each row's label into questions.csv, leave out any that you cannot tell, and give"
        " that file to --answers."
    )
    return Report(
        f"Questions about {labelling.pile.data.name}", answer, [Section("Questions", parts)]
    )
