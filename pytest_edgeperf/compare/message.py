"""A comparison in words."""

from dataclasses import replace

from pytest_edgeperf.compare.causes import causes_in_words, place_of_fallback
from pytest_edgeperf.compare.comparison import (
    ACCEPTED,
    LATENCY,
    Comparison,
    Finding,
    MetricChange,
)
from pytest_edgeperf.compare.observations import (
    common_causes_in_words,
    partitions_in_words,
    reach_in_words,
    samples_in_words,
    share_explained,
    why_inconclusive,
)
from pytest_edgeperf.compare.op_table import LEAST_PRINTED_CHANGE, happened, op_table
from pytest_edgeperf.profile.metric import (
    BUILT_IN_METRICS,
    CPU_TIME,
    MEMORY_GROWTH,
    metric_heading,
    metric_title,
    significant,
)
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.table import placed, printable
from pytest_edgeperf.profile.units import POINTS

# A metric that decides nothing is mentioned if it surely changed by this much.
_NOTABLE_CHANGE = 0.10

_SLOWER_TAILS = {
    "p95": "the slowest inferences got slower: p95",
    "p99": "a few inferences stall: p99",
    "mean": "some inferences stall or some processes are slow: mean",
}


def explain(comparison: Comparison, board: str, advice: str = "") -> str:
    """Write the whole message: the headline, a table of the ops that changed, and remarks."""
    op_findings = [finding for finding in comparison.findings if finding.op]
    paragraphs = [headline(comparison, board)]
    if op_findings:
        paragraphs.append(op_table(op_findings, comparison))
    sentences = [
        *observations_on(comparison),
        *other_metrics(comparison),
        *notes_of(comparison),
        advice,
    ]
    lines = [f"  {sentence}" for sentence in sentences if sentence]
    if lines:
        paragraphs.append("\n".join(lines))
    return "\n\n".join(paragraphs)


def observations_on(comparison: Comparison) -> list[str]:
    """List what the headline and the table of ops leave out, such as the total's change."""
    op_findings = [finding for finding in comparison.findings if finding.op]
    return [
        *_total_unless_in_headline(comparison),
        *_phases_unless_in_headline(comparison),
        *_partitions_and_tails(comparison, op_findings),
        *_broken_outputs_unless_in_headline(comparison),
        *share_explained(comparison, op_findings),
        *why_inconclusive(comparison),
    ]


def headline(comparison: Comparison, board: str) -> str:
    """Give the verdict and what decided it, in one line."""
    verdict = f"{comparison.verdict} on {board}"
    if comparison.accepted and comparison.verdict != ACCEPTED:
        verdict += f", and {comparison.accepted} against the old baseline"
    reason = what_decided(comparison)
    return f"{verdict}: {reason}" if reason else verdict


def what_decided(comparison: Comparison) -> str:
    """Describe what the verdict rests on. Empty if nothing was compared."""
    finding = comparison.decided_by or comparison.total
    if finding is None:
        return ""
    if comparison.broken_outputs and comparison.decided_by is None:
        return _broken_outputs(comparison)
    if comparison.has_drifted:
        times = 1 + (comparison.drift or 0)
        return f"the baseline's own model takes {times:.1f} times as long as when it was recorded"
    if comparison.undecided and comparison.decided_by is None:
        return _metric_reason(comparison, comparison.undecided[0])
    if comparison.unclear_layers and comparison.decided_by is None:
        layer = printable(comparison.unclear_layers[0])
        return f"{layer} has changed and looks slower, but noise hides by how much"
    if finding.metric != LATENCY:
        return _metric_reason(comparison, finding.metric)
    return _latency_reason(comparison, finding)


def _broken_outputs(comparison: Comparison) -> str:
    first, *others = comparison.broken_outputs
    text = f"{printable(first)} holds NaN or infinity, where the other side's is finite"
    return f"{text} (and {len(others)} more do)" if others else text


def _metric_reason(comparison: Comparison, name: str) -> str:
    title = metric_title(name)
    if name in (CPU_TIME.name, MEMORY_GROWTH.name):
        title += " for each inference"
    return f"{title} {metric_in_words(comparison.metrics[name])}"


