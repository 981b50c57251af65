"""A filter keeps every row that DuckDB's join keeps, or raises an error that names the cause."""

import random
import re
from collections import Counter

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from samples import SAMPLES, CommandError, connect_duckdb, run_cuckoo, widen_float16, write_table

from cuckoo_simd import CuckooFilter, FrozenFilter

FAMILIES = sorted({sample.family for sample in SAMPLES})
TYPE_ERROR = re.compile("cannot compare|not a key of type|Interval.* cannot be a key|one order")
DICTIONARY_TYPES = [pa.string(), pa.binary(), pa.int64(), pa.float64(), pa.timestamp("us")]
FILE_FORMATS = ["parquet", "int96.parquet", "duckdb.parquet", "arrow", "arrows", "csv", "tsv"]


def generate_pairs(family, count, rng):
    """Yield pairs of samples, with each sample of `family` on each side."""
    samples = [sample for sample in SAMPLES if sample.family == family]
    for index in range(max(count, 2 * len(samples))):
        pair = samples[index // 2 % len(samples)], rng.choice(samples if index % 10 else SAMPLES)
        # DuckDB casts a blob to JSON by quoting it, and the key rules compare bytes.
        if {"binary", "json"} <= {name for sample in pair for name in (sample.kind, sample.family)}:
            continue
        yield pair if index % 2 else pair[::-1]


def generate_table(sample, is_struct, rng):
    """Return some of the sample's values as the column `key`, in a random layout, with an `id`."""
    indices = rng.choices(range(len(sample.values)), k=16)
    keys = pa.concat_arrays([sample.values.slice(index, 1) for index in indices]).slice(1)
    if is_struct:
        # A key with a null field is null, unless nulls are declared equal.
        fields = [("a", keys), ("b", pa.array([7] * len(keys)))]
        rng.shuffle(fields)
        names, arrays = zip(*fields, strict=True)
        keys = pa.StructArray.from_arrays(arrays, names, mask=keys.is_null())
    elif rng.random() < 0.3 and keys.type in DICTIONARY_TYPES:
        keys = keys.dictionary_encode()
    return pa.table({"id": range(len(keys)), "key": keys})


def query_joined_ids(connection, build, probe):
    """Return the `id` of each row of `probe` that joins, or `None` if DuckDB rejects the join."""
    query = f"SELECT p.id FROM {probe} p SEMI JOIN {build} b ON p.key = b.key"
    try:
        return {row[0] for row in connection.sql(query).fetchall()}
    except (duckdb.BinderException, duckdb.ConversionException):
        return None


def write_input(connection, table, path):
    """Write `table`, and return a relation of the file's contents."""
    name = path.name.split(".")[0]
    connection.register(name, widen_float16(table))
    if path.suffix in (".csv", ".tsv"):
        delimiter = "," if path.suffix == ".csv" else "\t"
        connection.sql(f"FROM {name}").write_csv(str(path), sep=delimiter)
    elif "duckdb" in path.name:
        connection.sql(f"FROM {name}").write_parquet(str(path))
    elif "int96" in path.name:
        pq.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=False)
    else:
        write_table(table, path)
    return f"read_parquet('{path}')" if path.suffix == ".parquet" else name


def choose_file_format(sample, is_struct, rng):
    # DuckDB escapes the bytes of a blob in CSV, and a cell's bytes are the key.
    excluded = {"csv", "tsv"} if is_struct or sample.kind in ("binary", "duration") else set()
    if sample.kind == "duration":
        excluded |= {"duckdb.parquet"}
    if sample.has_infinity or not pa.types.is_timestamp(sample.values.type):
        excluded |= {"int96.parquet"}
    if is_struct and "view" in str(sample.values.type):
        excluded |= {"parquet"}  # PyArrow cannot write a slice of these.
    return rng.choice([name for name in FILE_FORMATS if name not in excluded])


def classify_error(error, case):
    assert TYPE_ERROR.search(str(error)), case
    return "rejected"


def check_outcomes(outcomes):
    """Require matches in a quarter of the joins, so that rejecting every input fails."""
    assert outcomes["matched"] >= outcomes.total() / 4, outcomes


