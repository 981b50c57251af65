"""The operations of each class."""

import doctest

import numpy as np
import pyarrow as pa
import pytest

import cuckoo_simd
from cuckoo_simd import AbsentKeyError, CuckooFilter, FilterFullError, FrozenFilter, GrowingFilter

KEYS = np.random.default_rng(1).permutation(200_000)


def test_a_filter_is_a_multiset(mutable_class):
    members = mutable_class(10)
    members.add(7)
    members.insert_batch([7, 8])
    assert (len(members), members.count(7), members.count(9)) == (3, 2, 0)
    assert [members.remove(7) for _ in range(2)] == [True, True]
    with pytest.raises(AbsentKeyError, match="the key 7 is not in the filter"):
        members.remove(7)
    assert (7 in members, 8 in members) == (False, True)
    members.clear()
    assert (len(members), 8 in members, members.key_type) == (0, False, "int")


@pytest.mark.parametrize("rate", [0.01, 0.001])
def test_false_positive_rate_is_bounded_with_no_false_negatives(mutable_class, rate):
    members = mutable_class(len(KEYS), rate)
    members.insert_batch(KEYS)
    assert members.contains_batch(-1 - KEYS).mean() <= rate * 1.2
    assert members.false_positive_rate <= members.max_false_positive_rate <= rate
    members.remove_batch(KEYS[::2])
    assert members.contains_batch(KEYS[1::2]).all()


def test_filter_full_error_reports_the_inserted_row_count():
    members = CuckooFilter(1000, 1e-8)
    keys = pa.chunked_array([[None, *range(600)], list(range(600, 2000))])
    with pytest.raises(FilterFullError, match="1001 leading keys") as raised:
        members.insert_batch(keys)
    assert (raised.value.inserted, raised.value.capacity, len(members)) == (1001, 1000, 1000)
    with pytest.raises(FilterFullError):
        members.add(-1)
    assert members.contains_batch(range(1000)).all()


def test_remove_batch_is_atomic_across_chunks(mutable_class):
    members = mutable_class(10)
    members.insert_batch([1, 2, 3])
    with pytest.raises(AbsentKeyError, match=r"^the key at position 3") as raised:
        members.remove_batch(pa.chunked_array([[1, None], [2, 9]]))
    assert raised.value.position == 3
    assert members.contains_batch([1, 2, 3]).all()


def test_growth_stops_only_at_max_bytes():
    members = GrowingFilter(100, 0.001)
    members.insert_batch(KEYS)
    assert members.contains_batch(KEYS).all()
    with pytest.raises(FilterFullError):
        GrowingFilter(100, max_bytes=50_000).insert_batch(KEYS)


def test_merge_adds_counts(mutable_class):
    target, source = mutable_class(100), mutable_class(100)
    target.insert_batch([1, 2])
    source.insert_batch([2.0, 3.5])
    target.merge(source)
    target.merge(target)
    assert [target.count(key) for key in (1, 2, 3.5)] == [2, 4, 2]
    assert len(source) == 2


def test_a_failed_merge_leaves_the_target_unchanged():
    target, text_filter, full_filter = CuckooFilter(100), CuckooFilter(100), CuckooFilter(100)
    target.add(-1)
    text_filter.add("a")
    full_filter.insert_batch(range(100))
    original_bytes = target.to_bytes()
    for other, error in [
        (CuckooFilter(100, seed=1), ValueError),
        (CuckooFilter(100_000), ValueError),
        (text_filter, TypeError),
        (GrowingFilter(100), TypeError),
        (target.freeze(), TypeError),
        (full_filter, FilterFullError),
    ]:
        with pytest.raises(error):
            target.merge(other)
        assert target.to_bytes() == original_bytes


def test_a_frozen_filter_is_sized_for_distinct_keys():
    members = FrozenFilter.from_keys(KEYS % 1000)
    assert members.contains_batch(range(1000)).all()
    assert members.size_in_bytes < 4000
    assert not hasattr(members, "add")
    assert not hasattr(members, "remove_batch")


def test_repr_and_properties():
    members = CuckooFilter(1e3, key_type="text,date", nulls_equal=True, seed=5)
    assert repr(members).startswith(
        "<CuckooFilter len=0 capacity=1000 key_type=text,date nulls_equal=True"
    )
    assert (members.seed, members.load_factor, members.nulls_equal) == (5, 0, True)
    assert members.backend in ("avx512", "avx2", "sse2", "neon", "scalar")
    assert CuckooFilter(1).key_type is None


def test_docstrings():
    assert doctest.testmod(cuckoo_simd) == (0, 4)
    for class_ in (CuckooFilter, GrowingFilter, FrozenFilter):
        public_names = [name for name in dir(class_) if not name.startswith("_")]
        assert [name for name in public_names if not getattr(class_, name).__doc__] == []


@pytest.mark.parametrize("key", [1.5, "fig", (1, "fig")])
def test_removing_an_absent_key_raises_key_error(mutable_class, key):
    members = mutable_class(10)
    with pytest.raises(KeyError) as raised:
        members.remove(key)
    assert isinstance(raised.value, AbsentKeyError)
    assert raised.value.position == 0
    assert repr(key) in str(raised.value)
