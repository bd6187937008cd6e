"""A comparison in words."""

from pytest_edgeperf.compare.causes import CPU, causes_in_words
from pytest_edgeperf.compare.comparison import (
    INCONCLUSIVE,
    LATENCY,
    REGRESSED,
    Comparison,
    Finding,
    MetricChange,
)
from pytest_edgeperf.profile.metric import BUILT_IN_METRICS, metric_title, significant
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.table import placed, printable, remark, table

_ROWS, _NOTABLE = 10, 0.10
_WORDS = {"fell_back": "fell back to the CPU", "added": "added", "removed": "removed"}
_TAILS = {
    "p95": "the slowest inferences got slower: p95",
    "p99": "a few inferences stall: p99",
    "mean": "some inferences stall or some processes are slow: mean",
}


def headline(comparison: Comparison, board: str) -> str:
    """The verdict, and what decided it."""
    start, unit = f"{comparison.verdict} on {board}", comparison.unit
    if comparison.accepted:
        start += f", and {comparison.accepted} against the old baseline"
    finding = comparison.decided_by or comparison.total
    if finding is None:
        return start
    if comparison.undecided and comparison.decided_by is None:
        name = comparison.undecided[0]
        return f"{start}: {metric_title(name)} {metric_in_words(comparison.metrics[name])}"
    if finding.metric != LATENCY:
        figures = metric_in_words(comparison.metrics[finding.metric])
        return f"{start}: {metric_title(finding.metric)} {figures}"
    name = printable(placed(finding.layer or finding.op or "", finding.phase, finding.model))
    before, after = (Quantity(time or 0, unit) for time in (finding.before, finding.after))
    if finding.type == "fell_back":
        evidence = (
            f" ({comparison.rounds} paired rounds)"
            if comparison.rounds > 1 and comparison.paired
            else ""
        )
        return f"{start}: {name} fell back to the CPU{evidence}"
    if comparison.identical:
        return f"{start}: total {after} (both sides are identical, so it took no paired rounds)"
    figures = change_in_words(finding)
    if finding.interval and finding.interval[0] != finding.interval[1]:
        figures += f"; {comparison.rounds} paired rounds" if comparison.paired else "; unpaired"
    elif finding is comparison.total and not comparison.paired and comparison.unit == "us":
        figures += "; unpaired"
    if finding.op:
        way = "up" if after.value > before.value else "down"
        return f"{start}: {name} takes {after}, {way} from {before} ({figures})"
    whole = _TAILS.get(finding.statistic or "", printable(finding.phase or "total"))
    return f"{start}: {whole} {before} -> {after} ({figures})"


def change_in_words(finding: Finding | MetricChange) -> str:
    """With its interval, unless it is exact."""
    if finding.change is None:
        return "change unknown"
    low, high = finding.interval or (0, 0)
    form = "+z.0%" if abs(finding.change) >= 1 else "+z.1%"
    reach = f", between {low:{form}} and {high:{form}}" if low != high else ""
    return f"{finding.change:{form}}{reach}"


def _of_phase(name: str) -> bool:
    return name in BUILT_IN_METRICS and BUILT_IN_METRICS[name].phase is not None


def metric_in_words(own: MetricChange | Finding, unit: str = "") -> str:
    """A finding needs to be told its unit."""
    unit = own.unit if isinstance(own, MetricChange) else unit
    before, after = Quantity(own.before or 0, unit), Quantity(own.after or 0, unit)
    if not own.change and own.before == own.after:
        return str(after)
    if own.before == 0:
        return f"{before} -> {after} (up from nothing)"
    if own.interval is None or (own.interval[0] < 0 and own.interval[1] > 1):
        return f"{before} -> {after} (too noisy to give the change)"
    if abs(own.change or 0) < 0.0005 and own.interval[0] == own.interval[1]:
        return f"{after} ({significant(after.value - before.value):+.10g} {unit})"
    return f"{before} -> {after} ({change_in_words(own)})"


def other_metrics(comparison: Comparison) -> list[str]:
    """A line for each that is a finding or has clearly moved, unless the headline has it."""
    deciding = comparison.decided_by
    said = [deciding.metric] if deciding else comparison.undecided[:1]
    judged = {*comparison.undecided, *(finding.metric for finding in comparison.findings)}
    worse = {
        finding.metric
        for finding in comparison.findings
        if finding.metric in comparison.metrics
        and ((finding.change or 0) > 0) == (comparison.metrics[finding.metric].better == "lower")
    }
    lines = []
    for name, own in comparison.metrics.items():
        sure = own.interval is not None and own.interval[0] * own.interval[1] > 0
        if name not in said and (name in judged or (sure and abs(own.change) >= _NOTABLE)):
            line = f"{metric_title(name).capitalize()}: {metric_in_words(own)}"
            if name in worse:
                line += ", which is past its tolerance too"
            elif name not in judged and not _of_phase(name):
                line += ", which does not decide the verdict"
            lines.append(f"{line}.")
    return lines


