import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
REPOSITORY_ROOT = PACKAGE_DIRECTORY.parents[1]


class Project:
    """A temporary git repository, with its own report and cache but shared dependency builds."""

    def __init__(self, directory):
        self.root = directory / "project"
        self.target_directory = directory / "target"
        self.root.mkdir()
        self.run_git("init", "--initial-branch=main")

    def run_git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        command = ["git", *identity, "-c", "commit.gpgsign=false", *arguments]
        return subprocess.check_output(command, cwd=self.root, text=True).strip()

    def write_files(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)

    def commit_files(self, files, message="Change files"):
        self.write_files(files)
        self.run_git("add", "--all")
        self.run_git("commit", "--allow-empty", "--message", message)
        return self.run_git("rev-parse", "HEAD")

    def copy_from_repository(self, name):
        shutil.copy(REPOSITORY_ROOT / name, self.root)

    def share_dependency_builds(self):
        shared = Path(os.environ.get("CARGO_TARGET_DIR", REPOSITORY_ROOT / "target")).resolve()
        for directory in (shared, self.target_directory):
            (directory / "perf").mkdir(parents=True, exist_ok=True)
        (self.target_directory / "perf/build").symlink_to(shared / "perf/build")

    def run_gate(self, *arguments, limits="limits.toml", env=None):
        env = {
            **os.environ,
            "PYTHONPATH": str(PACKAGE_DIRECTORY),
            "CARGO_TARGET_DIR": str(self.target_directory),
            **(env or {}),
        }
        command = [sys.executable, "-m", "cuckoo_gate", limits, *arguments]
        return subprocess.run(command, cwd=self.root, env=env, capture_output=True, text=True)

    def read_report(self):
        return json.loads((self.target_directory / "perf/report.json").read_text())


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
