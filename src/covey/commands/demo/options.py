"""The options of `covey demo`."""

from dataclasses import replace
from itertools import count
from pathlib import Path

from covey.commands.cluster import FILES
from covey.commands.cluster.options import cluster
from covey.commands.options import (
    Memory,
    Output,
    Seed,
    Workers,
)
from covey.commands.terminal import say
from covey.prepare.options import Choosing, Preparing, Projecting
from covey.reading.options import ReadOptions

TABLE = "customers.csv"


def demo(*, seed: Seed = 0, output: Output) -> None:
    """Make up a table of customers, and cluster it.

    Example: covey demo
    """
    from covey.commands.demo.table import demo_table
    from covey.store.result_tables import table_writer
    from covey.store.results import check_destination, write_results

    names = (Path("covey-demo" if n == 1 else f"covey-demo-{n}") for n in count(1))
    folder = output.folder or next(name for name in names if not name.exists())
    check_destination(folder, [TABLE, *FILES], [], output.force)
    write_results(folder, {TABLE: table_writer(demo_table(seed=seed))}, force=output.force)
    if not output.json:
        say(f"Made up a table. Running: covey cluster {folder / TABLE} -k auto -o {folder}")
    cluster(
        folder / TABLE,
        seed=seed,
        output=replace(output, folder=folder),
        preparing=Preparing(),
        projecting=Projecting(),
        choosing=Choosing(),
        reading=ReadOptions(),
        memory=Memory(),
        workers=Workers(),
    )
