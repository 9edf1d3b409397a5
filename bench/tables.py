"""`classify` and `regress` with no options, beside scikit-learn's pipelines on real tables."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

import covey
from bench import datasets, peer_tables
from bench.timing import best_runs, duration

SEEDS = range(20)
# The file, its target, the columns that an analyst would leave out, and Covey's command.
CASES = {
    "Titanic": ("titanic.csv", "Survived", "PassengerId,Name,Ticket,Cabin", "classify", {}),
    "Telco": ("telco.csv.gz", "Churn", "customerID", "classify", {}),
    "Ames": ("ames.csv.gz", "SalePrice", "Order,PID", "regress", {}),
    "California": ("california.csv.gz", "median_house_value", "", "regress", {"method": "auto"}),
}


def covey_score(path, target, command, options, seed):
    """Through the command's own job, on files that have the rows as they were typed."""
    cells = pd.read_csv(path, dtype=str, keep_default_na=False)
    with tempfile.TemporaryDirectory() as folder:
        train, test = Path(folder, "train.csv"), Path(folder, "test.csv")
        parts = train_test_split(cells, test_size=0.2, random_state=seed)
        for part, file in zip(parts, (train, test), strict=True):
            part.to_csv(file, index=False)
        if command == "classify":
            return 100 * covey.run_classify(train, target=target, test=test).best.accuracy
        model = covey.run_regress(train, target=target, **options).model
        return covey.run_predict(model, test, target=target).scores["rmse"]


def peer_score(path, target, unused, command, kind, seed):
    X, y = peer_tables.read(path, target, unused)
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=seed)
    answers = peer_tables.pipeline(command, kind).fit(X_train, y_train).predict(X_test)
    if command == "classify":
        return 100 * np.mean(answers == y_test)
    return np.sqrt(np.mean(np.square(answers - y_test)))


def scores():
    yield "Mean over 20 splits of 80/20", "Covey", "Linear pipeline", "Boosting"
    for name, (file, target, unused, command, options) in CASES.items():
        path = datasets.DATA / "tables" / file
        found = [[covey_score(path, target, command, options, seed) for seed in SEEDS]]
        for kind in "linear", "boosting":
            found.append([peer_score(path, target, unused, command, kind, seed) for seed in SEEDS])
        measure, form = ("accuracy, %", ".2f") if command == "classify" else ("RMSE", ",.0f")
        yield f"{name}, {measure}", *(format(np.mean(each), form) for each in found)


def times():
    yield "From the file to the results", "Covey", "Linear script", "Boosting script"
    for name, (file, target, unused, command, options) in CASES.items():
        path = datasets.DATA / "tables" / file
        flags = [f"--{key}={value}" for key, value in (options | {"target": target}).items()]
        with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
            runs = [["-m", "covey", command, path, *flags, "--force", "-o", ours]]
            for kind in "linear", "boosting":
                runs.append([peer_tables.__file__, command, kind, path, target, unused, theirs])
            yield f"{name}, `{command}`", *map(duration, best_runs(runs)[0])


TABLES = {"scores": scores, "times": times}
