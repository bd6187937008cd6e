"""The metrics beside the total, and how a workload ran, in words for a stranger."""

from dataclasses import dataclass

from pytest_edgeperf.compare.message import metric_in_words
from pytest_edgeperf.profile.metric import metric_title, report_order
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.summary import ProfileSummary
from pytest_edgeperf.profile.units import MICROSECONDS_IN_A_SECOND
from pytest_edgeperf.reports.result import Result
from pytest_edgeperf.request.request import PROGRAM

_MEANINGS = {
    "load_time": "Loading the model, or the set-up of a script or a program.",
    "first_inference": "The first one after loading, before anything is warm.",
    "peak_memory": "The most that the process held.",
    "model_size": "The size of the model's files.",
    "time_to_first_token": "Reading the prompt, up to the first new token.",
    "prefill_rate": "How fast the prompt is read. More is better.",
    "decode_rate": "How fast new tokens come. More is better.",
    "sustained": "The total in the last fifth of the long run, when the board is warm.",
    "cpu_time": "What all threads used for each inference, pauses included.",
    "missed_deadlines": "The inferences that ended after the next one was due.",
    "achieved_rate": "How many inferences ran in a second. More is better.",
    "cold_start": "From the start of a new process to its first result.",
    "memory_growth": "What each inference still adds as the run ends. More than zero is a leak.",
}


@dataclass(frozen=True)
class MetricRow:
    """One metric, in words."""

    title: str
    meaning: str
    figures: str
    #: Whether the figures are the comparison's, and not the capture's.
    compared: bool


def metric_rows(profile: ProfileSummary, result: Result) -> list[MetricRow]:
    """List every metric with its change, or with the capture's figure if it was not compared."""
    changes = result.comparison.metrics
    captured = profile.other_metrics
    rows = []
    for name in sorted({*changes, *captured}, key=report_order):
        if name in changes:
            figures = metric_in_words(changes[name])
        else:
            figures = str(Quantity(captured[name].middle, captured[name].unit))
        rows.append(
            MetricRow(metric_title(name), _meaning(name, profile), figures, name in changes)
        )
    return rows


def _meaning(name: str, profile: ProfileSummary) -> str:
    if name in profile.scores:
        return f"A score that the test worked out. {profile.scores[name].capitalize()} is better."
    return _MEANINGS.get(name, "")


def how_it_ran(profile: ProfileSummary) -> list[str]:
    """Say what sets a workload apart from one model that runs on one input, again and again."""
    sentences = []
    if profile.runtime == PROGRAM:
        sentences.append(
            "This is the project's own program. Its total is one pass of its loop, and it names "
            "its own phases and ops."
        )
    if profile.input_sets > 1:
        sentences.append(
            f"It ran {profile.input_sets} samples in turn. The total is the mean of their usual "
            "times."
        )
    if profile.rate:
        period = Quantity(MICROSECONDS_IN_A_SECOND / profile.rate, "us")
        sentences.append(
            f"It was paced at {profile.rate:.4g} a second, so an inference has {period} until the "
            "next one is due."
        )
    return sentences
