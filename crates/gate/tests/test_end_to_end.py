import os
import shutil

import pytest
from conftest import PACKAGE_DIRECTORY, REPOSITORY_ROOT

pytestmark = pytest.mark.end_to_end

MANIFEST = '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2024"\n'

DEPENDENT_MANIFEST = f"""{MANIFEST}
[dependencies]
cuckoo-simd = {{ path = "{REPOSITORY_ROOT}" }}

[dev-dependencies]
iai-callgrind = "=0.16.1"

[[bench]]
name = "prefilter"
harness = false
"""
DEPENDENT_LIBRARY = """
pub fn count_matches(filter: &cuckoo_simd::FrozenFilter, keys: &[u64]) -> usize {
    filter.count_batch(keys)
}
"""
DEPENDENT_BENCH = """
use cuckoo_simd::FrozenFilter;
use iai_callgrind::{library_benchmark, library_benchmark_group, main};

fn build_input() -> (FrozenFilter, Vec<u64>) {
    let members: Vec<u64> = (0..1_000_000).collect();
    (FrozenFilter::from_keys(&members).unwrap(), (990_000..1_010_000).collect())
}

#[library_benchmark]
#[bench::orders(build_input())]
fn prefilter((filter, keys): (FrozenFilter, Vec<u64>)) -> usize {
    app::count_matches(&filter, &keys)
}

library_benchmark_group!(name = join; benchmarks = prefilter);
main!(library_benchmark_groups = join);
"""
DEPENDENT_LIMITS = """
[[benchmarks]]
package = "app"
bench = "prefilter"
items = { "*" = 20_000 }

[benchmarks.limits."*"]
instructions = { rise_percent = 5 }
last_level_misses = { rise_percent = 10, min = 0.5, max = 2.3 }
prefetches = { fall_percent = 10, min = 2 }
"""

LOOP_LIBRARY = """
#[inline(never)]
pub fn sum(values: &[u32]) -> u32 {
    values.iter().fold(0, |sum, &value| sum.wrapping_add(value))
}

#[inline(never)]
pub fn square(value: u32) -> u32 {
    value.wrapping_mul(value)
}
"""
SCALAR_LOOP_LIBRARY = LOOP_LIBRARY.replace("add(value)", "add(std::hint::black_box(value))")
LOOP_LIMITS = """
[[hot_loops]]
package = "app"
target = "x86_64-unknown-linux-gnu"
symbols = { "{name}.sse2" = '^app::(?P<name>sum.*)$' }
limits."*".vector = { fall_percent = 25 }

[[hot_loops]]
package = "app"
target = "aarch64-unknown-linux-gnu"
symbols = { "{name}.neon" = '^app::(?P<name>sum.*)$' }
limits."*".vector = { fall_percent = 25 }
"""


def assert_exit_status(result, expected):
    assert result.returncode == expected, result.stdout + result.stderr


def test_dependent_crate(project):
    project.share_dependency_builds()
    project.copy_from_repository("rust-toolchain.toml")
    project.copy_from_repository("Cargo.lock")  # For the dependency versions. It is not committed.
    project.commit_files(
        {
            ".gitignore": "Cargo.lock",
            "Cargo.toml": DEPENDENT_MANIFEST,
            "src/lib.rs": DEPENDENT_LIBRARY,
            "benches/prefilter.rs": DEPENDENT_BENCH,
            "limits.toml": DEPENDENT_LIMITS,
        }
    )
    project.write_files({"README.md": "This change does not affect the code."})
    result = project.run_gate("--base=HEAD", env={"IAI_CALLGRIND_FILTER": "nothing"})
    assert_exit_status(result, 0)
    assert "base: measured" in result.stderr
    unchanged = project.read_report()["prefilter.orders"]
    assert unchanged["head"] == pytest.approx(unchanged["base"], abs=0.01)

    # The last build was the base's. With an older timestamp, Cargo alone would reuse it.
    loop = "keys.iter().filter(|key| filter.contains(key)).count()"
    project.write_files({"src/lib.rs": DEPENDENT_LIBRARY.replace("filter.count_batch(keys)", loop)})
    for name in ("src/lib.rs", "benches/prefilter.rs"):
        os.utime(project.root / name, (0, 0))
    result = project.run_gate("--base=HEAD")
    assert_exit_status(result, 1)
    assert "base: cached" in result.stderr
    regressed = project.read_report()["prefilter.orders"]
    assert regressed["base"] == unchanged["base"]
    assert {"instructions rose", "prefetches fell"} <= set(regressed["failures"])

    # The base keeps the item count in its own limits file.
    limits = DEPENDENT_LIMITS.replace("20_000", "10_000")
    project.write_files({"src/lib.rs": DEPENDENT_LIBRARY, "limits.toml": limits})
    assert_exit_status(project.run_gate("--base=HEAD"), 1)
    rescaled = project.read_report()["prefilter.orders"]
    assert rescaled["base"] == unchanged["base"]
    assert rescaled["head"]["prefetches"] == 2 * unchanged["head"]["prefetches"]


