"""Invalid input raises an exception that names the cause, and leaves the filter unchanged."""

from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from cuckoo_simd import CuckooFilter, Filter, FrozenFilter, MutableFilter


@pytest.mark.parametrize(
    ("stored_key", "probe_key", "message"),
    [
        ("7", 7, "int keys with the filter's text"),
        (7, "7", "text keys with the filter's int"),
        (7, date(2024, 1, 1), "date keys"),
        (datetime(2024, 1, 1), datetime(2024, 1, 1, tzinfo=UTC), "time zone"),
        (Decimal("0.1"), 0.1, "approximates"),
        (2**53 + 1, 2.0**53, r"2\^53"),
        ((1, 2), 1, "2-column"),
    ],
)
def test_types_that_cannot_be_compared(mutable_class, stored_key, probe_key, message):
    members = mutable_class(10)
    members.add(stored_key)
    original_bytes = members.to_bytes()
    for call in (members.__contains__, members.add, members.remove, members.count):
        with pytest.raises(TypeError, match=message):
            call(probe_key)
    for call in (members.contains_batch, members.insert_batch, members.remove_batch):
        for container in (list, np.array, pa.array, pl.Series, pd.Series):
            with pytest.raises(TypeError, match=message):
                call(container([probe_key]))
    assert members.to_bytes() == original_bytes


def test_a_key_type_change_invalidates_cached_type_checks(mutable_class):
    members = mutable_class(10)
    assert ("7" in members, 2**53 in members) == (False, False)
    members.add(7)
    with pytest.raises(TypeError, match="text keys"):
        members.__contains__("7")
    assert 2**53 not in members
    members.insert_batch([2.0**53])
    assert 2**53 - 1 not in members
    for call in (members.__contains__, members.add):
        with pytest.raises(TypeError, match=r"2\^53"):
            call(2**53)
    members.add(7)
    members.clear()
    members.declare_key_type("text")
    with pytest.raises(TypeError, match="int keys"):
        members.add(7)


def make_failing_iterator():
    yield 2
    raise LookupError("the source failed")


def make_failing_stream():
    batch = pa.record_batch({"key": [2]})
    return pa.RecordBatchReader.from_batches(batch.schema, (batch for _ in make_failing_iterator()))


class ConsumedCapsuleExporter:
    """Exports capsules that another consumer has already released."""

    def __arrow_c_array__(self, requested_schema=None):
        capsules = pa.array([2]).__arrow_c_array__()
        pa.Array._import_from_c_capsule(*capsules)
        return capsules


class WrongCapsuleExporter:
    def __arrow_c_stream__(self, requested_schema=None):
        return pa.int64().__arrow_c_schema__()


@pytest.mark.parametrize(
    ("keys", "error", "message"),
    [
        ("abc", TypeError, "put it in a list"),
        (b"abc", TypeError, "put it in a list"),
        (7, TypeError, "not iterable"),
        (None, TypeError, "not iterable"),
        ([2, "a"], TypeError, "position 1"),
        ([2, [3]], TypeError, "list cannot be a key"),
        ([object()], TypeError, "object cannot be a key"),
        ([time(1, tzinfo=UTC)], TypeError, "time cannot be a key"),
        ([UUID(int=1)], TypeError, "uuid keys with the filter's int keys"),
        (pl.Series([{}]), ValueError, "at least one column"),
        ([()], ValueError, "at least one column"),
        ([2**300], OverflowError, "255 bits"),
        ([Decimal("1" * 5000)], OverflowError, "5000 digits"),
        (["\ud800"], UnicodeEncodeError, "surrogate"),
        (np.array(["\ud800"]), ValueError, "not Unicode"),
        (np.zeros((2, 2)), ValueError, "one dimension"),
        (np.array(2), ValueError, "one dimension"),
        (np.array([1j]), TypeError, "complex128"),
        (np.array([1], "m8[M]"), TypeError, "nanoseconds"),
        (np.broadcast_to(1, 2**50), MemoryError, "allocate"),
        (pa.array([[2]]), TypeError, "cannot be a key"),
        (pa.chunked_array([], pa.string()), TypeError, "text keys"),
        (pa.table({}), ValueError, "at least one column"),
        (pd.DataFrame(), ValueError, "at least one column"),
        (pd.period_range("2024", periods=1), TypeError, "Period"),
        (pl.LazyFrame({"key": [2]}), TypeError, "collect"),
        (make_failing_iterator, LookupError, "the source failed"),
        (make_failing_stream, ValueError, "the source failed"),
        (ConsumedCapsuleExporter, ValueError, "consumed"),
        (WrongCapsuleExporter, ValueError, "name"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_invalid_batches(keys, error, message):
    members = CuckooFilter(10)
    members.add(1)
    original_bytes = members.to_bytes()
    for call in (members.contains_batch, members.insert_batch, members.remove_batch):
        with pytest.raises(error, match=message):
            call(keys() if callable(keys) else keys)
    assert members.to_bytes() == original_bytes


def test_deeply_nested_tuples_raise_recursion_error():
    key = (1,)
    for _ in range(1000):
        key = (key,)
    with pytest.raises(RecursionError):
        CuckooFilter(10).add(key)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((-1,), "not -1"),
        ((2**62,), "capacity"),
        ((2**80,), f"not {2**80}"),
        ((1.5,), "whole"),
        ((float("inf"),), "whole"),
        ((10, 0.0), "rate"),
        ((10, 1.5), "rate"),
        ((10, float("nan")), "rate"),
    ],
)
def test_invalid_constructor_arguments(mutable_class, arguments, message):
    with pytest.raises(ValueError, match=message):
        mutable_class(*arguments)


def test_a_declared_key_type_is_enforced():
    with pytest.raises(ValueError, match="no key type is named"):
        CuckooFilter(10, key_type="integr")
    with pytest.raises(TypeError, match="text keys"):
        CuckooFilter(10, key_type="int").add("a")
    with pytest.raises(TypeError, match="text keys"):
        FrozenFilter.from_keys(["a"], key_type="int")


@pytest.mark.parametrize("class_", [Filter, MutableFilter, FrozenFilter])
def test_classes_with_no_constructor(class_):
    with pytest.raises(TypeError):
        class_()
