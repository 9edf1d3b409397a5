"""Labelling from a few answers, by `covey label --truth`, and what fitting and teaching cost."""

import json
import os
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans

import covey
from bench import datasets
from bench.timing import covey_command, duration, race

# Debian's package dataset-fashion-mnist puts it here.
FASHION = Path(os.environ.get("COVEY_FASHION", "/usr/share/datasets/fashion-mnist"))


def accuracy():
    yield "Accuracy on the test set, %", "10 answers", "20", "50", "100"
    for name, folder in ("MNIST", datasets.DATA / "mnist"), ("Fashion-MNIST", FASHION):
        train, truth, test, answers = (
            folder / f"{part}-{kind}-ubyte.gz"
            for part in ("train", "t10k")
            for kind in ("images-idx3", "labels-idx1")
        )
        options = (
            "--truth",
            truth,
            "--test",
            test,
            "--test-target",
            answers,
            "--repeats",
            5,
            "--json",
        )
        scores = json.loads(covey_command("label", train, *options))["scores"]
        for method in dict.fromkeys(score["method"] for score in scores):
            yield (
                f"{name}, {method}",
                *(f"{100 * s['accuracy']:.2f}" for s in scores if s["method"] == method),
            )


def times():
    X, y = datasets.mnist(np.uint8).reshape(-1, 28, 28), covey.read(datasets.DIGIT_LABELS).X[:, 0]
    labeler = covey.Labeler().fit(X)
    rows = labeler.suggest(100)
    work = {
        "`Labeler().fit`": lambda: covey.Labeler().fit(X),
        "scikit-learn's `KMeans(10).fit`, mean of 3 seeds": lambda: [
            KMeans(10, random_state=s).fit(datasets.mnist()) for s in range(3)
        ],
        "`teach`, 100 answers": lambda: labeler.teach(rows, y[rows]),
        "`suggest(1)` after that": lambda: labeler.suggest(1),
    }
    yield "On MNIST", "Time"
    for name, spent in race(work)[0].items():
        yield name, duration(spent / (3 if "seeds" in name else 1))


TABLES = {"accuracy": accuracy, "times": times}