@pytest.fixture
def loop_project(project):
    project.copy_from_repository("rust-toolchain.toml")
    # The gate must override this profile, which leaves unoptimised bitcode in the rlib.
    manifest = MANIFEST + '[profile.release]\nlto = "fat"\nopt-level = 0\n'
    files = {"Cargo.toml": manifest, "src/lib.rs": LOOP_LIBRARY, "limits.toml": LOOP_LIMITS}
    project.commit_files({".gitignore": "Cargo.lock", **files})
    return project


def test_lost_vectorisation_fails_until_accepted(loop_project):
    loop_project.commit_files({"src/lib.rs": SCALAR_LOOP_LIBRARY})
    assert_exit_status(loop_project.run_gate(), 1)
    failures = {case: entry["failures"] for case, entry in loop_project.read_report().items()}
    assert failures == {"sum.sse2": ["vector fell"], "sum.neon": ["vector fell"]}

    loop_project.commit_files({}, "Accept\n\nPerf-Accept: sum.* must stay scalar")
    result = loop_project.run_gate("--base=HEAD~2")
    assert_exit_status(result, 0)
    assert "accepted: vector fell" in result.stdout


def test_only_a_clean_head_is_cached_as_the_next_base(loop_project):
    loop_project.commit_files({"README.md": "1"})
    assert "base: measured" in loop_project.run_gate().stderr
    loop_project.write_files({"src/lib.rs": SCALAR_LOOP_LIBRARY})
    for _ in range(2):
        result = loop_project.run_gate("--base=HEAD")
        assert_exit_status(result, 1)
        assert "base: measured" not in result.stderr

    # A measurement setting is part of the cache key.
    loop_project.write_files({"limits.toml": LOOP_LIMITS.replace("sum.*", "sum")})
    assert "base: cached" not in loop_project.run_gate("--base=HEAD").stderr


def test_renamed_function_is_reported_as_new_and_missing(loop_project):
    loop_project.write_files({"src/lib.rs": LOOP_LIBRARY.replace("fn sum", "fn sum_all")})
    result = loop_project.run_gate()
    assert_exit_status(result, 1)
    assert "Cases: 4. Failed: 2. New: 2." in result.stdout
    assert loop_project.read_report()["sum.neon"]["failures"] == ["missing from head"]


def test_base_with_an_unavailable_toolchain_uses_the_head_toolchain(loop_project):
    loop_project.commit_files({"rust-toolchain.toml": '[toolchain]\nchannel = "not-installed"'})
    loop_project.copy_from_repository("rust-toolchain.toml")
    result = loop_project.run_gate()
    assert_exit_status(result, 0)
    assert "the base's own toolchain is unavailable" in result.stderr


@pytest.mark.parametrize(
    ("old", "new", "arguments", "message"),
    [
        ("sum.*", "product", [], "no function matches"),
        ("sum.*", "square", [], "case square.sse2 has no loop"),
        ('"*"', '"probe.*"', [], "pattern 'probe.*' matches none of: sum.sse2"),
        ('"app"', '"other"', [], "no package 'other'"),
        (".neon", ".sse2", [], "an earlier table also has case sum.sse2"),
        ("vector", "vectors", [], "limits.toml: hot_loops[0].limits.'*': unknown key 'vectors'"),
        ("", "", ["--base=missing"], "base revision 'missing' is not a commit"),
        ("", "", ["--base-toolchain=not-installed"], "not-installed"),
    ],
)
def test_invalid_input_exits_with_status_2(loop_project, old, new, arguments, message):
    loop_project.write_files({"limits.toml": LOOP_LIMITS.replace(old, new)})
    result = loop_project.run_gate(*arguments)
    assert_exit_status(result, 2)
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def test_missing_valgrind_exits_with_status_2(project, tmp_path):
    project.commit_files({"limits.toml": DEPENDENT_LIMITS})
    (tmp_path / "git").symlink_to(shutil.which("git"))
    result = project.run_gate(env={"PATH": str(tmp_path)})
    assert_exit_status(result, 2)
    assert "valgrind is not on PATH" in result.stderr


@pytest.mark.old_toolchain
def test_avx512_gathers_of_rust_1_100_fail_against_1_95(project):
    project.share_dependency_builds()
    project.run_git("fetch", str(REPOSITORY_ROOT), "HEAD")
    project.run_git("checkout", "d53269f")
    arguments = ["--base=HEAD", "--toolchain=1.100.1", "--base-toolchain=1.95.0"]
    limits = PACKAGE_DIRECTORY / "tests/avx512_probe.toml"
    assert_exit_status(project.run_gate(*arguments, limits=limits), 1)
    probe = project.read_report()["probe.avx512_16x4"]
    assert (probe["base"]["gathers"], probe["head"]["gathers"]) == (0, 4)
    assert probe["failures"] == ["gathers rose", "gathers above 0"]
