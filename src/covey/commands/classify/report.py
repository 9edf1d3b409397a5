"""The report of `covey classify`."""

import numpy as np

from covey.commands.classify import PREDICTIONS
from covey.commands.classify.confusion_view import ConfusionView
from covey.commands.classify.result import Classification
from covey.commands.sections import findings_section, method_section
from covey.report.charts import Plot, colour
from covey.report.page import Card, Fold, Grid, Part, Report, Section
from covey.report.pictures import Gallery
from covey.report.rows import RowBook
from covey.runtime.wording import percent

MOST_MISTAKES = 12
MOST_NEIGHBOURS = 5


def classify_report(result: Classification) -> Report:
    best, answers = result.best, result.answers
    confusion = ConfusionView(RowBook(result.test.data, PREDICTIONS, answers), answers)
    tried = [Grid(*result.compared())] if best.candidates else []
    if len(result.trials) > 1:
        tried.append(Grid(*result.comparison(), left=2))
    return Report(
        f"Classes in {result.train.data.name}",
        result.headline(),
        [
            findings_section(result.findings(), result.drivers),
            Section("What is taken for what", confusion.mistakes()),
            Section("Class by class", confusion.by_class()),
            Section("The worst mistakes", _worst(result)),
            Section("What was tried", tried),
            Section("Accuracy by k", _by_k(result)),
            method_section("How it was fitted", result.remarks(), result.model.preparation),
        ],
    )


def _by_k(result: Classification) -> list[Part]:
    best = result.best
    if best.by_k is None or best.k is None:
        return []
    curves = {"test rows": best.by_k} | (
        {} if best.training is None else {"training rows, each left out": best.training}
    )
    ks = np.arange(1, len(best.by_k) + 1)
    plot = Plot.over(
        "The test rows played no part in choosing k.",
        ("neighbours, k", ks),
        ("accuracy, %", 100 * np.concatenate(list(curves.values()))),
    )
    for group, (name, curve) in enumerate(curves.items()):
        plot.line(ks[: len(curve)], 100 * curve, group, name)
    return [plot.pin(best.k, 100 * best.accuracy, str(best.k), 5)]


def _worst(result: Classification) -> list[Part]:
    best, train, test = result.best, result.train, result.test
    wrong = np.flatnonzero(best.predicted != test.y)
    if not len(wrong):
        return ["There were none."]
    text = "These wrong answers were given with the most confidence, and may be labelled wrongly."
    parts: list[Part] = [f"{text} Each has the nearest training rows with it." if best.k else text]
    tested, learnt = RowBook(test.data), RowBook(train.data)
    worst = wrong[np.argsort(-best.confidence[wrong], kind="stable")[:MOST_MISTAKES]]
    nearest = best.nearest(worst, MOST_NEIGHBOURS)
    head, near_cells = learnt.table(train.rows[nearest.ravel()].tolist())
    cells = iter(near_cells)
    tested_cells = tested.cells_under(head, test.rows[worst].tolist())
    for i, near, own in zip(worst, nearest, tested_cells, strict=True):
        row = test.rows[i]
        title = (
            f"Row {tested.name(row)} is {test.y[i]}, and was taken for {best.predicted[i]}"
            f" ({percent(best.confidence[i])} sure)"
        )
        if tested.has_pictures:
            sets = {
                "Tested": [tested.picture(row, str(test.y[i]))],
                "Nearest": [learnt.picture(train.rows[j], str(train.y[j])) for j in near],
            }
            sets = {heading: pictures for heading, pictures in sets.items() if pictures}
            parts.append(Card(title, colour(5), gallery=Gallery.of(sets, test.data)))
        else:
            rows = [["tested", str(test.y[i]), *own]]
            rows += [["near", str(train.y[j]), *next(cells)] for j in near]
            parts.append(Fold(title, [Grid(["", "class", *head], rows, 2 + len(head))]))
    return parts
