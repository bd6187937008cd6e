"""A Profile from trtexec's log, and from its --exportProfile and --exportTimes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pytest_edgeperf.extend import LOAD_TIME, Profile, Samples, TraceError
from pytest_edgeperf.formats.onnx import Graph
from pytest_edgeperf.formats.text import documents, failed_run, lines_with
from pytest_edgeperf.runtimes.tensorrt.layers import layer_ops

_PREFIX = re.compile(r"^\[\d\d/\d\d/\d{4}-[\d:]{8}\] (?:\[[IWV]\] ?)?", re.MULTILINE)
_TITLE = re.compile(r"=== Profile \((\d+) iterations ?\) ===")
_SUMMARY = re.compile(r"(?<!Total )GPU Compute(?: Time: (min = .*)|\s*\n((?:.*\n){1,6}))")
_LAYERS, _TIMES = r'\[\s*\{\s*"count"\s*:', r'\[\s*\{[^{}]{0,999}"computeMs"'
_FIGURES = r"((?:\s+\d+\.\d+){%d})"
_SEPARATE = "The total is GPU compute time, without the copies to and from the GPU."
_NO_TOTAL = "With its profiler on, trtexec gives no total: add --separateProfileRun for one."
_NO_LAYERS = "For the times of layers, add --dumpProfile --separateProfileRun."


@dataclass(frozen=True)
class Layers:
    times: Sequence[tuple[str, Samples]]
    total: Samples


def is_output(text: str) -> bool:
    return bool(
        "TensorRT.trtexec" in text
        or _TITLE.search(text)
        or ("GPU Compute" in text and _SUMMARY.search(text))
        or ('"averageMs"' in text and re.search(_LAYERS, text))
        or ('"computeMs"' in text and re.search(_TIMES, text))
    )


def read_output(text: str, name: str, graph: Graph | None) -> Profile:
    """`text` may hold the log and both exports, one after the other."""
    text = _PREFIX.sub("", text)
    if "&&&& FAILED" in text:
        raise failed_run(name, lines_with(r"\[E\]", text) or lines_with("&&&& FAILED", text))
    summaries, tables = list(_SUMMARY.finditer(text)), list(_TITLE.finditer(text))
    exports = [list(documents(text, start, name)) for start in (_TIMES, _LAYERS)]
    if any(len(own) > 1 for own in (summaries, tables, *exports)):
        raise TraceError(
            f"{name} holds several runs of trtexec: split it, and load the parts as a list"
        )
    times, exported = (next(iter(own), None) for own in exports)
    total = _summary(summaries[0], text, name) if summaries else None
    total = Samples.of([1000 * float(own["computeMs"]) for own in times]) if times else total
    layers = (
        _exported(exported, name) if exported else _table(text, tables[0], name) if tables else None
    )
    if not (total or layers):
        raise TraceError(
            f"{name} holds no timings. It is cut short, or trtexec only built an engine."
        )
    load = re.search(r"Engine deserialized in ([\d.e+-]+) sec", text) or re.search(
        r"Engine loaded in ([\d.e+-]+) sec", text
    )
    return Profile(
        runtime="tensorrt",
        ops=tuple(layer_ops(layers.times, graph, name)) if layers else (),
        total=total,
        traced_total=layers.total if layers else None,
        metrics={LOAD_TIME: Samples.of([1e6 * float(load[1])])} if load else {},
        notes=(_SEPARATE if total else _NO_TOTAL, *[_NO_LAYERS] * (not layers)),
    )


def _summary(found: re.Match[str], text: str, name: str) -> Samples:
    """TensorRT 7 gives each figure a line of its own."""
    figures = re.findall(
        r"(min|max|mean|median|percentile\(\d+%\))(?: =|:) ([\d.e+-]+) ms", found[0]
    )
    stated = {
        re.sub(r"ercentile\(|%\)", "", key): round(1000 * float(ms), 6) for key, ms in figures
    }
    if not {"min", "max", "mean", "median"} <= stated.keys():
        raise TraceError(f"{name} is cut short in its line of GPU compute times")
    count = re.search(r"Timing trace has (\d+) queries", text)
    return Samples.average(stated.pop("mean"), **stated, **({"n": int(count[1])} if count else {}))


def _table(text: str, title: re.Match[str], name: str) -> Layers:
    """The name comes first up to TensorRT 8.5, and last since. Medians came with 8.4."""
    header, *lines = (
        filter(str.strip, text[title.end() :].split("\n")) if text[title.end() :].strip() else [""]
    )
    count, figures = int(title[1]), _FIGURES % (4 if "median" in header.lower() else 3)
    first = header.strip().lower().startswith("layer")
    row = re.compile(rf"(.*?){figures}\s*" if first else rf"{figures}\s+(.*?)\s*")
    rows: list[tuple[str, Samples]] = []
    for line in lines:
        if not (found := row.fullmatch(f" {line}")):
            continue
        layer, numbers = found.groups()[:: 1 if first else -1]
        summed, mean, *medians, _ = numbers.split()
        # Before 8.2 the mean has two decimals, and the sum tells it better.
        ms = float(mean) if len(mean.partition(".")[2]) > 2 else float(summed) / count
        if layer.strip() == "Total":
            _check_sum(rows, 1000 * ms, name)
            return Layers(rows, Samples.average(round(1000 * ms, 6), n=count))
        stated = {"median": round(1000 * float(medians[0]), 6)} if medians else {}
        rows.append((layer.strip(), Samples.average(round(1000 * ms, 6), n=count, **stated)))
    raise TraceError(f"{name} is cut short: its table of layers ends before the row Total")


def _exported(document: list[dict[str, Any]], name: str) -> Layers:
    head, *layers = document
    rows, count = [], int(head["count"])
    for own in layers:
        stated = {"median": 1000 * float(own["medianMs"])} if "medianMs" in own else {}
        rows.append(
            (own["name"], Samples.average(1000 * float(own["averageMs"]), n=count, **stated))
        )
    if abs(sum(float(own["percentage"]) for own in layers) - 100) > 0.5:
        raise TraceError(
            f"the shares of the layers in {name} do not add up to 100%: some are missing"
        )
    return Layers(rows, Samples.average(sum(own.statistic("mean") for _, own in rows), n=count))


def _check_sum(rows: Sequence[tuple[str, Samples]], total: float, name: str) -> None:
    added = sum(own.statistic("mean") for _, own in rows)
    if abs(added - total) > 0.002 * total + 0.1 * len(rows):
        raise TraceError(
            f"the layers in {name} add up to {added / 1000:.4g} ms, but its row Total has "
            f"{total / 1000:.4g} ms: lines were lost or repeated"
        )
