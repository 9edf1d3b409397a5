"""Whatever columns a table has, a command gives a result and a model, or a clear error."""

import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import covey

DAY = datetime.datetime(2024, 1, 1)
COLUMNS = {
    "size": lambda rng, n: rng.normal(size=n),
    "spent": lambda rng, n: rng.lognormal(0, 2, n),
    "single": lambda rng, n: rng.normal(size=n).astype(np.float32),
    "count": lambda rng, n: rng.integers(4, size=n),
    "flag": lambda rng, n: rng.integers(2, size=n),
    "truth": lambda rng, n: rng.random(n) < 0.3,
    "same": lambda rng, n: np.full(n, 0.1),
    "year": lambda rng, n: rng.integers(2000, 2004, n),
    "zip": lambda rng, n: rng.choice([10001, 60614], n),
    "town": lambda rng, n: rng.choice(["Oslo", "oslo ", "Rome", " ", "=x"], n),
    "only": lambda rng, n: ["x"] * n,
    "name": lambda rng, n: [f"{rng.choice(['Ann', 'Bo'])} of the {i}th" for i in range(n)],
    "day": lambda rng, n: [
        DAY.date() + datetime.timedelta(int(d)) for d in rng.integers(900, size=n)
    ],
    "time": lambda rng, n: [
        DAY + datetime.timedelta(hours=int(h)) for h in rng.integers(900, size=n)
    ],
    "row": lambda rng, n: np.arange(n),
}
JOBS = {
    "cluster": lambda t, o: covey.run_cluster(t.drop("y", "kind"), 2, **o),
    "whitened": lambda t, o: covey.run_cluster(t, 2, target=["y", "kind"], whiten=True, **o),
    "neighbors": lambda t, o: covey.run_neighbors(t.drop("y", "kind"), 1, **o),
    "reduce": lambda t, o: covey.run_reduce(t.drop("y"), target="kind", **o),
    "classify": lambda t, o: covey.run_classify(t.drop("y"), target="kind", **o),
    "regress": lambda t, o: covey.run_regress(t.drop("kind"), target="y", **o),
}


@st.composite
def tables(draw):
    rng, count = (
        np.random.default_rng(draw(st.integers(0, 99))),
        draw(st.sampled_from([2, 5, 40, 130])),
    )
    columns = []
    for name in draw(st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=5, unique=True)):
        gaps = np.flatnonzero(rng.random(count) < draw(st.sampled_from([0, 0, 0.1, 0.45, 1])))
        columns.append(pl.Series(name, COLUMNS[name](rng, count)).scatter(gaps, None))
    return pl.DataFrame(columns).with_columns(
        y=rng.normal(size=count), kind=rng.integers(2, size=count)
    )


@pytest.mark.parametrize("job", JOBS)
@settings(max_examples=15)
@given(tables(), st.sampled_from(["auto", "auto", "skip", "mean"]), st.booleans())
def test_any_table_gets_files_and_a_model_or_a_clear_error(job, tmp_path, table, missing, named):
    options = {"missing": missing, "columns": table.columns[:-2] if named else None}
    try:
        result = JOBS[job](table, options)
    except covey.InputError as error:
        assert "X" not in str(error).split() and "NaN" not in str(error)
        return
    result.save(tmp_path, force=True)
    assert "nan" not in str(result).lower().split()
    answers = covey.load(tmp_path).answers(table)
    assert answers.equals(result.model.answers(table))
    if job in ("cluster", "whitened", "reduce", "regress"):
        first = answers.columns[0]
        np.testing.assert_allclose(answers[first], result.answers[first], atol=1e-9)
    if job in ("classify", "regress") and missing != "skip":
        assert not answers[:, 0].null_count()
