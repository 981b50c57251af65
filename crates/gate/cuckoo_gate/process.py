"""Subprocesses, and the error type that maps to exit status 2."""

import shlex
import subprocess
from collections.abc import Mapping
from pathlib import Path


class GateError(Exception):
    """Invalid input or a failed tool: the gate cannot evaluate the limits."""


def run_command(
    *arguments: str | Path, directory: Path | None = None, env: Mapping[str, str] | None = None
) -> str:
    """Returns the command's stripped stdout. A failure raises `GateError` with its stderr."""
    command = [str(argument) for argument in arguments]
    try:
        result = subprocess.run(
            command, cwd=directory, env=env, capture_output=True, encoding="utf-8", errors="replace"
        )
    except OSError as error:
        raise GateError(f"cannot run {command[0]}: {error.strerror}") from error
    if result.returncode != 0:
        raise GateError(
            f"`{shlex.join(command)}` exited with status {result.returncode}\n"
            + result.stderr.rstrip()
        )
    return result.stdout.strip()
