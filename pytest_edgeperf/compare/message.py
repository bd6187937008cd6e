"""A comparison in words."""

from pytest_edgeperf.compare.comparison import INCONCLUSIVE, REGRESSED, Comparison, Finding
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.table import remark, table

_ROWS = 10
_WORDS = {"fell_back": "fell back to the CPU", "added": "added", "removed": "removed"}


def headline(comparison: Comparison, board: str) -> str:
    start, total = f"{comparison.verdict} on {board}", comparison.total
    if total is None or total.interval is None:
        return start
    if total.interval[0] == total.interval[1]:
        return f"{start}: total {_span(total, comparison.unit)} ({total.change:+.1%})"
    evidence = f"{comparison.rounds} paired rounds" if comparison.paired else "unpaired"
    low, high = total.interval
    return (
        f"{start}: total {_span(total, comparison.unit)} "
        f"({total.change:+.1%}, interval {low:+.1%} to {high:+.1%}; {evidence})"
    )


def explain(comparison: Comparison, board: str, advice: str = "") -> str:
    ops = [finding for finding in comparison.findings if finding.op]
    parts = [headline(comparison, board)]
    if ops:
        rows = [_row(finding, comparison.unit) for finding in ops[:_ROWS]]
        more = f"\n  and {len(ops) - _ROWS} more" if ops[_ROWS:] else ""
        parts.append(table([("layer", "op", "before", "after", "change", ""), *rows]) + more)
    sentences = [*_observations(comparison, ops), *comparison.notes, advice]
    if text := "\n".join(f"  {sentence}" for sentence in sentences if sentence):
        parts.append(text)
    return "\n\n".join(parts)


def _observations(comparison: Comparison, ops: list[Finding]) -> list[str]:
    said = []
    for finding in comparison.findings:
        if finding.type == "partitions":
            said.append(f"Delegate partitions: {finding.before:g} -> {finding.after:g}.")
        elif finding.statistic:
            said.append(
                f"The slowest inferences got slower: p95 {_span(finding, comparison.unit)}."
            )
    total = comparison.total
    if comparison.verdict == REGRESSED and total in comparison.findings and total.explains > 0:
        blamed = [finding for finding in ops if finding.explains > 0]
        share = min(sum(finding.explains for finding in blamed) / total.explains, 1)
        subject = "That layer explains" if len(blamed) == 1 else "Those layers explain"
        said.append(
            f"{subject} {share:.0%} of the slowdown." if blamed else "No one layer stands out."
        )
    if comparison.verdict == INCONCLUSIVE:
        said.append(
            f"The smallest change that could have been seen is {comparison.detectable:.0%}."
        )
    return said


def _row(finding: Finding, unit: str) -> tuple[str, ...]:
    times = ("-" if t is None else str(Quantity(t, unit)) for t in (finding.before, finding.after))
    change = _WORDS.get(finding.type) or (
        "" if finding.change is None else f"{finding.change:+.0%}"
    )
    where = remark(finding.source, finding.basis)
    return finding.layer or "-", finding.op or "", *times, change, where


def _span(finding: Finding, unit: str) -> str:
    return f"{Quantity(finding.before or 0, unit)} -> {Quantity(finding.after or 0, unit)}"
