import numpy as np
import polars as pl
import pytest

import covey

TABLE = "id,x\nann,0\nbob,NA\ncy,10\ndi,11\ned,0\n"


def test_each_row_gets_its_neighbours_by_number_and_id(write, tmp_path):
    result = covey.run_neighbors(write(TABLE), 1, scale=False)
    result.save(tmp_path / "out")
    found = pl.read_csv(tmp_path / "out/neighbors.csv").select(
        "query", "neighbor", "distance", "neighbor_id", "missing_values"
    )
    assert found.rows() == [
        (0, 4, 0, "ed", 0),
        (1, None, None, None, 1),
        (2, 3, 1, "di", 0),
        (3, 2, 1, "cy", 0),
        (4, 0, 0, "ann", 0),
    ]
    assert result.closest(5).select("query", "neighbor").rows() == [(0, 4), (2, 3)]
    assert "With an exact match: 2 rows" in result.headline()


def test_within_lists_each_pair_once(write):
    pairs = covey.run_neighbors(write(TABLE), within=10, scale=False).pairs
    assert pairs.select("query", "neighbor").rows() == [(0, 4), (0, 2), (2, 3), (2, 4)]
    nothing = covey.run_neighbors(np.eye(3), within=0.5)
    assert "0 pairs" in nothing.report().html


def test_a_row_or_another_file_is_the_query(write):
    path = write(TABLE)
    assert covey.run_neighbors(path, 2, row=3).pairs["neighbor"].to_list() == [2, 0]
    assert covey.run_neighbors(path, row=4, within=0).pairs["neighbor"].to_list() == [0]
    result = covey.run_neighbors(path, 2, query=write("X,other\n12,1\n", "new.csv"))
    assert result.pairs["neighbor"].to_list() == [3, 2]
    assert result.model.answers(pl.DataFrame({"x": [12]})).row(0)[:2] == (3, 2)
    assert "the query" in result.report().html


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"row": 5}, "0 to 4"),
        ({"row": 1}, "line 3 has no values"),
        ({"k": 4}, "only 3 other rows"),
    ],
)
def test_bad_input_is_named(write, options, message):
    with pytest.raises(covey.InputError, match=message):
        covey.run_neighbors(write(TABLE), **options)
