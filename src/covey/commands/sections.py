"""The section that ends every report of a fitted model."""

from collections.abc import Sequence

from covey.prepare.preparation import Preparation
from covey.report.page import Fold, Grid, Part, Section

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
