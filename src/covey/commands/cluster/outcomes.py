"""What a target, such as churn or spending, is like in each cluster."""

from dataclasses import dataclass

import polars as pl

from covey.runtime import chunks
from covey.runtime.spans import steady_spans
from covey.runtime.wording import number, percent, series

# A target of numbers with more different values than this is a measurement.
MOST_NUMBERED_CLASSES = 12
MOST_CLASSES = 100
_LISTED = 20


@dataclass(frozen=True)
class Outcome:
    """For classes, `shares` has each one's share of each cluster. For numbers there are `means`.

    The rarest class comes first. None stands for a cluster in which no row has a target.
    """

    name: str
    shares: dict[str, list[float | None]]
    means: list[float | None]

    def __str__(self) -> str:
        if self.means:
            means = [number(mean) or "none" for mean in self.means]
            return f"By cluster, the mean {self.name} is {series(means, _LISTED)}."
        if not self.shares:
            return f"{self.name} has too many different values, or too few, to show by cluster."
        if len(self.shares) <= 2:
            value = "1" if set(self.shares) == {"0", "1"} else next(iter(self.shares))
            shares = ["none" if s is None else percent(s) for s in self.shares[value]]
            return f"By cluster, {self.name} is {value} in {series(shares, _LISTED)}."
        tops = [
            max(zip((share or 0 for share in shares), self.shares, strict=True))
            for shares in zip(*self.shares.values(), strict=True)
        ]
        listed = [f"{value} ({percent(share)})" if share else "none" for share, value in tops]
        return f"By cluster, the commonest {self.name} is {series(listed, _LISTED)}."


def outcome_by_cluster(target: pl.Series, clusters: pl.Series, k: int) -> Outcome:
    both = pl.DataFrame({"cluster": clusters, "value": target})
    parts = (both[span].drop_nulls() for span in steady_spans(len(both), 2))
    distinct = len(chunks.distinct(target, MOST_CLASSES))
    if target.dtype.is_numeric() and distinct > MOST_NUMBERED_CLASSES:
        value = pl.col("value").cast(pl.Float64)
        sums = pl.concat(part.group_by("cluster").agg(value.sum(), pl.len()) for part in parts)
        means = dict(sums.group_by("cluster").agg(value.sum() / pl.col("len").sum()).rows())
        return Outcome(target.name, {}, [means.get(cluster) for cluster in range(k)])
    if distinct > MOST_CLASSES:
        return Outcome(target.name, {}, [])
    counts = pl.concat(part.group_by("cluster", "value").len() for part in parts)
    counts = counts.group_by("cluster", "value").agg(pl.col("len").sum())
    counts = counts.with_columns(
        share=pl.col("len") / pl.col("len").sum().over("cluster"),
        total=pl.col("len").sum().over("value"),
    ).sort("total", "value")
    present, shares = set(counts["cluster"]), dict[str, list[float | None]]()
    for cluster, value, share in counts.select("cluster", "value", "share").rows():
        blank = [0.0 if other in present else None for other in range(k)]
        shares.setdefault(str(value), blank)[cluster] = share
    return Outcome(target.name, shares, [])