def _latency_reason(comparison: Comparison, finding: Finding) -> str:
    """Describe the op, the phase or the total that a verdict rests on."""
    layer = printable(placed(finding.layer or finding.op or "", finding.phase, finding.model))
    if finding.type == "fell_back":
        return f"{layer} {happened(finding)}"
    if finding.splits_partition:
        return f"{layer} is new, runs on the {place_of_fallback(finding)} and splits a partition"
    if rate := _rate_of(comparison, finding):
        return _metric_reason(comparison, rate)

    before, after = _quantities(finding, comparison.unit)
    if comparison.identical:
        return f"total {after} (both sides are identical, so it took no paired rounds)"
    figures = change_in_words(finding)
    if finding.op and _may_be_no_change(finding):
        # The board's noise hides that in its own time, but it is sure beside the other layers.
        figures = f"{change_in_words(replace(finding, interval=None))}, unlike the other layers"
    if method := _how_measured(comparison, finding):
        figures += f"; {method}"
    if finding.op:
        direction = "up" if after.value > before.value else "down"
        return f"{layer} takes {after}, {direction} from {before} ({figures})"
    subject = _SLOWER_TAILS.get(finding.statistic or "") or printable(finding.phase or "total")
    return f"{subject} {before} -> {after} ({figures})"


def _rate_of(comparison: Comparison, finding: Finding) -> str | None:
    """Return the name of the rate by which users know the phase of a finding, if it has one."""
    if finding.op or not finding.phase:
        return None
    for name, metric in BUILT_IN_METRICS.items():
        if metric.phase == finding.phase and metric.better == "higher":
            return name if name in comparison.metrics else None
    return None


def _how_measured(comparison: Comparison, finding: Finding) -> str | None:
    """Say whether a finding comes from pairs. For an exact figure that does not matter."""
    if comparison.paired:
        rounds = "round" if comparison.rounds == 1 else "rounds"
        return f"{comparison.rounds} paired {rounds}" if _has_range(finding) else None
    is_timed_total = finding is comparison.total and comparison.unit == "us"
    if _has_range(finding) or is_timed_total:
        return "unpaired"
    return None


def _has_range(figures: Finding | MetricChange) -> bool:
    """Tell whether there is an interval, and it is more than one point."""
    if figures.interval is None:
        return False
    low, high = figures.interval
    return low != high


def _may_be_no_change(finding: Finding) -> bool:
    return finding.interval is not None and finding.interval[0] < 0 < finding.interval[1]


def _quantities(figures: Finding | MetricChange, unit: str) -> tuple[Quantity, Quantity]:
    """Return the figures before and after. One that is missing counts as zero."""
    return Quantity(figures.before or 0, unit), Quantity(figures.after or 0, unit)


def change_in_words(finding: Finding | MetricChange) -> str:
    """Write a change as a percentage, with its interval unless it is exact."""
    if finding.change is None:
        return "change unknown"
    form = "+z.0%" if abs(finding.change) >= 1 else "+z.1%"
    text = f"{finding.change:{form}}"
    if finding.interval and _has_range(finding):
        low, high = finding.interval
        if format(low, form) != format(high, form):
            text += f", between {low:{form}} and {high:{form}}"
    return text


def metric_in_words(figures: MetricChange | Finding, unit: str = "") -> str:
    """Write a figure before and after, with its change. A finding needs to be told its unit."""
    if isinstance(figures, MetricChange):
        unit = figures.unit
    before, after = _quantities(figures, unit)
    if significant(before.value) == significant(after.value):
        return str(after)
    if isinstance(figures, MetricChange) and figures.difference and figures.unit != "bytes":
        return f"{before} -> {after} ({_difference_in_words(figures)})"
    if figures.before == 0:
        return f"{before} -> {after} (up from nothing)"
    if _is_too_noisy(figures):
        return f"{before} -> {after} (too noisy to give the change)"
    if abs(figures.change or 0) < LEAST_PRINTED_CHANGE and not _has_range(figures):
        return f"{after} ({significant(after.value - before.value):+.10g} {unit})"
    return f"{before} -> {after} ({change_in_words(figures)})"


def _difference_in_words(figures: MetricChange) -> str:
    assert figures.difference
    unit = POINTS if figures.unit == "%" else figures.unit
    text = f"{figures.after - figures.before:+.3g} {unit}"
    low, high = figures.difference
    if low != high:
        return f"{text}, between {low:+.3g} and {high:+.3g}"
    return text if figures.change is None else f"{text}, or {change_in_words(figures)}"


def _is_too_noisy(figures: MetricChange | Finding) -> bool:
    """Tell whether the figure may as well have shrunk as doubled."""
    if figures.interval is None:
        return True
    low, high = figures.interval
    return low < 0 and high > 1


def total_in_words(comparison: Comparison) -> str:
    """Write the total before and after, with its change."""
    if comparison.total is None or not comparison.total_known:
        return "change unknown"
    before, after = _quantities(comparison.total, comparison.unit)
    if comparison.identical:
        return f"{after} (identical)"
    return f"{before} -> {after} ({change_in_words(comparison.total)})"


