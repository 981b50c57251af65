"""Columns of every key type, and helpers for table files and the `cuckoo` command."""

import os
import subprocess
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

UUIDS = [UUID(int=0xCFCD208495D565EF66E7DFF9F98764DA >> shift) for shift in range(0, 120, 15)]
NUMBERS = [0, 1, -1, 7, 100, 2049, 2**24 + 1, 2**53 + 1, 2**63 - 1, 2**64 - 1, 0.5, 0.1, -2.25]
FLOATS = [*NUMBERS, -0.0, float("nan"), float("inf")]
TEXTS = ["", " a", "a", "A", "007", "7", "é", 'say "hi", twice', "two\nlines", "tab\t", "x" * 40]
DATETIMES = [
    datetime(1, 1, 1),
    datetime(1880, 5, 6, 7, 8, 9),
    datetime(1969, 12, 31, 23, 59, 59, 999999),
    datetime(1970, 1, 1),
    datetime(2024, 2, 29),
    datetime(2024, 2, 29, 12, 30, 1, 500000),
    datetime(9999, 12, 31),
]
TIMES = [time(0), time(9, 30), time(9, 30, 1, 500000), time(23, 59, 59, 999999)]
DURATIONS = [timedelta(seconds=seconds) for seconds in (0, 0.5, -1.25, 90, 86_400 * 45, 1e-6)]


@dataclass(frozen=True)
class Sample:
    """The values of one Arrow type. Samples of one family have equal values."""

    family: str
    kind: str
    values: pa.Array
    has_infinity: bool = False

    def __str__(self):
        return f"{self.family} as {self.values.type}"


def make_sample(family, kind, data_type, values):
    """Return a sample of the `values` that `data_type` can represent, and a null."""
    representable = []
    for value in values:
        try:
            stored = pa.array([value], data_type)[0].as_py()
        except (pa.ArrowException, OverflowError, TypeError):
            continue
        if stored == value or pa.types.is_floating(data_type):
            representable.append(value)
    return Sample(family, kind, pa.array([*representable, None], data_type))


def add_infinity(sample):
    """Return `sample` with DuckDB's `infinity` and `-infinity`."""
    width = sample.values.type.bit_width
    ticks = pa.array([2 ** (width - 1) - 1, 1 - 2 ** (width - 1)], f"int{width}")
    values = pa.concat_arrays([sample.values, ticks.view(sample.values.type)])
    return Sample(sample.family, sample.kind, values, has_infinity=True)


def generate_samples():
    yield make_sample("number", "bool", pa.bool_(), [False, True])
    bool_storage = pa.array([0, 1, 2, None], pa.int8())
    yield Sample("number", "bool", pa.ExtensionArray.from_storage(pa.bool8(), bool_storage))
    for name in ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32"):
        yield make_sample("number", "int", pa.type_for_alias(name), NUMBERS)
    yield make_sample("number", "uint", pa.uint64(), NUMBERS)
    for bits in (16, 32, 64):
        for floats in (FLOATS, [value for value in FLOATS if abs(value) < 2000]):
            data_type = pa.type_for_alias(f"float{bits}")
            yield make_sample("number", f"float{bits}", data_type, map(float, floats))
    for data_type in (pa.decimal32(9, 2), pa.decimal64(18, 0), pa.decimal128(30, 9)):
        yield make_sample("number", "decimal", data_type, [Decimal(str(n)) for n in NUMBERS])

    for data_type in (pa.string(), pa.large_string(), pa.string_view()):
        yield make_sample("text", "text", data_type, TEXTS)
    for data_type in (pa.json_(), pa.json_(pa.large_string())):
        yield make_sample("json", "text", data_type, ["7", '{"a": 1}', '{"a":1}', '"a"'])
    blobs = [b"\0\xff", b"\n,", *(text.encode() for text in TEXTS)]
    for data_type in (pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(1)):
        yield make_sample("text", "binary", data_type, blobs)

    storage = pa.array([*(uuid.bytes for uuid in UUIDS), None], pa.binary(16))
    for _ in range(3):
        yield Sample("uuid", "uuid", pa.ExtensionArray.from_storage(pa.uuid(), storage))
    formatters = [str, lambda uuid: uuid.hex.upper(), lambda uuid: f"{{{uuid}}}"]
    for format_uuid in formatters:
        yield make_sample("uuid", "text", pa.string(), map(format_uuid, UUIDS))
    mixed = [formatters[index % 3](uuid) for index, uuid in enumerate(UUIDS)]
    yield make_sample("uuid", "text", pa.string(), mixed)

    dates = [instant.date() for instant in DATETIMES]
    yield add_infinity(make_sample("instant", "date", pa.date32(), dates))
    yield add_infinity(make_sample("instant", "timestamp", pa.timestamp("us"), DATETIMES))
    for data_type in (pa.date32(), pa.date64()):
        yield make_sample("instant", "date", data_type, [*dates, date(2000, 1, 1)])
    utc_datetimes = [instant.replace(tzinfo=UTC) for instant in DATETIMES[1:]]
    for unit, zone in {"s": "UTC", "ms": "+01:00", "us": "America/New_York", "ns": "UTC"}.items():
        yield make_sample("instant", "timestamp", pa.timestamp(unit), DATETIMES)
        yield make_sample("zoned", "timestamptz", pa.timestamp(unit, zone), utc_datetimes)
        time_type = pa.time32(unit) if unit in ("s", "ms") else pa.time64(unit)
        yield make_sample("time", "time", time_type, TIMES)
        yield make_sample("duration", "duration", pa.duration(unit), DURATIONS)


SAMPLES = list(generate_samples())


def connect_duckdb():
    connection = duckdb.connect()
    connection.sql("SET TimeZone = 'UTC'; SET threads = 1")
    return connection


def widen_float16(table):
    """Return `table` in types that DuckDB imports, which `float16` is not."""

    def widen_type(data_type):
        if pa.types.is_struct(data_type):
            return pa.struct([field.with_type(widen_type(field.type)) for field in data_type])
        if pa.types.is_dictionary(data_type):
            return widen_type(data_type.value_type)
        return pa.float32() if data_type == pa.float16() else data_type

    return table.cast(pa.schema(widen_type(pa.struct(table.schema))))


def write_table(table, path):
    """Write `table` with PyArrow, in the format of the extension of `path`."""
    if path.suffix == ".parquet":
        pq.write_table(table, path, row_group_size=5)
        return path
    new_writer = pa.ipc.new_file if path.suffix == ".arrow" else pa.ipc.new_stream
    with new_writer(str(path), table.schema) as writer:
        writer.write_table(table, max_chunksize=5)
    return path


def read_table(path):
    if path.suffix == ".parquet":
        return pq.ParquetFile(path, coerce_int96_timestamp_unit="us").read()
    open_reader = pa.ipc.open_file if path.suffix == ".arrow" else pa.ipc.open_stream
    return open_reader(path.read_bytes()).read_all()


class CommandError(Exception):
    """The message of a `cuckoo` run that exited with status 1."""


def run_cuckoo(*arguments):
    """Return the standard output of the `cuckoo` on `PATH`."""
    # With this variable, the command also prints a panic that it catches.
    environment = os.environ | {"RUST_BACKTRACE": "1"}
    command = ["cuckoo", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, check=False, env=environment)
    message = result.stderr.decode(errors="replace")
    assert result.returncode in (0, 1), message
    assert "panicked" not in message
    if result.returncode:
        assert not result.stdout, message
        raise CommandError(message)
    return result.stdout
