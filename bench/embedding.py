"""Text and photos with a pretrained model, from the files to the results, beside plain scripts."""

import json
import os
import shutil
import tempfile
import time
import zipfile
from pathlib import Path

import polars as pl

from bench import datasets
from bench.timing import covey_command, duration, python
from covey.pretrained.hub import ENGLISH_MODEL, PICTURE_MODEL, find_model

TRAIN, TEST = (datasets.DATA / f"text/banking77-{part}.csv.gz" for part in ("train", "test"))
FLOWERS = datasets.DATA / "images/flowers.zip"
PEER = Path(__file__).with_name("peer_embedding.py")


def questions(*options, **settings):
    arguments = TRAIN, "--target", "category", "--test", TEST, "--json", *options
    return json.loads(covey_command("classify", *arguments, **settings))["accuracy"]


def flowers(source, folder, *options, **settings):
    covey_command("neighbors", source, "-k", 1, "-o", folder, "--force", *options, **settings)
    pairs = pl.read_csv(folder / "neighbors.csv")
    return (pairs["query_target"] == pairs["neighbor_target"]).mean()


def timed(run):
    start = time.perf_counter()
    return run(), time.perf_counter() - start


def times():
    """The models are on disk and the kernels compiled, but no vector is known at a first run."""
    for name in ENGLISH_MODEL, PICTURE_MODEL:
        find_model(name)
    yield "Job", "Script", "Covey", "Ratio", "Again", "Ratio", "Script, %", "Covey, %"
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(FLOWERS) as archive:
        cache, photos, out = (Path(scratch, name) for name in ("cache", "photos", "out"))
        archive.extractall(photos)
        env = os.environ | {"COVEY_CACHE_DIR": str(cache)}
        jobs = {
            "Classify 3,080 questions by 10,003": (
                lambda: questions("--embed", env=env),
                ("texts", TRAIN, TEST),
            ),
            "The nearest to each of 500 photos": (
                lambda: flowers(photos, out, "--embed", env=env),
                ("photos", photos),
            ),
        }
        for name, (run, arguments) in jobs.items():
            run()
            shutil.rmtree(cache / "embeddings")
            (accuracy, first), (_, again) = timed(run), timed(run)
            theirs, peer = timed(lambda arguments=arguments: float(python(PEER, *arguments)))
            yield (
                name,
                duration(peer),
                *(duration(first), f"**{peer / first:.2f}x**"),
                *(duration(again), f"**{peer / again:.1f}x**"),
                *(f"{100 * share:.1f}" for share in (theirs, accuracy)),
            )


def accuracy():
    def labelled(source, *options):
        found = covey_command("label", source, "--embed", "--repeats", 5, "--json", *options)
        scores = json.loads(found)["scores"]
        return [score["accuracy"] for score in scores if score["method"] == "graph"]

    few, more = labelled(TRAIN, "--truth", "category", "--test", TEST, "--budget", "154,385")
    with tempfile.TemporaryDirectory() as scratch:
        shares = {
            "Banking77, `classify`": questions(),
            "Banking77, `classify --embed`": questions("--embed"),
            "Banking77, `label --embed`, 154 answers": few,
            "Banking77, `label --embed`, 385 answers": more,
            "Flowers, nearest of the same kind": flowers(FLOWERS, Path(scratch)),
            "The same with `--embed`": flowers(FLOWERS, Path(scratch), "--embed"),
            "Flowers, `label --embed`, 10 answers": labelled(
                FLOWERS, "--truth", "class", "--budget", 10
            )[0],
        }
    yield "Task", "Right, %"
    for name, share in shares.items():
        yield name, f"{100 * share:.1f}"


TABLES = {"times": times, "accuracy": accuracy}
