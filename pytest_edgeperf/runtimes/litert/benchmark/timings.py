"""Read the figures of the whole model from benchmark_model's log."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from pytest_edgeperf.extend import FIRST_INFERENCE, LOAD_TIME, PEAK_MEMORY, Metric, Samples
from pytest_edgeperf.formats.text import lines_with

_NUMBER = r" {0,20}(\d[\d.]*(?:e[+-]?\d+)?)"
_RUN_FIGURE = re.compile(r"\b(count|first|curr|min|max|avg|median|p95)=(-?[\d.]+(?:e[+-]?\d+)?)")
#: In the words of LiteRT, and of TFLite.
_PEAK_MEMORY = re.compile(rf"Peak memory:{_NUMBER} MB|peak memory footprint \(MB\)[^:]*:{_NUMBER}")
_BYTES_PER_MB = 2**20


class _Label(NamedTuple):
    """The patterns of what comes before a figure in each tool's summary."""

    #: Inference timings in us: Init: 412, First inference: 97, ..., Inference (avg): 61.5
    tflite: str
    #: Inference (avg):      0.06 ms
    litert: str


_TOTAL_LABEL = _Label(
    tflite=r"in us: .{0,200}(?:Inference \(avg\)|Inference|no stats):",
    litert=r"Inference \(avg\):",
)
_LOAD_TIME_LABEL = _Label(tflite=r"in us: .{0,60}Init:", litert="Model initialization:")
_FIRST_INFERENCE_LABEL = _Label(
    tflite=r"in us: .{0,60}First inference:", litert=r"Warmup \(first\):"
)


@dataclass(frozen=True)
class Summary:
    """The figures that end a benchmark, in microseconds and bytes. Each is None if it is absent."""

    total: Samples | None
    metrics: dict[Metric, Samples | None]


def read_summary(text: str) -> Summary:
    """Return the summary of a log. Its total also has the statistics of the regular runs."""
    total = _read_time(text, _TOTAL_LABEL)
    if total:
        regular = read_regular_runs(text)
        total = replace(total, stated=regular.stated if regular else {})
    metrics = {
        LOAD_TIME: _read_time(text, _LOAD_TIME_LABEL),
        FIRST_INFERENCE: _read_time(text, _FIRST_INFERENCE_LABEL),
        PEAK_MEMORY: _read_peak_memory(text),
    }
    return Summary(total, metrics)


def read_stages(text: str) -> list[Samples | None]:
    """Return the figures of the warm-up and then of the regular runs. None is a line cut short."""
    stages = []
    for line in lines_with(r"count=\d+ (first|curr)=", text):
        ends_a_table = "Timings" in line
        if not ends_a_table:
            stages.append(read_run_figures(line))
    return stages


def read_regular_runs(text: str) -> Samples | None:
    """Return the figures of the runs after the warm-up."""
    stages = read_stages(text)
    return stages[-1] if stages else None


def read_run_figures(line: str) -> Samples | None:
    """Read a line such as `count=50 first=3 curr=2 min=2 max=3 avg=2.1 std=0`, if it is whole."""
    figures = {key: float(value) for key, value in _RUN_FIGURE.findall(line)}
    # One run gives `count=1 curr=2`, and equal runs `count=50 curr=2(all same)`.
    is_whole = figures.get("count") == 1 or " std=" in line or "same" in line
    if "curr" not in figures or not is_whole:
        return None
    stated = {key: figures[key] for key in ("min", "max", "median", "p95") if key in figures}
    mean = figures.get("avg", figures["curr"])
    return Samples.average(mean, n=int(figures["count"]), **stated)


def _read_time(text: str, label: _Label) -> Samples | None:
    # Something must follow the number, or it may have been cut short.
    microseconds = re.search(rf"{label.tflite}{_NUMBER}(?=[,\s\0])", text)
    if microseconds:
        return Samples.of([float(microseconds[1])])
    milliseconds = re.search(f"{label.litert}{_NUMBER} ms", text)
    if milliseconds:
        return Samples.of([round(1000 * float(milliseconds[1]), 6)])
    return None


def _read_peak_memory(text: str) -> Samples | None:
    match = _PEAK_MEMORY.search(text)
    if not match:
        return None
    megabytes = float(match[1] or match[2])
    return Samples.of([megabytes * _BYTES_PER_MB])
