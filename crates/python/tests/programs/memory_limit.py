"""Each large allocation fails under an address-space limit, and the filters keep every key."""

import copy
import itertools
import pickle
import resource
from pathlib import Path

import numpy as np
import pytest

from cuckoo_simd import CuckooFilter, FrozenFilter, GrowingFilter, from_bytes

HEADROOM_BYTES = 16 << 20

keys = np.arange(1000)
members = CuckooFilter(100_000_000)
members.insert_batch(keys)
serialized = members.to_bytes()
growing = GrowingFilter(3_000_000)
# Untouched zeros take address space, but no memory.
zeros = np.zeros(200_000_000, np.int8)
distinct_keys = np.arange(4_000_000)

page_count = int(Path("/proc/self/statm").read_text().split()[0])
limit = page_count * resource.getpagesize() + HEADROOM_BYTES
resource.setrlimit(resource.RLIMIT_AS, (limit, resource.RLIM_INFINITY))

for operation in [
    members.copy,
    members.freeze,
    members.to_bytes,
    lambda: copy.deepcopy(members),
    lambda: pickle.dumps(members),
    lambda: members.merge(members),
    lambda: from_bytes(serialized),
    lambda: CuckooFilter(100_000_000),
    lambda: members.contains_batch(zeros),
    lambda: members.remove_batch(zeros),
    lambda: members.contains_batch(itertools.repeat(1)),
    lambda: FrozenFilter.from_keys(zeros),
    lambda: FrozenFilter.from_keys(itertools.repeat(float("nan"))),
    lambda: growing.insert_batch(distinct_keys),
]:
    with pytest.raises(MemoryError):
        operation()
assert len(members) == len(keys)
assert members.contains_batch(keys).all()
assert len(growing) >= 3_000_000
assert growing.contains_batch(distinct_keys[: len(growing)]).all()

# The second copy of each key needs a counter.
members.insert_batch(distinct_keys)
with pytest.raises(MemoryError):
    members.insert_batch(distinct_keys)
repeat_count = len(members) - len(keys) - len(distinct_keys)
resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
members.remove_batch(np.concatenate([keys, distinct_keys, distinct_keys[:repeat_count]]))
assert len(members) == 0
print("passed")
