import json
import os
import pty
import signal
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from PIL import Image

TABLE = "name,cluster,x,y\n=1+1,u,0,0\n007,u,0,2\nc,v,10,100\nd,v,10,102\n"


def test_the_demo_runs_twice_and_says_where_its_report_is(covey_command, tmp_path):
    for folder in "covey-demo", "covey-demo-2":
        done = covey_command("demo")
        assert "4 clusters" in done.stdout
        assert done.stdout.endswith(f"The report is {folder}/report.html\n")
        assert (tmp_path / folder / "report.html").exists()


def test_cluster_writes_its_files_and_predict_repeats_its_labels(covey_command, write, tmp_path):
    done = covey_command("cluster", write(TABLE), "-k", 2, "-o", "out", "--json", "--no-scale")
    figures = json.loads(done.stdout)
    assert [figures[key] for key in ("rows", "features", "k", "sizes", "inertia")] == [
        4,
        2,
        2,
        [2, 2],
        4,
    ]
    assert done.stderr == ""
    labels = pl.read_csv(tmp_path / "out/labels.csv")
    assert labels.columns == ["name", "input_cluster", "x", "y", "row", "cluster", "distance"]
    assert (labels["name"].to_list(), set(labels["distance"])) == (["'=1+1", "007", "c", "d"], {1})
    centres = pl.read_csv(tmp_path / "out/centres.csv")
    assert centres.row(labels[0, "cluster"])[1:] == (0, 1)
    covey_command("predict", "out/model.covey", "-", "-o", "new", input=TABLE)
    assert pl.read_csv(tmp_path / "new/predictions.csv").drop("unusual").equals(labels)


def test_the_digits(covey_command, data, tmp_path):
    done = covey_command(
        "cluster", data / "mnist/train-images-idx3-ubyte.gz", "-k", 10, "-o", "out", "--json"
    )
    assert json.loads(done.stdout)["inertia"] < 1.535e11
    assert (tmp_path / "out/report.html").read_text().count("<img") == 70


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere.csv"], "nowhere.csv does not exist"),
        (["table.csv", "-k", "9"], "-k is 9, but table.csv has only 4 rows"),
        (["table.csv", "-k", "many"], "-k is 'many'"),
        (["table.csv", "--exclude", "1-4"], "no columns to use"),
        (["table.csv", "--missing", "guess"], "--missing is 'guess'"),
        (["inf.npy"], "inf.npy, row 1, column 0 is infinity"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(
    covey_command, write, tmp_path, arguments, message
):
    write(TABLE)
    np.save(tmp_path / "inf.npy", [[1, 2], [np.inf, 3], [4, 4]])
    done = covey_command("cluster", *arguments, "-o", "out", status=2)
    assert message in done.stderr
    assert (done.stderr.count("\n"), done.stdout) == (1, "")
    assert not (tmp_path / "out").exists()


def test_results_replace_earlier_ones_only_by_force_and_never_an_input(covey_command, write):
    command = "cluster", write(TABLE), "-k", 2, "-o", "out"
    covey_command(*command)
    assert "--force" in covey_command(*command, status=2).stderr
    covey_command(*command, "--force")
    assert (
        "is an input"
        in covey_command("cluster", "out/labels.csv", "-o", "out", "--force", status=2).stderr
    )


def test_a_files_text_cannot_drive_the_terminal(covey_command, write):
    assert "\\x1b[31mred" in covey_command("describe", write("\x1b[31mred,x\n1,2\n3,1\n")).stdout


def test_help_loads_no_mathematics():
    program = (
        "import sys, covey.commands.app; print(*sorted({'numpy', 'numba', 'polars', 'sklearn'} &"
        " set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b""


def test_progress_shows_on_a_terminal_and_ctrl_c_leaves_nothing(tmp_path):
    np.save(tmp_path / "big.npy", np.random.default_rng(0).random((200_000, 20), np.float32))
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "covey", "cluster", "big.npy", "-k", "3000", "-o", "out"]
    with subprocess.Popen(
        command, cwd=tmp_path, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(terminal)
        shown = b""
        while b"Choosing a start" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    os.close(screen)
    assert [path.name for path in tmp_path.iterdir()] == ["big.npy"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("neighbors -k 2 --row 0 --metric cosine --pca 3", {"pairs": 2, "pca": 3}),
        (
            "classify --target 5 -k 3 --metric euclidean,manhattan --weights distance --pca 0,2",
            {"test_rows": 30, "weights": "distance"},
        ),
        ("reduce --components 0.99 --whiten", {"components": 3, "components_for_95": 2}),
        ("reduce --method lda --target 5", {"components": 2}),
        ("cluster -k 3 --pca 0.95 --whiten", {"k": 3, "pca": 2}),
    ],
)
def test_each_commands_options_reach_its_job(covey_command, data, arguments, expected):
    done = covey_command(*arguments.split(), data / "tables/iris.data", "-o", "out", "--json")
    figures = json.loads(done.stdout)
    assert {key: figures[key] for key in expected} == expected
    assert "out/model.covey" in figures["files"]


def test_compress_pipes_and_says_when_a_file_failed(covey_command, tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(256, size=(50, 50, 3), dtype=np.uint8)).save(
        tmp_path / "a.png"
    )
    command = [sys.executable, "-m", "covey", "compress", "-", "--colors", "4"]
    piped = subprocess.run(
        command, input=(tmp_path / "a.png").read_bytes(), capture_output=True, check=True
    )
    done = covey_command(
        "compress", "a.png", "gone.png", "--colors", 4, "-o", "out", "--report", status=2
    )
    assert ("4 colours" in done.stdout, "gone.png does not exist" in done.stderr) == (True, True)
    assert (tmp_path / "out/a.png").read_bytes() == piped.stdout
    assert (tmp_path / "out/report.html").exists()
