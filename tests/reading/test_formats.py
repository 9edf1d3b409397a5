import gzip
import io
import struct

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import covey
from covey.runtime import limits

X = np.arange(24, dtype=np.float32).reshape(4, 6) ** 2


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def npz(**arrays):
    np.savez_compressed(file := io.BytesIO(), **arrays)
    return file.getvalue()


def parquet(frame):
    frame.write_parquet(file := io.BytesIO())
    return file.getvalue()


IDX = b"\0\0\x0d\x03" + struct.pack(">3I", 4, 2, 3) + X.astype(">f4").tobytes()
FILES = {
    "a.npy": npy(X),
    "fortran.npy": npy(np.asfortranarray(X)),
    "a.npz": npz(rows=X, labels=np.arange(4)),
    "a-idx3": IDX,
    "a-idx3.gz": gzip.compress(IDX, mtime=0),
    "a.fvecs": b"".join(struct.pack("<i", 6) + row.tobytes() for row in X),
    "a.parquet": parquet(pl.DataFrame({"e": X})),
    "a.jsonl": "".join(f'{{"e": {row.tolist()}}}\n' for row in X).encode(),
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_the_same_rows(write, name):
    np.testing.assert_array_equal(covey.read(write(FILES[name], name)).X, X)


@pytest.mark.parametrize("name", [name for name in FILES if name != "a.jsonl"])
def test_a_file_cut_anywhere_is_refused(write, name):
    whole = FILES[name]
    for size in range(4, len(whole), 3):
        if not (name == "a.fvecs" and size % 28 == 0):
            with pytest.raises(covey.InputError, match=name):
                covey.read(write(whole[:size], name))


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a-idx3", "a-idx3.gz", "a.fvecs"])
@given(edits=st.lists(st.tuples(st.integers(0, 130), st.integers(0, 255)), min_size=1, max_size=4))
def test_a_damaged_file_is_refused_or_holds_no_more_than_its_bytes(tmp_path_factory, name, edits):
    damaged, path = bytearray(FILES[name]), tmp_path_factory.mktemp("damaged") / name
    for place, value in edits:
        damaged[place % len(damaged)] = value
    path.write_bytes(damaged)
    try:
        assert covey.read(path).X.size <= X.nbytes
    except covey.InputError as error:
        assert name in str(error)


def test_a_header_that_claims_too_much_is_refused_before_anything_is_allocated(write):
    with pytest.raises(
        covey.InputError, match="cut off: its header claims 4000000000 × 4000000000"
    ):
        covey.read(
            write(b"\0\0\x08\x02" + struct.pack(">2I", 4 * 10**9, 4 * 10**9) + b"abc", "huge")
        )


def test_pickles_are_never_loaded(write):
    with pytest.raises(covey.InputError, match="pickled"):
        covey.read(write(npy(np.array([{}], object)), "a.npy"))


def test_an_npz_needs_a_key_only_when_it_has_several_matrices(write):
    path = write(npz(a=X, b=X.T, names=np.array(list("wxyz"))), "a.npz")
    with pytest.raises(covey.InputError, match="`key`: a, b, names"):
        covey.read(path)
    assert covey.read(path, key="a", target="names").y.tolist() == list("wxyz")


def test_sizes_past_the_limits_are_refused(write, monkeypatch):
    with pytest.raises(covey.InputError, match="100,000 columns"):
        covey.read(write(("1," * 100_000 + "1\n") * 2))
    with pytest.raises(covey.InputError, match="100 levels of nesting"):
        covey.read(write('{"a":' * 50_000 + "1" + "}" * 50_000, "deep.jsonl"))
    monkeypatch.setattr(limits, "MOST_UNPACKED_BYTES", 100)
    for name in "a.npz", "a-idx3.gz":
        with pytest.raises(covey.InputError, match="100 bytes unpacked"):
            covey.read(write(FILES[name], name))


def test_json_lines_as_python_writes_them(write):
    data = covey.read(
        write(
            '{"a": 1, "b": {"c": 2}}\r{"a": NaN, "b": {"c": 3}}\r{"a": 2.5, "b": {"c": 4}}',
            "a.jsonl",
        )
    )
    np.testing.assert_array_equal(data.X, [[1, 2], [np.nan, 3], [2.5, 4]])
    with pytest.raises(covey.InputError, match="line 2"):
        covey.read(write('{"a": 1}\n{"a": ', "a.jsonl"))
