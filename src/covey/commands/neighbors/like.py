"""Searching a table for a text that the user types."""

from dataclasses import replace

import polars as pl

from covey.prepare import features
from covey.prepare.columns import Columns
from covey.prepare.dataset import Dataset
from covey.prepare.options import Choosing
from covey.prepare.prepared import Prepared
from covey.prepare.reader import as_dataset
from covey.prepare.text import telling_columns
from covey.reading.options import ReadOptions
from covey.reading.table import Table
from covey.runtime.arguments import argument
from covey.runtime.errors import InputError


def with_text_chosen(data: Dataset, text: str) -> Dataset:
    """Unless columns were named, the text columns are compared and no others."""
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"{argument('like')} takes the text to search for.")
    if data.asked:
        return data
    texts = [name for name, why in data.left_out.items() if why == features.TEXT]
    if not (names := telling_columns(Columns(data), texts)):
        raise _no_text(data)
    left_out = data.left_out | dict.fromkeys(data.chosen, features.NOT_ASKED)
    left_out = {name: why for name, why in left_out.items() if name not in names}
    return replace(data, chosen=names, asked=True, left_out=left_out)


def row_with_text(text: str, prepared: Prepared) -> Dataset:
    """One row that has the text in each column of text, and gaps in any others."""
    data = prepared.data
    names = prepared.preparation.texts(data).columns
    if not names or not isinstance(data.source, Table):
        raise _no_text(data)
    text = text.encode(errors="replace").decode()
    frame = data.source.frame.clear(1).with_columns(pl.Series(name, [text]) for name in names)
    table = Table(argument("like"), frame, data.headed)
    return as_dataset(table, None, Choosing(columns=names), ReadOptions())


def _no_text(data: Dataset) -> InputError:
    return InputError(
        f"{argument('like')} searches text, and {data.name} has none in use. Name a column of text"
        f" with {argument('columns')}, or give rows or pictures to {argument('query')}."
    )
