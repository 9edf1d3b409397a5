import pytest

from covey.reading.formats import read_table
from covey.reading.options import ReadOptions
from covey.reading.text import delimited


@pytest.fixture
def table(write):
    """Read text, bytes, a path or a frame. `like` is a table that a model was fitted on."""

    def read(source, name="table.csv", like=None, **options):
        source = write(source, name) if isinstance(source, str | bytes) else source
        return read_table(source, ReadOptions(**options), like and like.guesses)

    return read


@pytest.fixture(params=["csv", "polars"])
def either_parser(request, monkeypatch):
    monkeypatch.setattr(delimited, "BULK_BYTES", 0 if request.param == "polars" else 2**30)
