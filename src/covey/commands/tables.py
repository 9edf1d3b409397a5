"""The table of results that has a row for each row of the input."""

import numpy as np
import polars as pl

from covey.prepare.dataset import Dataset
from covey.runtime import chunks
from covey.store.result_tables import TableWriter, beside


def rows_writer(
    data: Dataset, answers: pl.DataFrame, own: pl.DataFrame | None = None
) -> TableWriter:
    """The input's own columns, or those of `own`; then the row's number, and its answers."""
    own = data.table if own is None else own
    numbered = not data.is_table and "row" in own

    def part(span: slice) -> pl.DataFrame:
        results = answers[span]
        if not numbered:
            results = pl.DataFrame({"row": np.arange(span.start, span.stop)}).hstack(results)
        return beside(own[span], results) if own.width else results

    return TableWriter(lambda: map(part, chunks.spans(len(answers), own.width + answers.width)))
