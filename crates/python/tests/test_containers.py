"""Equal values are one key in every batch container."""

import array
import itertools
import subprocess
import sys
import tracemalloc
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from cuckoo_simd import CuckooFilter, FrozenFilter


def make_strided(values):
    return np.repeat(np.array(values), 3)[::3]


def make_read_only(values):
    keys = np.array(values)
    keys.flags.writeable = False
    return keys


def make_byte_swapped(values):
    keys = np.array(values)
    return keys.astype(keys.dtype.newbyteorder())


def make_unaligned(values):
    keys = np.array(values)
    return np.frombuffer(b"\0" + keys.tobytes(), keys.dtype, offset=1)


def make_chunked(values):
    keys = pa.array(values)
    return pa.chunked_array([keys[:1], keys[:0], keys[1:]])


def bind_types(make, *types):
    return [lambda values, type_=type_: make(values, type_) for type_ in types]


def make_series(values, dtype=None):
    return pd.Series(values, dtype=dtype, index=[9] * len(values))


def make_duckdb_relation(values):
    table = pa.table({"key": values})
    # DuckDB turns durations into intervals, which cannot be keys.
    return table if pa.types.is_duration(table["key"].type) else duckdb.from_arrow(table)


# Container constructors that accept any values, including nulls.
GENERIC_CONTAINERS = [
    list,
    tuple,
    iter,
    lambda values: np.array(values, object),
    pa.array,
    make_chunked,
    lambda values: pa.array(values[:1] * 5 + values)[5:],
    lambda values: pa.table({"key": values}),
    lambda values: pa.table({"key": values}).to_reader(max_chunksize=2),
    make_duckdb_relation,
    pl.Series,
    lambda values: pl.DataFrame({"key": values}),
    lambda values: pl.concat([pl.Series(values)[:1], pl.Series(values)[1:]], rechunk=False),
    make_series,
    *bind_types(make_series, object, "category"),
    lambda values: make_series(values).to_frame(),
    lambda values: make_series(values).array,
    lambda values: make_series(values).convert_dtypes(),
    lambda values: pd.Series(pd.arrays.ArrowExtensionArray(make_chunked(values))),
    pd.Index,
]
NUMPY_CONTAINERS = [np.array, make_strided, make_read_only, make_byte_swapped, make_unaligned]
NUMPY_CONTAINERS.append(lambda values: list(np.array(values)))
DATETIMES = [datetime(2024, 2, 29, 12, 30, 1), datetime(1960, 1, 1), datetime(2024, 2, 29, 12, 30)]
UTC_DATETIMES = [value.replace(tzinfo=UTC) for value in DATETIMES]
UNITS = ["s", "ms", "us", "ns"]

