"""The rows that the labelling page and its reports show beside a question or a class."""

from collections.abc import Iterable

import numpy as np

from covey.commands.label.result import Labelling
from covey.neighbors.pairwise import pairwise_distances
from covey.report.pictures import Picture
from covey.report.rows import RowBook

LOOK_ALIKES = 5
DOUBTFUL = 8


def look_alikes(labelling: Labelling, row: int) -> list[int]:
    pile, labeler = labelling.pile, labelling.labeler
    if not pile.prepared.has(row):
        return []
    (place,) = pile.places([row])
    if labeler.search_ is not None:
        return pile.rows[labeler.neighbors_[place, :LOOK_ALIKES]].tolist()
    near = pairwise_distances(labeler.points_[[place]], labeler.points_)[0].argsort(kind="stable")
    return pile.rows[near[near != place][:LOOK_ALIKES]].tolist()


def labels_of(labelling: Labelling, rows: list[int]) -> list[str]:
    """The labels that these rows have at present."""
    labeler = labelling.labeler
    return labeler.labels_[labelling.pile.places(rows)].tolist() if labeler.answers_ else []


def centre_picture(labelling: Labelling, book: RowBook, row: int) -> Picture | None:
    """Under `centres`, the mean picture of the row's cluster."""
    pile, kmeans, points = labelling.pile, labelling.labeler.kmeans_, labelling.labeler.points_
    if kmeans is None or not pile.data.image_shape or not pile.prepared.has(row):
        return None
    members = pile.rows[kmeans.labels_ == kmeans.predict(points[pile.places([row])])]
    return book.painter.paint(pile.data.X[members].mean(axis=0), "its centre")


def least_certain(labelling: Labelling, labels: Iterable[str]) -> dict[str, list[int]]:
    """For each of these classes, the inferred rows with the least confidence."""
    labeler, found = labelling.labeler, dict[str, list[int]]()
    for label in labels:
        own = np.flatnonzero(labeler.labels_ == label) if labeler.answers_ else np.zeros(0, int)
        own = own[~np.isin(own, list(labeler.answers_))]
        lowest = own[labeler.confidence_[own].argsort(kind="stable")[:DOUBTFUL]]
        found[label] = labelling.pile.rows[lowest].tolist()
    return found
