from pathlib import Path

import pytest

from cuckoo_gate.callgrind import parse_profile
from cuckoo_gate.process import GateError

PROFILE = """\
positions: instr
events: Ir Dr Dw I1mr D1mr D1mw ILmr DLmr DLmw
ob=/build/bench
0x10 7
0x14 100 100 0 0 30 5 0 20
cob=/lib/libc.so
calls=1 0x10
0x10 900
0x10 4
ob=/lib/libc.so
0x10 900
totals: 1011 100 0 0 30 5 0 20
"""


def find_prefetches(path):
    return {0x10} if path == Path("/build/bench") else set()


def test_prefetches_are_counted_by_object_and_address():
    expected = {"instructions": 1011, "l1_misses": 35, "last_level_misses": 20, "prefetches": 11}
    assert parse_profile(PROFILE, find_prefetches) == expected


@pytest.mark.parametrize(
    ("old", "new"), [("positions: instr", "positions: line"), (" DLmw", ""), ("totals:", "#")]
)
def test_incomplete_profile_is_an_error(old, new):
    with pytest.raises(GateError, match="expected a complete profile"):
        parse_profile(PROFILE.replace(old, new), find_prefetches)