@pytest.mark.parametrize("family", FAMILIES)
def test_cli_keeps_every_joined_row(family, tmp_path):
    rng, connection, outcomes = random.Random(family), connect_duckdb(), Counter()
    for pair in generate_pairs(family, 100 if family in ("number", "instant", "uuid") else 30, rng):
        is_struct = rng.random() < 0.15
        relations, arguments = [], []
        for name, sample in zip(("build", "probe"), pair, strict=True):
            path = tmp_path / f"{name}.{choose_file_format(sample, is_struct, rng)}"
            relations.append(write_input(connection, generate_table(sample, is_struct, rng), path))
            # Text takes the filter's type, and a build reads it as text.
            implied_kind = "text" if name == "build" else pair[0].kind
            is_implied = implied_kind == sample.kind or implied_kind == sample.family == "uuid"
            needs_type = path.suffix in (".csv", ".tsv") and not is_implied
            arguments.append([path, "--key", "key", *(["--type", sample.kind] * needs_type)])
        expected = query_joined_ids(connection, *relations)
        case = f"{pair[0]} in {arguments[0]}, probed with {pair[1]} in {arguments[1]}"

        filter_path, output = tmp_path / "keys.cf", tmp_path / "kept.arrows"
        try:
            run_cuckoo("build", *arguments[0], "-o", filter_path, "--fpr", "1e-8")
            run_cuckoo("probe", filter_path, *arguments[1], "-o", output)
        except CommandError as error:
            outcomes[classify_error(error, case)] += 1
            continue
        kept = pa.ipc.open_stream(output.read_bytes()).read_all()["id"].cast(pa.int64())
        assert (expected or set()) <= set(kept.to_pylist()), case
        outcomes["matched" if expected else "empty"] += 1
    check_outcomes(outcomes)


CONTAINERS = {
    "array": lambda table, _: table["key"].combine_chunks(),
    "chunks": lambda table, _: pa.chunked_array(
        [*table["key"][:4].chunks, *table["key"][4:].chunks]
    ),
    "table": lambda table, _: table.select(["key"]),
    "stream": lambda table, _: table.select(["key"]).to_reader(max_chunksize=4),
    "duckdb": lambda table, connection: connection.from_arrow(widen_float16(table)).select("key"),
    "polars": lambda table, _: pl.from_arrow(widen_float16(table))["key"],
    "pandas": lambda table, _: table.to_pandas(types_mapper=pd.ArrowDtype)["key"],
    "list": lambda table, _: table["key"].to_pylist(),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_python_keeps_every_joined_row(family):
    rng, connection, outcomes = random.Random(family), connect_duckdb(), Counter()
    for pair in generate_pairs(family, 150, rng):
        is_struct = rng.random() < 0.15
        tables = [generate_table(sample, is_struct, rng) for sample in pair]
        # Python's dates have no infinity, and a `dict` cannot be a key.
        has_objects = not is_struct and not any(sample.has_infinity for sample in pair)
        names = rng.choices(list(CONTAINERS)[: None if has_objects else -1], k=2)
        for side, name, table in zip(("build", "probe"), names, tables, strict=True):
            rows = widen_float16(table)
            if name == "duckdb" and pair[side == "probe"].kind == "uuid":
                # DuckDB exports a UUID as text.
                rows = pa.table(connection.cursor().from_arrow(rows))
            connection.register(side, rows)
        expected = query_joined_ids(connection, "build", "probe")
        case = f"{pair[0]} in {names[0]}, probed with {pair[1]} in {names[1]}"
        build, probe = (
            CONTAINERS[name](table, connection.cursor())
            for name, table in zip(names, tables, strict=True)
        )
        try:
            if rng.random() < 0.5:
                members = FrozenFilter.from_keys(build, 1e-8)
            else:
                members = CuckooFilter(100, 1e-8)
                members.insert_batch(build)
            kept = np.flatnonzero(members.contains_batch(probe))
        except TypeError as error:
            outcomes[classify_error(error, case)] += 1
            continue
        assert (expected or set()) <= set(kept), case
        if names[1] == "list":
            assert [index for index, key in enumerate(probe) if key in members] == list(kept), case
        outcomes["matched" if expected else "empty"] += 1
    check_outcomes(outcomes)
