"""Each command from start to finish, beside the script that it replaces."""

import pickle
from pathlib import Path

import pandas as pd
from sklearn import cluster, pipeline, preprocessing

import covey
from bench.files import SCRATCH, digits_csv, long_csv
from bench.timing import best_runs, duration, median, watched

HERE = Path(__file__).parent
# Each command's options, and the rows of its usual table.
COMMANDS = {
    "cluster": (["-k", 6], 300_000),
    "describe": (["--by", "region"], 300_000),
    "neighbors": ([], 30_000),
    "classify": (["--target", "region", "-k", 5], 30_000),
    "reduce": ([], 300_000),
    "regress": (["--target", "price"], 300_000),
    "label": (["--answers", SCRATCH / "answers.csv"], 10_000),
    "predict": ([], 300_000),
}


def _prepare():
    (SCRATCH / "answers.csv").write_text(
        "row,label\n" + "".join(f"{i},{i % 4}\n" for i in range(20))
    )
    covey.save(covey.run_cluster(long_csv(300), 6).model, SCRATCH / "fitted.covey")
    model = pipeline.make_pipeline(preprocessing.StandardScaler(), cluster.KMeans(6))
    features = pd.read_csv(long_csv(300)).drop(columns=["id", "region"])
    (SCRATCH / "fitted.pickle").write_bytes(pickle.dumps(model.fit(features)))


def _ours(command, path, *options):
    model = [SCRATCH / "fitted.covey"] * (command == "predict")
    out = SCRATCH / f"{command}-{path.stem}"
    return "-m", "covey", command, *model, path, *options, "-o", out, "--force"


def _pairs(sizes):
    for command, (options, usual) in COMMANDS.items():
        for rows in sizes(usual):
            theirs = HERE / "peer_commands.py", command, long_csv(rows), SCRATCH
            if command == "cluster":
                theirs = HERE / "peer_cluster.py", long_csv(rows), 6, SCRATCH
            yield f"`{command}`, {rows:,} rows", _ours(command, long_csv(rows), *options), theirs


def _table(pairs):
    _prepare()
    yield "Work", "Covey", "The script", "Ratio", "Covey's memory", "The script's"
    ratios = []
    for name, *runs in pairs:
        watched(*runs[0])
        times, peaks = best_runs(runs, seconds=1.5)
        ratios.append(times[1] / times[0])
        yield (
            name,
            *map(duration, times),
            f"**{ratios[-1]:.2f}x**",
            *(f"{p:,.0f} MB" for p in peaks),
        )
    yield "**Median**", "", "", median(ratios), "", ""


def warm():
    return _table(_pairs(lambda usual: (300, usual)))


def large():
    ours = _ours("cluster", digits_csv(), "-k", 10, "--target=1", "--image-shape=28x28")
    theirs = HERE / "peer_cluster.py", digits_csv(), 10, SCRATCH, "pixels"
    return _table([*_pairs(lambda usual: [10 * usual]), ("`cluster`, MNIST as CSV", ours, theirs)])


TABLES = {"warm": warm, "large": large}