# Two keys to insert and one absent key, with the additional containers for their type.
CASES = {
    "int": (
        [7, -3, 8],
        NUMPY_CONTAINERS
        + bind_types(np.array, "i1", "i2", "i4", "f2", "f4", "f8")
        + bind_types(make_series, "Int16", "Float64", "Sparse[int]")
        + bind_types(lambda v, t: pl.Series(v, dtype=t), pl.Int128, pl.Object)
        + [lambda values: array.array("q", values), lambda values: map(Decimal, values)],
    ),
    "uint": (
        [2**64 - 1, 2**63, 2**63 + 1],
        [list, iter, make_series, *bind_types(np.array, "u8"), *bind_types(pa.array, pa.uint64())],
    ),
    "float": ([0.5, -1e300, 0.25], NUMPY_CONTAINERS),
    "text": (
        ["größer als zwölf 🐦", "", "fig"],
        NUMPY_CONTAINERS
        + bind_types(np.array, "U40", np.dtypes.StringDType())
        + bind_types(pa.array, pa.large_string(), pa.string_view(), pa.binary())
        + bind_types(make_series, "string[python]")
        + [
            lambda values: np.array([value.encode() for value in values]),
            lambda values: pa.array(values).dictionary_encode(),
            lambda values: pl.Series(values, dtype=pl.Categorical),
        ],
    ),
    "bytes": ([b"\xff\0a", b"b", b"\xff"], [*NUMPY_CONTAINERS, lambda v: map(bytearray, v)]),
    "decimal": (
        [Decimal("1.50"), Decimal("-20"), Decimal("0.15")],
        bind_types(pa.array, pa.decimal128(10, 4), pa.decimal256(60, 30)),
    ),
    "date": (
        [date(2024, 2, 29), date(1960, 1, 1), date(2024, 3, 1)],
        [*bind_types(np.array, "M8[D]", "M8[h]", "M8[ns]"), lambda v: list(np.array(v, "M8[D]"))],
    ),
    "timestamp": (
        DATETIMES,
        bind_types(np.array, *(f"M8[{unit}]" for unit in UNITS), ">M8[s]", "M8[500ms]")
        + [lambda values: map(pd.Timestamp, values), lambda values: map(np.datetime64, values)],
    ),
    "instant": (
        UTC_DATETIMES,
        [
            lambda values: make_series(values).dt.tz_convert("Asia/Tokyo"),
            lambda values: [value.astimezone(timezone(timedelta(hours=-7))) for value in values],
        ],
    ),
    "time": ([time(1, 2, 3, 4), time(0), time(1, 2, 3)], []),
    "duration": (
        [timedelta(days=2), timedelta(minutes=-1), timedelta(0)],
        bind_types(np.array, "m8[m]", "m8[ns]")
        + [lambda values: map(pd.Timedelta, values), lambda values: map(np.timedelta64, values)],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_every_container_yields_the_same_keys(case):
    values, containers = CASES[case]
    if case != "uint":  # Type inference overflows on these values.
        containers = GENERIC_CONTAINERS + containers
    reference = CuckooFilter(10)
    reference.add(values[0])
    reference.add(values[1])
    for index, container in enumerate(containers):
        mask = reference.contains_batch(container(values))
        assert (mask.dtype, mask.tolist()) == (bool, [True, True, False]), index
        built = CuckooFilter(10)
        built.insert_batch(container(values[:2]))
        assert [value in built for value in values] == [True, True, False], index
        built.remove_batch(container(values[:2]))
        assert len(built) == 0, index


@pytest.mark.parametrize("nulls_equal", [False, True])
@pytest.mark.parametrize("case", sorted(set(CASES) - {"uint"}))
def test_nulls_are_skipped_unless_nulls_equal(case, nulls_equal):
    first, second, _ = CASES[case][0]
    for index, container in enumerate(GENERIC_CONTAINERS):
        members = CuckooFilter(10, nulls_equal=nulls_equal)
        members.insert_batch(container([first, None, second]))
        assert len(members) == 2 + nulls_equal, index
        assert (first in members, None in members) == (True, nulls_equal), index
        mask = members.contains_batch(container([None, second, None]))
        assert mask.tolist() == [nulls_equal, True, nulls_equal], index


@pytest.mark.parametrize(
    "null",
    [None, pd.NA, pd.NaT, np.datetime64("NaT", "s"), np.nan, np.float32("nan"), np.ma.masked],
)
def test_each_null_representation_in_text(null):
    members = CuckooFilter(10)
    members.insert_batch(iter([null, null, "fig", null]))
    members.add(null)
    assert (len(members), members.key_type) == (1, "text")
    assert members.contains_batch([null, "fig"]).tolist() == [False, True]
    assert members.contains_batch([null]).tolist() == [False]
    assert (null in members, members.count(null), members.remove(null)) == (False, 0, False)


def test_nan_among_numbers_is_a_key():
    for build in ([np.nan, 1], np.array([-np.nan, 1]), pl.Series([np.nan, 1.0])):
        members = FrozenFilter.from_keys(build)
        assert np.nan in members
        for container in (list, np.array, pa.array, pd.Series):
            assert members.contains_batch(container([np.nan, 2.0])).tolist() == [True, False]


def test_columns_with_no_values_have_no_type():
    members = FrozenFilter.from_keys(["fig"])
    for empty in ([], np.array([]), pd.Series([], dtype=float), pl.Series([]), range(0)):
        assert members.contains_batch(empty).shape == (0,)
    for nulls in (pd.Series([np.nan] * 2), pl.Series([None] * 2), pa.nulls(2)):
        assert members.contains_batch(nulls).tolist() == [False, False]


def test_masked_arrays_and_nat():
    members = FrozenFilter.from_keys(np.ma.array([1, 2], mask=[False, True]))
    assert members.contains_batch([1, 2]).tolist() == [True, False]
    assert len(FrozenFilter.from_keys(np.ma.array(["a", "b"], mask=[False, True]))) == 1
    assert len(FrozenFilter.from_keys(np.array(["2024-01-01", "NaT"], "M8[D]"))) == 1


@pytest.mark.parametrize(
    ("key", "equal_key"),
    [
        (1, True),
        (0, -0.0),
        (1, np.True_),
        (2**70, Decimal(2**70)),
        (-(2**200), Decimal(-(2**200))),
        (10**30, Decimal("1E+30")),
        (Decimal("0.5"), Decimal("0.5" + "0" * 200)),
        (pd.Timestamp(1), np.datetime64(1, "ns")),
        (pd.Timedelta(-1), np.timedelta64(-1, "ns")),
        (date(9999, 1, 1), pd.Timestamp("9999-01-01")),
        ("fig", pa.scalar("fig")),
        ((1, ("a", 2)), (1.0, b"a", 2)),
    ],
)
def test_equal_scalars(key, equal_key):
    members = CuckooFilter(10)
    members.add(key)
    assert members.count(equal_key) == 1
    assert members.remove(equal_key)
    assert key not in members


def test_a_list_may_mix_numeric_types():
    keys = [1, 2, 2**64, None, 3.0, True]
    members = CuckooFilter(10)
    members.insert_batch(keys)
    assert [members.count(key) for key in keys] == [2, 1, 1, 0, 1, 2]


def test_integers_at_each_boundary():
    boundaries = [sign * 2**bits for bits in (31, 63, 64, 127) for sign in (1, -1)]
    keys = [boundary + step for boundary in boundaries for step in (-1, 0, 1)]
    for key in keys:
        members = FrozenFilter.from_keys(pa.array([Decimal(key)]), 1e-8)
        assert [other for other in keys if other in members] == [key]
        assert members.contains_batch([key, key + 2]).tolist() == [True, False]


def test_keys_of_several_columns():
    rows = [(1, "a"), (2, "b"), (1, "b"), (2, None)]
    frame = pd.DataFrame(rows, columns=["n", "s"], index=list("wxyz"))
    table = pa.table({"n": [1, 2, 1, 2], "s": make_chunked(["a", "b", "b", None])})
    containers = [
        rows,
        frame,
        frame.astype(object),
        table,
        table.to_struct_array(),
        table.to_pandas(types_mapper=pd.ArrowDtype),
        pl.from_arrow(table),
        pd.MultiIndex.from_frame(frame),
        frame.to_records(index=False),
    ]
    members = FrozenFilter.from_keys([rows[0], rows[1], rows[3]])
    for index, keys in enumerate(containers):
        assert members.contains_batch(keys).tolist() == [True, True, False, False], index
    numbers = np.array([(1, 2.5), (2, 2.5)], "i1,f8")
    assert FrozenFilter.from_keys([(1, 2.5)]).contains_batch(numbers).tolist() == [True, False]


def test_polars_types_that_are_not_standard_arrow():
    rows = [(-(2**127), pd.Timestamp(1), None), (2**127 - 1, pd.Timestamp(1), None)]
    members = FrozenFilter.from_keys(rows, nulls_equal=True)
    wide = pl.Series([-(2**127), 2**127 - 1, 2**127 - 2, None], dtype=pl.Int128)
    frame = pl.DataFrame({"wide": wide, "timestamp": np.ones(4, "M8[ns]"), "null": None})
    for keys in (frame, frame.to_struct()):
        assert members.contains_batch(keys).tolist() == [True, True, False, False]
    with pytest.raises(TypeError, match="Object column"):
        members.contains_batch(frame.with_columns(null=pl.Series([None] * 4, dtype=pl.Object)))


@pytest.mark.parametrize(
    "type_",
    [
        pa.bool_(),
        pa.int16(),
        pa.float32(),
        pa.decimal128(30, 2),
        pa.string(),
        pa.large_string(),
        pa.string_view(),
        pa.binary(3),
        pa.dictionary(pa.int8(), pa.string()),
    ],
    ids=str,
)
def test_slices_of_each_arrow_layout(type_):
    keys = pa.array([None if row % 7 == 0 else row % 90 for row in range(200)])
    if type_ in (pa.string_view(), pa.binary(3)) or pa.types.is_dictionary(type_):
        keys = pc.utf8_lpad(keys.cast(pa.string()), 3 if type_ == pa.binary(3) else 20)
    keys = keys.cast(type_)
    members = FrozenFilter.from_keys(keys.to_pylist()[:40:3], 1e-8)
    expected = [key in members for key in keys.to_pylist()]
    nested = pa.StructArray.from_arrays([pa.StructArray.from_arrays([keys], ["a"])], ["b"])
    for unsliced in (keys, nested, pa.record_batch({"key": nested}), pa.chunked_array([nested])):
        for start in [*range(66), 200]:
            assert members.contains_batch(unsliced[start:]).tolist() == expected[start:]


def test_masks_are_aligned_at_every_length_and_offset():
    members = FrozenFilter.from_keys(range(0, 600, 3), 1e-8)
    keys = pa.array(range(600))
    for start, length in itertools.product(range(10), [*range(70), 255, 256, 513]):
        stop = start + length
        chunks = pa.chunked_array([keys[:start], keys[start:stop], keys[stop:]])
        assert members.contains_batch(chunks).tolist() == [key % 3 == 0 for key in range(600)]


@pytest.mark.parametrize("container", [np.asarray, pa.array, pl.Series, pd.Series])
def test_contiguous_input_is_not_copied(container):
    keys = container(np.arange(1_000_000))
    members = CuckooFilter(1_000_000)
    tracemalloc.start()
    members.insert_batch(keys)
    assert members.contains_batch(keys).all()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2_000_000


@pytest.mark.parametrize("blocked_modules", [("pyarrow", "pandas", "polars"), ("pyarrow",)])
def test_numpy_is_the_only_requirement(blocked_modules):
    program = f"""
import sys
sys.modules.update(dict.fromkeys({blocked_modules}))
import datetime, numpy, cuckoo_simd
assert datetime.date.min in cuckoo_simd.FrozenFilter.from_keys([datetime.date.min])
members = cuckoo_simd.FrozenFilter.from_keys(numpy.array(["a"]))
if "pandas" not in {blocked_modules}:
    import pandas, polars
    for keys in pandas.Series(["a", None]), pandas.Categorical(["a", "b"]), polars.Series([*"ab"]):
        assert members.contains_batch(keys).tolist() == [True, False]
assert members.contains_batch(iter("ab")).tolist() == [True, False]
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_uuids_match_as_objects_text_and_bytes(mutable_class):
    present, absent = UUID(int=0xABC << 100), UUID(int=0xDEF << 100)
    encoders = [lambda uuid: uuid, lambda uuid: uuid.hex.upper(), lambda uuid: uuid.bytes]
    for insert_index, probe_index in [(0, 0), (0, 1), (0, 2), (1, 0), (1, 2), (2, 0), (2, 1)]:
        members = mutable_class(10)
        members.add(encoders[insert_index](present))
        keys = [encoders[probe_index](present), encoders[probe_index](absent)]
        assert [key in members for key in keys * 2] == [True, False] * 2
        assert list(members.contains_batch(keys)) == [True, False]
        assert list(members.contains_batch(pd.Series(keys, dtype=object))) == [True, False]
        members.insert_batch(keys[1:])
        members.remove(keys[0])
        assert list(members.contains_batch(keys)) == [False, True]


def test_text_filter_matches_uuids_in_every_format(mutable_class):
    uuids = [UUID(int=0xABC << shift) for shift in range(4)]
    texts = [str(uuids[0]), str(uuids[1]), uuids[2].hex, str(uuids[3]).upper()]
    text_filter, tuple_filter = mutable_class(10), mutable_class(10)
    for text in texts:
        text_filter.add(text)
        tuple_filter.add((text, 1))
    for members in (text_filter, *map(FrozenFilter.from_keys, (texts, np.array(texts)))):
        assert members.contains_batch(uuids).all()
    assert all((uuid, 1) in tuple_filter for uuid in uuids)
    assert FrozenFilter.from_keys(uuids).contains_batch(np.array(texts)).all()


def test_tables_pair_columns_by_position_and_structs_check_names():
    forward, backward = pa.table({"a": [1], "b": [2]}), pa.table({"b": [1], "a": [2]})
    for convert in (lambda t: t, lambda t: t.to_batches()[0], pl.from_arrow, duckdb.from_arrow):
        assert FrozenFilter.from_keys(convert(forward)).contains_batch(convert(backward)).all()
    for convert in (pa.Table.to_struct_array, lambda table: pl.from_arrow(table).to_struct()):
        with pytest.raises(TypeError, match="put the fields in one order"):
            FrozenFilter.from_keys(convert(forward)).contains_batch(convert(backward))


def test_scalars_keep_their_precision_and_width():
    times = pa.array([1, 1001], pa.time64("ns"))
    assert FrozenFilter.from_keys(times).contains_batch(list(times)).all()
    floats = np.array([2**24], np.float32)
    frame = pd.DataFrame({"n": floats, "s": pd.Series(["a"], dtype=object)})
    for key, batch in [(2**24 + 1, list(pa.array(floats))), ((2**24 + 1, "a"), frame)]:
        members = FrozenFilter.from_keys([key])
        with pytest.raises(TypeError, match="float32 rounds"):
            members.contains_batch(batch)
