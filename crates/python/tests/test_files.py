"""Filters round-trip through pickle and files, and interoperate with Rust and the command."""

import copy
import json
import multiprocessing
import pickle
import subprocess
from concurrent.futures import ProcessPoolExecutor
from datetime import date
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from samples import run_cuckoo

import cuckoo_simd
from cuckoo_simd import BadFileError, CuckooFilter, FilterFullError, FrozenFilter, GrowingFilter

FILTER_CLASSES = {"fixed": CuckooFilter, "growing": GrowingFilter, "frozen": FrozenFilter}
# Enough absent keys to produce false positives, on which Python and Rust must also agree.
NUMBERS = np.arange(-100_000, 100_000) * 2**40
INSERTED = slice(None, None, 20)


def build_filter(kind, keys, **settings):
    if kind == "frozen":
        return FrozenFilter.from_keys(keys, **settings)
    members = FILTER_CLASSES[kind](len(keys) if kind == "fixed" else 100, **settings)
    members.insert_batch(keys)
    return members


def run_rust_peer(*arguments):
    """Return the standard output of the `rust-peer` on `PATH`."""
    return subprocess.check_output(["rust-peer", *map(str, arguments)], text=True)


def write_key_file(keys, directory):
    """Write `keys` in the input format of `rust-peer`, and return the path."""
    path = directory / ("keys.txt" if keys.dtype.kind == "U" else "keys")
    path.write_bytes("\n".join(keys).encode() if path.suffix else keys.astype("<i8").tobytes())
    return path


@pytest.mark.parametrize("kind", FILTER_CLASSES)
def test_serialization_round_trips(kind, tmp_path):
    members = build_filter(kind, ["fig", None, "fig"], nulls_equal=True, seed=9)
    serialized, path = members.to_bytes(), tmp_path / "größe.cf"
    members.save(path)
    assert path.read_bytes() == serialized
    for restored in (
        *(pickle.loads(pickle.dumps(members, protocol)) for protocol in range(6)),
        copy.copy(members),
        copy.deepcopy(members),
        cuckoo_simd.load(str(path)),
        cuckoo_simd.from_bytes(bytearray(serialized)),
        FILTER_CLASSES[kind].load(path),
        FILTER_CLASSES[kind].from_bytes(memoryview(serialized)),
    ):
        assert (type(restored), restored.to_bytes()) == (FILTER_CLASSES[kind], serialized)
        assert restored.contains_batch(["fig", None, "pear"]).tolist() == [True, True, False]


def test_a_copy_is_independent(mutable_class):
    members = mutable_class(10)
    members.copy().add(1)
    assert 1 not in members


def test_filters_and_exceptions_pickle_across_processes():
    members = build_filter("fixed", ["fig"])
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(members.contains_batch, ["fig", "pear"]).result().tolist() == [1, 0]
        with pytest.raises(FilterFullError, match="full") as raised:
            pool.submit(members.insert_batch, ["fig", "pear"]).result()
    assert (raised.value.inserted, raised.value.capacity) == (1, 1)


@pytest.mark.parametrize("kind", FILTER_CLASSES)
def test_every_corrupt_byte_and_truncation_raises_bad_file_error(kind):
    serialized = build_filter(kind, [1, 2, 2]).to_bytes()
    for offset in range(len(serialized)):
        flipped = bytearray(serialized)
        flipped[offset] ^= 0x81
        for corrupt in (serialized[:offset], bytes(flipped)):
            with pytest.raises(BadFileError):
                cuckoo_simd.from_bytes(corrupt)


def test_files_that_cannot_be_opened(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"missing\.cf"):
        CuckooFilter.load(tmp_path / "missing.cf")
    with pytest.raises(FileNotFoundError, match="absent_directory"):
        CuckooFilter(1).save(tmp_path / "absent_directory" / "a.cf")
    with pytest.raises(IsADirectoryError):
        cuckoo_simd.load(tmp_path)
    with pytest.raises(BadFileError, match="not a valid filter"):
        cuckoo_simd.load(Path(__file__))
    with pytest.raises(BadFileError, match="any kind"):
        CuckooFilter.from_bytes(build_filter("frozen", [1]).to_bytes())
    assert 1 in FrozenFilter.from_bytes(build_filter("growing", [1]).to_bytes())


@pytest.mark.parametrize("kind", FILTER_CLASSES)
@pytest.mark.parametrize("keys", [NUMBERS, np.char.add("clé ", NUMBERS.astype(str))])
def test_files_interoperate_with_rust(kind, keys, tmp_path):
    build_filter(kind, keys[INSERTED]).save(tmp_path / "python.cf")
    run_rust_peer("build", tmp_path / "rust.cf", write_key_file(keys[INSERTED], tmp_path), kind)
    masks = []
    for path in (tmp_path / "python.cf", tmp_path / "rust.cf"):
        masks.append(FILTER_CLASSES[kind].load(path).contains_batch(keys))
        hits = run_rust_peer("probe", path, write_key_file(keys, tmp_path)).split()
        assert list(map(int, hits)) == np.flatnonzero(masks[-1]).tolist()
        assert masks[-1][INSERTED].all()
    assert np.array_equal(*masks)


def test_an_untyped_filter_accepts_a_declared_key_type(tmp_path):
    run_rust_peer("build", tmp_path / "rust.cf", write_key_file(np.array([0]), tmp_path), "fixed")
    members = CuckooFilter.load(tmp_path / "rust.cf")
    assert (members.key_type, 0 in members, "0" in members) == (None, True, False)
    with pytest.raises(TypeError, match="declare"):
        members.count(date(1970, 1, 1))
    members.declare_key_type("int")
    with pytest.raises(TypeError, match="text keys"):
        members.count("0")


@pytest.mark.parametrize("key", ["number", "text", "day", "price", "day,text"])
def test_files_interoperate_with_the_cli(key, tmp_path):
    rows = np.arange(50_000)
    table = pa.table(
        {
            "row": rows,
            "number": pa.array(rows - 9, mask=rows % 7 == 0),
            "text": np.char.add("00", rows.astype(str)),
            "day": rows.astype("M8[D]"),
            "price": [Decimal(row).scaleb(-2) for row in range(len(rows))],
        }
    )
    keys, inserted_rows = table.select(key.split(",")), rows[INSERTED]
    probe_path, build_path = tmp_path / "probe.parquet", tmp_path / "build.parquet"
    pq.write_table(table, probe_path)
    pq.write_table(table.take(inserted_rows), build_path)
    python_path, cli_path = tmp_path / "python.cf", tmp_path / "cli.cf"
    output_path = tmp_path / "output.parquet"
    build_filter("fixed", keys.take(inserted_rows)).save(python_path)
    run_cuckoo("build", build_path, "--key", key, "-o", cli_path)

    for path in (python_path, cli_path):
        members = CuckooFilter.load(path)
        mask = members.contains_batch(keys)
        assert mask[INSERTED].sum() == len(members) == len(keys.take(inserted_rows).drop_null())
        run_cuckoo("probe", path, probe_path, "--key", key, "-o", output_path)
        assert pq.read_table(output_path)["row"].to_pylist() == rows[mask].tolist()
        assert json.loads(run_cuckoo("info", path, "--json"))["key_type"] == members.key_type

    run_cuckoo("remove", python_path, build_path, "--key", key)
    assert len(CuckooFilter.load(python_path)) == 0
    members.remove_batch(keys.take(inserted_rows))
    assert len(members) == 0
