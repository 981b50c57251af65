"""Threads share a filter without errors, lost keys or deadlock."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pytest

from cuckoo_simd import AbsentKeyError, CuckooFilter, FrozenFilter, GrowingFilter


@pytest.fixture
def set_switch_interval():
    original_interval = sys.getswitchinterval()
    yield sys.setswitchinterval
    sys.setswitchinterval(original_interval)


def run_concurrently(*jobs):
    with ThreadPoolExecutor(len(jobs)) as pool:
        for future in [pool.submit(job) for job in jobs]:
            future.result()


@contextmanager
def assert_releases_gil(set_switch_interval):
    """Assert that another thread runs during the block, with preemption disabled."""
    started, order = threading.Event(), []
    other = threading.Thread(target=lambda: (started.wait(), order.append("other")))
    other.start()
    set_switch_interval(1000)
    started.set()
    yield
    order.append("block")
    other.join()
    assert order == ["other", "block"]


def run_during_overwrites(job, array, versions):
    """Run `job` while another thread repeatedly copies each of `versions` into `array`."""
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(job)
        while not future.done():
            for version in versions:
                array[:] = version
        future.result()


def test_concurrent_readers_and_writers(mutable_class, set_switch_interval):
    set_switch_interval(1e-5)
    members = mutable_class(400_000 if mutable_class is CuckooFilter else 1000)
    initial_keys = np.arange(500)
    members.insert_batch(initial_keys)

    def write_batches(start):
        for keys in np.arange(start, start + 150_000).reshape(50, -1):
            members.insert_batch(keys)
            members.remove_batch(keys[::2])

    def write_single_keys():
        for key in range(-20_000, 0):
            members.add(key)
            assert key % 2 or members.remove(key)

    def read_keys():
        for _ in range(50):
            assert members.contains_batch(initial_keys).all()
            assert all(key in members for key in range(500))
            assert FrozenFilter.from_bytes(members.to_bytes()).contains_batch(initial_keys).all()

    writers = [lambda: write_batches(1_000_000), lambda: write_batches(2_000_000)]
    run_concurrently(*writers, write_single_keys, read_keys, read_keys)
    assert len(members) == 500 + 150_000 + 10_000
    for start, stop in [(1_000_001, 1_150_000), (2_000_001, 2_150_000), (-19_999, 0)]:
        assert members.contains_batch(range(start, stop, 2)).all()


@pytest.mark.parametrize("threads", [None, 1, 3, 1000])
def test_a_long_batch_is_split_among_threads(threads):
    keys = np.arange(1_200_003)
    members = FrozenFilter.from_keys(keys[::3], 1e-8)
    column = pa.array(keys, mask=keys % 5 == 0)
    chunks = pa.chunked_array([column[:5], column[5:5], column[5:700_001], column[700_001:]])
    expected = (keys % 3 == 0) & (keys % 5 != 0)
    assert np.array_equal(members.contains_batch(chunks, threads=threads), expected)

    rounded = np.append(np.zeros(len(keys)), 2.0**53)
    with pytest.raises(TypeError, match="rounds"):
        FrozenFilter.from_keys([2**53 + 1]).contains_batch(rounded, threads=threads)
    with pytest.raises(ValueError, match="1 or more"):
        members.contains_batch(keys, threads=0)


def test_merges_in_both_directions(set_switch_interval):
    set_switch_interval(1e-5)
    first, second = CuckooFilter(100_000), CuckooFilter(100_000)
    run_concurrently(
        lambda: [first.merge(second) for _ in range(1000)],
        lambda: [second.merge(first) for _ in range(1000)],
    )
    assert (len(first), len(second)) == (0, 0)


def test_an_iterator_may_use_the_filter_that_it_fills():
    members = CuckooFilter(100)
    members.add(3)
    members.insert_batch(key for key in range(5) if key not in members)
    assert len(members) == 5


@pytest.mark.parametrize("method", ["contains_batch", "insert_batch", "remove_batch"])
def test_batches_release_the_gil(method, set_switch_interval):
    keys = np.arange(4_000_000)
    members = CuckooFilter(len(keys))
    members.insert_batch(keys)
    with assert_releases_gil(set_switch_interval):
        for batch in keys.reshape(20, -1):
            getattr(members, method)(batch)


@pytest.mark.parametrize(
    "insert",
    [GrowingFilter.add, lambda f, key: f.add(float(key)), lambda f, key: f.insert_batch([key])],
    ids=["int", "float", "short batch"],
)
def test_a_doubling_releases_the_gil(insert, set_switch_interval):
    members = GrowingFilter(2_000_000)
    capacity = members.capacity
    members.insert_batch(np.arange(capacity))
    with assert_releases_gil(set_switch_interval):
        # Colliding keys share an entry, so the filter may be a few entries below capacity.
        for key in range(capacity, capacity + 100):
            insert(members, key)
    assert members.capacity == 2 * capacity


@pytest.mark.parametrize("dtype", ["u8", "i8", "f8", "M8[s]", "U2"])
def test_an_array_modified_during_a_call(dtype):
    rng = np.random.default_rng(2)
    versions = [rng.integers(1, 0xD000, 200_000, np.uint32) for _ in range(2)]
    memory = versions[0].copy()
    keys = memory.view(dtype)

    def build_filters():
        for _ in range(10):
            members = GrowingFilter(1000)
            members.insert_batch(keys)
            assert len(members) == len(members.contains_batch(keys)) == len(keys)
            assert len(FrozenFilter.from_keys(keys)) <= len(keys)

    run_during_overwrites(build_filters, memory, versions)


def test_a_failed_remove_rolls_back_while_its_array_is_modified():
    stored = np.arange(400_000)
    members = CuckooFilter(len(stored), 1e-8)
    members.insert_batch(stored)
    keys = np.append(stored[:200_000], -1)

    def remove_batches():
        for _ in range(30):
            with pytest.raises(AbsentKeyError):
                members.remove_batch(keys)

    run_during_overwrites(remove_batches, keys[:-1], stored.reshape(2, -1))
    assert members.contains_batch(stored).all()
