"""Cargo builds of one source tree, in the build directory that the base and the head share."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .process import GateError, run_command

# Cargo's default release profile, which overrides this workspace's profile and flags.
DEFAULT_RELEASE_ENV = {
    "CARGO_ENCODED_RUSTFLAGS": "",
    "CARGO_PROFILE_RELEASE_OPT_LEVEL": "3",
    "CARGO_PROFILE_RELEASE_CODEGEN_UNITS": "16",
    "CARGO_PROFILE_RELEASE_LTO": "false",
    "CARGO_PROFILE_RELEASE_PANIC": "unwind",
    "CARGO_PROFILE_RELEASE_DEBUG": "false",
    "CARGO_PROFILE_RELEASE_DEBUG_ASSERTIONS": "false",
    "CARGO_PROFILE_RELEASE_OVERFLOW_CHECKS": "false",
}


@dataclass(frozen=True)
class Workspace:
    """A Cargo workspace in `directory`, which is inside the git checkout `checkout`."""

    checkout: Path
    directory: Path
    build_directory: Path
    toolchain: str | None

    def run_tool(self, *arguments: str | Path, env: dict[str, str] | None = None) -> str:
        """Runs a command in the workspace, with its toolchain and the build directory."""
        # The user's iai-callgrind variables could filter cases or change what is measured.
        merged = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("IAI_CALLGRIND_") or name == "IAI_CALLGRIND_RUNNER"
        }
        merged["CARGO_TARGET_DIR"] = merged["CARGO_BUILD_BUILD_DIR"] = str(self.build_directory)
        merged["CARGO_INCREMENTAL"] = "0"
        if self.toolchain:
            merged["RUSTUP_TOOLCHAIN"] = self.toolchain
        return run_command(*arguments, directory=self.directory, env=merged | (env or {}))

    def get_rustc_version(self) -> str:
        return self.run_tool("rustc", "--version")

    def has_target(self, package: str, bench: str | None) -> bool:
        """Whether `package` is a member that has the bench target `bench`, or a library if None."""
        if not (self.directory / "Cargo.toml").exists():
            return False
        metadata = json.loads(self.run_tool("cargo", "metadata", "--no-deps", "--format-version=1"))
        return any(
            target["kind"] == ["bench"] and target["name"] == bench
            if bench
            else {"lib", "rlib"} & set(target["kind"])
            for member in metadata["packages"]
            if member["name"] == package
            for target in member["targets"]
        )

    def find_objdump(self) -> Path:
        """Returns the toolchain's llvm-objdump, and adds its rustup component if necessary."""
        path = Path(self.run_tool("rustc", "--print=target-libdir")).parent / "bin/llvm-objdump"
        if not path.exists():
            self.run_tool("rustup", "component", "add", "llvm-tools")
        return path

    def build_bench(self, selection: list[str], bench: str) -> None:
        """Builds a bench target. `selection` has Cargo's package and feature options."""
        self._rebuild_packages(["bench", "--bench", bench, "--no-run"], selection, [], {})

    def build_library(self, selection: list[str], target: str) -> Path:
        """Returns the rlib for `target`, and adds that rustup target if necessary."""
        if not Path(self.run_tool("rustc", "--print=target-libdir", "--target", target)).exists():
            self.run_tool("rustup", "target", "add", target)
        # `--emit` would force one codegen unit and so change the code. The rlib has the objects.
        command = ["rustc", "--release", "--lib", "--crate-type=lib"]
        command += ["--", "-Csymbol-mangling-version=v0"]
        target_option = ["--target", target]
        artifacts = self._rebuild_packages(command, selection, target_option, DEFAULT_RELEASE_ENV)
        return next(Path(name) for name in artifacts[-1]["filenames"] if name.endswith(".rlib"))

    def _rebuild_packages(
        self, command: list[str], selection: list[str], target: list[str], env: dict[str, str]
    ) -> list[dict[str, Any]]:
        """Rebuilds every package inside the checkout, and returns those packages' artifacts.

        Cargo identifies such a package by its relative path and checks only modification times,
        so it would reuse one revision's build for the other.
        """
        tree = self.run_tool("cargo", "tree", *selection, *target, "--prefix=none", "--color=never")
        packages = {
            f"--package={name}"
            for name, path in re.findall(r"^(\S+) .*?\((/.*?)\)(?: \(\*\))?$", tree, re.MULTILINE)
            if Path(path).is_relative_to(self.checkout)
        }
        if not packages:
            raise GateError(f"`cargo tree` lists no package inside {self.checkout}")
        self.run_tool("cargo", "clean", "--release", *packages)
        if target:
            self.run_tool("cargo", "clean", "--release", *packages, *target)

        options = [*selection, *target, "--quiet", "--message-format=json-render-diagnostics"]
        output = self.run_tool("cargo", command[0], *options, *command[1:], env=env)
        messages = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
        artifacts = [
            message
            for message in messages
            if message["reason"] == "compiler-artifact"
            and Path(message["manifest_path"]).is_relative_to(self.checkout)
            and message["package_id"].startswith("path+")
        ]
        if reused := [artifact["package_id"] for artifact in artifacts if artifact["fresh"]]:
            raise GateError(f"Cargo reused a build that may be another revision's: {reused}")
        return artifacts
