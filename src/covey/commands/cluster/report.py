"""The report of `covey cluster`."""

from dataclasses import replace

import numpy as np

from covey.base.targets import label_counts
from covey.base.validation import as_blocks
from covey.cluster.kmeans import KMeans
from covey.cluster.silhouette import Silhouettes
from covey.commands.cluster import LABELS
from covey.commands.cluster.outcomes import Outcome
from covey.commands.cluster.result import Clustering
from covey.commands.cluster.traits import cluster_traits
from covey.commands.sections import method_section
from covey.report.charts import Plot, colour
from covey.report.groups import MOST_GROUPS, group_card, group_members, not_shown
from covey.report.page import Cell, Grid, Link, Part, Report, Section, Share, folded
from covey.report.pictures import Gallery
from covey.report.rows import Members, RowBook, shortened
from covey.report.views import Groups, better_map, main_directions, sample_note, scatter_views
from covey.runtime import chunks
from covey.runtime.arguments import argument
from covey.runtime.sampling import sampled_rows
from covey.runtime.wording import counted, number, percent

SCORED_ROWS = 1000
LONGEST_QUOTE = 240
# The table of sizes has a column for each of this many values of a target.
MOST_VALUES = 12


def cluster_report(result: Clustering) -> Report:
    sizes, answers = result.sizes, result.answers
    book = RowBook(result.data, LABELS, answers.select("cluster", "distance"))
    shown, total = book.sample(len(result.prepared)), sum(sizes)
    titles = {
        c: f"Cluster {c}{_name(result, c)}: {counted(sizes[c], book.noun)}"
        f" ({percent(sizes[c] / total)})"
        for c in np.sort(np.argsort(sizes, kind="stable")[-MOST_GROUPS:]).tolist()
    }
    dots = result.prepared.rows[shown]
    found = group_members(book, answers["cluster"], answers["distance"], titles, dots)
    members = {cluster: found[cluster] for cluster in titles if cluster in found}
    hint = "Click a cluster to see its members." + not_shown(
        len(members), len(sizes), "clusters", LABELS
    )
    fitting: list[Part] = [*result.remarks(), _loss_curve(result)]
    return Report(
        f"Clusters in {result.data.name}",
        _answer(result, book.noun),
        [
            Section("What sets each cluster apart", [hint, *_cards(result, book, members)]),
            Section("The clusters from above", _views(result, book, shown, members)),
            Section("Side by side", [_sizes(result, members)]),
            Section("Why this many clusters", _evidence(result)),
            method_section("How it was fitted", fitting, result.model.preparation),
        ],
    )


def _name(result: Clustering, cluster: int) -> str:
    name = result.topics[cluster].name if result.topics else ""
    return name and f", “{name}”"


def _answer(result: Clustering, noun: str) -> str:
    kmeans, sizes = result.kmeans, result.sizes
    cosine = kmeans.metric == "cosine"
    text = f"The {counted(sum(sizes), noun)} fall into {counted(len(sizes), 'cluster')}"
    if len(sizes) == 1:
        return f"{text}."
    text += (
        f" of {min(sizes):,} each."
        if min(sizes) == max(sizes)
        else f", of {min(sizes):,} to {max(sizes):,} {noun}s."
    )
    if not cosine and (between := _between_clusters(kmeans)):
        share = between / (between + kmeans.inertia_)
        text += f" The clusters account for {percent(share)} of the variation."
    if result.choice and result.choice.capped:
        text = f"There are more groups than could be tried, so this is a coarse view. {text}"
    elif result.choice and not result.choice.clear:
        text = (
            "The data shows no clear groups, so these clusters are only a convenient way to cut"
            f" it. {text}"
        )
    return " ".join([text, *map(str, result.outcomes[:1] if len(sizes) <= MOST_VALUES else [])])


def _between_clusters(kmeans: KMeans) -> float:
    """The sum of squares between the clusters. With the inertia, it makes up that of all rows."""
    centres = kmeans.cluster_centers_
    sizes = label_counts(kmeans.labels_, len(centres))
    return float(sizes @ np.square(centres - np.average(centres, 0, sizes)).sum(axis=1))


def _cards(result: Clustering, book: RowBook, members: dict[int, Members]) -> list[Part]:
    traits = cluster_traits(result.data, result.answers["cluster"], len(result.sizes))
    cards = []
    for place, (cluster, own) in enumerate(members.items()):
        points, quotes = traits[cluster], []
        if result.topics:
            topic = result.topics[cluster]
            quotes = [shortened(line, LONGEST_QUOTE) for line in topic.lines]
            if len(topic.words) > 3:
                points = [f"Telling words: {', '.join(topic.words)}", *points]
        elif not points and not book.has_pictures:
            points = ["Near the average in every column"]
        outcomes = [line for outcome in result.outcomes if (line := _outcome(outcome, cluster))]
        card = group_card(own, place, colour(cluster), [*outcomes, *points], quotes)
        if card.gallery and result.data.image_shape and not result.data.originals:
            centre = {"Centre": [book.painter.paint(result.centres[cluster])]}
            card = replace(card, gallery=Gallery(centre | card.gallery.sets, card.gallery.size))
        cards.append(card)
    return folded(cards, "clusters")


