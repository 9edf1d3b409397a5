"""Reading beside bare Polars."""

import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl

import covey
from bench import datasets
from bench.timing import duration, race

_scratch = tempfile.TemporaryDirectory()
SCRATCH = Path(_scratch.name)


@cache
def digits_csv():
    digits = covey.read(datasets.DIGITS, target=datasets.DIGIT_LABELS)
    pl.DataFrame(np.c_[digits.y, digits.X]).write_csv(SCRATCH / "mnist.csv", include_header=False)
    return SCRATCH / "mnist.csv"


@cache
def long_csv(rows=5_000_000):
    rng, names = np.random.default_rng(0), ["height", "width", "depth", "mass", "price"]
    table = pl.DataFrame((10 * datasets.mixture(rows, 5, 6, np.float64)).round(2), schema=names)
    regions = np.array(["north", "south", "east", "west"])[rng.integers(4, size=rows)]
    table = table.with_columns(age=rng.integers(18, 90, rows), region=regions).with_row_index("id")
    table.write_csv(SCRATCH / f"{rows}.csv")
    return SCRATCH / f"{rows}.csv"


def other_files():
    """The table of 500,000 rows in other spellings and formats, and how Polars is told of each."""
    table = pl.read_csv(long_csv(500_000))
    table.write_csv(SCRATCH / "commas.csv", separator=";", decimal_comma=True)
    yield "Decimal commas", "commas.csv", partial(pl.read_csv, separator=";", decimal_comma=True)
    table.with_columns(
        day=(pl.col("id") % 3000 + 15_000).cast(pl.Date),
        address=pl.format("High Street, {}", "age"),
        visits=pl.when(pl.col("id") % 9 > 0).then("age"),
    ).write_csv(SCRATCH / "mixed.csv")
    yield "With dates, quotes and gaps", "mixed.csv", partial(pl.read_csv, try_parse_dates=True)
    table.write_parquet(SCRATCH / "table.parquet")
    yield "As Parquet", "table.parquet", pl.read_parquet
    table.write_ndjson(SCRATCH / "table.jsonl")
    yield "As JSON Lines", "table.jsonl", pl.read_ndjson


def reading():
    yield "File", "`covey.read`", "Polars", "Covey's time over Polars'"
    for name, path, by_polars in (
        ("MNIST as CSV", digits_csv(), partial(pl.read_csv, has_header=False)),
        ("5M rows", long_csv(), pl.read_csv),
        ("500,000 rows", long_csv(500_000), pl.read_csv),
        *other_files(),
    ):
        times, _ = race(
            {
                "Covey": lambda p=SCRATCH / path: covey.read(p).X.shape,
                "Polars": lambda p=SCRATCH / path, read=by_polars: read(p).shape,
            }
        )
        yield name, *map(duration, times.values()), f"**{times['Covey'] / times['Polars']:.2f}**"


TABLES = {"reading": reading}
