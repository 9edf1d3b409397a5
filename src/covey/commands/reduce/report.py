"""The report of `covey reduce`."""

import numpy as np
import polars as pl

from covey.base.transformer import transformed
from covey.commands.reduce import COMPONENTS, PROJECTED
from covey.commands.reduce.mapping import NeighborMap
from covey.commands.reduce.result import Reduction
from covey.commands.sections import method_section
from covey.prepare.prepared import Prepared
from covey.prepare.targets import class_column
from covey.reduce.lda import LinearDiscriminantAnalysis
from covey.reduce.pca import PCA
from covey.report.charts import Plot, colour
from covey.report.groups import MOST_GROUPS, group_members, not_shown
from covey.report.page import Card, Cell, Grid, Part, Report, Section, Share, folded
from covey.report.pictures import Gallery, Painter, signed_picture
from covey.report.rows import RowBook
from covey.report.views import Groups, better_map, map_view, sample_note, scatter_views
from covey.runtime import chunks
from covey.runtime.arguments import argument
from covey.runtime.wording import counted, percent

MOST_COMPONENTS, OPEN_COMPONENTS = 100, 8
MOST_DRIVERS = 5
MOST_RANKED = 1000
PICTURES = 15
AT_EACH_END = 3


def reduce_report(result: Reduction) -> Report:
    pixels, book = result.data.image_shape, RowBook(result.data, PROJECTED)
    has_text = result.model.preparation.texts(result.data).width > 0
    principal, discriminant = _views(result, book)
    return Report(
        f"Main directions in {result.data.name}",
        result.headline(),
        [
            Section(
                "The mean and the leading components",
                _eigenpictures(result, book) if pixels else [],
            ),
            Section("The rows from above", principal),
            Section("How much each component keeps", _curves(result)),
            Section(
                "What drives each component",
                _ends(result, book) if book.has_pictures or has_text else _drivers(result),
            ),
            Section(
                f"Picture {book.name(result.row)}, rebuilt",
                _rebuilt(result, book) if pixels else [],
            ),
            Section("How well the classes part", discriminant),
            Section(
                "What tells the classes apart",
                [] if has_text or (book.has_pictures and not pixels) else _gains(result),
            ),
            method_section("How it was fitted", result.remarks(), result.model.preparation),
        ],
    )


def map_report(result: NeighborMap) -> Report:
    book, prepared = RowBook(result.data, PROJECTED), result.prepared
    shown = book.sample(len(prepared))
    groups = _classes(book, prepared, shown, result.classes, result.points[shown])
    note = sample_note(len(shown), len(prepared), PROJECTED)
    view = map_view(result.points[shown], groups, book.at(prepared.rows[shown]), note)
    return Report(
        f"A map of {result.data.name}",
        result.headline(),
        [
            Section("The map", [view]),
            method_section("How it was made", result.remarks(), prepared.preparation),
        ],
    )


def _classes(
    book: RowBook, rows: Prepared, shown: np.ndarray, classes: pl.Series | None, points: np.ndarray
) -> Groups:
    """The classes of the `shown` rows, at `points`. A typical one is near its class's middle."""
    if classes is None:
        return Groups(np.zeros(len(shown), int))
    dots = rows.rows[shown]
    own = chunks.rows_at(classes, dots)
    known = own.drop_nulls().unique().sort()
    codes = np.where(own.is_null(), len(known), known.search_sorted(own)).astype(int)
    names = [*map(str, known), *(["no class"] if own.null_count() else [])]
    if len(names) > MOST_GROUPS:
        return Groups(codes, names)
    middles = np.array([np.median(points[codes == code], axis=0) for code in range(len(names))])
    oddness = pl.DataFrame({"oddness": np.square(points - middles[codes]).sum(axis=1)})
    titles = {value: f"{classes.name} is {value}" for value in known}
    members = group_members(
        book, classes, rows.take(shown).for_each_row(oddness).to_series(), titles, dots
    )
    return Groups(codes, names, [*(members[value] for value in known), None])


def _views(result: Reduction, book: RowBook) -> tuple[list[Part], list[Part]]:
    """Along the principal components, and along the discriminants."""
    separation = result.separation
    rows = separation.labelled if separation else result.prepared
    shown = book.sample(len(rows))
    matrix, dots = rows.matrix[shown], book.at(rows.rows[shown])
    note = sample_note(len(shown), len(rows), PROJECTED)
    pca = result.full.truncated(min(3, result.full.n_components_))
    flat = transformed(pca, matrix)
    groups = _classes(book, rows, shown, class_column(result.data) if separation else None, flat)

    def along(onto: PCA | LinearDiscriminantAnalysis, noun: str) -> list[Part]:
        shares = onto.explained_variance_ratio_[:3]
        titles = [f"{noun} {i} ({percent(share)})" for i, share in enumerate(shares, 1)]
        points, caption = transformed(onto, matrix)[:, :3], f"Each dot is a {book.noun}."
        means = [points[groups.codes == code].mean(axis=0) for code in range(len(groups.names))]
        if means:
            caption += " A ring is the mean of a class."
        pins = np.array(means).reshape(-1, points.shape[1])
        return scatter_views(caption + note, titles, points, groups, pins, dots)

    principal = [*better_map(matrix, flat, groups, dots, note), *along(pca, "component")]
    return principal, along(separation.lda, "discriminant") if separation else []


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

    cards = [
        Card(title, colour(0), terms(axis))
        for title, axis in zip(_titles(result), result.axes[:MOST_COMPONENTS], strict=False)
    ]
    note = f"These are the largest weights. {COMPONENTS} has them all."
    return [note, *folded(cards, "components", OPEN_COMPONENTS)]


def _eigenpictures(result: Reduction, book: RowBook) -> list[Part]:
    assert result.data.image_shape
    mean = result.model.preparation.restore(result.full.mean_[None])[0]
    axes = [
        signed_picture(result.data.image_shape, axis, title)
        for title, axis in zip(_titles(result), result.axes[:PICTURES], strict=False)
    ]
    return [
        "In a component, grey is 0, and light and dark pull in opposite ways.",
        Gallery({"": [book.painter.paint(mean, "the mean"), *axes]}, "large"),
    ]


def _ends(result: Reduction, book: RowBook) -> list[Part]:
    cards: list[Part] = []
    for i, title in enumerate(_titles(result)[:2]):
        lowest, highest = chunks.extreme_rows(result.answers, pl.nth(i), AT_EACH_END)
        ends = {"Lowest": lowest, "Highest": highest}
        if book.has_pictures:
            sets = {name: [book.picture(row) for row in rows] for name, rows in ends.items()}
            cards.append(Card(title, colour(0), gallery=Gallery.of(sets, book.data)))
        else:
            lines = [f"{end}: row {book.name(row)}" for end, rows in ends.items() for row in rows]
            cards.append(Card(title, colour(0), lines))
    return cards


def _rebuilt(result: Reduction, book: RowBook) -> list[Part]:
    preparation, full, painter = result.model.preparation, result.full, book.painter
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
    if shape := result.data.image_shape:
        picture = Painter(shape, 0, gains.max()).paint(gains, "lighter pixels tell more")
        return [text, Gallery({"": [picture]}, "large")]
    rows: list[list[Cell]] = [
        [result.feature_names[i], Share(f"{gains[i]:.3f}", gains[i] / (gains.max() or 1))]
        for i in np.argsort(-gains, kind="stable")[:MOST_RANKED]
    ]
    text += not_shown(len(rows), len(gains), "features", argument("json", True))
    return [text, Grid(["feature", "information gain"], rows, sortable=True)]
