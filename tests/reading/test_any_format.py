"""A value never depends on the file's size or format."""

import csv
import datetime
import gzip
import io
import json
import random

import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from covey import InputError
from covey.reading.formats import read_table
from covey.reading.options import ReadOptions
from covey.reading.text import delimited, scanning

WORDS = ["Oslo", "NA", "None", "Größe", "a, b", "c;d", 'say "hi"', "two\nlines", "12", "x\ty", "€"]
DAY = datetime.datetime(2024, 1, 1)


def random_table(seed, count):
    """Its first row tells the decimal mark, and the day from the month."""
    rng = random.Random(seed)
    makers = {
        "place": ("Rome", lambda: rng.choice(WORDS)),
        "amount": (1234.5, lambda: round(rng.gauss(0, 3000), rng.randrange(5))),
        "tiny": (0.25, lambda: rng.random() * 10.0 ** -rng.randrange(9) // 1e-12 / 1e12),
        "count": (12000, lambda: rng.randrange(-50, 10**6)),
        "day": (
            datetime.date(2024, 12, 31),
            lambda: (DAY + rng.randrange(999) * (DAY.resolution * 86400e6)).date(),
        ),
        "time": (
            DAY.replace(day=13, hour=1),
            lambda: DAY + datetime.timedelta(seconds=rng.randrange(10**8)),
        ),
        "member": (True, lambda: rng.random() < 0.5),
        "zip": ("007", lambda: f"{rng.randrange(10**4):05}"),
    }
    columns = {"name": [f"row {i}" for i in range(count)]}
    for name in rng.sample(list(makers), len(makers)):
        (first, make), gaps = makers[name], rng.choice([0, 0.1])
        columns[name] = [first] + [
            None if rng.random() < gaps else make() for _ in range(count - 1)
        ]
    return pl.DataFrame(columns)


def as_text(frame, rng, delimiter):
    """In a dialect that `rng` picks."""
    comma, grouped = delimiter != "," and rng.random() < 0.5, rng.choice(["", ","])
    day = rng.choice(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%Y"])
    gap, case = rng.choice(["", "NA", "#N/A"]), rng.choice([str.lower, str.upper])

    def spelt(cell, name):
        if cell is None:
            return "" if name == "place" else gap
        if isinstance(cell, bool):
            return case(str(cell))
        if isinstance(cell, datetime.date):
            return cell.strftime(day if name == "day" else f"{day} %H:%M:%S")
        if isinstance(cell, str):
            return cell
        text = format(cell, grouped)
        return text.translate(str.maketrans(".,", ",.")) if comma else text

    file, end = io.StringIO(newline=""), rng.choice(["\n", "\r\n"])
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(file, delimiter=delimiter, lineterminator=end, quoting=quoting)
    writer.writerows(rng.choice([[], [["Report"], []]]))
    writer.writerow(frame.columns)
    for row in frame.iter_rows(named=True):
        writer.writerow([spelt(cell, name) for name, cell in row.items()])
        writer.writerows([[]] if rng.random() < 0.01 else [])
    data = file.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return gzip.compress(data, 1) if rng.random() < 0.2 else data


def as_workbook(frame):
    book = openpyxl.Workbook()
    for row in frame.columns, *frame.rows():
        book.active.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def every_format(frame, rng):
    for delimiter in ",;\t|":
        yield "a.csv", as_text(frame, rng, delimiter)
    records = [json.dumps(record, default=str) for record in frame.to_dicts()]
    yield "a.jsonl", "\n".join(records).encode()
    yield "a.json", f"[{','.join(records)}]".encode()
    yield "columns.json", json.dumps(frame.to_dict(as_series=False), default=str).encode()
    yield "a.xlsx", as_workbook(frame)
    frame.write_parquet(file := io.BytesIO())
    yield "a.parquet", file.getvalue()


@pytest.mark.parametrize(("seed", "count"), [*enumerate([9, 30, 150] * 5), (98, 1800), (99, 1800)])
def test_one_table_reads_the_same_from_every_format_and_dialect(table, seed, count):
    frame = random_table(seed, count)
    for name, contents in every_format(frame, random.Random(seed)):
        if name == "a.csv" and contents[:2] != b"\x1f\x8b":
            assert (len(contents) > delimited.BULK_BYTES) == (count > 1000)
        found = table(contents, name)
        assert_frame_equal(found.frame, frame, check_exact=True)
        assert not (found.faults or found.undecided)
    for source in frame, frame.to_arrow(), frame.to_pandas(use_pyarrow_extension_array=True):
        assert_frame_equal(table(source).frame, frame, check_exact=True)


@pytest.mark.parametrize("seed", range(3))
def test_a_table_reads_the_same_when_nothing_fits_in_memory(table, no_room, seed):
    frame, rng = random_table(seed, 1800), random.Random(seed)
    text = as_text(frame, rng, ",;\t"[seed])
    expected = table(text).as_typed(frame.columns)
    no_room()
    found = table(text)
    assert_frame_equal(found.frame, frame, check_exact=True)
    assert_frame_equal(pl.DataFrame(found.as_typed(frame.columns)), pl.DataFrame(expected))


@given(st.binary(max_size=300).map(lambda data: bytes(b'",a'[byte % 3] for byte in data)))
def test_what_is_outside_quotation_marks(data):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scanning, "_SPAN_BYTES", 100)
        found = scanning.count_unquoted(data, 0, lambda byte, *_: byte == ord(","))
    assert found == sum(part.count(b",") for part in data.split(b'"')[::2])


START = "name,x,n\n" + "".join(f"r{i},{i}.5,{i % 7}\n" for i in range(130))
PIECES = ["a", "1", "2.50", "007", "NA", " ", ",", ",", '"', '""', "\n", "\r\n", "\r", ",1,2\n"]


@given(
    st.lists(st.sampled_from([*PIECES, '"a,\n\nb"', "\nb,,", "name,x,n\n"]), max_size=9),
    st.sampled_from([{}, str.maketrans(",.", ";,"), str.maketrans(",.1", ";,.")]),
)
def test_polars_and_the_csv_module_agree_on_any_ending(tmp_path_factory, pieces, dialect):
    path, start = tmp_path_factory.mktemp("bulk") / "table.csv", START
    start = start.translate(str.maketrans(",.", ";,")) if dialect else start
    path.write_bytes((start + "".join(pieces).translate(dialect)).encode())

    def outcome(least):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(delimited, "BULK_BYTES", least)
            try:
                found = read_table(path, ReadOptions())
            except InputError as error:
                return str(error)
        typed = [column.to_list() for column in found.as_typed(found.frame.columns)]
        return found.frame.rows(), typed, found.faults, found.notes, found.guesses

    assert outcome(0) == outcome(2**30)
