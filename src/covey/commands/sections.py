"""Sections that the reports of several commands have."""

from collections.abc import Sequence

from covey.model.drivers import Driver
from covey.prepare.preparation import Preparation
from covey.report.page import Cell, Fold, Grid, Part, Section, Share
from covey.runtime.wording import percent

# The remarks name this many columns, and the report lists at most that many.
NAMED_COLUMNS, MOST_COLUMNS = 12, 2000


def method_section(title: str, parts: Sequence[Part], preparation: Preparation) -> Section:
    """`parts`, and the use that was made of each column where the remarks cannot name them all."""
    uses = [
        [name, f"used: {type(encoder).__name__.lower()}"]
        for encoder in preparation.encoders
        for name in encoder.columns
    ]
    uses += [[name, f"not used: {why}"] for name, why in preparation.left_out.items()]
    if not preparation.columns.named or not NAMED_COLUMNS < len(uses) <= MOST_COLUMNS:
        return Section(title, parts)
    listing = Fold(f"All {len(uses):,} columns", [Grid(["column", "use"], uses, 2, sortable=True)])
    return Section(title, [*parts, listing])


def findings_section(findings: Sequence[str], drivers: Sequence[Driver]) -> Section:
    """What stands out about a prediction, and a bar for each column's part in it."""
    if not drivers:
        return Section("What stands out", findings)
    rows: list[list[Cell]] = [
        [driver.column, Share(percent(driver.share), driver.share / drivers[0].share)]
        for driver in drivers[:MOST_COLUMNS]
    ]
    return Section("What counts", [*findings, Grid(["column", "share"], rows, sortable=True)])
