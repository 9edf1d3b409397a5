"""What sets each cluster apart, in words."""

import numpy as np
import polars as pl

from covey.engine.linalg.merging import Moments
from covey.prepare.columns import Columns
from covey.prepare.dataset import Dataset
from covey.prepare.features import tidy_text
from covey.runtime import chunks
from covey.runtime.wording import number, percent

# A centre this many deviations from the mean is worth a word, and this many a strong one.
NOTABLE, STRIKING = 0.4, 1.5
MOST_TRAITS = 4
MOST_VALUES = 100


def number_traits(data: Dataset, clusters: pl.Series, k: int) -> list[list[str]]:
    """For each cluster, the file's numbers in which its mean is farthest from that of all rows."""
    rows = Columns(data).sample(max(2000, 2**21 // max(10, len(data.chosen))))
    names = [name for name in data.chosen if rows.dtype(name).is_numeric()]
    if not names:
        return [[] for _ in range(k)]
    sample, labels = rows.numbers(names).astype(np.float64), rows.of(clusters).to_numpy()
    whole = Moments.with_gaps(sample)
    mean, spread = whole.mean, np.sqrt(whole.variance())
    members = (sample[labels == cluster] for cluster in range(k))
    centres = np.array([Moments.with_gaps(m).mean if len(m) else mean for m in members])
    scores = np.nan_to_num((centres - mean) / np.where(spread > 1e-14 * abs(mean), spread, np.inf))

    def trait(cluster: int, column: int) -> str:
        score, name = scores[cluster, column], names[column]
        level = (
            ("Very high" if score >= STRIKING else "High")
            if score > 0
            else ("Very low" if score <= -STRIKING else "Low")
        )
        digits = 3 + max(0, int(np.log10(max(1, abs(mean[column]) / spread[column]))))
        return (
            f"{level} {name}: {number(centres[cluster, column], digits)}, against"
            f" {number(mean[column], digits)} overall"
        )

    leading = np.argsort(-abs(scores), axis=1, kind="stable")[:, :MOST_TRAITS]
    return [
        [trait(cluster, column) for column in columns if abs(scores[cluster, column]) >= NOTABLE]
        for cluster, columns in enumerate(leading)
    ]


def text_traits(data: Dataset, clusters: pl.Series, k: int) -> list[list[str]]:
    """For each cluster, the values of text columns and targets that it has most of."""
    texts = {c.name: c for c in data.table if c.dtype == pl.String} | {
        c.name: c for c in data.targets
    }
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
