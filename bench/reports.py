"""The size of a report of a million rows, and the time to write it and to open it in Chromium."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from playwright.sync_api import sync_playwright

import covey
from bench.timing import duration, race


def million():
    X, groups, _ = covey.make_blobs(10**6, 20, 12, spread=6)
    table = pl.DataFrame(X, [f"measure {letter}" for letter in "abcdefghijklmnopqrst"])
    table = table.with_columns(
        id=pl.format("C{}", pl.int_range(pl.len())), kind=np.array([*"uvw"])[groups % 3]
    )
    jobs = {
        "cluster": lambda: covey.run_cluster(table, 12),
        "reduce": lambda: covey.run_reduce(table, target="kind"),
        "regress": lambda: covey.run_regress(table, target="measure a"),
        "describe": lambda: covey.run_describe(table, "kind"),
    }
    yield "Command", "Size", "Writing", "Opening"
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        path = Path(folder, "report.html")
        for name, job in jobs.items():
            result = job()
            steps = {
                "write": lambda result=result: result.report().save(path),
                "open": lambda: tab.goto(path.as_uri()),
            }
            times = race(steps, rounds=3)[0]
            yield f"`{name}`", f"{path.stat().st_size / 1e6:.1f} MB", *map(duration, times.values())


TABLES = {"million": million}
