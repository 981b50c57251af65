import re

import pytest

from cuckoo_gate.limits import divide_by_items, parse_limits
from cuckoo_gate.process import GateError
from cuckoo_gate.report import evaluate_suite, format_table

LIMITS = """
[[benchmarks]]
package = "app"
bench = "join"
items = { "*" = 10, "*.large" = 100 }
[benchmarks.limits."*"]
instructions = { rise_percent = 5, floor = 0.1 }
prefetches = { fall_percent = 10 }
[benchmarks.limits."*.large"]
instructions = { rise_percent = 50 }
prefetches = { min = 2, max = 3 }

[[hot_loops]]
package = "app"
target = "aarch64-unknown-linux-gnu"
symbols = { "sum.{type}" = 'sum::<(?P<type>.*)>' }
limits."*".gathers = { max = 0 }
"""
SUITE = parse_limits(LIMITS)[0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (LIMITS, "", "top level: expected a non-empty table"),
        (LIMITS, "benchmarks = []", "expected at least one"),
        ("[[hot_loops]]", "[[hot_loops]", "invalid TOML"),
        ("[[hot_loops]]", "[hot_loops]", "written [[hot_loops]]"),
        ("[[hot_loops]]", "[[loops]]", "unknown key 'loops'"),
        ("bench =", "name =", "benchmarks[0]: unknown key 'name'"),
        ('bench = "join"', "", "benchmarks[0].bench: expected a non-empty string, got nothing"),
        ('bench = "join"', 'bench = "join"\nfeatures = "a"', "expected an array of strings"),
        ("= 100", "= 0", "expected an integer >= 1, got 0"),
        ("gathers", "l1_misses", "unknown key 'l1_misses', expected one of: instructions, vector"),
        ("floor", "flor", "unknown key 'flor'"),
        ("= 50", '= "50%"', "rise_percent: expected a finite number >= 0, got '50%'"),
        ("= 50", "= nan", "got nan"),
        ("min = 2", "min = 4", "min=4 exceeds max=3"),
        ('limits."*".gathers = { max = 0 }', "", "hot_loops[0].limits: expected a non-empty table"),
        (".*)>", ".*>", "invalid regex"),
        ("{type}", "{width}", "no group (?P<width>...)"),
    ],
)
def test_invalid_limits_are_rejected(old, new, message):
    with pytest.raises(GateError, match=re.escape(message)):
        parse_limits(LIMITS.replace(old, new))


def test_unmatched_pattern_is_an_error():
    with pytest.raises(GateError, match=re.escape("'*.large' matches none of: probe.small")):
        SUITE.check_patterns(["probe.small"])


def test_case_without_limits_is_an_error():
    suite = parse_limits(LIMITS.replace('limits."*".', 'limits."sum.u8".'))[1]
    with pytest.raises(GateError, match=re.escape("no limit applies to case sum.u16")):
        suite.check_patterns(["sum.u8", "sum.u16"])


def test_last_matching_item_count_divides_totals():
    totals = {"a.small": {"instructions": 200}, "a.large": {"instructions": 200}}
    expected = {"a.small": {"instructions": 20}, "a.large": {"instructions": 2}}
    assert divide_by_items(totals, SUITE.source.items) == expected
    with pytest.raises(GateError, match=re.escape("matches case a.small")):
        divide_by_items(totals, [("*.large", 1)])


def make_counts(case, values):
    return {case: {"instructions": values[0], "prefetches": values[1]}} if values else {}


@pytest.mark.parametrize(
    ("case", "base", "head", "accepted", "expected"),
    [
        ("a.small", (100, 2), (105, 9), [], "ok"),
        ("a.small", (100, 2), (50, 1.9), [], "ok"),
        ("a.small", (100, 2), (106, 1.7), [], "**failed**: instructions rose, prefetches fell"),
        ("a.small", (0, 0), (0.09, 0), [], "ok"),
        ("a.small", (0, 0), (0.11, 0), [], "**failed**: instructions rose"),
        ("a.large", (100, 2), (140, 2), [], "ok"),
        ("a.large", (100, 4), (100, 4), [], "**failed**: prefetches above 3"),
        ("a.large", None, (100, 2), [], "new"),
        ("a.large", None, (100, 1), [], "**failed**: prefetches below 2"),
        ("a.small", (100, 2), None, [], "**failed**: missing from head"),
        ("a.small", (100, 2), None, ["a.*"], "accepted: missing from head"),
        ("a.small", (100, 2), (200, 2), ["b.*"], "**failed**: instructions rose"),
        ("a.large", (100, 2), (200, 1), ["a.*"], "**failed**: prefetches below 2"),
    ],
)
def test_case_results(case, base, head, accepted, expected):
    results = evaluate_suite(SUITE, make_counts(case, base), make_counts(case, head), accepted)
    assert results[case].format_summary() == expected


def test_table_shows_the_base_only_where_it_differs():
    results = evaluate_suite(SUITE, make_counts("a", (9.0, 2.0)), make_counts("a", (8.5, 2.0)), [])
    assert format_table(SUITE, results).endswith("| a | 9.00 → 8.50 |  |  | 2.00 | ok |")
