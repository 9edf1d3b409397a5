"""With no room in memory, no command may hold one 8-byte value for each row."""

import tracemalloc

import numpy as np
import polars as pl
import pytest

import covey

# Enough that such an array outweighs the samples and the pieces, whose sizes are fixed.
ROWS = 4_000_000

JOBS = {
    "cluster": lambda f: covey.run_cluster(f, 3, target="y"),
    "describe": lambda f: covey.run_describe(f, "kind"),
    "neighbors": lambda f: covey.run_neighbors(f, 1, columns="x", query=table(50)),
    "reduce": lambda f: covey.run_reduce(f, 1),
    "regress": lambda f: covey.run_regress(f, target="y"),
    "predict": lambda f: covey.run_predict(
        covey.run_regress(table(500), target="y").model, f, target="y"
    ),
}


def table(count):
    rng = np.random.default_rng(0)
    group = rng.integers(3, size=count)
    x = rng.normal(size=count) + 5 * group
    columns = {"x": np.where(rng.random(count) < 0.01, np.nan, x), "y": x + rng.normal(size=count)}
    kinds = pl.Series(["a", "b", "c"]).gather(group)
    return pl.DataFrame(columns | {"z": rng.normal(size=count), "kind": kinds}).fill_nan(None)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    for count in 150_000, ROWS:
        table(count).write_parquet(folder / f"{count}.parquet", compression="uncompressed")
    return folder / "150000.parquet", folder / f"{ROWS}.parquet"


def peak_of(work):
    """NumPy reports its arrays to tracemalloc. Mapped files are not counted."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_the_measure_sees_one_short_lived_array():
    assert peak_of(lambda: np.empty(ROWS).size) >= 8 * ROWS


@pytest.mark.parametrize("job", JOBS)
def test_a_command_holds_nothing_as_long_as_the_data(job, files, tmp_path, no_room):
    small, large = files
    no_room(2**22, block_values=2**18)
    JOBS[job](small).save(tmp_path / "warm", format="parquet")  # Loading kernels takes memory too.
    peak = peak_of(lambda: JOBS[job](large).save(tmp_path / "out", format="parquet"))
    assert peak < 8 * ROWS
