"""Callgrind's options and profile format."""

from collections import Counter
from collections.abc import Callable, Container
from pathlib import Path

from .process import GateError

METRICS = ("instructions", "l1_misses", "last_level_misses", "prefetches")
ARGUMENTS = (
    "--cache-sim=yes",
    "--I1=32768,8,64",
    "--D1=32768,8,64",
    "--LL=1048576,16,64",
    # The simulator ignores prefetches, so they are counted from the cost of each address.
    "--dump-instr=yes",
    "--dump-line=no",
)
EVENTS = {
    "instructions": ("Ir",),
    "l1_misses": ("D1mr", "D1mw"),
    "last_level_misses": ("DLmr", "DLmw"),
}


def parse_profile(text: str, find_prefetches: Callable[[Path], Container[int]]) -> Counter[str]:
    """Returns the total of each of `METRICS` in an uncompressed profile.

    `find_prefetches` returns the addresses of the prefetch instructions in an object file.
    """
    counts = Counter(dict.fromkeys(METRICS, 0))
    headers = {}
    prefetches: Container[int] = ()
    is_inclusive = False
    for line in text.splitlines():
        if line.startswith("0x"):
            address, *costs = line.split()
            if costs and not is_inclusive and int(address, 16) in prefetches:
                counts["prefetches"] += int(costs[0])
        elif line.startswith("ob="):
            prefetches = find_prefetches(Path(line.removeprefix("ob=")))
        elif line.startswith(("positions:", "events:", "totals:")):
            name, *values = line.split()
            headers[name] = values
        # The cost line after `calls=` is the callee's inclusive cost.
        is_inclusive = line.startswith("calls=")

    events = headers.get("events:", [])
    if headers.get("positions:") != ["instr"] or "DLmw" not in events or "totals:" not in headers:
        raise GateError(f"expected a complete profile from {' '.join(ARGUMENTS)}, got {headers}")
    # Callgrind omits trailing zeros.
    totals = dict(zip(events, map(int, headers["totals:"]), strict=False))
    for metric, names in EVENTS.items():
        counts[metric] = sum(totals.get(name, 0) for name in names)
    return counts