def _values(outcome: Outcome) -> list[str]:
    """Those of a target's values that are worth a column. Of two, one says it all."""
    if len(outcome.shares) == 2:
        return ["1"] if "1" in outcome.shares else list(outcome.shares)[:1]
    return list(outcome.shares) if len(outcome.shares) <= MOST_VALUES else []


def _outcome(outcome: Outcome, cluster: int) -> str | None:
    if outcome.means:
        mean = outcome.means[cluster]
        return None if mean is None else f"Mean {outcome.name}: {number(mean)}"
    shares = {value: own[cluster] or 0 for value, own in outcome.shares.items()}
    values = _values(outcome)
    if len(shares) > 2:
        values = [v for v in sorted(shares, key=lambda v: -shares[v])[:3] if shares[v] >= 0.1]
    listed = ", ".join(f"{value} in {percent(shares[value])}" for value in values)
    return f"{outcome.name} is {listed}" if listed and any(shares.values()) else None


def _views(
    result: Clustering, book: RowBook, shown: np.ndarray, members: dict[int, Members]
) -> list[Part]:
    kmeans, prepared, preparation = result.kmeans, result.prepared, result.model.preparation
    rows = as_blocks(prepared.matrix[shown], unit=kmeans.metric == "cosine").rows.to_float64()
    clusters = range(len(result.sizes))
    groups = Groups(
        kmeans.labels_[shown], list(map(str, clusters)), list(map(members.get, clusters))
    )
    dots, note = book.at(prepared.rows[shown]), sample_note(len(shown), len(prepared), LABELS)
    caption = f"Each dot is a {book.noun}, and each ring a centre."
    hint = f"Point at a dot, or tap it, to see its {book.noun}."
    if len(preparation.feature_names) <= 3:
        points, titles = preparation.restore(prepared.matrix[shown]), preparation.feature_names
        return [hint, *scatter_views(caption + note, titles, points, groups, result.centres, dots)]
    points, pins, titles = main_directions(rows, kmeans.cluster_centers_)
    caption += (
        " The axes are the directions in which the rows vary most, with their shares of the"
        " variation."
    )
    return [
        hint,
        *better_map(rows, points, groups, dots, note),
        *scatter_views(caption + note, titles, points, groups, pins, dots),
    ]


def _sizes(result: Clustering, members: dict[int, Members]) -> Grid:
    sizes, total, largest = result.sizes, sum(result.sizes), max(result.sizes)
    placed = (part.drop_nulls("cluster") for part in chunks.slices(result.answers))
    totals = np.sum([np.bincount(p["cluster"], p["distance"], len(sizes)) for p in placed], axis=0)
    columns: list[tuple[str, list[Cell]]] = [
        ("cluster", [Link(f"{c}{_name(result, c)}", own) for c, own in members.items()]),
        ("rows", [f"{sizes[c]:,}" for c in members]),
        (
            "share",
            [Share(percent(sizes[c] / total, 1), sizes[c] / largest, colour(c)) for c in members],
        ),
    ]
    for outcome in result.outcomes:
        if outcome.means:
            columns.append((f"mean {outcome.name}", [number(outcome.means[c]) for c in members]))
        for value in _values(outcome):
            shares = (outcome.shares[value][c] for c in members)
            cells: list[Cell] = [
                "" if s is None else Share(percent(s), s, colour(9)) for s in shares
            ]
            columns.append((f"{outcome.name} is {value}", cells))
    columns.append(("mean distance to centre", [number(totals[c] / sizes[c]) for c in members]))
    rows = list(zip(*(cells for _, cells in columns), strict=True))
    return Grid([name for name, _ in columns], rows, sortable=True)


def _evidence(result: Clustering) -> list[Part]:
    choice = result.choice
    if not choice:
        shown = sampled_rows(len(result.prepared), SCORED_ROWS)
        rows = as_blocks(result.prepared.matrix[shown], unit=result.kmeans.metric == "cosine").rows
        score = Silhouettes(rows.to_float64()).mean(result.kmeans.labels_[shown])
        return [
            f"k = {result.kmeans.n_clusters} was asked for. Its silhouette is {score:.2f}: near 1, "
            "clusters are tight and far apart, and near 0 they run into one another. "
            f"With {argument('k', 'auto')}, Covey compares a range of k, and shows why here."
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
