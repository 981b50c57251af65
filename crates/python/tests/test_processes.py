"""Memory limits, forks, signals and import races, each in a subprocess from `programs/`."""

import subprocess
import sys
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
TIMEOUT_SECONDS = 300

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and POSIX signals")


def run_program(name, *arguments):
    command = [sys.executable, PROGRAMS / f"{name}.py", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    assert (result.returncode, result.stdout) == (0, "passed\n"), result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS and /proc")
def test_a_failed_allocation_raises_memory_error():
    run_program("memory_limit")


@posix_only
@pytest.mark.parametrize("operation", ["read", "write"])
def test_a_fork_during_a_batch_does_not_deadlock(operation):
    run_program("fork", operation)


@posix_only
def test_a_signal_interrupts_a_long_call():
    run_program("interrupt")


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_calls_succeed_during_a_partial_import(library):
    run_program("partial_import", library)
