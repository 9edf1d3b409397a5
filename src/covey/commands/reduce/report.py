"""The report of `covey reduce`."""

import numpy as np
import polars as pl

from covey.base.transformer import transformed
from covey.commands.reduce.result import Reduction
from covey.reduce.lda import LinearDiscriminantAnalysis
from covey.reduce.pca import PCA
from covey.report.charts import Plot, colour
from covey.report.page import Card, Grid, Part, Report, Section, Share
from covey.report.pictures import Gallery, Painter, signed_picture
from covey.report.views import row_name, sample_note, shown_rows, views
from covey.runtime import chunks
from covey.runtime.wording import counted, percent

MOST_COMPONENTS = 8
MOST_DRIVERS = 5
MOST_RANKED = 15
PICTURES = 15
AT_EACH_END = 4


def reduce_report(result: Reduction) -> Report:
    pictures, separation = result.data.image_shape, result.separation
    return Report(
        f"Main directions in {result.data.name}",
        result.headline(),
        [
            Section(
                "The mean and the leading components", _eigenpictures(result) if pictures else []
            ),
            Section(
                "The rows along the principal components",
                _views(
                    result, result.full.truncated(min(3, result.full.n_components_)), "component"
                ),
            ),
            Section("How much each component keeps", _curves(result)),
            Section("What drives each component", _ends(result) if pictures else _drivers(result)),
            Section(
                f"Picture {row_name(result.data, result.row)}, rebuilt",
                _rebuilt(result) if pictures else [],
            ),
            Section(
                "How well the classes part",
                _views(result, separation.lda, "discriminant") if separation else [],
            ),
            Section("What tells the classes apart", _gains(result)),
            Section("How it was fitted", result.remarks()),
        ],
    )


def _views(result: Reduction, onto: PCA | LinearDiscriminantAnalysis, noun: str) -> list[Part]:
    separation = result.separation
    rows = separation.labelled if separation else result.prepared
    shown, count = shown_rows(len(rows)), len(rows)
    points = transformed(onto, rows.matrix[shown])[:, :3]
    titles = [
        f"{noun} {i} ({percent(share)})"
        for i, share in enumerate(onto.explained_variance_ratio_[:3], 1)
    ]
    caption = (
        "Each dot is a row"
        + ", and each ring a class's mean" * bool(separation)
        + "."
        + sample_note(len(shown), count)
    )
    if not separation:
        return views(caption, titles, points, np.zeros(len(points), int), points[:0], [])
    classes = separation.lda.classes_
    return views(
        caption,
        titles,
        points,
        separation.codes[shown].astype(int),
        transformed(onto, separation.lda.means_)[:, :3],
        [str(c) for c in classes],
    )


def _curves(result: Reduction) -> list[Part]:
    shares = 100 * result.full.explained_variance_ratio_
    steps, kept = np.arange(1, len(shares) + 1), shares.cumsum()
    counts = " and ".join(
        f"{count:,} for {percent(share)}" for share, count in result.counts.items()
    )
    total = Plot.over(
        f"Together: it takes {counts}.", ("components", steps), ("variance kept, %", [0.0, 100.0])
    ).line(steps, kept)
    for count in result.counts.values():
        total.pin(count, kept[count - 1], str(count), 5)
    first = shares[:30]
    each = Plot.over(
        "One by one.",
        ("component", np.arange(len(first) + 2)),
        ("share of the variance, %", [0, *first]),
    )
    return [total, each.bars(np.arange(len(first) + 1) + 0.5, 0 * first, first)]


def _titles(result: Reduction) -> list[str]:
    shares = result.model.estimator.explained_variance_ratio_
    return [
        f"{name} ({percent(share, 1)})"
        for name, share in zip(result.answers.columns, shares, strict=False)
    ]


def _drivers(result: Reduction) -> list[Part]:
    def terms(axis: np.ndarray) -> list[str]:
        leading = np.argsort(-abs(axis), kind="stable")[:MOST_DRIVERS]
        return [
            f"{axis[i]:+.2f} × {result.feature_names[i]}"
            for i in leading
            if abs(axis[i]) >= 0.2 * abs(axis).max()
        ]

    return [
        Card(title, colour(0), terms(axis))
        for title, axis in zip(_titles(result), result.axes[:MOST_COMPONENTS], strict=False)
    ]


def _painter(result: Reduction) -> Painter:
    assert result.data.image_shape
    return Painter.like(result.data.image_shape, result.data.X)


def _eigenpictures(result: Reduction) -> list[Part]:
    assert result.data.image_shape
    mean = result.model.preparation.restore(result.full.mean_[None])[0]
    axes = [
        signed_picture(result.data.image_shape, axis, title)
        for title, axis in zip(_titles(result), result.axes[:PICTURES], strict=False)
    ]
    return [
        "In a component, grey is 0, and light and dark pull in opposite ways.",
        Gallery({"": [_painter(result).paint(mean, "the mean"), *axes]}, "large"),
    ]


def _ends(result: Reduction) -> list[Part]:
    data, painter, cards = result.data, _painter(result), []
    for i, title in enumerate(_titles(result)[:2]):
        lowest, highest = chunks.extreme_rows(result.answers, pl.nth(i), AT_EACH_END)
        ends = {"Lowest": lowest, "Highest": highest}
        sets = {
            name: [painter.paint(data.X[row], row_name(data, row)) for row in rows]
            for name, rows in ends.items()
        }
        cards.append(Card(title, colour(0), gallery=Gallery(sets)))
    return list(cards)


def _rebuilt(result: Reduction) -> list[Part]:
    preparation, full, painter = result.model.preparation, result.full, _painter(result)
    row = result.data.X[result.row]
    prepared = result.prepared.matrix[[result.prepared.place_of(result.row)]]
    counts = {1: "", result.counts[0.95]: ", for 95%", full.n_components_: ", all"}
    if result.method == "pca":
        counts.setdefault(len(result.axes), ", as asked")
    pictures = []
    for count in sorted(counts):
        fewer = full.truncated(count)
        rebuilt = preparation.restore(fewer.inverse_transform(transformed(fewer, prepared)))
        pictures.append(painter.paint(rebuilt[0], counted(count, "component") + counts[count]))
    return [Gallery({"": [*pictures, painter.paint(row, "the picture itself")]}, "large")]


def _gains(result: Reduction) -> list[Part]:
    if not result.separation:
        return []
    gains, priors = result.separation.gains, result.separation.lda.priors_
    text = (
        "The bits about the class that the best threshold on each feature gives, of"
        f" {-priors @ np.log2(priors):.2f} in all."
    )
    rows: list[list[str | Share]] = [
        [result.feature_names[i], Share(f"{gains[i]:.3f}", gains[i] / (gains.max() or 1))]
        for i in np.argsort(-gains, kind="stable")[:MOST_RANKED]
    ]
    parts: list[Part] = [text, Grid(["feature", "information gain"], rows)]
    if shape := result.data.image_shape:
        parts.pop()
        parts.insert(
            1,
            Gallery(
                {"": [Painter(shape, 0, gains.max()).paint(gains, "lighter pixels tell more")]},
                "large",
            ),
        )
    return parts
