"""The report of `covey classify`."""

import numpy as np

from covey.commands.classify.result import Classification
from covey.report.charts import Plot, colour
from covey.report.page import Card, Grid, Part, Report, Section, Share
from covey.report.pictures import Gallery, Painter
from covey.report.views import row_cells, row_head, row_name
from covey.runtime.wording import percent

MOST_CLASSES = 20
MOST_MISTAKES = 12
MOST_NEIGHBOURS = 5


def classify_report(result: Classification) -> Report:
    return Report(
        f"Classes in {result.train.data.name}",
        result.headline(),
        [
            Section("Variants", [Grid(*result.comparison(), left=2)] * (len(result.trials) > 1)),
            Section("What is taken for what", _confusion(result)),
            Section("Accuracy by k", [_by_k(result)]),
            Section("The worst mistakes", _mistakes(result)),
            Section("How it was fitted", result.remarks()),
        ],
    )


def _confusion(result: Classification) -> list[Part]:
    classes, counts = result.confusion
    totals, right = counts.sum(axis=1), np.diag(counts)
    mixed_up = totals + counts.sum(axis=0) - 2 * right
    shown = np.sort(np.argsort(-mixed_up, kind="stable")[:MOST_CLASSES])
    rows: list[list[str | Share]] = [
        [
            classes[i],
            *(
                (
                    Share(f"{counts[i, j]:,}", counts[i, j] / totals[i], colour(0 if i == j else 5))
                    if counts[i, j]
                    else "·"
                )
                for j in shown
            ),
            percent(right[i] / totals[i], 1) if totals[i] else "",
        ]
        for i in shown
    ]
    text = "Each row is a true class, and each column an answer."
    text += f" These are the {MOST_CLASSES} classes most often mixed up; confusion.csv has all." * (
        len(shown) < len(classes)
    )
    return [text, Grid(["true class", *(classes[j] for j in shown), "right"], rows)]


def _by_k(result: Classification) -> Plot:
    best = result.best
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
    return plot.pin(best.k, 100 * best.accuracy, str(best.k), 5)


def _mistakes(result: Classification) -> list[Part]:
    best, train, test = result.best, result.train, result.test
    wrong = np.flatnonzero(best.predicted != test.y)
    if not len(wrong):
        return ["There were none."]
    parts: list[Part] = [
        "These wrong answers had the largest share of the vote. Such a row may be labelled wrongly."
    ]
    shape, head = train.data.image_shape, row_head(train.data)
    for i in wrong[np.argsort(-best.confidence[wrong], kind="stable")[:MOST_MISTAKES]]:
        row, near = test.rows[i], best.neighbours[i, :MOST_NEIGHBOURS]
        title = (
            f"Row {row_name(test.data, row)} is {test.y[i]}, and was taken for"
            f" {best.predicted[i]} ({percent(best.confidence[i])} of the vote)"
        )
        if shape:
            painter = Painter.like(shape, train.data.X)
            pictures = [painter.paint(train.data.X[train.rows[j]], str(train.y[j])) for j in near]
            sets = {
                "Tested": [painter.paint(test.data.X[row], str(test.y[i]))],
                "Nearest": pictures,
            }
            parts.append(Card(title, colour(5), gallery=Gallery(sets)))
        else:
            rows = [["tested", str(test.y[i]), *row_cells(test.data, row, head)]]
            rows += [
                ["neighbour", str(train.y[j]), *row_cells(train.data, train.rows[j])] for j in near
            ]
            parts += [f"{title}.", Grid(["", "class", *head], rows, 2 + len(head))]
    return parts
