"""Reading beside bare Polars."""

import functools
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import covey
from bench import datasets
from bench.timing import duration, race

_scratch = tempfile.TemporaryDirectory()
SCRATCH = Path(_scratch.name)


@functools.cache
def digits_csv():
    digits = covey.read(datasets.DIGITS, target=datasets.DIGIT_LABELS)
    pl.DataFrame(np.c_[digits.y, digits.X]).write_csv(SCRATCH / "mnist.csv", include_header=False)
    return SCRATCH / "mnist.csv"


@functools.cache
def long_csv(rows=5_000_000):
    rng, names = np.random.default_rng(0), ["height", "width", "depth", "mass", "price"]
    table = pl.DataFrame((10 * datasets.mixture(rows, 5, 6, np.float64)).round(2), schema=names)
    regions = np.array(["north", "south", "east", "west"])[rng.integers(4, size=rows)]
    table = table.with_columns(age=rng.integers(18, 90, rows), region=regions).with_row_index("id")
    table.write_csv(SCRATCH / f"{rows}.csv")
    return SCRATCH / f"{rows}.csv"


def reading():
    yield "File", "`covey.read`", "`polars.read_csv`", "Covey's time over Polars'"
    for name, path, header in (
        ("MNIST as CSV", digits_csv(), False),
        ("500,000 rows", long_csv(500_000), True),
        ("5M rows", long_csv(), True),
    ):
        times, _ = race(
            {
                "Covey": lambda p=path: covey.read(p).X.shape,
                "Polars": lambda p=path, h=header: pl.read_csv(p, has_header=h).shape,
            }
        )
        yield name, *map(duration, times.values()), f"**{times['Covey'] / times['Polars']:.2f}**"


TABLES = {"reading": reading}
