"""The table that `covey demo` makes up: customers of a shop, of four kinds."""

import numpy as np
import polars as pl

# Each kind's share, usual channel, and typical age, visits a month, basket and share on sale.
_KINDS = (
    (0.34, "app", (27, 11.0, 18, 22)),
    (0.28, "web", (42, 4.0, 115, 15)),
    (0.22, "shop", (67, 8.5, 32, 12)),
    (0.16, "web", (36, 2.5, 45, 68)),
)


def demo_table(rows: int = 2000, seed: int = 0) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    shares, channels, typical = map(np.array, zip(*_KINDS, strict=True))
    kinds = rng.choice(len(shares), rows, p=shares)
    age, visits, basket, sale = (typical[kinds] + rng.normal(size=(rows, 4)) * [4, 1.1, 7, 6]).T
    channel = np.where(rng.random(rows) < 0.8, channels[kinds], rng.choice(channels, rows))
    return pl.DataFrame(
        {
            "customer": [f"C{number:05}" for number in range(1, rows + 1)],
            "channel": channel,
            "age": age.clip(18).round().astype(int),
            "visits_per_month": visits.clip(0.1).round(1),
            "basket_eur": basket.clip(2).round(2),
            "percent_on_sale": sale.clip(0, 100).round().astype(int),
        }
    )
