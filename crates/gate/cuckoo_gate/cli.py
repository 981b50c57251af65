"""The command line, and the sequence of a run."""

import argparse
import fcntl
import json
import shutil
import sys
import tempfile
import time
import traceback
from dataclasses import asdict, replace
from pathlib import Path

from .baseline import CountCache, Repository, compute_cache_key
from .cargo import Workspace
from .limits import Benchmarks, Counts, ItemCounts, Suite, divide_by_items, parse_limits
from .measure import check_benchmark_tools, measure_suite
from .process import GateError, run_command
from .report import CaseResult, evaluate_suite, format_table


def main(arguments: list[str] | None = None) -> int:
    """Returns the exit status."""
    parser = argparse.ArgumentParser(
        prog="cuckoo-gate",
        description="Compares the Cargo project in the current directory with a base revision, by"
        " iai-callgrind counts and by the machine code of its hot loops.",
        epilog="Exit status: 0 if within the limits, 1 on a regression, 2 on an error.",
    )
    parser.add_argument("limits", type=Path, metavar="LIMITS.toml", help="the limits file")
    parser.add_argument(
        "--base",
        metavar="REV",
        help="default: the merge base with origin's default branch, or on that branch the last"
        " commit that differs from the working tree",
    )
    parser.add_argument(
        "--toolchain", metavar="T", help="rustup toolchain; default: each revision's own"
    )
    parser.add_argument("--base-toolchain", metavar="T", help="overrides --toolchain for the base")
    try:
        return _run_gate(parser.parse_args(arguments))
    except (GateError, OSError) as error:
        _log_message(f"error: {error}")
    except Exception:  # Python's own status for an uncaught exception, 1, means a regression.
        traceback.print_exc()
    return 2


def _run_gate(options: argparse.Namespace) -> int:
    suites = _read_limits(options.limits)
    repository = Repository(Path(run_command("git", "rev-parse", "--show-toplevel")))
    base_commit = repository.resolve_base(options.base)
    if any(isinstance(suite.source, Benchmarks) for suite in suites):
        check_benchmark_tools()
    metadata = json.loads(run_command("cargo", "metadata", "--no-deps", "--format-version=1"))
    directory = Path(metadata["workspace_root"])
    if not directory.is_relative_to(repository.root):
        raise GateError(f"the Cargo workspace {directory} is outside {repository.root}")
    output_directory = Path(metadata["target_directory"]).resolve() / "perf"
    output_directory.mkdir(parents=True, exist_ok=True)
    (output_directory / ".gitignore").write_text("*\n")
    build_directory = (output_directory / "build").resolve()
    head = Workspace(repository.root, directory, build_directory, options.toolchain)
    lock_path = build_directory.with_suffix(".lock")

    # The base is outside the checkout, where it cannot inherit the head's Cargo or rustup files.
    with lock_path.open("w") as lock, tempfile.TemporaryDirectory() as temporary_directory:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Concurrent runs would overwrite each other's builds.
        report_path = output_directory / "report.json"
        report_path.unlink(missing_ok=True)
        checkout = Path(temporary_directory).resolve() / "base"
        repository.check_out(base_commit, checkout)
        base = _create_base_workspace(head, checkout, options.base_toolchain)
        print(
            f"Head: working tree, {head.get_rustc_version()}."
            f" Base: {base_commit[:7]}, {base.get_rustc_version()}."
        )
        cache = CountCache(output_directory / "counts")
        results = _compare_suites(suites, options.limits, head, base, base_commit, cache)
        report = {case: asdict(result) for case, result in results.items()}
        report_path.write_text(json.dumps(report, indent=2))

    failure_count = sum(bool(result.failures) for result in results.values())
    new_count = sum(not result.base for result in results.values())
    print(f"\nCases: {len(results)}. Failed: {failure_count}. New: {new_count}.")
    return int(failure_count > 0)


