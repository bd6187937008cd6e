"""A change that is being accepted, in words for a reviewer."""

from collections.abc import Sequence

from pytest_edgeperf.baselines.levels import name_of
from pytest_edgeperf.baselines.schema import Accepted
from pytest_edgeperf.compare.causes import causes_in_words
from pytest_edgeperf.compare.comparison import IMPROVED, UNCHANGED, Comparison
from pytest_edgeperf.compare.message import (
    got_worse,
    metric_in_words,
    total_in_words,
    what_decided,
)
from pytest_edgeperf.compare.op_table import happened
from pytest_edgeperf.compare.outputs import OutputError
from pytest_edgeperf.profile.metric import metric_heading

#: The verdict of an accepted change that could not be measured.
UNKNOWN = "unknown"
_MOST_OUTPUTS = 3
_LONGEST_SENTENCE = 300
_LONGEST_HISTORY = 1500


def accepted_change(comparison: Comparison, verdict: str, reason: str | None) -> Accepted:
    """Say how much a model changed, in which layer and why."""
    total = comparison.total
    if total is None:
        return Accepted(verdict=UNKNOWN, summary=" ".join(comparison.notes), reason=reason)
    sentences = [f"{what_decided(comparison)}."]
    if comparison.decided_by not in (None, total) and comparison.total_known:
        sentences.append(f"Total: {total_in_words(comparison)}.")
    for name, figures in comparison.metrics.items():
        has_decided = comparison.decided_by is not None and comparison.decided_by.metric == name
        if got_worse(comparison, name) and not has_decided:
            sentences.append(f"{metric_heading(name)}: {metric_in_words(figures)}.")
    finding = next((finding for finding in comparison.findings if finding.op), None)
    if finding and finding != comparison.decided_by:
        sentences.append(f"{name_of(finding)}: {happened(finding)}.")
    if causes := causes_in_words(finding or total):
        sentences.append(f"What changed: {causes[:_LONGEST_SENTENCE]}.")
    has_change = comparison.total_known and total.change is not None
    blamed = finding if verdict != UNCHANGED else None
    return Accepted(
        verdict=verdict,
        summary=" ".join(sentences),
        change=round(total.change or 0, 4) if has_change else None,
        layer=name_of(blamed) if blamed else None,
        layer_change=round(blamed.change, 4) if blamed and blamed.change else None,
        reason=reason,
    )


def one_after_the_other(first: Accepted, second: Accepted) -> Accepted:
    """Join two changes, so that the second does not hide the first."""
    layer_change = first.layer_change if first.layer else second.layer_change
    if first.layer == second.layer:
        layer_change = _compounded(first.layer_change, second.layer_change)
    is_first_harmless = first.verdict in (UNCHANGED, IMPROVED)
    reasons = dict.fromkeys(filter(None, [first.reason, second.reason]))
    return Accepted(
        verdict=second.verdict if is_first_harmless else first.verdict,
        summary=f"{first.summary[:_LONGEST_HISTORY]} Then: {second.summary}",
        change=_compounded(first.change, second.change),
        layer=first.layer or second.layer,
        layer_change=layer_change,
        reason="; ".join(reasons) or None,
        outputs=(first.outputs + second.outputs)[: 2 * _MOST_OUTPUTS],
    )


def _compounded(first: float | None, second: float | None) -> float | None:
    if first is None or second is None:
        return None
    return round((1 + first) * (1 + second) - 1, 4)


def failed_outputs(errors: Sequence[OutputError]) -> tuple[str, ...]:
    """Describe the first few outputs that are not close to the old model's."""
    failures = [str(error)[:_LONGEST_SENTENCE] for error in errors if not error.passed]
    if len(failures) > _MOST_OUTPUTS:
        failures[_MOST_OUTPUTS:] = [f"{len(failures) - _MOST_OUTPUTS} more outputs differ"]
    return tuple(failures)
