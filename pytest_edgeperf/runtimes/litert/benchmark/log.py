"""A Profile from what benchmark_model printed or saved."""

import re
from dataclasses import replace

from pytest_edgeperf.extend import Profile, Samples, TraceError
from pytest_edgeperf.formats.text import failed_run, lines_with
from pytest_edgeperf.formats.tflite import Subgraph
from pytest_edgeperf.runtimes.litert.benchmark.ops import table_ops
from pytest_edgeperf.runtimes.litert.benchmark.table import (
    Table,
    has_table,
    read_table,
    run_figures,
)
from pytest_edgeperf.runtimes.litert.vivante import with_driver_layers

IDLE_DELEGATE = "will not be executed by the delegate"
_FAILED = r"Benchmarking failed|Failed to apply .{1,40} delegate"
_NUMBER = r" {0,20}(\d[\d.]*(?:e[+-]?\d+)?)"
# Each in the words of TFLite, in us, and then of LiteRT, in ms.
_HEADLINES = {
    "total": (r"in us: .{0,200}(?:Inference \(avg\)|Inference|no stats):", r"Inference \(avg\):"),
    "load_time": (r"in us: .{0,60}Init:", "Model initialization:"),
    "first_inference": (r"in us: .{0,60}First inference:", r"Warmup \(first\):"),
}


def is_log(text: str) -> bool:
    return has_table(text) or bool(re.search(f"STARTING!|timings in us: |{_FAILED}", text))


def check_log(text: str, name: str) -> None:
    if re.search(_FAILED, text):
        raise failed_run(name, lines_with(f"ERROR|{_FAILED}", text))


def delegates_in(text: str) -> list[str]:
    """Those that the log says took part of the graph, or failing that, that were made."""
    applied = re.findall(r"Replacing [1-9]\d* .{0,40}with delegate \((.{1,60}?)\) node", text)
    made = ["TfLiteXNNPackDelegate"] if "Created TensorFlow Lite XNNPACK" in text else []
    return list(dict.fromkeys(applied)) or made


def timings(text: str) -> dict[str, Samples | None]:
    """The figures of the whole model, under their names in a Profile."""
    found: dict[str, Samples | None] = dict.fromkeys(_HEADLINES)
    for key, (old, new) in _HEADLINES.items():
        if match := re.search(rf"{old}{_NUMBER}(?=[,\s])", text):
            found[key] = Samples.of([float(match[1])])
        elif match := re.search(f"{new}{_NUMBER} ms", text):
            found[key] = Samples.of([round(1000 * float(match[1]), 6)])
    if total := found["total"]:
        runs = regular_runs(text)
        found["total"] = replace(total, stated=runs.stated if runs else {})
    peak = re.search(rf"Peak memory:{_NUMBER} MB|peak memory footprint \(MB\)[^:]*:{_NUMBER}", text)
    return found | {
        "peak_memory": Samples.of([float(peak[1] or peak[2]) * 2**20]) if peak else None
    }


def regular_runs(text: str) -> Samples | None:
    """The first line of figures is the warm-up's."""
    lines = [line for line in lines_with(r"count=\d+ (first|curr)=", text) if "Timings" not in line]
    return run_figures(lines[-1]) if lines else None


def read_log(text: str, name: str, graph: Subgraph | None, table: Table | None = None) -> Profile:
    check_log(text, name)
    if table is None and not has_table(text):
        raise TraceError(
            f"{name} has no table of ops. It is cut short, or benchmark_model ran without "
            "--enable_op_profiling=true (in LiteRT's, --use_profiler=true)."
        )
    table, figures = table or read_table(text, name), timings(text)
    if "Dropping ProfileBuffer event" in text:
        raise TraceError(f"{name} lost events: raise --max_profiling_buffer_entries")
    notes = lines_with(f"{IDLE_DELEGATE}|Unconsumed cmdline flags", text)
    if table.has_subgraphs:
        notes.append("The ops of other subgraphs count with the op that calls them.")
    ops = table_ops(table, graph, next(reversed(delegates_in(text)), None))
    traced = figures["total"] or table.traced
    profile = Profile(
        runtime="litert",
        ops=tuple(ops),
        total=figures["total"] if table.whole else None,
        traced_total=traced if table.whole else None,
        load_time=figures["load_time"],
        first_inference=figures["first_inference"],
        peak_memory=figures["peak_memory"],
        cut_short=not table.whole,
        notes=tuple(notes),
    )
    return with_driver_layers(profile, text)