def other_metrics(comparison: Comparison) -> list[str]:
    """Write a line for each metric that is a finding, is undecided or has clearly moved.

    The one that the headline gives is left out.
    """
    in_headline = _metric_in_headline(comparison)
    judged = {finding.metric for finding in comparison.findings} | set(comparison.undecided)
    lines = []
    for name, figures in comparison.metrics.items():
        if name == in_headline:
            continue
        if name not in judged and not _has_clearly_moved(figures):
            continue
        if name == CPU_TIME.name and name not in judged and _follows_total(figures, comparison):
            continue
        line = f"{metric_heading(name)}: {metric_in_words(figures)}"
        if got_worse(comparison, name):
            line += ", which is past its tolerance too"
        elif name not in judged and not _follows_from_phase(name):
            line += ", which does not decide the verdict"
        lines.append(f"{line}.")
    return lines


def _metric_in_headline(comparison: Comparison) -> str | None:
    if comparison.decided_by:
        return _rate_of(comparison, comparison.decided_by) or comparison.decided_by.metric
    if comparison.undecided:
        return comparison.undecided[0]
    return None


def _follows_total(figures: MetricChange, comparison: Comparison) -> bool:
    total_change = comparison.total.change if comparison.total else None
    return abs((1 + (figures.change or 0)) / (1 + (total_change or 0)) - 1) < _NOTABLE_CHANGE


def _has_clearly_moved(figures: MetricChange) -> bool:
    if figures.difference and figures.difference[0] == figures.difference[1]:
        return figures.before != figures.after
    if figures.interval is None:
        return False
    low, high = figures.interval
    is_sure = low > 0 or high < 0
    return is_sure and abs(figures.change or 0) >= _NOTABLE_CHANGE


def got_worse(comparison: Comparison, name: str) -> bool:
    """Tell whether a finding says that this metric moved the wrong way."""
    more_is_worse = comparison.metrics[name].better == "lower"
    for finding in comparison.findings:
        grew = (finding.after or 0) > (finding.before or 0)
        if finding.metric == name and grew == more_is_worse:
            return True
    return False


def _follows_from_phase(name: str) -> bool:
    """Tell whether a metric is a phase's time by another name, and so is judged with that phase."""
    return name in BUILT_IN_METRICS and BUILT_IN_METRICS[name].phase is not None


def comparison_notes(comparison: Comparison) -> list[str]:
    """List what is to be known of the whole comparison, besides its figures."""
    return [
        *samples_in_words(comparison),
        *common_causes_in_words(comparison),
        *_changed_setup(comparison),
        *comparison.notes,
        *reach_in_words(comparison),
    ]


def notes_of(comparison: Comparison) -> list[str]:
    """List what the other side was and the comparison's notes, made safe to print."""
    notes = comparison_notes(comparison)
    if comparison.compared_with:
        notes.insert(0, str(comparison.compared_with))
    return [printable(note) for note in notes]


def _total_unless_in_headline(comparison: Comparison) -> list[str]:
    decided_by = comparison.decided_by
    if comparison.identical or decided_by == comparison.total:
        return []
    is_undecided = comparison.undecided or comparison.unclear_layers
    has_other_reason = is_undecided or comparison.broken_outputs or comparison.has_drifted
    if decided_by is None and not has_other_reason:
        return []
    if not comparison.total_known:
        return ["The change in the total is unknown: its measurements were too few or too noisy."]
    title = "The usual inference" if decided_by and decided_by.statistic else "Total"
    return [f"{title}: {total_in_words(comparison)}."]


def _broken_outputs_unless_in_headline(comparison: Comparison) -> list[str]:
    if comparison.broken_outputs and comparison.decided_by:
        return [f"Also, {_broken_outputs(comparison)}."]
    return []


def _phases_unless_in_headline(comparison: Comparison) -> list[str]:
    if comparison.identical:
        return []
    sentences = []
    for name, change in comparison.phases.items():
        if change != comparison.decided_by or _rate_of(comparison, change):
            figures = metric_in_words(change, comparison.unit)
            sentences.append(printable(f"Phase {name}: {figures}."))
    return sentences


def _changed_setup(comparison: Comparison) -> list[str]:
    """Say which options, files, outputs and runtime differ between the sides, if any do."""
    if comparison.total is None:
        return []
    changes = causes_in_words(comparison.total, "option", "file", "runtime", "outputs")
    if not changes:
        return []
    return [printable(f"Changed: {changes}.")]


def _partitions_and_tails(comparison: Comparison, op_findings: list[Finding]) -> list[str]:
    """Describe the findings on partitions and on the total's tail, which the table leaves out."""
    sentences = []
    for finding in comparison.findings:
        if finding.type == "partitions":
            sentences.append(partitions_in_words(finding, op_findings))
        elif finding.statistic and not finding.op and finding != comparison.decided_by:
            before, after = _quantities(finding, comparison.unit)
            sentences.append(f"Also, {_SLOWER_TAILS[finding.statistic]} {before} -> {after}.")
    return sentences
