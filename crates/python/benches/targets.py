"""Times the package and its peers, and checks every answer.

    python crates/python/benches/targets.py [--cases probe strings] [--sizes 10000]

Keys are random and one probe in ten is a hit. Each figure is the minimum over interleaved rounds.
Each library uses its default thread count, except in the "probe" case, where all use one thread.
"""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import abloom
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import rbloom
import zpds
from numpy.typing import NDArray

from cuckoo_simd import CuckooFilter

IntArray = NDArray[np.int64]
Jobs = Mapping[str, Callable[[], Any]]
# The label, the row count, the seconds of each library (this package first), and the target
# speedup.
Result = tuple[str, int, dict[str, float], float | None]

PACKAGE = "cuckoo_simd"
SIZES = [10_000, 1_000_000, 10_000_000, 50_000_000]
FALSE_POSITIVE_RATE = 0.000125
ROUND_COUNT = 3
SAMPLE_SECONDS = 0.2
# A job that takes longer than this is not sampled again.
MAX_REPEATED_SECONDS = 2
# Above these row counts the peer takes minutes, and is several times slower than Polars.
MAX_NUMPY_ROWS = 10_000_000
MAX_PYARROW_ROWS = 100_000_000

rng = np.random.default_rng(7)


def generate_keys(size: int, row_count: int, *, dense: bool = False) -> tuple[IntArray, IntArray]:
    """Return `size` keys and `row_count` probes, of which one in ten is a key."""
    if dense:
        return rng.permutation(size) * 10, rng.integers(0, size * 10, row_count)
    keys, probes = (rng.integers(-(2**63), 2**63, count) for count in (size, row_count))
    probes[::10] = keys[rng.integers(0, size, len(probes[::10]))]
    return keys, probes


def format_strings(numbers: IntArray) -> pa.Array:
    """Return strings of about 25 bytes."""
    digits = pc.cast(pa.array(numbers), pa.large_string())
    return pc.utf8_replace_slice(digits, 0, 0, "order_")


def measure_sample(job: Callable[[], Any]) -> tuple[float, Any]:
    """Repeat `job` for `SAMPLE_SECONDS`, and return its minimum time and its result."""
    minimum, sample_start = float("inf"), time.perf_counter()
    while True:
        start = time.perf_counter()
        result = job()
        end = time.perf_counter()
        minimum = min(minimum, end - start)
        if end - sample_start > SAMPLE_SECONDS:
            return minimum, result


def run_interleaved(jobs: Jobs, hit_count: int | None = None) -> dict[str, float]:
    """Return each job's minimum time. Its mask must have `hit_count` hits, plus false positives."""
    minimum: dict[str, float] = {}
    for _ in range(ROUND_COUNT):
        for name, job in jobs.items():
            if minimum.get(name, 0) > MAX_REPEATED_SECONDS:
                continue
            seconds, mask = measure_sample(job)
            minimum[name] = min(seconds, minimum.get(name, seconds))
            if hit_count is not None:
                actual = np.count_nonzero(np.asarray(mask))
                limit = hit_count + 4 * FALSE_POSITIVE_RATE * len(mask)
                assert hit_count <= actual <= limit, f"{name}: {actual} not in {hit_count}..{limit}"
    return minimum


def measure_rust_probe(members: CuckooFilter, probes: IntArray) -> float:
    with tempfile.TemporaryDirectory() as directory:
        members.save(f"{directory}/filter")
        probes.astype("<i8").tofile(f"{directory}/keys")
        command = ["cargo", "run", "-q", "--release", "-p", "cuckoo-simd-python-peer"]
        command += ["--example", "rust-peer", "time", f"{directory}/filter", f"{directory}/keys"]
        run_peer = partial(subprocess.check_output, command, cwd=Path(__file__).parent)
        return min(float(run_peer()) for _ in range(ROUND_COUNT))