def happened(finding: Finding) -> str:
    """What became of an op."""
    if finding.type == "added" and finding.placement == CPU:
        return "added, and runs on the CPU"
    if finding.type in _WORDS or finding.change is None:
        return _WORDS.get(finding.type, finding.type)
    return f"{finding.change:+.0%}" + (f" in its {finding.statistic}" if finding.statistic else "")


def total_in_words(comparison: Comparison, arrow: str = "->") -> str:
    total, unit = comparison.total, comparison.unit
    if not (total and comparison.total_known):
        return "change unknown"
    before, after = (Quantity(time or 0, unit) for time in (total.before, total.after))
    if comparison.identical:
        return f"{after} (identical)"
    return f"{before} {arrow} {after} ({change_in_words(total)})"


def explain(comparison: Comparison, board: str, advice: str = "") -> str:
    ops = [finding for finding in comparison.findings if finding.op]
    parts = [headline(comparison, board)]
    if ops:
        rows = [_row(finding, comparison.unit) for finding in ops[:_ROWS]]
        more = f"\n  and {len(ops) - _ROWS} more" if ops[_ROWS:] else ""
        titles = "layer", "op", "before", "after", "change", "what changed", ""
        parts.append(table([titles, *rows]) + more)
    sentences = [
        *_observations(comparison, ops),
        *other_metrics(comparison),
        *notes_of(comparison),
        advice,
    ]
    if text := "\n".join(f"  {sentence}" for sentence in sentences if sentence):
        parts.append(text)
    return "\n\n".join(parts)


def notes_of(comparison: Comparison) -> list[str]:
    other = [str(comparison.compared_with)] if comparison.compared_with else []
    return list(map(printable, [*other, *comparison.notes]))


def _observations(comparison: Comparison, ops: list[Finding]) -> list[str]:
    said, total, deciding = [], comparison.total, comparison.decided_by
    if (deciding or comparison.undecided) and deciding != total and not comparison.identical:
        whole = "The usual inference" if deciding and deciding.statistic else "Total"
        known = f"{whole}: {total_in_words(comparison)}."
        said.append(
            known
            if comparison.total_known
            else "The change in the total is unknown: it was too noisy for the time allowed."
        )
    said += [
        printable(f"Phase {name}: {metric_in_words(own, comparison.unit)}.")
        for name, own in comparison.phases.items()
        if own != deciding and not comparison.identical
    ]
    if total and (setup := causes_in_words(total, "option", "runtime")):
        said.append(printable(f"Changed: {setup}."))
    for finding in comparison.findings:
        if finding.type == "partitions":
            said.append(_partitions(finding, ops))
        elif finding.statistic and not finding.op and finding != deciding:
            times = (
                Quantity(time or 0, comparison.unit) for time in (finding.before, finding.after)
            )
            said.append("Also, {} {} -> {}.".format(_TAILS[finding.statistic], *times))
    wholes = (f for f in comparison.findings if f == total or f in comparison.phases.values())
    slowed = next((finding for finding in wholes if finding.explains > 0), None)
    if REGRESSED in (comparison.verdict, comparison.accepted) and slowed:
        blamed = [f for f in ops if f.explains > 0 and slowed.phase in (None, f.phase)]
        share = min(sum(finding.explains for finding in blamed) / slowed.explains, 1)
        subject = "That layer explains" if len(blamed) == 1 else "Those layers explain"
        said.append(
            f"{subject} {share:.0%} of the slowdown." if blamed else "No one layer stands out."
        )
    if comparison.verdict == INCONCLUSIVE:
        said.append(
            "The rounds ran out before it could be held against its tolerance."
            if comparison.undecided
            else f"The smallest change that could have been seen is {comparison.detectable:.0%}."
        )
        if not comparison.paired:
            said.append(
                "Unpaired figures allow for a board that drifts. If this one is steadier, say so "
                "with drift=."
            )
    return said


def _partitions(finding: Finding, ops: list[Finding]) -> str:
    text = f"Delegate partitions: {finding.before:g} -> {finding.after:g}."
    strays = [own for own in ops if own.type == "fell_back" or own.placement == CPU]
    if not strays or not 0 < (finding.before or 0) < (finding.after or 0):
        return text
    who = (
        f"{strays[0].layer or strays[0].op} splits" if not strays[1:] else "Those on the CPU split"
    )
    return (
        f"{text} {printable(who)} the delegated graph, and each cut hands data to the CPU and back."
    )


def _row(finding: Finding, unit: str) -> tuple[str, ...]:
    times = ("-" if t is None else str(Quantity(t, unit)) for t in (finding.before, finding.after))
    where = remark(finding.source, finding.basis)
    kinds = "shapes", "dtype", "kernel", "calls", *["placement"] * (finding.type != "added")
    cause = causes_in_words(finding, *kinds)
    layer = placed(finding.layer or "-", finding.phase, finding.model)
    return layer, finding.op or "", *times, happened(finding), cause, where
