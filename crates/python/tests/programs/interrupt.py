"""A signal handler runs during each long call, and its exception stops the call.

The timer repeats. A call that ignored signals would run the handler once, on its return, so the
handler raises only on its third run. No assertion depends on elapsed time.
"""

import mmap
import signal

import numpy as np
import pyarrow as pa
import pytest

from cuckoo_simd import CuckooFilter, FrozenFilter, GrowingFilter

KEY_COUNT = 30_000_000


def interrupt_call(call, keys):
    run_count = 0

    def handle_alarm(*_):
        nonlocal run_count
        run_count += 1
        if run_count == 3:
            raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, handle_alarm)
    signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
    with pytest.raises(KeyboardInterrupt):
        call(keys)
    signal.setitimer(signal.ITIMER_REAL, 0)


keys = np.arange(KEY_COUNT)
for members in GrowingFilter(1000), CuckooFilter(KEY_COUNT, 1e-8):
    interrupt_call(members.insert_batch, keys)
    inserted_count = len(members)
    assert inserted_count < KEY_COUNT
    assert members.key_type == ("int" if inserted_count else None)
    assert members.contains_batch(keys[:inserted_count]).all()

members.insert_batch(keys[inserted_count:])
interrupt_call(members.remove_batch, keys.view(np.uint64))
assert len(members) == KEY_COUNT
assert members.contains_batch(keys).all()

interrupt_call(FrozenFilter.from_keys, keys)
repeated_keys = pa.chunked_array([keys] * 10)
interrupt_call(lambda keys: members.contains_batch(keys, threads=1), repeated_keys)
for batch in [[1] * KEY_COUNT, np.zeros(KEY_COUNT, "U4"), range(10 * KEY_COUNT)]:
    interrupt_call(CuckooFilter(10).contains_batch, batch)

# NumPy's reference to a mapping does not keep it from being closed.
for call in members.remove_batch, FrozenFilter.from_keys, GrowingFilter().insert_batch:
    with mmap.mmap(-1, keys.nbytes) as memory:
        mapped_keys = np.ndarray(KEY_COUNT, np.int64, buffer=memory)
        mapped_keys[:] = keys
        interrupt_call(call, mapped_keys)
    assert len(members) == KEY_COUNT

# A handler may use the filter of the call, and one that does not raise lets the call finish.
lengths = []
signal.signal(signal.SIGALRM, lambda *_: lengths.append(len(members)))
signal.setitimer(signal.ITIMER_REAL, 0.01)
members.remove_batch(keys)
assert len(members) == 0
assert lengths in ([0], [KEY_COUNT])

# The interpreter exits while a worker is still running.
interrupt_call(members.insert_batch, repeated_keys)
print("passed")