def measure_probe(size: int) -> Iterator[Result]:
    """A batch of int64, compared with Rust's `contains_batch_into` and zpds."""
    keys, probes = generate_keys(size, min(10 * size, 10_000_000))
    cuckoo, zpds_filter = CuckooFilter(size), zpds.CuckooFilter(int(size * 1.1))
    cuckoo.insert_batch(keys)
    assert zpds_filter.add_many(keys) == size
    jobs = {
        "NumPy": partial(cuckoo.contains_batch, probes, threads=1),
        "Arrow": partial(cuckoo.contains_batch, pa.array(probes), threads=1),
        "zpds": partial(zpds_filter.contains_many, probes),
    }
    times = run_interleaved(jobs, len(probes) // 10)
    rust_seconds = measure_rust_probe(cuckoo, probes)
    for input_type in ("NumPy", "Arrow"):
        label, own_time = f"probe {input_type}", {PACKAGE: times[input_type]}
        yield label, len(probes), {**own_time, "Rust": rust_seconds}, 1 / 1.2
        yield label, len(probes), {**own_time, "zpds": times["zpds"]}, 5


def create_exact_jobs(keys: pa.Array, probes: pa.Array) -> dict[str, Callable[[], Any]]:
    """The exact tests, each on its own library's arrays. They build their set in every call."""
    members, column = pl.Series(keys).implode(), pl.DataFrame({"key": probes}).lazy()
    query = column.select(pl.col("key").is_in(members))
    jobs: dict[str, Callable[[], Any]] = {
        "Polars": lambda: query.collect(engine="in-memory").to_series(),
        "Polars streaming": lambda: query.collect(engine="streaming").to_series(),
    }
    if len(probes) <= MAX_PYARROW_ROWS:
        jobs["PyArrow"] = lambda: pc.is_in(probes, keys)
    return jobs


def build_and_probe(keys: Any, probes: Any) -> Any:
    members = CuckooFilter(len(keys))
    members.insert_batch(keys)
    return members.contains_batch(probes)


def measure_join(size: int, *, dense: bool = False) -> Iterator[Result]:
    """Build, then ten probes per key."""
    if dense and size > 10_000_000:
        return  # NumPy's temporary arrays would take over 12 GB.
    keys, probes = generate_keys(size, 10 * size, dense=dense)
    jobs = {PACKAGE: partial(build_and_probe, keys, probes)}
    jobs |= create_exact_jobs(pa.array(keys), pa.array(probes))
    if dense or len(probes) <= MAX_NUMPY_ROWS:
        jobs["NumPy"] = lambda: np.isin(probes, keys)
    hit_count = int(np.count_nonzero(probes % 10 == 0)) if dense else size
    times = run_interleaved(jobs, hit_count)
    yield "build and probe" + ", dense" * dense, len(probes), times, None if dense else 5


def measure_strings(size: int) -> Iterator[Result]:
    """A batch of Arrow strings. The peers cannot keep a set, so our build is counted too."""
    keys, probes = map(format_strings, generate_keys(size, min(10 * size, 20_000_000)))
    jobs = {PACKAGE: partial(build_and_probe, keys, probes)}
    jobs |= create_exact_jobs(keys, probes)
    if len(probes) <= MAX_NUMPY_ROWS // 10:
        byte_arrays = [np.asarray(column).astype("S") for column in (probes, keys)]
        jobs["NumPy"] = lambda: np.isin(*byte_arrays)
    yield "Arrow strings", len(probes), run_interleaved(jobs, len(probes) // 10), 3


def probe_each(members: Any, keys: list[Any]) -> list[bool]:
    return [key in members for key in keys]


def probe_decoded(members: Any, lines: list[bytes]) -> list[bool]:
    return [line.decode() in members for line in lines]


def clear_and_insert(members: Any, insert: Callable[[Any], None], keys: list[Any]) -> None:
    members.clear()
    insert(keys)


def measure_objects(size: int) -> Iterator[Result]:
    """Python ints and strings, compared with Bloom filters of the same false-positive rate."""
    numbers = generate_keys(size, min(10 * size, 1_000_000))
    unsigned = partial(pa.array, type=pa.uint64(), safe=False)
    for kind, convert in [("int", pa.array), ("64-bit hash", unsigned), ("str", format_strings)]:
        keys, probes = (convert(column).to_pylist() for column in numbers)
        cuckoo = CuckooFilter(size)
        peers = {
            "abloom": abloom.BloomFilter(size, FALSE_POSITIVE_RATE),
            "rbloom": rbloom.Bloom(size, FALSE_POSITIVE_RATE),
        }
        jobs = {PACKAGE: partial(clear_and_insert, cuckoo, cuckoo.insert_batch, keys)}
        for name, peer in peers.items():
            jobs[name] = partial(clear_and_insert, peer, peer.update, keys)
        yield f"insert a list of {kind}", size, run_interleaved(jobs), 1

        jobs = {name: partial(probe_each, peer, probes) for name, peer in peers.items()}
        jobs |= {
            "in": partial(probe_each, cuckoo, probes),
            "list": partial(cuckoo.contains_batch, probes),
        }
        times = run_interleaved(jobs, len(probes) // 10)
        peer_times = {name: times[name] for name in peers}
        yield f"{kind} in filter", len(probes), {PACKAGE: times["in"], **peer_times}, 1
        yield f"probe a list of {kind}", len(probes), {PACKAGE: times["list"], **peer_times}, 1

    # A `str` caches its hash, which the peers reuse. A newly decoded one has no cached hash.
    filters = {PACKAGE: cuckoo, **peers}
    lines = [key.encode() for key in probes]
    jobs = {name: partial(probe_decoded, members, lines) for name, members in filters.items()}
    yield "new str in filter", len(lines), run_interleaved(jobs, len(lines) // 10), 1


CASES: dict[str, Callable[[int], Iterator[Result]]] = {
    "probe": measure_probe,
    "join": measure_join,
    "dense": partial(measure_join, dense=True),
    "strings": measure_strings,
    "objects": measure_objects,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES)
    options = parser.parse_args()
    print(f"{'case':28}{'keys':>11}   speedup  target       ns per row")
    for case in options.cases:
        for size in options.sizes:
            for name, row_count, times, target in CASES[case](size):
                own_seconds, *peer_seconds = times.values()
                ratio = min(peer_seconds) / own_seconds
                status = f"{target:.2f} {'met' if ratio >= target else 'MISSED'}" if target else ""
                cells = ", ".join(f"{job} {t / row_count * 1e9:.2f}" for job, t in times.items())
                print(f"{name:28}{size:11,}  {ratio:7.2f}x  {status:11}  {cells}", flush=True)


if __name__ == "__main__":
    main()
