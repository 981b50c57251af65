"""The base revision: its selection, its checkout, and the cache of its counts."""

import hashlib
import json
import os
import platform
from dataclasses import dataclass
from pathlib import Path

from .cargo import Workspace
from .limits import Benchmarks, Counts, Suite
from .process import GateError, run_command

MAX_CACHE_ENTRIES = 200
BUILD_VARIABLES = (
    "RUSTFLAGS",
    "CARGO_ENCODED_RUSTFLAGS",
    "CARGO_BUILD_RUSTFLAGS",
    "CARGO_PROFILE_",
)


@dataclass(frozen=True)
class Repository:
    """The git checkout in `root`."""

    root: Path

    def run_git(self, *arguments: str, env: dict[str, str] | None = None) -> str:
        return run_command("git", *arguments, directory=self.root, env=os.environ | (env or {}))

    def query_git(self, *arguments: str) -> str | None:
        """Like `run_git`, but returns None if git exits with a nonzero status."""
        try:
            return self.run_git(*arguments)
        except GateError:
            return None

    def resolve_base(self, revision: str | None) -> str:
        """Returns the commit that `revision` names.

        The default is the merge base with the remote's default branch, or its parent if the
        working tree does not differ from it.
        """
        if not revision:
            revision = (
                self.query_git("merge-base", "HEAD", "origin/HEAD")
                or self.query_git("merge-base", "HEAD", "origin/main")
                or "HEAD"
            )
            if self.query_git("diff", "--quiet", revision) is not None:
                parent = self.query_git("rev-parse", "--verify", f"{revision}^")
                if not parent and self.run_git("rev-parse", "--is-shallow-repository") == "true":
                    raise GateError(f"shallow clone lacks the base {revision}^: fetch more history")
                revision = parent or revision
        commit = self.query_git(
            "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}"
        )
        if not commit:
            raise GateError(f"base revision {revision!r} is not a commit in {self.root}")
        return commit

    def get_tree(self, commit: str) -> str:
        return self.run_git("rev-parse", f"{commit}^{{tree}}")

    def get_clean_tree(self) -> str | None:
        """Returns HEAD's tree, or None if there are modified or untracked files."""
        is_dirty = self.run_git("status", "--porcelain", "--untracked-files=normal")
        return None if is_dirty else self.get_tree("HEAD")

    def check_out(self, commit: str, directory: Path) -> None:
        """Writes the files of `commit` to `directory`, using a temporary index beside it."""
        env = {"GIT_INDEX_FILE": f"{directory}.index"}
        self.run_git("read-tree", commit, env=env)
        self.run_git("checkout-index", "--all", f"--prefix={directory}/", env=env)

    def get_accepted_patterns(self, base: str) -> list[str]:
        """Returns the case pattern of each `Perf-Accept:` trailer in `base..HEAD`."""
        log_format = "--format=%(trailers:key=Perf-Accept,valueonly,unfold)"
        trailers = self.run_git("log", log_format, f"{base}..HEAD").splitlines()
        return [trailer.split()[0] for trailer in trailers if trailer.strip()]


def compute_cache_key(tree: str, suite: Suite, workspace: Workspace, objdump: Path) -> str:
    """Hashes the inputs of a measurement. Limits and item counts apply later, so are excluded."""
    if isinstance(suite.source, Benchmarks):
        settings = [suite.source.bench, run_command("valgrind", "--version"), platform.libc_ver()]
    else:
        settings = [suite.source.target, json.dumps(suite.source.symbols)]
    lock_file = workspace.directory / "Cargo.lock"
    inputs = [
        [tree, str(workspace.directory.relative_to(workspace.checkout))],
        lock_file.read_text() if lock_file.exists() else None,
        [workspace.get_rustc_version(), platform.machine()],
        [line for line in run_command(objdump, "--version").splitlines() if "version" in line],
        [suite.package, suite.features, settings],
        sorted(item for item in os.environ.items() if item[0].startswith(BUILD_VARIABLES)),
        # Any change to the gate's source invalidates the cached counts.
        [path.read_text("utf-8") for path in sorted(Path(__file__).parent.glob("*.py"))],
    ]
    return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()


@dataclass(frozen=True)
class CountCache:
    """One JSON file in `directory` for each cache key, with least-recently-used eviction."""

    directory: Path

    def load_counts(self, key: str) -> Counts | None:
        """Returns None if the entry is missing or truncated."""
        path = self.directory / f"{key}.json"
        try:
            counts: Counts = json.loads(path.read_text())
        except (FileNotFoundError, ValueError):
            return None
        path.touch()
        return counts

    def store_counts(self, key: str, counts: Counts) -> None:
        self.directory.mkdir(parents=True, exist_ok=True)
        (self.directory / f"{key}.json").write_text(json.dumps(counts))
        entries = sorted(self.directory.glob("*.json"), key=lambda path: path.stat().st_mtime)
        for path in entries[:-MAX_CACHE_ENTRIES]:
            path.unlink()
