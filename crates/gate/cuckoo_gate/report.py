"""The evaluation of cases against their limits, and its Markdown table."""

import math
from dataclasses import dataclass
from fnmatch import fnmatchcase

from .limits import Counts, Limits, Suite


@dataclass(frozen=True)
class CaseResult:
    """The result of one case, and its entry in report.json."""

    base: dict[str, float]
    head: dict[str, float]
    failures: list[str]
    accepted: list[str]

    def format_summary(self) -> str:
        if self.failures:
            return f"**failed**: {', '.join(self.failures)}"
        if self.accepted:
            return f"accepted: {', '.join(self.accepted)}"
        return "ok" if self.base else "new"


def evaluate_suite(
    suite: Suite, base: Counts, head: Counts, accepted_patterns: list[str]
) -> dict[str, CaseResult]:
    """Evaluates each case. An accepted pattern waives relative limits, but not absolute ranges."""
    results = {}
    for case in sorted(base | head):
        before, after, limits = base.get(case, {}), head.get(case, {}), suite.get_limits(case)
        regressions = _find_regressions(before, after, limits) if after else ["missing from head"]
        violations = _find_range_violations(after, limits) if after else []
        if any(fnmatchcase(case, pattern) for pattern in accepted_patterns):
            results[case] = CaseResult(before, after, violations, regressions)
        else:
            results[case] = CaseResult(before, after, regressions + violations, [])
    return results


def _find_regressions(base: dict[str, float], head: dict[str, float], limits: Limits) -> list[str]:
    regressions = []
    for metric, before in base.items():
        bounds, change = limits.get(metric, {}), head[metric] - before
        percent = bounds.get("rise_percent" if change > 0 else "fall_percent")
        if percent is None:
            continue
        if abs(change) > max(before * percent / 100, bounds.get("floor", 0)):
            regressions.append(f"{metric} {'rose' if change > 0 else 'fell'}")
    return regressions


def _find_range_violations(head: dict[str, float], limits: Limits) -> list[str]:
    violations = []
    for metric, bounds in limits.items():
        if head[metric] < bounds.get("min", 0):
            violations.append(f"{metric} below {bounds['min']}")
        if head[metric] > bounds.get("max", math.inf):
            violations.append(f"{metric} above {bounds['max']}")
    return violations


def format_table(suite: Suite, results: dict[str, CaseResult]) -> str:
    """Returns a Markdown table with one row for each case."""
    rows = [["case", *suite.metrics, "result"], ["---", *["---:"] * len(suite.metrics), "---"]]
    for case, result in results.items():
        cells = [_format_cell(result.base.get(m), result.head.get(m)) for m in suite.metrics]
        rows.append([case, *cells, result.format_summary()])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _format_cell(before: float | None, after: float | None) -> str:
    if after is None:
        return ""
    precision = 0 if isinstance(after, int) else 2
    if before is None or abs(after - before) < 0.01:
        return f"{after:.{precision}f}"
    return f"{before:.{precision}f} → {after:.{precision}f}"
