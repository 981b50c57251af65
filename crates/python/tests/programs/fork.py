"""Forks while a thread makes batch calls. A child succeeds, or raises during a write."""

import os
import signal
import sys
import threading
import time

import numpy as np

from cuckoo_simd import CuckooFilter, FrozenFilter

CHILD_TIMEOUT_SECONDS = 60
FORK_COUNT = 8
EXIT_SUCCESS, EXIT_FORK_ERROR, EXIT_FAILURE = 0, 3, 4

is_writing = sys.argv[1] == "write"
keys = np.arange(2_200_000)
members = CuckooFilter(len(keys) + 1, 1e-8)
members.insert_batch(keys)
stop_event = threading.Event()


def repeat_batches():
    while not stop_event.is_set():
        # The short batch runs on the calling thread, and the long one on a worker.
        for batch in keys[:1_000_000], keys:
            if is_writing:
                members.remove_batch(batch)
                members.insert_batch(batch)
            else:
                members.contains_batch(batch)


def check_filter_in_child():
    assert FrozenFilter.from_keys([1]).contains_batch(keys).any()
    try:
        members.add(-1)
    except RuntimeError as error:
        return EXIT_FORK_ERROR if "during the fork" in str(error) else EXIT_FAILURE
    assert members.contains_batch(keys).sum() == len(members) - 1
    return EXIT_SUCCESS


thread = threading.Thread(target=repeat_batches)
thread.start()
exit_codes = set()
for _ in range(FORK_COUNT):
    if (child_pid := os.fork()) == 0:
        signal.alarm(CHILD_TIMEOUT_SECONDS)
        exit_code = EXIT_FAILURE
        try:
            exit_code = check_filter_in_child()
        finally:
            os._exit(exit_code)
    exit_codes.add(os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1]))
    if not exit_codes <= {EXIT_SUCCESS, EXIT_FORK_ERROR}:
        break
    time.sleep(0.01)
stop_event.set()
thread.join()

assert exit_codes - {EXIT_SUCCESS} == ({EXIT_FORK_ERROR} if is_writing else set()), exit_codes
assert len(members) == len(keys)
print("passed")