def _create_base_workspace(head: Workspace, checkout: Path, toolchain: str | None) -> Workspace:
    directory = checkout / head.directory.relative_to(head.checkout)
    directory.mkdir(parents=True, exist_ok=True)
    base = Workspace(checkout, directory, head.build_directory, toolchain or head.toolchain)
    if base.toolchain is None:
        try:
            base.get_rustc_version()
        except GateError:
            _log_message("the base's own toolchain is unavailable, so it is built with the head's")
            return replace(
                base, toolchain=head.run_tool("rustup", "show", "active-toolchain").split()[0]
            )
    return base


def _compare_suites(
    suites: list[Suite],
    limits_path: Path,
    head: Workspace,
    base: Workspace,
    base_commit: str,
    cache: CountCache,
) -> dict[str, CaseResult]:
    repository = Repository(head.checkout)
    base_tree, head_tree = repository.get_tree(base_commit), repository.get_clean_tree()
    accepted_patterns = repository.get_accepted_patterns(base_commit)
    base_items = _read_base_items(limits_path, head, base)
    # One disassembler for both revisions, whichever toolchains compile them.
    objdump = replace(head, toolchain=None).find_objdump()
    base_lock = base.directory / "Cargo.lock"
    has_lock_file = base_lock.exists()

    all_results: dict[str, CaseResult] = {}
    for suite in suites:
        head_counts = _measure_and_log(suite, head, objdump, is_base=False)
        if head_tree and head_tree == repository.get_clean_tree():
            cache.store_counts(compute_cache_key(head_tree, suite, head, objdump), head_counts)
        suite.check_patterns(head_counts)

        if not has_lock_file:  # Both revisions then get the same dependency versions.
            shutil.copy(head.directory / "Cargo.lock", base_lock)
        key = compute_cache_key(base_tree, suite, base, objdump)
        if (base_counts := cache.load_counts(key)) is None:
            base_counts = _measure_and_log(suite, base, objdump, is_base=True)
            cache.store_counts(key, base_counts)
        else:
            _log_message(f"base: cached ({suite.title})")

        if isinstance(suite.source, Benchmarks):
            head_counts = divide_by_items(head_counts, suite.source.items)
            # The head's item counts apply to the cases for which the base has none.
            items = [("*", 1), *suite.source.items, *base_items.get(suite.title, [])]
            base_counts = divide_by_items(base_counts, items)
        results = evaluate_suite(suite, base_counts, head_counts, accepted_patterns)
        if duplicates := sorted(results.keys() & all_results.keys()):
            raise GateError(f"{suite.title}: an earlier table also has case {duplicates[0]}")
        all_results |= results
        print(f"\n### {suite.title}\n\n{format_table(suite, results)}", flush=True)
    return all_results


def _measure_and_log(suite: Suite, workspace: Workspace, objdump: Path, is_base: bool) -> Counts:
    start = time.monotonic()
    revision = "base" if is_base else "head"
    try:
        counts = measure_suite(suite, workspace, objdump, is_base)
    except GateError as error:
        raise GateError(f"{revision}: {error}") from error
    _log_message(f"{revision}: measured in {time.monotonic() - start:.0f} s ({suite.title})")
    return counts


def _read_limits(path: Path) -> list[Suite]:
    try:
        return parse_limits(path.read_text("utf-8"))
    except (GateError, UnicodeDecodeError) as error:
        raise GateError(f"{path}: {error}") from error


def _read_base_items(path: Path, head: Workspace, base: Workspace) -> dict[str, ItemCounts]:
    """Returns the item counts in the base's copy of the limits file, by suite title."""
    if not path.resolve().is_relative_to(head.checkout):
        return {}
    try:
        suites = _read_limits(base.checkout / path.resolve().relative_to(head.checkout))
    except (GateError, FileNotFoundError):
        return {}
    return {suite.title: suite.get_item_counts() for suite in suites}


def _log_message(message: str) -> None:
    print(f"cuckoo-gate: {message}", file=sys.stderr, flush=True)
