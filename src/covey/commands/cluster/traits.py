"""What sets each cluster apart, in words."""

import numpy as np
import polars as pl

from covey.engine.linalg.merging import Moments
from covey.prepare.columns import Columns
from covey.prepare.dataset import Dataset
from covey.prepare.features import tidy_text
from covey.reading.table import is_date
from covey.runtime import chunks
from covey.runtime.wording import number, percent

# A centre this many deviations from the mean is worth a word, and this many a strong one.
NOTABLE, STRIKING = 0.4, 1.5
MOST_TRAITS = 4
MOST_VALUES = 100


def cluster_traits(data: Dataset, clusters: pl.Series, k: int) -> list[list[str]]:
    """For each cluster, the numbers, flags, dates and categories in which it stands out."""
    if data.image_shape or data.originals:
        return [[] for _ in range(k)]
    both = _number_traits(data, clusters, k), _text_traits(data, clusters, k)
    return [[*numbers, *texts] for numbers, texts in zip(*both, strict=True)]


def _number_traits(data: Dataset, clusters: pl.Series, k: int) -> list[list[str]]:
    """The columns in which a cluster's mean is farthest from that of all rows."""
    rows = Columns(data).sample(max(2000, 2**21 // max(10, len(data.chosen))))
    numbers = [name for name in data.chosen if rows.dtype(name).is_numeric()]
    dates = [
        name
        for name in (data.source_columns if data.is_table else ())
        if is_date(rows.dtype(name)) and name not in data.targets
    ]
    if not (names := numbers + dates):
        return [[] for _ in range(k)]
    days = [rows.typed(name).cast(pl.Date).cast(pl.Int32).to_numpy() for name in dates]
    sample = np.column_stack([*([rows.numbers(numbers)] if numbers else []), *days]).astype(float)
    labels, whole = rows.of(clusters).to_numpy(), Moments.with_gaps(sample)
    mean, std = whole.mean, np.sqrt(whole.variance())
    members = (sample[labels == cluster] for cluster in range(k))
    centres = np.array([Moments.with_gaps(m).mean if len(m) else mean for m in members])
    scores = np.nan_to_num((centres - mean) / np.where(std > 1e-14 * abs(mean), std, np.inf))
    flags = ((sample == 0) | (sample == 1) | np.isnan(sample)).all(axis=0)

    def trait(cluster: int, column: int) -> str:
        score, name = scores[cluster, column], names[column]
        own, overall = centres[cluster, column], mean[column]
        if column >= len(numbers):
            own, overall = (np.datetime64(round(day), "D") for day in (own, overall))
            return (
                f"{'Late' if score > 0 else 'Early'} {name}: about {own}, against {overall} overall"
            )
        if flags[column]:
            return f"{name}: {percent(own)}, against {percent(overall)} overall"
        level = "high" if score > 0 else "low"
        level = f"Very {level}" if abs(score) >= STRIKING else level.capitalize()
        digits = 3 + max(0, int(np.log10(max(1, abs(overall) / std[column]))))
        return f"{level} {name}: {number(own, digits)}, against {number(overall, digits)} overall"

    leading = np.argsort(-abs(scores), axis=1, kind="stable")[:, :MOST_TRAITS]
    return [
        [trait(cluster, column) for column in columns if abs(scores[cluster, column]) >= NOTABLE]
        for cluster, columns in enumerate(leading)
    ]


def _text_traits(data: Dataset, clusters: pl.Series, k: int) -> list[list[str]]:
    """The values of text columns that a cluster has most of."""
    texts = {c.name: c for c in data.table if c.dtype == pl.String and c.name not in data.targets}
    found: list[list[tuple[float, str]]] = [[] for _ in range(k)]
    for name, column in texts.items():
        sample = chunks.rows_at(column, np.arange(0, len(column), 1 + len(column) // 5000))
        if sample.n_unique() > min(MOST_VALUES, len(column) / 2):
            continue
        parts = (
            pl.DataFrame({"cluster": clusters[s], "value": column[s]})
            for s in chunks.spans(len(column), 2)
        )
        counts = pl.concat(part.group_by("cluster", "value").len() for part in parts)
        counts = counts.with_columns(value=tidy_text(counts["value"]).cast(pl.String)).drop_nulls()
        counts = counts.group_by("cluster", "value").agg(pl.col("len").sum())
        shares = counts.select(
            "cluster",
            "value",
            inside=pl.col("len") / pl.col("len").sum().over("cluster"),
            overall=pl.col("len").sum().over("value") / pl.col("len").sum(),
        ).filter(pl.col("inside") >= 0.2, pl.col("inside") - pl.col("overall") >= 0.15)
        for (cluster,), top in shares.sort("inside", "value", descending=[True, False]).group_by(
            "cluster"
        ):
            values = [
                f"{value[:60]} in {percent(inside)} ({percent(overall)} overall)"
                for _, value, inside, overall in top.head(2).rows()
            ]
            found[cluster].append(
                (top[0, "overall"] - top[0, "inside"], f"{name} is {', and '.join(values)}")
            )
    return [[text for _, text in sorted(traits)[:MOST_TRAITS]] for traits in found]
