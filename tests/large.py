"""Shared by the tests of data that outgrows memory, or the machine."""

import numpy as np
import polars as pl
import pytest

from covey.cluster import sample
from covey.engine.blocks import local as blocks
from covey.runtime import memory


def small_samples(monkeypatch):
    """Start and refine on a sample, even of a few thousand rows."""
    monkeypatch.setattr(sample, "LEAST_ROWS", 2000)
    monkeypatch.setattr(sample, "ROWS_PER_CLUSTER", (256, 256))


@pytest.fixture
def no_room(monkeypatch):
    """Call it to have nothing fit in memory, and pieces of a few hundred rows."""

    def shrink(piece=2**16, block_values=1):
        monkeypatch.setattr(memory, "LARGEST_PIECE", piece)
        monkeypatch.setattr(memory, "fits", lambda size: False)
        monkeypatch.setattr(blocks, "BLOCK_VALUES", block_values)

    return shrink


def customers(count=3000, seed=0):
    """A table with ids, text, gaps, money and a formula, some of them only far down."""
    rng = np.random.default_rng(seed)
    group = rng.integers(3, size=count)
    x = rng.normal(size=(count, 4)) + 3 * group[:, None]
    return pl.DataFrame(
        {
            "no": rng.permutation(count),
            "name": [f'line\n"{i}"' if i % 97 == 96 else f"customer {i}" for i in range(count)],
            "kind": np.array(["a", "b b", "=c"])[group],
            "height": x[:, 0].round(3),
            "weight": pl.Series(np.where(rng.random(count) < 0.02, np.nan, 100 * x[:, 1].round(2))),
            "age": (40 + 3 * x[:, 2]).astype(int),
            "price": [f"{value:.2f} €" for value in x.sum(axis=1)],
            "code": [f"{i % 50 + 10}" for i in range(count - 1)] + ["007"],
        }
    ).fill_nan(None)


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}
