"""A Profile from what benchmark_model printed or saved."""

import re
from dataclasses import replace

import numpy as np

from pytest_edgeperf.extend import (
    FIRST_INFERENCE,
    LOAD_TIME,
    PEAK_MEMORY,
    Profile,
    Samples,
    TraceError,
)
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
_PROFILING = r"(?i)(op profiling|use.profiler): \[1\]|Profiling Info|Run Order"
_HEADLINE = r"timings in us: |Inference \(avg\): +[\d.]+ ms"
_CONTROL_FLOW = ("WHILE", "IF", "STABLEHLO_WHILE", "STABLEHLO_COMPOSITE")
_NO_TABLE = (
    "For the times of ops, run benchmark_model with --enable_op_profiling=true, or LiteRT's with "
    "--use_profiler=true."
)
_NESTED = "Its table mixes the ops inside loops and branches with the rest, so it is left out."
_NUMBER = r" {0,20}(\d[\d.]*(?:e[+-]?\d+)?)"
# Each in the words of TFLite, in us, and then of LiteRT, in ms.
_HEADLINES = {
    "total": (r"in us: .{0,200}(?:Inference \(avg\)|Inference|no stats):", r"Inference \(avg\):"),
    "load_time": (r"in us: .{0,60}Init:", "Model initialization:"),
    "first_inference": (r"in us: .{0,60}First inference:", r"Warmup \(first\):"),
}


def is_log(text: str) -> bool:
    return has_table(text) or bool(re.search(f"STARTING!|{_HEADLINE}|{_FAILED}", text))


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
        if match := re.search(rf"{old}{_NUMBER}(?=[,\s\0])", text):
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
    return next(reversed(_runs(text)), None)


def _runs(text: str) -> list[Samples | None]:
    """The warm-up's figures, and then those of the regular runs."""
    lines = lines_with(r"count=\d+ (first|curr)=", text)
    return [run_figures(line) for line in lines if "Timings" not in line]


def read_log(text: str, name: str, graph: Subgraph | None, table: Table | None = None) -> Profile:
    check_log(text, name)
    text, plain = _one_benchmark(text, name)
    figures, traced = timings(plain or text), timings(text)["total"]
    # LiteRT's headline has only two decimals of a millisecond.
    traced = traced and (regular_runs(text) or traced)
    notes = lines_with(f"{IDLE_DELEGATE}|Unconsumed cmdline flags", text)
    if table is None and not has_table(text):
        if not traced or re.search(_PROFILING, text):
            hint = " If its last line is whole, end it with a line break." * (text[-1:].isdigit())
            raise TraceError(
                f"{name} is cut short: it ends before its timings or its table of ops.{hint}"
            )
        table, notes = Table(), [*notes, _NO_TABLE]
    runs = [own for own in _runs(text) if own]
    counts = [int(own.held("n") or 0) for own in runs] if len(runs) == 2 else []
    table = table or read_table(text, name, sum(counts) or None)
    if "Dropping ProfileBuffer event" in text:
        raise TraceError(f"{name} lost events: raise --max_profiling_buffer_entries")
    if table.cumulative:
        means = [own.statistic("mean") for own in runs]
        traced = Samples.average(float(np.average(means, weights=counts))) if counts else traced
        notes.append("This benchmark_model counts its warm-up in the times of ops.")
        if any(row.type in _CONTROL_FLOW for row in table.rows):
            if not traced:
                raise TraceError(f"{name} has no total. {_NESTED}")
            table, notes = Table(whole=table.whole), [*notes, _NESTED]
    if table.has_subgraphs:
        notes.append("The ops of other subgraphs count with the op that calls them.")
    ops = table_ops(table, graph, next(reversed(delegates_in(text)), None))
    profile = Profile(
        runtime="litert",
        ops=tuple(ops),
        total=figures["total"] if table.whole else None,
        traced_total=traced or table.traced if table.whole else None,
        cut_short=not table.whole,
        notes=tuple(notes),
    ).with_metrics({m: figures[m.name] for m in (LOAD_TIME, FIRST_INFERENCE, PEAK_MEMORY)})
    return with_driver_layers(profile, text)


def _one_benchmark(text: str, name: str) -> tuple[str, str]:
    """The run to read, and any run of the same benchmark without profiling, for the total."""
    runs = [own for own in text.split("STARTING!") if has_table(own) or timings(own)["total"]]
    profiled = [own for own in runs if has_table(own)] or runs
    headlines = max((len(re.findall(_HEADLINE, own)) for own in profiled), default=0)
    if (count := max(len(profiled), headlines)) > 1:
        raise TraceError(f"{name} holds {count} runs: split it, and load the parts as a list")
    if not runs[1:]:
        return text, ""

    def settings(run: str) -> set[str]:
        return {own for own in lines_with(r": \[.*\]\s*$", run) if not re.search("(?i)profil", own)}

    wanted = settings(profiled[0])
    alike = [own for own in runs if own is not profiled[0] and wanted and settings(own) == wanted]
    return profiled[0], alike[0] if len(alike) == 1 else ""
