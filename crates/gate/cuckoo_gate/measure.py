"""Builds and measures one suite in one workspace."""

import functools
import json
import os
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from . import callgrind
from .cargo import Workspace
from .disassembly import count_loops_by_case, disassemble_file, find_prefetch_addresses
from .limits import Benchmarks, Counts, HotLoops, Suite
from .process import GateError


def check_benchmark_tools() -> None:
    """Raises `GateError` if Valgrind or the iai-callgrind runner is missing."""
    if not shutil.which("valgrind"):
        raise GateError("valgrind is not on PATH: install it with the system's package manager")
    runner = os.environ.get("IAI_CALLGRIND_RUNNER", "iai-callgrind-runner")
    if not shutil.which(runner):
        raise GateError(
            f"{runner} is not on PATH: run `cargo install iai-callgrind-runner --version VERSION`"
            " with the version of iai-callgrind in Cargo.lock"
        )


def measure_suite(suite: Suite, workspace: Workspace, objdump: Path, is_base: bool) -> Counts:
    """Returns the totals of each case. A target or symbol may be absent only from the base."""
    source = suite.source
    bench = source.bench if isinstance(source, Benchmarks) else None
    if not workspace.has_target(suite.package, bench):
        if is_base:
            return {}
        expected = f"bench target {bench!r}" if bench else "library"
        raise GateError(f"the workspace has no package {suite.package!r} with a {expected}")
    selection = ["--package", suite.package, "--features", ",".join(suite.features)]
    if isinstance(source, Benchmarks):
        return _run_benchmarks(source.bench, workspace, selection, objdump)
    library = workspace.build_library(selection, source.target)
    return _count_hot_loops(source, library, objdump, is_base)


def _run_benchmarks(
    bench: str, workspace: Workspace, selection: list[str], objdump: Path
) -> Counts:
    @functools.cache
    def find_prefetches(path: Path) -> set[int]:
        # System libraries are excluded: their prefetches depend on the host's CPU.
        is_built_here = path.is_relative_to(workspace.build_directory)
        return find_prefetch_addresses(disassemble_file(objdump, path)) if is_built_here else set()

    workspace.build_bench(selection, bench)
    cases: Counts = {}
    with tempfile.TemporaryDirectory() as output_directory:
        env = {
            "IAI_CALLGRIND_HOME": output_directory,
            "IAI_CALLGRIND_SAVE_SUMMARY": "json",
            "IAI_CALLGRIND_CALLGRIND_ARGS": " ".join(callgrind.ARGUMENTS),
        }
        workspace.run_tool("cargo", "bench", "--quiet", *selection, "--bench", bench, env=env)
        for path in Path(output_directory).rglob("summary.json"):
            summary = json.loads(path.read_text())
            case = ".".join(filter(None, [summary["function_name"], summary["id"]]))
            totals: Counter[str] = Counter()
            # There is one profile for each process and thread.
            for profile in path.parent.glob("callgrind.*.out"):
                if text := profile.read_text(errors="replace"):
                    totals.update(callgrind.parse_profile(text, find_prefetches))
            if not totals["instructions"]:
                raise GateError(
                    f"bench {bench}: Callgrind counted no instructions in case {case};"
                    " the bench profile must not strip symbols"
                )
            if case in cases:
                raise GateError(f"bench {bench}: two groups have a case named {case}")
            cases[case] = dict(totals)
    if not cases:
        raise GateError(f"bench {bench} ran no iai-callgrind benchmark")
    return cases


def _count_hot_loops(source: HotLoops, library: Path, objdump: Path, is_base: bool) -> Counts:
    functions = disassemble_file(objdump, library)
    cases: Counts = {}
    for template, regex in source.symbols.items():
        matched = count_loops_by_case(functions, template, regex)
        if not matched and not is_base:
            raise GateError(
                f"symbols.{template!r}: no function matches '{regex}'; to list the symbols, run"
                f" `{objdump} --syms --demangle {library}`"
            )
        for case, counts in matched.items():
            if not counts["instructions"] and not is_base:
                raise GateError(f"symbols.{template!r}: case {case} has no loop")
            if case in cases:
                raise GateError(f"symbols.{template!r}: an earlier entry also yields case {case}")
        cases |= matched
    return cases
