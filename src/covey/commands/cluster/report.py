"""The report of `covey cluster`."""

import numpy as np
import polars as pl

from covey.base.validation import as_blocks
from covey.cluster.silhouette import Silhouettes
from covey.commands.cluster.result import Clustering
from covey.commands.cluster.traits import number_traits, text_traits
from covey.report.charts import Plot, colour
from covey.report.page import Card, Grid, Part, Report, Section, Share
from covey.report.pictures import Gallery, Painter
from covey.report.views import main_directions, row_name, sample_note, shown_rows, views
from covey.runtime import chunks
from covey.runtime.wording import counted, number, percent

MOST_DESCRIBED = 100
MEMBERS_SHOWN = 3
SCORED_ROWS = 1000


def cluster_report(result: Clustering) -> Report:
    largest = np.sort(np.argsort(result.sizes, kind="stable")[-MOST_DESCRIBED:]).tolist()
    cut = [f"The largest {MOST_DESCRIBED} clusters are shown."] * (len(largest) < len(result.sizes))
    return Report(
        f"Clusters in {result.data.name}",
        _answer(result),
        [
            Section(
                "What sets each cluster apart",
                [*map(str, result.outcomes), *cut, *_cards(result, largest)],
            ),
            Section("The clusters from above", _views(result)),
            Section("Sizes", [*cut, _sizes(result, largest)]),
            Section("Why this many clusters", _evidence(result)),
            Section("How it was fitted", [*result.remarks(), _loss_curve(result)]),
        ],
    )


def _answer(result: Clustering) -> str:
    kmeans, sizes = result.kmeans, result.sizes
    cosine = kmeans.metric == "cosine"
    noun = "picture" if result.data.image_shape else "row"
    text = f"The {counted(sum(sizes), noun)} fall into {counted(len(sizes), 'cluster')}"
    if len(sizes) == 1:
        return f"{text}."
    text += (
        f" of {min(sizes):,} each."
        if min(sizes) == max(sizes)
        else f", of {min(sizes):,} to {max(sizes):,} {noun}s."
    )
    if not cosine and (whole := as_blocks(result.prepared.matrix).moments().squares.sum()):
        text += (
            f" The clusters account for {percent(max(0, 1 - kmeans.inertia_ / whole))} of the"
            " variation."
        )
    if result.choice and not result.choice.clear:
        text = (
            "The data shows no clear groups, so these clusters are only a convenient way to cut"
            f" it. {text}"
        )
    return text


def _cards(result: Clustering, clusters: list[int]) -> list[Card]:
    data, k = result.data, len(result.sizes)
    traits = text_traits(data, result.answers["cluster"], k)
    if not data.image_shape:
        numbers = number_traits(data, result.answers["cluster"], k)
        traits = [
            [*a, *b] or ["Near the average in every column"]
            for a, b in zip(numbers, traits, strict=True)
        ]
    noun = "picture" if data.image_shape else "row"
    return [
        Card(
            f"Cluster {c}: {counted(result.sizes[c], noun)}"
            f" ({percent(result.sizes[c] / sum(result.sizes))})",
            colour(c),
            traits[c],
            _members(result, c) if data.image_shape else None,
        )
        for c in clusters
    ]


def _members(result: Clustering, cluster: int) -> Gallery:
    data = result.data
    assert data.image_shape
    painter = Painter.like(data.image_shape, data.X)
    closest, furthest = chunks.extreme_rows(
        result.answers, pl.when(pl.col("cluster") == cluster).then("distance"), MEMBERS_SHOWN
    )
    furthest = [row for row in furthest if row != closest[0]]
    sets = {"Centre": [painter.paint(result.centres[cluster])]}
    for title, rows in ("Closest", closest), ("Furthest", furthest):
        sets |= (
            {title: [painter.paint(data.X[row], row_name(data, row)) for row in rows]}
            if len(rows)
            else {}
        )
    return Gallery(sets)


def _views(result: Clustering) -> list[Part]:
    kmeans, restore = result.kmeans, result.model.preparation.restore
    shown = shown_rows(len(result.prepared))
    rows = as_blocks(
        result.prepared.matrix[shown], unit=kmeans.metric == "cosine"
    ).rows.to_float64()
    caption = "Each dot is a row, and each ring a centre." + sample_note(
        len(shown), len(result.prepared)
    )
    if len(result.model.preparation.feature_names) <= 3:
        points, pins, titles = (
            restore(result.prepared.matrix[shown]),
            result.centres,
            result.model.preparation.feature_names,
        )
    else:
        points, pins, titles = main_directions(rows, kmeans.cluster_centers_)
        caption += (
            " The axes are the directions in which the rows vary most, with their shares of the"
            " variation."
        )
    return views(
        caption, titles, points, kmeans.labels_[shown], pins, [str(c) for c in range(len(pins))]
    )


def _sizes(result: Clustering, clusters: list[int]) -> Grid:
    sizes, total = result.sizes, sum(result.sizes)
    placed = (part.drop_nulls("cluster") for part in chunks.slices(result.answers))
    totals = [np.bincount(part["cluster"], part["distance"], len(sizes)) for part in placed]
    distances = np.sum(totals, axis=0) / sizes
    rows: list[list[str | Share]] = [
        [
            str(c),
            f"{sizes[c]:,}",
            number(distances[c]),
            Share(percent(sizes[c] / total, 1), sizes[c] / max(sizes), colour(c)),
        ]
        for c in clusters
    ]
    return Grid(["Cluster", "Rows", "Mean distance to centre", "Share"], rows)


def _evidence(result: Clustering) -> list[Part]:
    choice = result.choice
    if not choice:
        shown = shown_rows(len(result.prepared), SCORED_ROWS)
        rows = as_blocks(result.prepared.matrix[shown], unit=result.kmeans.metric == "cosine").rows
        score = Silhouettes(rows.to_float64()).mean(result.kmeans.labels_[shown])
        return [
            f"k = {result.kmeans.n_clusters} was asked for. Its silhouette is {score:.2f}: near 1, "
            "clusters are tight and far apart, and near 0 they run into one another. "
            "With -k auto, Covey compares a range of k and shows the evidence here."
        ]
    ks, at = choice.ks, choice.best - choice.ks[0]
    scores = Plot.over(
        "The silhouette is higher when clusters are tight and far apart.",
        ("clusters", ks),
        ("silhouette", [*choice.silhouettes, choice.baseline]),
    )
    scores.line(ks, choice.silhouettes).line(
        ks[[0, -1]],
        [choice.baseline] * 2,
        9,
        f"data without groups, at k = {choice.best}",
        dashed=True,
    )
    losses = Plot.over(
        "More clusters always fit better. A bend marks where they stop helping much.",
        ("clusters", ks),
        ("mean squared distance", choice.losses),
        log=bool(choice.losses[0] > 100 * choice.losses[-1] > 0),
    )
    return [
        str(choice),
        scores.pin(choice.best, choice.silhouettes[at], str(choice.best), 5),
        losses.line(ks, choice.losses).pin(choice.best, choice.losses[at], str(choice.best), 5),
    ]


def _loss_curve(result: Clustering) -> Plot:
    losses = [result.kmeans.start_loss_, *result.kmeans.loss_history_]
    steps = np.arange(len(losses))
    caption = (
        f"The loss through the iterations of the last descent. It ends at {number(losses[-1], 6)}."
    )
    return Plot.over(caption, ("iteration", steps), ("loss", losses)).line(steps, losses)
