import subprocess
import sys

import numpy as np
import pytest

import covey


def test_each_column_gets_its_kind_gaps_and_figures(write):
    found = covey.run_describe(write("name,x\na,1\n,3\nc,?\n")).to_dict()
    assert found["rows"] == 3
    assert found["columns"] == [
        {
            "name": "name",
            "kind": "text",
            "missing": 1,
            "mean": None,
            "std": None,
            "min": None,
            "max": None,
        },
        {"name": "x", "kind": "number", "missing": 1, "mean": 2, "std": 1, "min": 1, "max": 3},
    ]


def test_the_setosa_figures(data, worked):
    setosa = covey.run_describe(data / "tables/iris.data", by=5).groups[0]
    assert (setosa.value, setosa.rows) == ("Iris-setosa", 50)
    assert [column.mean for column in setosa.columns] == pytest.approx(
        worked["iris"]["setosa_mean"]
    )
    assert [column.std for column in setosa.columns] == pytest.approx(
        worked["iris"]["setosa_std"], abs=1e-5
    )


def test_every_public_table_gets_a_report(data):
    for file in (data / "tables").glob("*.*"):
        assert "Histograms" in covey.run_describe(file).report().html


def test_an_array_of_pictures_is_described_by_pixel_and_shown():
    result = covey.run_describe(np.random.default_rng(0).random((5, 3, 3)))
    assert len(result.columns) == 9
    assert result.report().html.count("<img") == 5


def test_describing_loads_no_compiler(write):
    program = "import sys, covey; covey.run_describe(sys.argv[1]).report().html;"
    program += "sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", program, write("x,y\n1,2\n3,5\n")], check=True)
