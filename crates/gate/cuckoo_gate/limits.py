"""The limits file: which suites to measure, and the limits on their cases."""

import math
import re
import tomllib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from . import callgrind, instructions
from .process import GateError

BOUNDS = ("rise_percent", "fall_percent", "floor", "min", "max")
PLACEHOLDER = re.compile(r"\{(\w+)\}")

Counts = dict[str, dict[str, float]]
"""Case name -> metric -> value."""
Limits = dict[str, dict[str, float]]
"""Metric -> a name in `BOUNDS` -> value."""
ItemCounts = list[tuple[str, int]]
"""Pairs of a case pattern and an item count."""


@dataclass(frozen=True)
class Benchmarks:
    """An iai-callgrind bench target, and the item count for each case pattern."""

    bench: str
    items: ItemCounts


@dataclass(frozen=True)
class HotLoops:
    """A target triple, and the symbol regex for each case name template."""

    target: str
    symbols: dict[str, str]


@dataclass(frozen=True)
class Suite:
    """One `[[benchmarks]]` or `[[hot_loops]]` table."""

    package: str
    features: list[str]
    source: Benchmarks | HotLoops
    metrics: tuple[str, ...]
    limits: dict[str, Limits]

    @property
    def title(self) -> str:
        if isinstance(self.source, Benchmarks):
            return f"{self.package}, bench {self.source.bench}: counts per item"
        return f"{self.package}, {self.source.target}: instructions in loops"

    def get_item_counts(self) -> ItemCounts:
        return self.source.items if isinstance(self.source, Benchmarks) else []

    def get_limits(self, case: str) -> Limits:
        """Merges the limits of the patterns that match `case`. A later bound overrides."""
        merged: Limits = {}
        for pattern, limits in self.limits.items():
            if fnmatchcase(case, pattern):
                for metric, bounds in limits.items():
                    merged.setdefault(metric, {}).update(bounds)
        return merged

    def check_patterns(self, cases: Collection[str]) -> None:
        """Raises `GateError` for a pattern that matches no case, or a case with no limit."""
        for pattern in [*self.limits, *dict(self.get_item_counts())]:
            if not any(fnmatchcase(case, pattern) for case in cases):
                known = ", ".join(sorted(cases))
                raise GateError(f"{self.title}: pattern {pattern!r} matches none of: {known}")
        for case in cases:
            if not any(bounds.keys() - {"floor"} for bounds in self.get_limits(case).values()):
                raise GateError(f"{self.title}: no limit applies to case {case}")


def divide_by_items(totals: Counts, items: ItemCounts) -> Counts:
    """Returns counts per item. The last matching pattern gives a case's item count."""
    counts = {}
    for case, metrics in totals.items():
        matches = [count for pattern, count in items if fnmatchcase(case, pattern)]
        if not matches:
            raise GateError(f"no pattern in items={dict(items)} matches case {case}")
        counts[case] = {metric: total / matches[-1] for metric, total in metrics.items()}
    return counts


def parse_limits(text: str) -> list[Suite]:
    """Parses and validates the text of a limits file."""
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise GateError(f"invalid TOML: {error}") from error
    _check_keys(document, ("benchmarks", "hot_loops"), "top level")
    suites = []
    for kind, tables in document.items():
        if not isinstance(tables, list):
            raise GateError(f"{kind}: expected tables written [[{kind}]], got {tables!r}")
        suites += [_parse_suite(kind, table, f"{kind}[{i}]") for i, table in enumerate(tables)]
    if not suites:
        raise GateError("expected at least one [[benchmarks]] or [[hot_loops]] table")
    return suites


def _parse_suite(kind: str, table: Any, path: str) -> Suite:
    source_keys = ("bench", "items") if kind == "benchmarks" else ("target", "symbols")
    _check_keys(table, ("package", "features", "limits", *source_keys), path)
    source: Benchmarks | HotLoops
    metrics: tuple[str, ...]
    if kind == "benchmarks":
        items = _check_table(table.get("items"), f"{path}.items")
        for pattern, count in items.items():
            if type(count) is not int or count < 1:
                raise GateError(
                    f"{path}.items.{pattern!r}: expected an integer >= 1, got {count!r}"
                )
        source = Benchmarks(_get_string(table, "bench", path), list(items.items()))
        metrics = callgrind.METRICS
    else:
        symbols = _check_table(table.get("symbols"), f"{path}.symbols")
        for name in symbols:
            _check_regex(name, _get_string(symbols, name, f"{path}.symbols"), f"{path}.symbols")
        source = HotLoops(_get_string(table, "target", path), symbols)
        metrics = instructions.METRICS

    features = table.get("features", [])
    if not isinstance(features, list) or not all(isinstance(name, str) for name in features):
        raise GateError(f"{path}.features: expected an array of strings, got {features!r}")
    limits = _check_table(table.get("limits"), f"{path}.limits")
    for pattern, by_metric in limits.items():
        _check_keys(by_metric, metrics, f"{path}.limits.{pattern!r}")
        for metric, bounds in by_metric.items():
            _check_bounds(bounds, f"{path}.limits.{pattern!r}.{metric}")
    return Suite(_get_string(table, "package", path), features, source, metrics, limits)


def _check_table(value: Any, path: str) -> dict[str, Any]:
    if not isinstance(value, dict) or not value:
        actual = "nothing" if value is None else repr(value)
        raise GateError(f"{path}: expected a non-empty table, got {actual}")
    return value


def _check_keys(table: Any, allowed: Iterable[str], path: str) -> None:
    for key in _check_table(table, path):
        if key not in allowed:
            raise GateError(f"{path}: unknown key {key!r}, expected one of: {', '.join(allowed)}")


def _get_string(table: dict[str, Any], key: str, path: str) -> str:
    value = table.get(key)
    if not isinstance(value, str) or not value:
        actual = "nothing" if value is None else repr(value)
        raise GateError(f"{path}.{key}: expected a non-empty string, got {actual}")
    return value


def _check_regex(name: str, regex: str, path: str) -> None:
    try:
        groups = re.compile(regex).groupindex
    except re.error as error:
        raise GateError(f"{path}.{name!r}: invalid regex {regex!r}: {error}") from error
    for group in PLACEHOLDER.findall(name):
        if group not in groups:
            raise GateError(f"{path}.{name!r}: regex {regex!r} has no group (?P<{group}>...)")


def _check_bounds(bounds: Any, path: str) -> None:
    _check_keys(bounds, BOUNDS, path)
    for key, value in bounds.items():
        if type(value) not in (int, float) or not 0 <= value < math.inf:
            raise GateError(f"{path}.{key}: expected a finite number >= 0, got {value!r}")
    if bounds.get("min", 0) > bounds.get("max", math.inf):
        raise GateError(f"{path}: min={bounds['min']} exceeds max={bounds['max']}")
